//! The files that a pattern finds in a folder.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::{
    clients::files,
    config::{
        patterns::{Matcher, Pattern},
        tree::Tree,
    },
};

/// Each file below `folder` that `patterns` match, by its path from there and in full.
/// One that leads out of `root` is an error, and none in `ignored` counts.
pub fn matching(root: &Path, folder: &Path, patterns: &[Pattern], ignored: &Path) -> Result<Vec<(String, PathBuf)>> {
    let (matcher, tree) = (Matcher::new(patterns), Tree::Folder(root.to_owned()));
    let below = folder.strip_prefix(root)?;
    let mut found = Vec::new();
    for pattern in patterns.iter().filter(|pattern| !pattern.excludes()) {
        for path in tree.list(&below.join(pattern.prefix()).to_string_lossy())? {
            let name = Path::new(&path).strip_prefix(below)?.to_string_lossy().into_owned();
            if matcher.matches(&name) && !root.join(&path).starts_with(ignored) {
                found.push((name, files::inside(root, Path::new(&path))?));
            }
        }
    }
    found.sort();
    found.dedup();
    Ok(found)
}
