//! How a job's files reach the worker's machine, and come back.

mod local;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use self::local::copy_results;
use super::{job_folder::JobFolder, spec::JobOutcome};
use crate::clients::{git::Git, slurm::Cluster};

/// Returns the transport to a job that runs as `user`, or else as us.
pub fn connect(user: Option<&str>) -> Result<Box<dyn Transport>> {
    Ok(Box::new(local::SharedFileSystem::new(user)?))
}

/// The revisions that a job needs, as they are on this machine.
pub struct Sources<'a> {
    pub git: &'a Git,
    /// The head's checkout, with what earlier steps built.
    pub head: &'a Path,
    /// The head's checkout stays as it is until the job has ended.
    pub is_head_stable: bool,
    /// The base's checkout, where one has been made already.
    pub base: Option<&'a Path>,
    /// Our results folder, which does not travel.
    pub results: &'a Path,
}

/// What the job's folder shows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct FolderState {
    pub has_started: bool,
    pub has_outcome: bool,
}

/// Every [`JobFolder`] here is a path on the far side.
pub trait Transport {
    /// Returns Slurm, as the far side sees it.
    fn cluster(&self) -> &Cluster;

    /// Makes a private folder whose name starts with `name`, in `parent` or else in the default place.
    fn make_folder(&self, parent: Option<&Path>, name: &str, sources: &Sources) -> Result<JobFolder>;

    /// Makes the head's checkout available to the job, and returns where. `parent` is as it was for the folder.
    fn send_head(&self, folder: &JobFolder, parent: Option<&Path>, sources: &Sources) -> Result<PathBuf>;

    /// Checks `commit` out as the job's base.
    fn send_base(&self, folder: &JobFolder, commit: &str, sources: &Sources) -> Result<()>;

    /// Puts our own program in the folder.
    fn send_program(&self, folder: &JobFolder) -> Result<()>;

    /// Replaces a file in an existing folder, all at once, so that the job's user can read it.
    fn write(&self, file: &Path, contents: &[u8]) -> Result<()>;

    /// Gives the finished folder to the job's user.
    fn hand_over(&self, folder: &JobFolder) -> Result<()>;

    fn state(&self, folder: &JobFolder) -> FolderState;

    /// Returns a piece of the job's log from `offset` on, which is empty at the end.
    fn read_log(&self, folder: &JobFolder, offset: u64) -> Vec<u8>;

    /// Copies the files of the benchmark `id` into the folder `to`, and returns the outcome if there is one.
    fn fetch(&self, folder: &JobFolder, id: &str, to: &Path) -> Result<Option<JobOutcome>>;

    fn remove(&self, folder: &JobFolder) -> Result<()>;
}
