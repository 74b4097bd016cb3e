//! Load generators and command timers.

pub mod hyperfine;
pub mod k6;
pub mod wrk;
