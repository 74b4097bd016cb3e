//! Giving the runner back what the container action, and the containers that it started, wrote as root.

use std::{
    fs, io,
    os::unix::fs::{MetadataExt, lchown},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use walkdir::WalkDir;

const ROOT: u32 = 0;

/// Gives the owner of `workspace` all that root owns in it, and in those of `others` that have the same owner.
///
/// It follows no symbolic link and enters no other file system. One failure does not stop the rest.
pub fn hand_back(workspace: &Path, others: impl IntoIterator<Item = impl Into<PathBuf>>) -> Result<()> {
    let owner = fs::metadata(workspace).with_context(|| format!("cannot find the owner of {}", workspace.display()))?;
    if owner.uid() == ROOT {
        return Ok(());
    }
    let mut outcome = Ok(());
    for folder in others.into_iter().map(Into::into).chain([workspace.to_owned()]) {
        let Some(top) = fs::metadata(&folder).ok().filter(|top| top.uid() == owner.uid()) else { continue };
        for entry in WalkDir::new(&folder).same_file_system(true) {
            let path = match &entry {
                Ok(entry) => entry.path(),
                Err(error) => error.path().unwrap_or(&folder),
            };
            let given = fs::symlink_metadata(path).and_then(|found| match found.uid() {
                ROOT if !found.is_dir() || found.dev() == top.dev() => {
                    lchown(path, Some(owner.uid()), Some(owner.gid()))
                }
                _ => Ok(()),
            });
            if outcome.is_ok() && given.as_ref().is_err_and(|error| error.kind() != io::ErrorKind::NotFound) {
                outcome = given.with_context(|| format!("cannot give {} back to its owner", path.display()));
            }
        }
    }
    outcome
}
