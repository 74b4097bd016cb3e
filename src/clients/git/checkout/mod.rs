//! A second checkout that is made like the user's, and leaves that one's working tree, index and refs alone.

mod conversions;
mod index;
mod lfs;
mod repository;

use std::{fs, path::Path};

use anyhow::{Context, Result, bail};

use self::index::Index;
pub use self::repository::{ObjectFiles, outside_folders};
use super::{Git, stdout_of};
use crate::model::text;

/// A git setting and its value.
type Setting = (String, String);

/// What would write a checkout's index in a form of its own, or run the user's programs for it.
pub(super) const PLAIN_INDEX: [(&str, &str); 4] = [
    ("core.splitIndex", "false"),
    ("index.sparse", "false"),
    ("core.fsmonitor", "false"),
    ("core.hooksPath", "/dev/null"),
];

impl Git {
    /// Checks `commit` out in `folder`, with the line endings, LFS files and submodules that this checkout has.
    pub fn check_out_into(&self, commit: &str, folder: &Path, objects: ObjectFiles) -> Result<()> {
        if !self.ensure_commit(commit)? {
            bail!("the commit {} is neither here nor on origin", text::short_commit(commit));
        }
        fs::create_dir_all(folder)?;
        let own_index = Index::of(self)?;
        let conversions = conversions::observe(self, &own_index)?;
        let settings = PLAIN_INDEX.into_iter().chain(lfs::NO_FILTER);
        let settings = settings.chain(conversions.iter().map(|(key, value)| (key.as_str(), value.as_str())));
        let plain = settings.fold(self.clone(), |git, (key, value)| git.with_setting(key, value));
        let copy = plain.at(folder);

        repository::init(&copy, commit).context("cannot make a repository")?;
        // Run from the user's repository, so that its filters, its sparse patterns and its promisor remote apply.
        let args = ["read-tree", "--reset", "-u", "--no-recurse-submodules", commit];
        let mut read_tree = plain.command(args);
        read_tree.env("GIT_INDEX_FILE", folder.join(".git/index")).env("GIT_WORK_TREE", folder);
        stdout_of(&args, read_tree.output())?;
        // Only now, since a partial clone has just fetched the commit's files.
        repository::fill(self, &copy, objects, conversions).context("cannot make a repository")?;

        let index = Index::of(&copy)?;
        let mut replaced = lfs::replace_pointers(self, &copy)?;
        replaced.extend(conversions::copy_unchanged((self, &own_index), (folder, &index))?);
        if !replaced.is_empty() {
            // Or `git describe --dirty` would take them for edits.
            copy.feed(&["update-index", "--assume-unchanged", "-z", "--stdin"], replaced.join("\0").as_bytes())?;
        }

        for (path, pinned) in index.submodules() {
            if let Some(submodule) = self.submodule(&copy, path) {
                submodule
                    .check_out_into(pinned, &folder.join(path), objects)
                    .with_context(|| format!("cannot check out the submodule `{path}`"))?;
            }
        }
        Ok(())
    }

    /// Returns the submodule that `other` has at `path`, if it is checked out here, even at another path.
    fn submodule(&self, other: &Self, path: &str) -> Option<Self> {
        let checked_out =
            |path: &str| Some(self.at(self.folder().join(path))).filter(|it| it.folder.join(".git").exists());
        checked_out(path).or_else(|| {
            let paths = other.names(&["config", "--file=.gitmodules", "-z", "--get-regexp", r"\.path$"]).ok()?;
            let key = paths.iter().find_map(|entry| entry.strip_suffix(path)?.strip_suffix('\n'))?;
            checked_out(&self.run(&["config", "--file=.gitmodules", key]).ok()?)
        })
    }
}
