//! Benchmarks on the far side of a real sshd, whose home the client cannot see.

mod ending;
mod far_side;
mod logging_in;
mod measuring;
mod relay;
mod slurm;

pub use self::far_side::FarSide;
