//! The base's checkout, and its own definition of a benchmark.

use std::{path::PathBuf, sync::OnceLock};

use anyhow::{Context, Result, bail};

use crate::{
    clients::git::Git,
    config::{benchmark::Benchmark, load, tree::Tree},
    model::{plan::Overrides, text},
};

pub struct BaseCheckout {
    pub root: PathBuf,
    tree: Tree,
    /// All its benchmarks, for finding one whose file has moved.
    benchmarks: OnceLock<Vec<Benchmark>>,
}

impl BaseCheckout {
    pub fn make(git: &Git, commit: &str, root: PathBuf) -> Result<Self> {
        git.check_out_into(commit, &root)
            .with_context(|| format!("cannot check out {}", text::short_commit(commit)))?;
        Ok(Self { tree: Tree::checkout_in(&root, git, commit), root, benchmarks: OnceLock::new() })
    }

    /// One that has been made already.
    pub fn at(root: PathBuf) -> Self {
        Self { tree: Tree::checkout(&Git::new(&root)), root, benchmarks: OnceLock::new() }
    }

    /// The base's counterpart of `head`, or `None` if it is new.
    pub fn definition_of(&self, head: &Benchmark, overrides: &Overrides) -> Result<Option<Benchmark>> {
        let tree = &self.tree;
        let overrides = Overrides { image: None, ..overrides.clone() };
        if tree.contains(&head.config) {
            let (loaded, mistakes) = load::load_partial(tree, std::slice::from_ref(&head.config), &overrides);
            match (head.counterpart(&loaded.benchmarks), mistakes.distinct().first()) {
                (Some(benchmark), _) => return Ok(Some(Benchmark { id: head.id.clone(), ..benchmark.clone() })),
                (None, Some(mistake)) => {
                    bail!("{} has a mistake there: {}", mistake.place.source.path, mistake.message)
                }
                (None, None) => {}
            }
        }
        let all = self.benchmarks.get_or_init(|| load::load_partial(tree, &[], &overrides).0.benchmarks);
        Ok(head.counterpart(all).map(|benchmark| Benchmark { id: head.id.clone(), ..benchmark.clone() }))
    }
}
