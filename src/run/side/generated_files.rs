//! A benchmark's `files`: written before it runs, and undone after.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::{
    clients::files,
    model::text,
    run::{
        executor::Folders,
        journal::{Journal, Note, Undo},
    },
};

/// Each file that was written, with where its original is kept. That is on disk, so that no kill can lose it.
#[derive(Default)]
pub struct GeneratedFiles(Vec<Note>);

/// Returns the names under which a user's file may be kept while a benchmark has its place.
fn backup_paths(path: &Path) -> impl Iterator<Item = PathBuf> {
    (1..).map(move |turn| {
        path.with_added_extension(if turn == 1 { "before-bench".to_owned() } else { format!("before-bench-{turn}") })
    })
}

/// Renames `path` to a free name beside it.
pub fn set_aside(path: &Path) -> std::io::Result<PathBuf> {
    let aside = backup_paths(path).find(|place| !place.exists()).unwrap_or_default();
    fs::rename(path, &aside).map(|()| aside)
}

impl GeneratedFiles {
    pub fn write(&mut self, folders: &Folders, journal: &Journal, name: &str, contents: &str) -> Result<()> {
        let path = folders.resolve(name)?;
        let path = path.canonicalize().unwrap_or(path);
        // A run that was killed left its text here, and the original beside it.
        let backup = backup_paths(&path).take_while(|place| place.exists()).last();
        let original = match fs::read(&path) {
            Ok(found) if found == contents.as_bytes() && backup.is_some() => backup,
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => None,
            found => Some(found.and_then(|_| set_aside(&path)).with_context(|| format!("cannot replace `{name}`"))?),
        };
        self.0.push(journal.note(Undo::Generated { path: path.clone(), hash: text::sha256(contents), original }));
        files::write(&path, contents)?;
        if contents.starts_with("#!") {
            fs::set_permissions(&path, Permissions::from_mode(0o755))?;
        }
        Ok(())
    }

    pub fn undo(&mut self) -> Result<()> {
        self.0.drain(..).rev().map(Note::undo).fold(Ok(()), Result::and)
    }
}
