//! Opens, measures and closes one revision of one benchmark on this machine.

mod backend;
mod build_isolation;
pub mod docker;
pub mod duet;
pub mod environment;
pub mod executor;
mod gpus;
pub mod host;
pub mod instructions;
pub mod interrupt;
pub mod job_id;
pub mod journal;
pub mod lock;
pub mod log;
pub mod machine;
mod monitor;
mod profiler;
pub mod progress;
mod reach;
pub mod reading;
pub mod scratch;
pub mod script;
pub mod service;
mod side;
mod site;
pub mod srun;
pub mod stopwatch;
mod uploadable;

pub use self::{
    backend::Backend,
    side::{Checkout, Closed, Profiling, Role, Runs, Side, replay},
    site::Site,
};
