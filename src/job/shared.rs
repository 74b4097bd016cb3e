//! The untracked paths that a second checkout gets too.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};
use walkdir::WalkDir;

use super::snapshot::Stamp;
use crate::{
    clients::{files, git::Git},
    config::benchmark::Benchmark,
};

/// What the `shared` paths held at one moment, so that nothing that is built there later goes with them.
pub struct SharedFiles {
    root: PathBuf,
    by_path: HashMap<String, Result<Vec<PathBuf>>>,
    /// Each copied file and its original, as they were then.
    stamps: RefCell<HashMap<PathBuf, [Option<Stamp>; 2]>>,
}

impl SharedFiles {
    pub fn list<'a>(git: &Git, benchmarks: impl IntoIterator<Item = &'a Benchmark>) -> Self {
        let mut by_path = HashMap::new();
        for path in benchmarks.into_iter().flat_map(|benchmark| &benchmark.definition.shared) {
            by_path.entry(path.to_string()).or_insert_with(|| untracked(git, path));
        }
        Self { root: git.folder().to_owned(), by_path, stamps: RefCell::default() }
    }

    /// Copies what the checkout `to` lacks. A link would let a script find its way back to the code in this one.
    pub fn copy(&self, benchmark: &Benchmark, to: &Path) -> Result<()> {
        for listed in benchmark.definition.shared.iter().filter_map(|path| self.by_path.get(&**path)) {
            for name in listed.as_ref().map_err(|error| anyhow!("{error:#}"))? {
                let is_lacking = Stamp::of(&to.join(name)).is_none();
                copy(name, &self.root, to).with_context(|| format!("cannot share {}", name.display()))?;
                if is_lacking && to.join(name).is_file() {
                    self.stamps.borrow_mut().insert(name.clone(), self.stamps_now(name, to));
                }
            }
        }
        Ok(())
    }

    /// Lists `benchmark`'s files that have changed, here or in the checkout `to`, since they were copied there.
    pub fn diverged(&self, benchmark: &Benchmark, to: &Path) -> Vec<String> {
        let stamps = self.stamps.borrow();
        let has_diverged = |name: &&PathBuf| {
            let now = self.stamps_now(name, to);
            // A hard link changes along with its original.
            stamps.get(*name).is_some_and(|then| *then != now && now[0] != now[1])
        };
        let listed = benchmark.definition.shared.iter().filter_map(|path| self.by_path.get(&**path)?.as_ref().ok());
        listed.flatten().filter(has_diverged).map(|name| name.display().to_string()).collect()
    }

    fn stamps_now(&self, name: &Path, to: &Path) -> [Option<Stamp>; 2] {
        [&*self.root, to].map(|root| Stamp::of(&root.join(name)))
    }
}

/// Lists all at and below `path`, but for tracked files, which are part of the change.
fn untracked(git: &Git, path: &str) -> Result<Vec<PathBuf>> {
    let (root, name) = (git.folder(), Path::new(path));
    let source = files::resolve_inside(root, name.parent().unwrap_or(name))?.join(name.file_name().unwrap_or_default());
    // What `setup` makes is not there yet, and the other side's own `setup` will make it.
    if source.symlink_metadata().is_err() {
        return Ok(Vec::new());
    }
    // A checkout that git cannot read tracks nothing.
    let tracked = git.names(&["--literal-pathspecs", "ls-files", "-z", "--recurse-submodules", "--", path]);
    let tracked: HashSet<_> = tracked.into_iter().flatten().map(|name| root.join(name)).collect();
    let entries = WalkDir::new(&source).follow_root_links(false).into_iter();
    entries
        .filter_entry(|entry| entry.file_type().is_dir() || !tracked.contains(entry.path()))
        .map(|entry| Ok(entry?.path().strip_prefix(root)?.to_owned()))
        .collect()
}

fn copy(name: &Path, from: &Path, to: &Path) -> Result<()> {
    let folder = files::resolve_inside(to, name.parent().unwrap_or(name))?;
    let (source, target) = (from.join(name), folder.join(name.file_name().unwrap_or_default()));
    let (Ok(metadata), Err(_)) = (source.symlink_metadata(), target.symlink_metadata()) else { return Ok(()) };
    fs::create_dir_all(folder)?;
    if metadata.is_dir() {
        fs::create_dir(target)?;
    } else if metadata.is_symlink() {
        std::os::unix::fs::symlink(redirected(&source, from, to)?, target)?;
    } else if metadata.is_file()
        && (metadata.len() <= files::MAX_COPY_BYTES || fs::hard_link(&source, &target).is_err())
    {
        fs::copy(source, target)?;
    }
    Ok(())
}

/// Returns where the copy of `link` must point: into its own checkout, or else to the same place outside.
fn redirected(link: &Path, from: &Path, to: &Path) -> Result<PathBuf> {
    let written = fs::read_link(link)?;
    let meant = link.with_file_name(&written);
    Ok(match meant.strip_prefix(from).ok().and_then(files::normalize) {
        Some(_) if written.is_relative() => written,
        Some(inside) => to.join(inside),
        None => meant,
    })
}
