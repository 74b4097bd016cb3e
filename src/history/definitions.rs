//! The benchmarks as the commit under test defines them, read only if a record raises a question.

use std::{
    cell::{OnceCell, RefCell},
    collections::{HashMap, HashSet},
    rc::Rc,
};

use indexmap::IndexMap;

use super::layout;
use crate::{
    clients::git::Git,
    config::{benchmark::Benchmark, load, remote::Fetched, tree::Tree},
    model::{
        plan::Overrides,
        result::BenchResult,
        vars::{self, Vars},
        workload::CaseWorkload,
    },
};

pub struct Definitions<'a> {
    git: &'a Git,
    /// The commit under test, unless that is the working tree.
    commit: Option<&'a str>,
    overrides: &'a Overrides,
    /// Those that this job runs.
    running: &'a [Benchmark],
    all: OnceCell<Vec<Benchmark>>,
    folders: OnceCell<HashSet<String>>,
    by_file: RefCell<HashMap<String, Option<Rc<[Benchmark]>>>>,
}

impl<'a> Definitions<'a> {
    pub fn new(git: &'a Git, commit: Option<&'a str>, overrides: &'a Overrides, running: &'a [Benchmark]) -> Self {
        let (all, folders, by_file) = Default::default();
        Self { git, commit, overrides, running, all, folders, by_file }
    }

    /// Returns `None` for output that was read with `--from`, which has nothing but its name.
    pub(super) fn benchmark_of(&self, result: &BenchResult) -> Option<&'a Benchmark> {
        self.running.iter().find(|benchmark| benchmark.id == result.id && !result.workload.is_empty())
    }

    /// Returns the project's benchmarks, and those that this job runs from elsewhere.
    pub(super) fn all(&self) -> &[Benchmark] {
        self.all.get_or_init(|| {
            let mut all = self.load(&self.tree(), &[]);
            let known: HashSet<_> = all.iter().map(folder_of).collect();
            all.extend(self.running.iter().filter(|it| !known.contains(&folder_of(it))).cloned());
            all
        })
    }

    /// Returns whether some benchmark records into `folder`.
    pub(super) fn claims(&self, folder: &str) -> bool {
        self.folders.get_or_init(|| self.all().iter().map(folder_of).collect()).contains(folder)
    }

    /// Returns the benchmarks in `file`, or `None` if it is gone.
    pub(super) fn in_file(&self, file: &str) -> Option<Rc<[Benchmark]>> {
        let load = || {
            let tree = self.tree();
            tree.contains(file).then(|| self.load(&tree, &[file.to_owned()]).into())
        };
        self.by_file.borrow_mut().entry(file.to_owned()).or_insert_with(load).clone()
    }

    /// Works out each case's workload for a record that has only the hash of them all. That succeeds if `benchmark`,
    /// given the record's cases, has the same hash.
    pub(super) fn case_workloads(&self, benchmark: &Benchmark, record: &BenchResult) -> Vec<CaseWorkload> {
        let cases: IndexMap<_, _> = record.metrics.iter().map(|it| (vars::label(&it.case), &it.case)).collect();
        let cases: Vec<Vars> = cases.into_values().cloned().collect();
        let rendered = match benchmark.cases.iter().map(|case| &case.vars).eq(&cases) {
            true => Some(benchmark.clone()),
            false => {
                let mut fetched = Fetched::default();
                benchmark.fetched.iter().for_each(|file| fetched.insert(&benchmark.config, file.text.as_bytes()));
                load::with_cases(&self.tree().with(fetched), benchmark, self.overrides, &cases)
            }
        };
        let rendered = rendered.filter(|rendered| rendered.command_workload() == record.workload);
        let mut workloads = rendered.map(|rendered| rendered.case_workloads()).unwrap_or_default();
        workloads.iter_mut().for_each(|case| case.workload.series = None);
        workloads
    }

    fn tree(&self) -> Tree {
        let of_commit = self.commit.and_then(|commit| Tree::commit(self.git, commit).ok());
        of_commit.unwrap_or_else(|| Tree::checkout(self.git))
    }

    /// Leaves `--set` out, since a benchmark that it hides still owns its records.
    fn load(&self, tree: &Tree, paths: &[String]) -> Vec<Benchmark> {
        let overrides = Overrides { set: IndexMap::new(), ..self.overrides.clone() };
        load::load_partial(tree, paths, &overrides).0.benchmarks
    }
}

pub(super) fn folder_of(benchmark: &Benchmark) -> String {
    layout::folder_named(&benchmark.name, &benchmark.identifying_vars())
}
