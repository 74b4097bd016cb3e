//! The untracked paths that a second checkout gets too.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use walkdir::{DirEntry, WalkDir};

use crate::clients::files;

/// A larger file is linked rather than copied, where the file system allows.
const LARGEST_COPY: u64 = 64 << 20;

/// Copies what the checkout `to` lacks of `path`. A link to it would let a script find its way back to the code in `from`.
pub fn copy(from: &Path, to: &Path, path: &str) -> Result<()> {
    let name = Path::new(path);
    let source = files::inside(from, name.parent().unwrap_or(name))?.join(name.file_name().unwrap_or_default());
    // What `setup` makes is not there yet, and the other side's own `setup` will make it.
    if source.symlink_metadata().is_err() {
        return Ok(());
    }
    for entry in WalkDir::new(&source).follow_root_links(false) {
        let entry = entry?;
        let relative = entry.path().strip_prefix(from)?;
        let folder = files::inside(to, relative.parent().unwrap_or(relative))?;
        let target = folder.join(entry.file_name());
        if target.symlink_metadata().is_err() {
            fs::create_dir_all(folder)?;
            copy_entry(&entry, &target, from, to).with_context(|| format!("cannot share {}", relative.display()))?;
        }
    }
    Ok(())
}

fn copy_entry(entry: &DirEntry, target: &Path, from: &Path, to: &Path) -> Result<()> {
    let kind = entry.file_type();
    if kind.is_dir() {
        fs::create_dir(target)?;
    } else if kind.is_symlink() {
        std::os::unix::fs::symlink(redirected(entry.path(), from, to)?, target)?;
    } else if kind.is_file()
        && (entry.metadata()?.len() <= LARGEST_COPY || fs::hard_link(entry.path(), target).is_err())
    {
        fs::copy(entry.path(), target)?;
    }
    Ok(())
}

/// Where the copy of `link` must point: into its own checkout, or else to the same place outside.
fn redirected(link: &Path, from: &Path, to: &Path) -> Result<PathBuf> {
    let written = fs::read_link(link)?;
    let meant = link.with_file_name(&written);
    Ok(match meant.strip_prefix(from).ok().and_then(files::normalize) {
        Some(_) if written.is_relative() => written,
        Some(inside) => to.join(inside),
        None => meant,
    })
}
