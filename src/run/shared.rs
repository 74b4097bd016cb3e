//! The untracked paths that a second checkout gets too.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use indexmap::IndexSet;
use walkdir::{DirEntry, WalkDir};

use crate::{
    clients::{files, git::Git},
    config::benchmark::Benchmark,
};

/// A larger file is linked rather than copied, where the file system allows.
const LARGEST_COPY: u64 = 64 << 20;

/// Copies into the checkout `to` what `benchmarks` share of the one at `git`.
pub fn copy<'a>(git: &Git, to: &Path, benchmarks: impl IntoIterator<Item = &'a Benchmark>) -> Result<()> {
    let paths: IndexSet<_> = benchmarks.into_iter().flat_map(|it| &it.definition.shared).map(|path| &**path).collect();
    for path in paths {
        // What is tracked is part of the change. A checkout that git cannot read tracks nothing.
        let tracked = git.names(&["--literal-pathspecs", "ls-files", "-z", "--", path]).unwrap_or_default();
        copy_path(git.folder(), to, path, &tracked.iter().map(|name| git.folder().join(name)).collect())?;
    }
    Ok(())
}

/// Copies what `to` lacks of `path`. A link to it would let a script find its way back to the code in `from`.
fn copy_path(from: &Path, to: &Path, path: &str, tracked: &HashSet<PathBuf>) -> Result<()> {
    let name = Path::new(path);
    let source = files::inside(from, name.parent().unwrap_or(name))?.join(name.file_name().unwrap_or_default());
    // What `setup` makes is not there yet, and the other side's own `setup` will make it.
    if source.symlink_metadata().is_err() {
        return Ok(());
    }
    for entry in
        WalkDir::new(&source).follow_root_links(false).into_iter().filter_entry(|it| !tracked.contains(it.path()))
    {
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
