//! How a checkout's files were converted as they were written. git's settings may have been others then.

use std::{collections::HashSet, fs, path::Path};

use anyhow::{Context, Result};

use super::{Setting, index::Index};
use crate::clients::git::Git;

/// Our choices: enough files to outvote a few edited ones, and few bytes to read.
const MAX_SAMPLES: usize = 200;
const MAX_SAMPLE_BYTES: u64 = 64 << 10;

/// Returns the settings that give the line endings and symbolic links that `git`'s checkout has.
pub fn observe(git: &Git, index: &Index) -> Result<Vec<Setting>> {
    let metadata = |path: &str| git.folder().join(path).symlink_metadata().ok();
    let mut settings = Vec::new();
    let links: Vec<_> = index.0.iter().filter(|(_, it)| it.is_link()).filter_map(|(path, _)| metadata(path)).collect();
    if !links.is_empty() {
        settings.push(("core.symlinks", if links.iter().any(fs::Metadata::is_symlink) { "true" } else { "false" }));
    }

    let files = index.0.iter().filter(|(_, entry)| entry.is_watched_file()).map(|(path, _)| path.as_str());
    let is_small = |path: &&str| metadata(path).is_some_and(|file| file.len() <= MAX_SAMPLE_BYTES);
    let samples: Vec<_> = files.step_by(index.0.len() / MAX_SAMPLES + 1).filter(is_small).collect();
    if !samples.is_empty() {
        let endings = git.names(&[&["--literal-pathspecs", "ls-files", "-z", "--eol", "--"], &samples[..]].concat())?;
        let (unmarked, marked) = (is_crlf(&endings, &["attr/"]), is_crlf(&endings, &["attr/text", "attr/text=auto"]));
        if let Some(marked) = marked.or(unmarked) {
            settings.push(("core.autocrlf", if unmarked == Some(true) { "true" } else { "false" }));
            settings.push(("core.eol", if marked { "crlf" } else { "lf" }));
        }
    }
    Ok(settings.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
}

/// Returns whether most files that were committed with LF and have one of `attributes` were written with CRLF.
/// `endings` is the output of `ls-files --eol`.
fn is_crlf(endings: &[String], attributes: &[&str]) -> Option<bool> {
    let vote = |line: &String| match line.split_once('\t')?.0.split_whitespace().collect::<Vec<_>>()[..] {
        ["i/lf", written, attribute] if attributes.contains(&attribute) => Some(written == "w/crlf"),
        _ => None,
    };
    let votes: Vec<_> = endings.iter().filter_map(vote).collect();
    (!votes.is_empty()).then(|| votes.iter().filter(|is_crlf| **is_crlf).count() * 2 > votes.len())
}

/// Gives the copy the original's bytes of each file that is the same to git and yet has another size, as when a filter
/// was set up in between. Returns their paths.
pub fn copy_unchanged((git, index): (&Git, &Index), (copy, copys_index): (&Path, &Index)) -> Result<Vec<String>> {
    // Then a file's conversion may be part of the change.
    if !index.attribute_files().eq(copys_index.attribute_files()) {
        return Ok(Vec::new());
    }
    let size = |root: &Path, path: &str| root.join(path).symlink_metadata().ok().map(|file| file.len());
    let mut paths: Vec<_> = (index.0.iter())
        .filter(|(path, entry)| entry.is_watched_file() && copys_index.0.get(*path) == Some(entry))
        .filter(|(path, _)| size(git.folder(), path).zip(size(copy, path)).is_some_and(|(own, other)| own != other))
        .map(|(path, _)| path.clone())
        .collect();
    if paths.is_empty() {
        return Ok(paths);
    }
    let status = git.names(&["status", "--porcelain", "-z", "--no-renames", "--untracked-files=no"])?;
    let edited: HashSet<_> = status.iter().filter_map(|line| line.get(3..)).collect();
    paths.retain(|path| !edited.contains(path.as_str()));
    for path in &paths {
        fs::copy(git.folder().join(path), copy.join(path)).with_context(|| format!("cannot copy `{path}`"))?;
    }
    Ok(paths)
}
