//! Finds another revision's own definition of a benchmark.

use std::cell::OnceCell;

use anyhow::{Result, bail};

use crate::{
    config::{benchmark::Benchmark, load, tree::Tree},
    model::plan::Overrides,
};

/// One revision's benchmark files.
pub struct Definitions {
    tree: Tree,
    /// All its benchmarks, for finding one whose file has moved.
    all: OnceCell<Vec<Benchmark>>,
}

impl Definitions {
    pub fn new(tree: Tree) -> Self {
        Self { tree, all: OnceCell::new() }
    }

    /// Returns its counterpart of `head` under the head's id, or `None` if it has none.
    pub fn counterpart(&self, head: &Benchmark, overrides: &Overrides) -> Result<Option<Benchmark>> {
        let overrides = Overrides { image: None, ..overrides.clone() };
        let under_heads_id = |benchmark: &Benchmark| Benchmark { id: head.id.clone(), ..benchmark.clone() };
        if self.tree.contains(&head.config) {
            let (loaded, mistakes) = load::load_partial(&self.tree, std::slice::from_ref(&head.config), &overrides);
            match (head.counterpart(&loaded.benchmarks), mistakes.distinct().first()) {
                (Some(benchmark), _) => return Ok(Some(under_heads_id(benchmark))),
                (None, Some(mistake)) => {
                    bail!("{} has a mistake there: {}", mistake.place.source.path, mistake.message)
                }
                (None, None) => {}
            }
        }
        let all = self.all.get_or_init(|| load::load_partial(&self.tree, &[], &overrides).0.benchmarks);
        Ok(head.counterpart(all).map(under_heads_id))
    }
}
