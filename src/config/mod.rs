//! Benchmark files and the project file.

pub mod history;
pub mod notify;
pub mod project;
pub mod record;
