//! The folders of scratch repositories: private, and removed however the process ends.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use tempfile::TempDir;

const PREFIX: &str = "bench-history-";

/// Locked while the folder is in use, and empty until it is locked.
const OWNER: &str = "owner";

/// Removed when it is dropped.
#[derive(Debug)]
pub(super) struct TemporaryFolder {
    folder: TempDir,
    _owner: File,
}

impl TemporaryFolder {
    pub fn new() -> io::Result<Self> {
        remove_abandoned();
        let mut own = own_folders();
        let folder = tempfile::Builder::new().prefix(PREFIX).permissions(PermissionsExt::from_mode(0o700)).tempdir()?;
        let mut owner = File::create(folder.path().join(OWNER))?;
        // Where there are no locks, it is never taken for abandoned.
        if owner.lock().is_ok() {
            write!(owner, "{}", std::process::id())?;
        }
        own.push(folder.path().to_owned());
        Ok(Self { folder, _owner: owner })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for TemporaryFolder {
    fn drop(&mut self) {
        let mut own = own_folders();
        fs::remove_dir_all(self.path()).ok();
        own.retain(|path| path != self.path());
    }
}

fn own_folders() -> MutexGuard<'static, Vec<PathBuf>> {
    static OWN: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    OWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes this process's folders before an exit that drops nothing, once `end_git` has ended what writes to them. Any
/// thread that makes or drops one from now on waits for that exit.
pub fn remove_before_exit(end_git: impl FnOnce()) {
    let own = own_folders();
    end_git();
    own.iter().for_each(|path| _ = fs::remove_dir_all(path));
    std::mem::forget(own);
}

/// Removes the folders of this user's processes that were killed.
pub fn remove_abandoned() {
    let is_ours = |entry: &fs::DirEntry| {
        entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|it| it.is_dir() && it.uid() == nix::unistd::geteuid().as_raw())
    };
    let is_abandoned = |folder: &PathBuf| {
        File::open(folder.join(OWNER))
            .is_ok_and(|owner| owner.metadata().is_ok_and(|it| it.len() > 0) && owner.try_lock().is_ok())
    };
    let folders = fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten().filter(is_ours);
    folders.map(|entry| entry.path()).filter(is_abandoned).for_each(|folder| _ = fs::remove_dir_all(folder));
}
