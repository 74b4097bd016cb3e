//! Finds and reads every `result.json` below a folder.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;

use crate::{
    clients::files,
    model::{
        result::{BenchResult, FILE_NAME, VERSION},
        text,
        verdict::Status,
    },
};

/// Whether the folder's contents are trusted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    Own,
    /// A fork's: no link is followed, and the limits are tight.
    Foreign,
}

impl Trust {
    fn max_file_bytes(self) -> u64 {
        if self == Self::Own { 256 << 20 } else { 4 << 20 }
    }
}

/// Our own limits on a fork's results, which could otherwise exhaust the job's memory or time.
const MAX_FOREIGN_BYTES: u64 = 64 << 20;
const MAX_FOREIGN_FOLDERS: usize = 20_000;

/// A result, and the folder that holds it with its logs and artifacts.
#[derive(Debug, Clone)]
pub struct FoundResult {
    pub folder: PathBuf,
    /// How many of the folder's last components lie below the root.
    pub depth: usize,
    /// For a file that cannot be read, an `invalid` one that says why.
    pub result: BenchResult,
    pub readable: bool,
}

/// Reads the results below `root`, which need not exist. Whatever lies below a result is its artifact, not another
/// result.
pub fn read(root: &Path, trust: Trust) -> Result<Vec<FoundResult>> {
    if !root.exists() {
        return Ok(Vec::new());
    }
    ensure!(root.is_dir(), "`{}` is a file; name the folder that holds the results", root.display());
    let mut found = Vec::new();
    let (mut folders, mut bytes) = (0, 0);
    let walk = WalkDir::new(root).follow_links(trust == Trust::Own).sort_by_file_name();
    let mut walk = walk
        .into_iter()
        .filter_entry(|entry| entry.depth() == 0 || (entry.file_type().is_dir() && entry.file_name() != ".git"));
    while let Some(entry) = walk.next() {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) if error.path().is_some_and(Path::is_symlink) => continue,
            Err(error) => {
                found.push(unreadable(error.path().unwrap_or(root), error.depth(), anyhow::anyhow!("{error}")));
                continue;
            }
        };
        let file = entry.path().join(FILE_NAME).symlink_metadata();
        folders += 1;
        bytes += file.as_ref().map_or(0, |file| file.len().min(trust.max_file_bytes()));
        if trust == Trust::Foreign && (folders > MAX_FOREIGN_FOLDERS || bytes > MAX_FOREIGN_BYTES) {
            bail!(
                "a fork's results may have {MAX_FOREIGN_FOLDERS} folders and {} MiB of {FILE_NAME}, and these have more",
                MAX_FOREIGN_BYTES >> 20
            );
        }
        if file.is_err() {
            continue;
        }
        let one = match read_one(&entry.path().join(FILE_NAME), trust) {
            Ok(result) => FoundResult { folder: entry.path().to_owned(), depth: entry.depth(), result, readable: true },
            Err(error) => unreadable(entry.path(), entry.depth(), error),
        };
        // A stray file at the top must not hide all the results below it.
        if one.readable || entry.depth() > 0 {
            walk.skip_current_dir();
        }
        found.push(one);
    }
    Ok(found)
}

/// Returns whether `path` is a file with no symbolic link between the current folder and it.
pub fn is_plain_file(path: &Path) -> bool {
    let below_here = std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path);
    path.is_file() && !below_here.ancestors().any(Path::is_symlink)
}

fn read_one(path: &Path, trust: Trust) -> Result<BenchResult> {
    let file = if trust == Trust::Own { fs::metadata(path) } else { fs::symlink_metadata(path) };
    ensure!(file?.is_file(), "it is not a plain file");
    let bytes = files::read_limited(path, trust.max_file_bytes())?;
    let result: BenchResult = serde_json::from_str(&text::decode(&bytes)).context("it is not a whole result")?;
    ensure!(!result.id.is_empty(), "it has no id");
    Ok(result)
}

fn unreadable(folder: &Path, depth: usize, error: anyhow::Error) -> FoundResult {
    let result = BenchResult {
        version: VERSION,
        id: folder.file_name().unwrap_or(folder.as_os_str()).to_string_lossy().into_owned(),
        status: Status::Invalid,
        problems: vec![format!("cannot read `{}`: {error:#}", folder.join(FILE_NAME).display())],
        ..BenchResult::default()
    };
    FoundResult { folder: folder.to_owned(), depth, result, readable: false }
}
