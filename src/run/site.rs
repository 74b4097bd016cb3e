//! What every revision that a job measures on this machine has in common.

use std::path::PathBuf;

use super::{backend::Backend, environment::Inherited, interrupt::Cancellation, job_id::JobId, journal::Journal};

pub struct Site {
    pub job: JobId,
    pub backend: Backend,
    /// The job's temporary folder.
    pub scratch: PathBuf,
    /// The results folder.
    pub results: PathBuf,
    pub inherited: Inherited,
    /// A benchmark of the job has secrets, which any later one may come upon.
    pub has_secrets: bool,
    pub pull_request: Option<u64>,
    /// Every run's output goes to the console, not only the first pair's.
    pub is_verbose: bool,
    pub cancellation: Cancellation,
}

impl Site {
    pub fn journal(&self) -> Journal {
        Journal::in_scratch(&self.scratch)
    }
}
