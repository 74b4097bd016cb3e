//! Turns working trees into git's trees, in a store of our own, so that the user's repository is only read.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::{Git, checkout::PLAIN_INDEX};

const SUBMODULE_MODE: &str = "160000 ";

pub struct Staging {
    folder: TempDir,
    /// No tree so far has needed a submodule or a filter, such as LFS.
    pub is_plain: bool,
}

impl Staging {
    pub fn new_in(parent: &Path) -> Result<Self> {
        let folder = tempfile::tempdir_in(parent)?;
        fs::create_dir_all(folder.path().join("objects/info"))?;
        Ok(Self { folder, is_plain: true })
    }

    /// Returns `git` with our objects, and those of every repository that was staged.
    pub fn with_objects(&self, git: &Git) -> Git {
        git.clone().with_variable("GIT_OBJECT_DIRECTORY", self.folder.path().join("objects"))
    }

    pub fn borrow_objects_of(&self, git: &Git) -> Result<()> {
        let mut alternates =
            File::options().create(true).append(true).open(self.folder.path().join("objects/info/alternates"))?;
        Ok(writeln!(alternates, "{}", git.git_path("objects")?.display())?)
    }

    /// Returns the tree of all that is in `git`'s checkout and not ignored, and of the paths `also`. Submodules and
    /// filtered files are in it as they are on disk, so a machine needs nothing more to write them out.
    pub fn tree_of(&mut self, git: &Git, also: &[&str]) -> Result<String> {
        self.borrow_objects_of(git)?;
        let keys = git.names(&["config", "-z", "--name-only", "--get-regexp", r"^filter\."]).unwrap_or_default();
        let filters: HashSet<_> =
            keys.iter().filter_map(|key| Some(key.strip_prefix("filter.")?.rsplit_once('.')?.0)).collect();
        let unfiltered = filters.iter().fold(self.with_objects(git), |git, name| without_filter(git, name));
        let own = with_plain_index(unfiltered)
            .with_setting("core.safecrlf", "false")
            .with_variable("GIT_INDEX_FILE", self.copy_index(git)?);

        for name in filters {
            let filtered = own.bytes(&["ls-files", "-z", "--", &format!(":(attr:filter={name})")])?;
            if !filtered.is_empty() {
                self.is_plain = false;
                own.feed(&["update-index", "--force-remove", "-z", "--stdin"], &filtered)?;
                own.feed(&["update-index", "--add", "--remove", "-z", "--stdin"], &filtered)?;
            }
        }
        own.run(&["add", "--all"])?;
        for path in also.iter().filter(|path| git.folder().join(path).symlink_metadata().is_ok()) {
            own.run(&["--literal-pathspecs", "add", "--force", "--", path])?;
        }
        let entries = own.names(&["ls-files", "-z", "--stage"])?;
        let submodules =
            entries.iter().filter_map(|entry| Some(entry.strip_prefix(SUBMODULE_MODE)?.split_once('\t')?.1));
        for path in submodules.filter(|path| git.folder().join(path).join(".git").exists()) {
            self.is_plain = false;
            let tree = self.tree_of(&git.at(git.folder().join(path)), &[]).with_context(|| format!("in `{path}`"))?;
            own.run(&["update-index", "--force-remove", "--", path])?;
            own.run(&["read-tree", &format!("--prefix={path}/"), &tree])?;
        }
        own.run(&["write-tree"])
    }

    /// With the index, only files that have changed are read.
    fn copy_index(&self, git: &Git) -> Result<PathBuf> {
        let (own, copy) = (git.git_path("index")?, self.folder.path().join(format!("index-{}", rand::random::<u64>())));
        if own.exists() {
            copy_index(&own, &copy)?;
        }
        Ok(copy)
    }
}

/// Keeps the index's time, by which git knows the files that were changed just as it was written.
pub fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    fs::copy(from, to)?;
    File::open(to)?.set_modified(from.metadata()?.modified()?)
}

pub fn with_plain_index(git: Git) -> Git {
    PLAIN_INDEX.into_iter().fold(git, |git, (key, value)| git.with_setting(key, value))
}

pub fn without_filter(git: Git, name: &str) -> Git {
    let settings = [("clean", ""), ("smudge", ""), ("process", ""), ("required", "false")];
    settings.into_iter().fold(git, |git, (key, value)| git.with_setting(format!("filter.{name}.{key}"), value))
}
