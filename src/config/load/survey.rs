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
        template::DataFiles,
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
    /// Which of the document's benchmarks it is.
    index: usize,
}

impl Outline {
    pub(super) fn new(benchmark: &Benchmark, named_at: Place, document: &Arc<Document>, index: usize) -> Self {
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
            index,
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
    pub(super) data: DataFiles,
}

impl Survey<'_> {
    /// Returns the benchmarks that `outlines` stand for. Both are in the survey's order. No file is read again, so they
    /// come out as they were checked.
    pub fn expand<'o>(&self, outlines: impl IntoIterator<Item = &'o Outline>) -> Vec<Benchmark> {
        let outlines = Vec::from_iter(outlines);
        let by_document = Vec::from_iter(outlines.chunk_by(|one, other| Arc::ptr_eq(&one.document, &other.document)));
        let batches = in_batches(&by_document, || {
            let mut loader = Loader::sharing(self.tree, &self.catalogue, self.overrides, &self.data);
            let mut expand = move |wanted: &[&Outline]| {
                let all = loader.expand(&wanted[0].document, &self.project).into_iter().zip(0..);
                let is_wanted = |index| wanted.binary_search_by_key(&index, |outline| outline.index).is_ok();
                Vec::from_iter(all.filter_map(|((benchmark, _), index)| is_wanted(index).then_some(benchmark)))
            };
            move |batch| Vec::from_iter(batch.iter().flat_map(|wanted| expand(wanted)))
        });
        batches.into_iter().flatten().collect()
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
        if let Some(clash) = clash {
            mistakes.push(named_at.error(clash).help("give one of them another `name`"));
        }
    }
}
