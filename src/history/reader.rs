//! Reads the records that one lookup needs, each once, and keeps account of those that it cannot use.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;

use super::{layout, listing::Listed, predecessors::Heir, store::Store};
use crate::model::{result::BenchResult, text, workload::CaseWorkload};

pub(super) struct Reader<'a, 'job> {
    store: &'a Store,
    heir: Option<&'a Heir<'a, 'job>>,
    /// By path: the run, or why it is of no use.
    runs: HashMap<String, Result<BenchResult, String>>,
    /// The paths of files that are not named or placed as records are.
    pub strays: BTreeSet<String>,
}

impl<'a, 'job> Reader<'a, 'job> {
    pub fn new(store: &'a Store, heir: Option<&'a Heir<'a, 'job>>) -> Self {
        Self { store, heir, runs: HashMap::new(), strays: BTreeSet::new() }
    }

    /// Reads those of `listed` that were not read before, in one go.
    pub fn fetch<'l>(&mut self, listed: impl IntoIterator<Item = &'l Listed>) -> Result<()> {
        let unread = listed.into_iter().filter(|listed| !self.runs.contains_key(&listed.file.path));
        let files: Vec<_> = unread.map(|listed| listed.file.clone()).collect();
        self.store.read(&files, |file, record| {
            let run = record.map(|record| record.result).map_err(|error| error.to_string());
            let run = run.and_then(|run| match layout::benchmark_folder(&run) == layout::benchmark_of(&file.path) {
                true => Ok(run),
                false => Err(format!("it is a run of `{}`, which has another folder", run.title())),
            });
            self.runs.insert(file.path.clone(), run);
            Ok(())
        })
    }

    /// Returns a run that was read, whoever's it is.
    pub fn peek(&self, listed: &Listed) -> Option<&BenchResult> {
        self.runs.get(&listed.file.path)?.as_ref().ok()
    }

    /// Returns a run that was read, if it is the benchmark's own.
    pub fn get(&self, listed: &Listed) -> Option<&BenchResult> {
        self.peek(listed).filter(|run| self.heir.is_none_or(|heir| !heir.is_anothers(run) && !heir.is_overridden(run)))
    }

    /// Gives each case of `runs` its workload, where a record has only the hash of them all.
    pub fn complete<'r>(&self, runs: impl Iterator<Item = &'r mut BenchResult>) {
        let Some(Heir { benchmark, definitions }) = self.heir else { return };
        let mut known = HashMap::<String, Vec<CaseWorkload>>::new();
        for run in runs.filter(|run| run.case_workloads.is_empty() && !run.workload.is_empty()) {
            let workloads = known.entry(run.workload.clone());
            run.case_workloads = workloads.or_insert_with(|| definitions.case_workloads(benchmark, run)).clone();
        }
    }

    /// Says which of `listed` were of no use, and which relevant files lie astray.
    pub fn warnings(&self, listed: &[Listed], is_relevant: impl Fn(&str) -> bool) -> Vec<String> {
        let strays = self.strays.iter().filter(|path| is_relevant(path));
        let mut skipped: BTreeMap<_, _> = strays.map(|path| (path.as_str(), layout::MISPLACED)).collect();
        let mut namesakes = BTreeSet::new();
        for path in listed.iter().map(|listed| listed.file.path.as_str()) {
            match self.runs.get(path) {
                Some(Err(why)) => skipped.extend([(path, why.as_str())]),
                Some(Ok(run)) if self.heir.is_some_and(|heir| heir.is_anothers(run)) => namesakes.extend([&run.config]),
                _ => {}
            }
        }
        let skipped: Vec<_> = skipped.into_iter().map(|(path, why)| format!("{path}: {why}")).collect();
        let namesakes = (!namesakes.is_empty()).then(|| {
            let files = text::quoted_list(namesakes);
            format!("passed over the records that {files} made under this name; give each a `name` of its own")
        });
        self.store.skipped(&skipped).into_iter().chain(namesakes).collect()
    }
}
