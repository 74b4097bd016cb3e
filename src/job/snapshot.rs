//! A checkout as it was before any benchmark ran in it, and the way back there.

use std::{
    collections::HashSet,
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Result, ensure};

use crate::clients::{files, git::Git};

/// Linux stamps files by a clock that ticks every 10 ms at worst, so two writes that close can look like one.
const TIMESTAMP_MARGIN: Duration = Duration::from_millis(50);

/// What changes when a file is written or replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    size: u64,
    mode: u32,
    inode: u64,
    modified: Option<SystemTime>,
}

impl Stamp {
    pub fn of(file: &Path) -> Option<Self> {
        file.symlink_metadata().ok().as_ref().map(Self::from)
    }
}

impl From<&Metadata> for Stamp {
    fn from(file: &Metadata) -> Self {
        Self { size: file.len(), mode: file.mode(), inode: file.ino(), modified: file.modified().ok() }
    }
}

pub struct Snapshot {
    git: Git,
    /// Holds a copy of each tracked file but the largest. git has neither uncommitted edits nor how files were converted.
    backup: PathBuf,
    taken: SystemTime,
    commit: Option<String>,
    /// `None` for a file that was not there.
    tracked: Vec<(String, Option<Stamp>)>,
    untracked: HashSet<String>,
}

/// The tracked files that had changed.
#[derive(Default)]
pub struct Restored {
    pub undone: Vec<String>,
    pub stuck: Vec<String>,
}

impl Snapshot {
    /// Takes one of `git`'s checkout, in which `also` count as tracked.
    pub fn take(git: Git, also: &[String], backup: PathBuf) -> Result<Self> {
        // Its daemon would run on beside the measurements.
        let git = git.with_setting("core.fsmonitor", "false");
        files::remove(&backup)?;
        let (taken, mut tracked) = (SystemTime::now(), Vec::new());
        let names = git.names(&["ls-files", "-z", "--recurse-submodules"])?;
        for name in indexmap::IndexSet::<_>::from_iter(names.into_iter().chain(also.iter().cloned())) {
            let file = git.folder().join(&name);
            match file.symlink_metadata() {
                Ok(metadata) if metadata.is_dir() => {}
                Ok(metadata) => {
                    // A file without a copy is only found to have changed.
                    let copy = backup.join(&name);
                    if metadata.len() <= files::MAX_COPY_BYTES && files::copy(&file, &copy).is_err() {
                        files::remove(&copy)?;
                    }
                    tracked.push((name, Some(Stamp::from(&metadata))));
                }
                Err(_) => tracked.push((name, None)),
            }
        }
        let untracked = git.untracked(true)?.into_iter().collect();
        Ok(Self { commit: git.commit("HEAD"), git, backup, taken, tracked, untracked })
    }

    /// Puts back each tracked file that has changed. `displace` is called first, to take away what is in its place.
    pub fn restore(&self, mut displace: impl FnMut(&str) -> Result<()>) -> Restored {
        let mut restored = Restored::default();
        for (name, stamp) in self.tracked.iter().filter(|(name, stamp)| self.has_changed(name, *stamp)) {
            let (root, copy) = (self.git.folder(), self.backup.join(name));
            let mut attempt = || {
                ensure!(stamp.is_none() || Stamp::of(&copy).is_some(), "it has no copy");
                ensure!(!files::has_link_above(root, Path::new(name)), "its folder is now a link");
                if Stamp::of(&root.join(name)).is_some() {
                    displace(name)?;
                }
                stamp.map_or(Ok(()), |_| Ok(files::copy(&copy, &root.join(name))?))
            };
            if attempt().is_ok() { &mut restored.undone } else { &mut restored.stuck }.push(name.clone());
        }
        restored
    }

    fn has_changed(&self, name: &str, before: Option<Stamp>) -> bool {
        let (file, copy) = (self.git.folder().join(name), self.backup.join(name));
        let (now, before) = match (file.symlink_metadata().ok(), before) {
            (Some(now), Some(before)) => (now, before),
            (now, before) => return now.is_some() != before.is_some(),
        };
        // Unlike the time of modification, this one cannot be set back.
        let touched = SystemTime::UNIX_EPOCH + Duration::new(now.ctime().unsigned_abs(), now.ctime_nsec() as u32);
        let has_same_stamp = Stamp::from(&now) == before;
        if Stamp::of(&copy).is_none() || has_same_stamp && touched + TIMESTAMP_MARGIN < self.taken {
            return !has_same_stamp;
        }
        if now.mode() != before.mode || now.len() != before.size {
            return true;
        }
        if now.is_symlink() {
            fs::read_link(file).ok() != fs::read_link(copy).ok()
        } else {
            fs::read(file).ok() != fs::read(copy).ok()
        }
    }

    /// Returns whether another commit has been checked out.
    pub fn has_moved(&self) -> bool {
        self.git.commit("HEAD") != self.commit
    }

    /// Lists the untracked files and folders that are new.
    pub fn leftovers(&self, with_ignored: bool) -> Vec<String> {
        let was_there = |path: &String| {
            let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
            self.untracked.contains(path) || folders.any(|folder| self.untracked.contains(folder))
        };
        self.git.untracked(with_ignored).into_iter().flatten().filter(|path| !was_there(path)).collect()
    }
}
