//! A job's temporary folder, which also tells `cancel` which process is running the job.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::job::JobId;
use crate::clients::{actions, docker};

/// Locked while the job runs. It holds the host's name and the process's id.
const OWNER: &str = "owner";

pub struct Scratch {
    folder: TempDir,
    _owner: File,
}

/// Outside the workspace, so that no build tool takes the base for part of the head.
fn parent() -> PathBuf {
    // In the container action, only these two are also on the host, for sibling containers to mount.
    let candidates =
        [actions::variable("RUNNER_TEMP"), actions::variable("HOME").filter(|_| docker::in_action_container())];
    let parent = candidates
        .into_iter()
        .flatten()
        .map(PathBuf::from)
        .find(|folder| folder.is_dir())
        .unwrap_or_else(std::env::temp_dir);
    parent.canonicalize().unwrap_or(parent)
}

fn prefix(job: &JobId) -> String {
    format!("bench-action-{job}-")
}

fn host_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

impl Scratch {
    pub fn make(job: &JobId) -> Result<Self> {
        Self::make_in(&parent(), job)
    }

    pub fn make_in(parent: &Path, job: &JobId) -> Result<Self> {
        let attempt = || -> Result<Self> {
            let folder = tempfile::Builder::new()
                .prefix(&prefix(job))
                .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
                .tempdir_in(parent)?;
            let mut owner = File::create(folder.path().join(OWNER))?;
            // Some network file systems have no locks; `cancel` then ends the job's scripts but not us.
            let _ = owner.try_lock();
            write!(owner, "{} {}", host_name(), std::process::id())?;
            Ok(Self { folder, _owner: owner })
        };
        attempt().with_context(|| format!("cannot make a temporary folder in {}", parent.display()))
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// The folder of a run of some job, seen from another process.
pub struct Leftover(PathBuf);

pub enum Owner {
    Process(i32),
    /// Another host, or the container action's container, by name.
    Elsewhere(String),
}

impl Leftover {
    pub fn all_of(job: &JobId) -> Vec<Self> {
        let entries = fs::read_dir(parent()).into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix(job)))
            .map(|entry| Self(entry.path()))
            .collect()
    }

    /// Who is still running the job, if anyone is.
    pub fn owner(&self) -> Option<Owner> {
        let file = File::open(self.0.join(OWNER)).ok()?;
        matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock)).then_some(())?;
        let record = std::io::read_to_string(file).ok()?;
        let (host, pid) = record.rsplit_once(' ')?;
        let is_here = host == host_name() && !docker::in_action_container();
        Some(if is_here {
            Owner::Process(pid.parse().ok().filter(|pid| *pid > 0)?)
        } else {
            Owner::Elsewhere(host.to_owned())
        })
    }

    pub fn remove(self) {
        let _ = fs::remove_dir_all(self.0);
    }
}
