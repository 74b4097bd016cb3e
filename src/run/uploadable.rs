//! Keeps a folder of results fit for `upload-artifact`, which refuses all of it for one odd name, and follows links.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::clients::{console, files};

const REFUSED_IN_NAMES: [char; 10] = ['"', ':', '<', '>', '|', '*', '?', '\\', '\r', '\n'];

/// Returns `name` without its secrets, and with `_` for each character that an upload refuses.
fn fit_name(name: &OsStr) -> String {
    console::masker().mask(&name.to_string_lossy()).replace(REFUSED_IN_NAMES, "_")
}

/// Returns a place below `folder` for the file that is to be at `path` there. One that has to be renamed replaces no other.
pub fn place(folder: &Path, path: &Path) -> PathBuf {
    let fit = folder.join(path.iter().map(fit_name).collect::<PathBuf>());
    if fit == folder.join(path) {
        return fit;
    }
    let numbered = (2..).map(|number| fit.with_added_extension(number.to_string()));
    [fit.clone()].into_iter().chain(numbered).find(|place| place.symlink_metadata().is_err()).unwrap_or_default()
}

/// Renames what has an odd name, opens what is read-only, and removes sockets, pipes and links to elsewhere.
pub fn tidy(folder: &Path) -> Result<()> {
    let attempt = || -> Result<()> {
        files::open_to_owner(folder);
        for entry in WalkDir::new(folder).min_depth(1).contents_first(true).sort_by_file_name() {
            let entry = entry?;
            let (path, kind) = (entry.path(), entry.file_type());
            let stays_inside = || path.canonicalize().is_ok_and(|target| target.starts_with(folder));
            let fit = place(path.parent().unwrap_or(folder), entry.file_name().as_ref());
            if !(kind.is_file() || kind.is_dir() || kind.is_symlink() && stays_inside()) {
                fs::remove_file(path)?;
            } else if fit != path {
                fs::rename(path, fit)?;
            }
        }
        // A link may have lost its target to a new name.
        let entries = WalkDir::new(folder).into_iter().flatten();
        Ok(entries.filter(|entry| !entry.path().exists()).try_for_each(|entry| fs::remove_file(entry.path()))?)
    };
    if folder.exists() { attempt().with_context(|| format!("cannot tidy {}", folder.display())) } else { Ok(()) }
}
