//! Keeps what one benchmark does to the head's checkout from the next.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use indexmap::IndexSet;
use jiff::Timestamp;

use super::snapshot::{Snapshot, Stamp};
use crate::{
    clients::{console, files, git::Git},
    model::text,
    run::journal::{Journal, Note, Undo},
};

pub struct HeadKeeper {
    git: Git,
    backup: PathBuf,
    /// Our results folder, which is no leftover.
    results: PathBuf,
    snapshot: Option<Snapshot>,
    /// Someone may be editing the checkout while the job runs.
    may_be_in_use: bool,
    /// The leftovers that are out of the way until the job ends.
    set_aside: Vec<Note>,
    journal: Journal,
    /// A folder in `.git`, where neither a kill nor `git clean` loses what it holds. Made when first needed.
    shelf: Option<PathBuf>,
    /// The leftovers that were there after the last benchmark.
    leftovers: Vec<String>,
    /// Files among them that a benchmark made which did not run on the base.
    pub one_sided: Vec<String>,
}

impl HeadKeeper {
    pub fn new(git: Git, scratch: &Path, results: PathBuf, may_be_in_use: bool) -> Self {
        let (set_aside, leftovers, one_sided) = Default::default();
        let (backup, journal) = (scratch.join("head.backup"), Journal::in_scratch(scratch));
        Self {
            git,
            backup,
            results,
            snapshot: None,
            may_be_in_use,
            set_aside,
            journal,
            shelf: None,
            leftovers,
            one_sided,
        }
    }

    /// Takes the checkout as it is now for the one to come back to. Outside a repository there is none.
    pub fn take_snapshot(&mut self) {
        self.snapshot = Snapshot::take(self.git.clone(), &[], self.backup.clone()).ok();
    }

    /// Undoes what the last benchmark did to tracked files. Returns a warning if something could not be undone.
    pub fn restore(&mut self, ran_on_base: bool) -> Option<String> {
        let snapshot = self.snapshot.take()?;
        let (root, mut kept_in) = (self.git.folder().to_owned(), None);
        let turn = format!("edited-{}", Timestamp::now().as_millisecond());
        let mut restored = snapshot.restore(|name| {
            if !self.may_be_in_use {
                return Ok(files::remove(&root.join(name))?);
            }
            // The edit may be the user's own, made in the meantime.
            let folder = kept_in.insert(self.shelf()?.join(&turn));
            move_to(&root.join(name), &folder.join(name))
        });
        if !restored.undone.is_empty() {
            let kept =
                kept_in.map(|folder| format!("; the changed ones are in {}", folder.display())).unwrap_or_default();
            console::info(format!(
                "Restored the files that the last benchmark changed: {}{kept}",
                text::first_few(&restored.undone)
            ));
        }
        restored.stuck.extend(snapshot.has_moved().then(|| "HEAD".to_owned()));

        let leftovers = self.without_results(snapshot.leftovers(true));
        let fresh = leftovers.iter().filter(|path| !ran_on_base && !self.leftovers.contains(path));
        self.one_sided.extend(fresh.flat_map(|path| some_files_in(&root, path)));
        self.one_sided.retain(|path| Stamp::of(&root.join(path)).is_some());
        (self.leftovers, self.snapshot) = (leftovers, Some(snapshot));
        (!restored.stuck.is_empty()).then(|| {
            format!(
                "an earlier benchmark changed {} in the checkout, which could not be undone",
                text::first_few(&restored.stuck)
            )
        })
    }

    /// Takes away, until the job ends, the leftovers of benchmarks that ran on the head alone, and any other that git
    /// does not ignore and that the checkout `base` lacks.
    pub fn set_leftovers_aside(&mut self, base: &Path) {
        let mut names = self.without_results(self.snapshot.iter().flat_map(|it| it.leftovers(false)).collect());
        names.retain(|name| Stamp::of(&base.join(name)).is_none());
        let is_one_sided = |name: &&String| self.one_sided.iter().any(|file| Path::new(file).starts_with(name));
        names.extend(self.leftovers.iter().filter(is_one_sided).cloned());
        for name in &IndexSet::<_>::from_iter(names) {
            let path = self.git.folder().join(name);
            let aside = self.shelf().map(|shelf| shelf.join(format!("left-{}", self.set_aside.len())).join(name));
            // One that stays is still in `one_sided`, and gets a warning.
            if let Some(aside) = aside.ok().filter(|aside| move_to(&path, aside).is_ok()) {
                console::info(format!("`{name}` is from an earlier benchmark, and is in {} for now", aside.display()));
                self.set_aside.push(self.journal.note(Undo::SetAside { path, aside }));
                self.leftovers.retain(|other| other != name);
                self.one_sided.retain(|file| !Path::new(file).starts_with(name));
            }
        }
    }

    fn without_results(&self, mut names: Vec<String>) -> Vec<String> {
        let overlaps = |path: PathBuf| path.starts_with(&self.results) || self.results.starts_with(path);
        names.retain(|name| !overlaps(self.git.folder().join(name)));
        names
    }

    fn shelf(&mut self) -> Result<PathBuf> {
        if self.shelf.is_none() {
            let parent = self.git.git_path("bench-action")?;
            fs::create_dir_all(&parent)?;
            self.shelf = Some(tempfile::Builder::new().prefix("run-").tempdir_in(parent)?.keep());
        }
        self.shelf.clone().context("there is no folder to move it to")
    }
}

impl Drop for HeadKeeper {
    /// Brings back the latest leftover of each path, unless a later benchmark has made its own.
    fn drop(&mut self) {
        self.set_aside.drain(..).rev().for_each(|note| _ = note.undo());
        // Only empty folders go.
        let shelved = self.shelf.iter().flat_map(|shelf| walkdir::WalkDir::new(shelf).contents_first(true));
        shelved.flatten().for_each(|entry| _ = fs::remove_dir(entry.path()));
        self.shelf.iter().filter_map(|shelf| shelf.parent()).for_each(|parent| _ = fs::remove_dir(parent));
    }
}

/// Lists `name` if it is a file, or else the first files below it: the base may well make a folder of that name too.
fn some_files_in(root: &Path, name: &str) -> impl Iterator<Item = String> {
    const MAX_FILES: usize = 1000;
    let entries = walkdir::WalkDir::new(root.join(name)).follow_root_links(false).into_iter().flatten();
    let files = entries.filter(|entry| !entry.file_type().is_dir()).take(MAX_FILES);
    files.filter_map(move |file| Some(file.path().strip_prefix(root).ok()?.to_str()?.to_owned()))
}

fn move_to(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    Ok(fs::rename(from, to)?)
}
