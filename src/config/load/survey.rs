//! Every benchmark, checked whole and then kept only in outline: a plan looks at thousands, and runs a few.

use std::{collections::HashSet, sync::Arc};

use foldhash::{HashMap, HashMapExt};

use super::{Catalogue, Loader, in_batches};
use crate::{
    config::{
        benchmark::Benchmark,
        diagnostic::{Mistakes, Place},
        expand::Document,
        patterns::Pattern,
        project::Project,
        tree::Tree,
    },
    model::{acceptance::Names, plan::Overrides},
};

/// What it takes to select a benchmark, and to have it whole again.
pub struct Outline {
    pub id: String,
    pub name: String,
    title: String,
    /// The names of its matrix values.
    pub axes: Vec<String>,
    pub tags: Vec<String>,
    pub watch: Vec<Pattern>,
    pub harness: Vec<Pattern>,
    /// The files that its templates `read`.
    pub reads: Vec<String>,
    named_at: Place,
    document: Arc<Document>,
}

impl Outline {
    pub(super) fn new(benchmark: &Benchmark, named_at: Place, document: &Arc<Document>) -> Self {
        let Benchmark { id, name, vars, definition, reads, .. } = benchmark;
        Self {
            id: id.clone(),
            name: name.clone(),
            title: benchmark.title(),
            axes: vars.keys().cloned().collect(),
            tags: definition.tags.to_vec(),
            watch: definition.watch.to_vec(),
            harness: definition.harness.to_vec(),
            reads: reads.clone(),
            named_at,
            document: document.clone(),
        }
    }

    /// Returns its file.
    pub fn config(&self) -> &str {
        &self.document.config
    }

    /// Returns the files that define it, its own first.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        [&self.document.config].into_iter().chain(&self.document.depends_on).chain(&self.reads).map(String::as_str)
    }

    pub fn names(&self) -> Names {
        [self.id.clone(), self.name.clone(), self.title.clone()]
    }
}

/// A revision's project file, and its benchmarks in outline.
pub struct Survey<'a> {
    pub project: Project,
    pub catalogue: Catalogue,
    pub outlines: Vec<Outline>,
    /// The names that `--set` can address in them.
    pub settable: HashSet<String>,
    pub(super) tree: &'a Tree,
    pub(super) overrides: &'a Overrides,
}

impl Survey<'_> {
    /// Returns the benchmarks that `outlines` stand for. Both are in the survey's order.
    pub fn expand<'o>(&self, outlines: impl IntoIterator<Item = &'o Outline>) -> Result<Vec<Benchmark>, Mistakes> {
        let outlines = Vec::from_iter(outlines);
        let by_document = Vec::from_iter(outlines.chunk_by(|one, other| Arc::ptr_eq(&one.document, &other.document)));
        let batches = in_batches(&by_document, || {
            let mut loader = Loader::new(self.tree, &self.catalogue, self.overrides, Mistakes::default());
            move |batch| Vec::from_iter(batch.iter().map(|outlines| self.expand_one(outlines, &mut loader)))
        });
        let mut all = Vec::with_capacity(outlines.len());
        for benchmarks in batches.into_iter().flatten() {
            all.extend(benchmarks?);
        }
        Ok(all)
    }

    /// Does the same for `outlines` of one document.
    fn expand_one(&self, outlines: &[&Outline], loader: &mut Loader) -> Result<Vec<Benchmark>, Mistakes> {
        let expanded = loader.expand(&outlines[0].document, &self.project);
        let mut by_id: HashMap<_, _> = expanded.into_iter().map(|(it, _)| (it.id.clone(), it)).collect();
        let gone = |outline: &Outline| {
            let message = format!("`{}` is gone, since a file that it reads has just changed", outline.title);
            outline.named_at.error(message).help("try again").into()
        };
        outlines.iter().map(|outline| by_id.remove(&outline.id).ok_or_else(|| gone(outline))).collect()
    }
}

pub(super) fn check_unique(outlines: &[Outline], mistakes: &mut Mistakes) {
    let (mut names, mut ids) = (HashMap::with_capacity(outlines.len()), HashMap::with_capacity(outlines.len()));
    for outline in outlines {
        let (Outline { id, name, title, named_at, .. }, config) = (outline, outline.config());
        let first = *names.entry(name).or_insert(config);
        let clash = match first == config {
            true => ids.insert(id, title).map(|other| format!("`{other}` and `{title}` would both have the id `{id}`")),
            false => Some(format!("`{first}` and `{config}` are both named `{name}`")),
        };
        clash
            .into_iter()
            .for_each(|clash| mistakes.push(named_at.error(clash).help("give one of them another `name`")));
    }
}
