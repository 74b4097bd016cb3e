//! What every revision that a job measures on this machine has in common.

use std::path::PathBuf;

use super::{backend::Backend, environment::Inherited, interrupt::Cancellation, job_id::JobId};

pub struct Site {
    pub job: JobId,
    pub backend: Backend,
    /// The job's temporary folder.
    pub scratch: PathBuf,
    /// The results folder.
    pub results: PathBuf,
    pub inherited: Inherited,
    pub pull_request: Option<u64>,
    /// Every run's output goes to the console, not only the first pair's.
    pub is_verbose: bool,
    pub cancellation: Cancellation,
}
