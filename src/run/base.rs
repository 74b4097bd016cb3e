//! The base's checkout, and its own definition of a benchmark.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use anyhow::{Context, Result, bail};
use walkdir::WalkDir;

use crate::{
    clients::{files, git::Git},
    config::{benchmark::Benchmark, load, tree::Tree},
    model::{plan::Overrides, text},
};

/// A larger shared file is linked rather than copied, where the file system allows.
const LARGEST_COPY: u64 = 64 << 20;

pub struct BaseCheckout {
    pub root: PathBuf,
    /// All its benchmarks, for finding one whose file has moved.
    benchmarks: OnceLock<Vec<Benchmark>>,
}

impl BaseCheckout {
    pub fn make(git: &Git, commit: &str, root: PathBuf) -> Result<Self> {
        git.check_out_beside(commit, &root)
            .with_context(|| format!("cannot check out {}", text::short_commit(commit)))?;
        Ok(Self::at(root))
    }

    /// One that has been made already.
    pub fn at(root: PathBuf) -> Self {
        Self { root, benchmarks: OnceLock::new() }
    }

    /// The base's counterpart of `head`, or `None` if it is new.
    pub fn definition_of(&self, head: &Benchmark, overrides: &Overrides) -> Result<Option<Benchmark>> {
        let tree = Tree::Folder(self.root.clone());
        let overrides = Overrides { image: None, ..overrides.clone() };
        let is_counterpart = |benchmark: &&Benchmark| benchmark.name == head.name && benchmark.vars == head.vars;
        if tree.contains(&head.config) {
            let (loaded, mistakes) = load::load_what_is_sound(&tree, std::slice::from_ref(&head.config), &overrides);
            match (loaded.benchmarks.iter().find(is_counterpart), mistakes.distinct().first()) {
                (Some(benchmark), _) => return Ok(Some(Benchmark { id: head.id.clone(), ..benchmark.clone() })),
                (None, Some(mistake)) => {
                    bail!("{} has a mistake there: {}", mistake.place.source.path, mistake.message)
                }
                (None, None) => {}
            }
        }
        let all = self.benchmarks.get_or_init(|| load::load_what_is_sound(&tree, &[], &overrides).0.benchmarks);
        Ok(all.iter().find(is_counterpart).map(|benchmark| Benchmark { id: head.id.clone(), ..benchmark.clone() }))
    }

    /// Copies what the base lacks of `path`. A link would let a script find its way back to the head's code.
    pub fn share(&self, head: &Path, path: &str) -> Result<()> {
        let name = Path::new(path);
        let source = files::inside(head, name.parent().unwrap_or(name))?.join(name.file_name().unwrap_or_default());
        // What `setup` makes is not there yet, and the base's own `setup` will make it.
        if source.symlink_metadata().is_err() {
            return Ok(());
        }
        for entry in WalkDir::new(&source).follow_root_links(false) {
            let entry = entry?;
            let relative = entry.path().strip_prefix(head)?;
            let folder = files::inside(&self.root, relative.parent().unwrap_or(relative))?;
            let target = folder.join(entry.file_name());
            if target.symlink_metadata().is_ok() {
                continue;
            }
            fs::create_dir_all(folder)?;
            copy(&entry, &target).with_context(|| format!("cannot share {}", relative.display()))?;
        }
        Ok(())
    }
}

fn copy(entry: &walkdir::DirEntry, target: &Path) -> Result<()> {
    let kind = entry.file_type();
    if kind.is_dir() {
        fs::create_dir(target)?;
    } else if kind.is_symlink() {
        std::os::unix::fs::symlink(fs::read_link(entry.path())?, target)?;
    } else if kind.is_file()
        && (entry.metadata()?.len() <= LARGEST_COPY || fs::hard_link(entry.path(), target).is_err())
    {
        fs::copy(entry.path(), target)?;
    }
    Ok(())
}
