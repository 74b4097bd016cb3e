//! Which records, kept under another name or other matrix values, are this benchmark's, and which are a namesake's.

use std::collections::{HashMap, HashSet};

use super::{
    definitions::{self, Definitions},
    layout,
};
use crate::{
    config::benchmark::Benchmark,
    model::{result::BenchResult, text, vars},
};

/// The newest record of a folder that no benchmark records into any more.
pub(super) struct Orphan<'a> {
    pub folder: &'a str,
    pub newest: &'a BenchResult,
}

/// What speaks for a benchmark being the one that made a record, strongest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    name: bool,
    file: bool,
    file_name: bool,
    vars: bool,
}

/// The benchmark whose records are looked for.
pub(super) struct Heir<'a, 'job> {
    pub benchmark: &'a Benchmark,
    pub definitions: &'a Definitions<'job>,
}

impl Heir<'_, '_> {
    /// Returns the folders that it carries on, and a warning if it could be one of several. `own` is its own newest
    /// record, and `recorded` the folders that have any.
    pub fn predecessors(
        &self,
        orphans: &[Orphan],
        own: Option<&BenchResult>,
        recorded: &HashSet<&str>,
    ) -> (HashSet<String>, Option<String>) {
        let folder = definitions::folder_of(self.benchmark);
        let named_by = |run: &BenchResult| run.continues.iter().map(|it| it.folder.clone()).collect::<HashSet<_>>();
        let mut folders = own.map(named_by).unwrap_or_default();
        let (mut by_commit, mut doubtful) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for orphan in orphans {
            let Some(likeness) = self.likeness(self.benchmark, orphan.newest) else { continue };
            // One that has records of its own was not just renamed, unless back to a name that it had.
            if !likeness.name && own.is_some() && !named_by(orphan.newest).contains(&folder) {
                continue;
            }
            match self.best_rival(orphan.newest, recorded) {
                Some(rival) if rival > likeness => {}
                Some(rival) if rival == likeness => doubtful.push(orphan),
                _ => by_commit.entry(&orphan.newest.commit).or_default().push((likeness, orphan)),
            }
        }
        // Those that ran side by side were different benchmarks, so at most one was this one.
        for mut alike in by_commit.into_values() {
            let best = alike.iter().map(|(likeness, _)| *likeness).max();
            alike.retain(|(likeness, _)| Some(*likeness) == best);
            match alike[..] {
                [(_, only)] => folders.extend(named_by(only.newest).into_iter().chain([only.folder.to_owned()])),
                _ => doubtful.extend(alike.iter().map(|(_, orphan)| orphan)),
            }
        }
        folders.retain(|folder| orphans.iter().any(|orphan| orphan.folder == folder));
        let mut titles: Vec<_> = doubtful.iter().map(|orphan| orphan.newest.title()).collect();
        titles.sort();
        let warning = (own.is_none() && folders.is_empty() && !titles.is_empty()).then(|| {
            let titles = text::quoted_list(titles);
            format!("the records of {titles} were passed over, as it is unclear which benchmark carries them on")
        });
        (folders, warning)
    }

    /// Returns whether `record`, of its own folder or a predecessor's, is from another benchmark that is still defined.
    pub fn is_anothers(&self, record: &BenchResult) -> bool {
        let made_it = |other: &Benchmark| other.name == record.name || other.workload() == record.workload;
        record.config != self.benchmark.config
            && !record.config.is_empty()
            && self.definitions.in_file(&record.config).is_some_and(|others| others.iter().any(made_it))
    }

    /// Returns whether `--set` gave `record` one of the matrix values that may change within a series.
    pub fn is_overridden(&self, record: &BenchResult) -> bool {
        let (lasting, named_by) = (self.benchmark.lasting_vars(), record.identifying_vars());
        record.overrides.set.keys().any(|name| named_by.contains_key(name) && !lasting.contains_key(name))
    }

    /// Returns the strongest claim to `record` of any other benchmark that is its namesake or has no records yet.
    fn best_rival(&self, record: &BenchResult, recorded: &HashSet<&str>) -> Option<Likeness> {
        let rivals = self.definitions.all().iter().filter(|other| {
            other.id != self.benchmark.id
                && (other.name == record.name || !recorded.contains(definitions::folder_of(other).as_str()))
        });
        rivals.filter_map(|other| self.likeness(other, record)).max()
    }

    /// Returns `None` if `benchmark` cannot be the one that made `record`.
    fn likeness(&self, benchmark: &Benchmark, record: &BenchResult) -> Option<Likeness> {
        if record.workload.is_empty() || !has_same_lasting_vars(benchmark, record) {
            return None;
        }
        let likeness = Likeness {
            name: benchmark.name == record.name,
            file: benchmark.config == record.config,
            file_name: benchmark.config.rsplit('/').next() == record.config.rsplit('/').next(),
            vars: vars::same(&benchmark.vars, &record.vars),
        };
        let folder = layout::benchmark_folder(record);
        let is_gone = match self.definitions.in_file(&record.config) {
            Some(others) => likeness.file && others.iter().all(|other| definitions::folder_of(other) != folder),
            None => true,
        };
        (is_gone && (likeness.name || self.shares_work(benchmark, record))).then_some(likeness)
    }

    fn shares_work(&self, benchmark: &Benchmark, record: &BenchResult) -> bool {
        let recorded = match record.case_workloads.is_empty() {
            true => self.definitions.case_workloads(benchmark, record),
            false => record.case_workloads.clone(),
        };
        let mut pairs = benchmark.cases.iter().flat_map(|case| recorded.iter().map(move |other| (case, other)));
        pairs.any(|(case, other)| {
            vars::are_nested(&case.vars, &other.case) && case.workload.is_same_work(&other.workload)
        })
    }
}

fn has_same_lasting_vars(benchmark: &Benchmark, record: &BenchResult) -> bool {
    match (benchmark.identity().or(record.identity.as_deref()), &benchmark.on_axes) {
        (identity @ Some(_), _) => {
            vars::same(&vars::identifying(&benchmark.vars, identity), &vars::identifying(&record.vars, identity))
        }
        (None, Some(on_axes)) => {
            let is_no_lost_axis = |name| benchmark.vars.contains_key(name) || record.attached.contains(name);
            vars::includes(&record.vars, on_axes) && record.vars.keys().all(is_no_lost_axis)
                || vars::are_nested(&benchmark.vars, &record.vars)
        }
        (None, None) => vars::are_nested(&benchmark.vars, &record.vars),
    }
}
