//! A job's temporary folder, which also tells `cancel` which process is running the job.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use nix::{
    errno::Errno,
    sys::signal::kill,
    unistd::{Pid, geteuid},
};

use super::{
    job_id::JobId,
    journal::{Journal, Undo},
};
use crate::clients::{actions, docker, files, system::host_name};

/// Locked while the job runs. It holds the host's name and the process's id.
const OWNER: &str = "owner";

/// Removed when it is dropped.
pub struct Scratch {
    folder: PathBuf,
    _owner: File,
}

/// Returns where a job's folder may be: outside the workspace, so that no build tool takes the base for part of the head.
fn parents() -> Vec<PathBuf> {
    let folder = |name| actions::variable(name).map(PathBuf::from).filter(|folder| folder.is_dir());
    // In the container action, only the first two are also on the host, for sibling containers to mount.
    let given = folder("RUNNER_TEMP").or(folder("HOME").filter(|_| docker::in_action_container())).or(folder("TMPDIR"));
    let usual = || ["/tmp".into(), "/var/tmp".into()].into_iter().chain(folder("HOME").map(|home| home.join(".cache")));
    let parents = given.map_or_else(|| usual().collect(), |given| vec![given]);
    parents.iter().filter_map(|parent| parent.canonicalize().ok()).collect()
}

/// Prefers a parent on the workspace's file system: in a `/tmp` in memory, the base would look faster than the head.
fn on_same_file_system<'a>(workspace: &Path, parents: &'a [PathBuf]) -> Option<&'a PathBuf> {
    let device = |folder: &Path| folder.metadata().map(|folder| folder.dev()).ok();
    let is_alike = |parent: &&PathBuf| device(parent) == device(workspace) && !parent.starts_with(workspace);
    parents.iter().find(is_alike).or(parents.first())
}

fn prefix(job: &JobId) -> String {
    format!("bench-action-{job}-")
}

impl Scratch {
    pub fn make(job: &JobId, workspace: &Path) -> Result<Self> {
        Self::make_in(
            on_same_file_system(workspace, &parents()).context("there is no temporary folder; set TMPDIR")?,
            job,
        )
    }

    pub fn make_in(parent: &Path, job: &JobId) -> Result<Self> {
        let attempt = || -> Result<Self> {
            let folder = tempfile::Builder::new()
                .prefix(&prefix(job))
                .permissions(PermissionsExt::from_mode(0o700))
                .tempdir_in(parent)?;
            let mut owner = File::create(folder.path().join(OWNER))?;
            // Some network file systems have no locks; `cancel` then ends the job's scripts but not us.
            let _ = owner.try_lock();
            write!(owner, "{} {}", host_name(), std::process::id())?;
            Ok(Self { folder: folder.keep(), _owner: owner })
        };
        attempt().with_context(|| format!("cannot make a temporary folder in {}", parent.display()))
    }

    pub fn path(&self) -> &Path {
        &self.folder
    }
}

impl Drop for Scratch {
    /// While root's files are still to be given back, it stays for `cancel` or the next run.
    fn drop(&mut self) {
        let pending = Journal::in_scratch(&self.folder).pending();
        if !pending.iter().any(|note| matches!(note.what, Undo::Ownership { .. })) {
            let _ = files::remove_folder(&self.folder);
        }
    }
}

/// The folder of a run of some job, seen from another process.
pub struct OtherScratch(PathBuf);

pub enum Owner {
    Process(i32),
    /// Another host, or the container action's container, by name.
    Elsewhere(String),
}

impl OtherScratch {
    pub fn all_of(job: &JobId) -> Vec<Self> {
        let entries = parents().into_iter().flat_map(fs::read_dir).flatten().flatten();
        entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix(job)))
            // Another user's journal is not to be obeyed. The container action has given its own to the runner.
            .filter(|entry| {
                entry.metadata().is_ok_and(|it| it.uid() == geteuid().as_raw()) || docker::in_action_container()
            })
            .map(|entry| Self(entry.path()))
            .collect()
    }

    /// Returns who is still running the job, if anyone is.
    pub fn owner(&self) -> Option<Owner> {
        let file = File::open(self.0.join(OWNER)).ok()?;
        matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock)).then_some(())?;
        self.last_owner()
    }

    /// Returns whether its process has surely ended, which a file system without locks would not show.
    pub fn is_abandoned(&self) -> bool {
        matches!(self.last_owner(), Some(Owner::Process(pid)) if kill(Pid::from_raw(pid), None) == Err(Errno::ESRCH))
    }

    fn last_owner(&self) -> Option<Owner> {
        let record = fs::read_to_string(self.0.join(OWNER)).ok()?;
        let (host, pid) = record.rsplit_once(' ')?;
        let is_here = host == host_name() && !docker::in_action_container();
        Some(if is_here {
            Owner::Process(pid.parse().ok().filter(|pid| *pid > 0)?)
        } else {
            Owner::Elsewhere(host.to_owned())
        })
    }

    pub fn journal(&self) -> Journal {
        Journal::in_scratch(&self.0)
    }

    pub fn remove(self) -> Result<()> {
        files::remove(&self.0).with_context(|| format!("cannot remove {}", self.0.display()))
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn the_base_goes_on_the_heads_file_system_but_not_into_its_workspace() {
        let disk = tempfile::tempdir().unwrap();
        let [workspace, within, beside] = ["repo", "repo/tmp", "cache"].map(|name| disk.path().join(name));
        [&within, &beside].into_iter().try_for_each(fs::create_dir_all).unwrap();
        let parents = ["/proc".into(), within, beside];
        assert_eq!(on_same_file_system(&workspace, &parents), Some(&parents[2]));
        assert_eq!(on_same_file_system(&workspace, &parents[..2]), Some(&parents[0]));
    }
}
