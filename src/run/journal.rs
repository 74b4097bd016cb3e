//! What a job has yet to undo, kept on disk, so that `cancel` or the next run can do it after a kill.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::uploadable;
use crate::{clients::files, model::text};

#[derive(Debug, Serialize, Deserialize)]
pub enum Undo {
    /// One of a benchmark's `files`, with the hash of what was written, and where the file that had its place is.
    Generated { path: PathBuf, hash: String, original: Option<PathBuf> },
    /// It comes back, unless another has taken its place.
    SetAside { path: PathBuf, aside: PathBuf },
    /// A folder among the results that scripts write to.
    Output { folder: PathBuf },
    /// The checkout, `BENCH_OUTPUT` and the scratch folder, in which a container of `image` may write as root.
    Ownership { image: String, folders: [PathBuf; 3] },
}

/// A folder with a file for each note.
#[derive(Debug, Clone)]
pub struct Journal(PathBuf);

#[derive(Debug)]
pub struct Note {
    pub what: Undo,
    file: PathBuf,
}

impl Journal {
    pub fn in_scratch(scratch: &Path) -> Self {
        Self(scratch.join(".journal"))
    }

    /// A note that cannot be written still works in this process.
    pub fn note(&self, what: Undo) -> Note {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let file = self.0.join(format!("{:012}.json", COUNT.fetch_add(1, Ordering::Relaxed)));
        let _ = serde_json::to_vec(&what).map(|json| files::write(&file, json));
        Note { what, file }
    }

    /// Returns the notes that are left, newest first.
    pub fn pending(&self) -> Vec<Note> {
        let mut files: Vec<_> = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|it| it.path()).collect();
        files.sort();
        let read = |file: PathBuf| Some(Note { what: serde_json::from_slice(&fs::read(&file).ok()?).ok()?, file });
        files.into_iter().rev().filter_map(read).collect()
    }
}

impl Note {
    /// Undoes it, unless it is [`Undo::Ownership`], which takes an engine.
    pub fn undo(self) -> Result<()> {
        let undone = match &self.what {
            Undo::Generated { path, original: None, .. } => fs::remove_file(path).or(Ok(())),
            // Without the original, an overlapping run has put it back.
            Undo::Generated { original: Some(original), .. } if !original.exists() => Ok(()),
            Undo::Generated { path, original: Some(original), .. } => put_back(original, path),
            Undo::SetAside { path, aside } if path.symlink_metadata().is_ok() => Ok(files::remove(aside)?),
            Undo::SetAside { path, aside } => put_back(aside, path),
            Undo::Output { folder } => uploadable::tidy(folder),
            Undo::Ownership { .. } => return Ok(()),
        };
        self.strike();
        undone
    }

    /// Whether the user may have made a generated file their own since.
    pub fn is_overtaken(&self) -> bool {
        let Undo::Generated { path, hash, .. } = &self.what else { return false };
        fs::read(path).is_ok_and(|contents| text::sha256(contents) != *hash)
    }

    /// Takes it out of the journal.
    pub fn strike(&self) {
        let _ = fs::remove_file(&self.file);
    }
}

fn put_back(aside: &Path, path: &Path) -> Result<()> {
    let moved = fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| fs::rename(aside, path));
    moved.with_context(|| format!("cannot put {} back", aside.display()))
}
