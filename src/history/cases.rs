//! Which cases of earlier runs did the same work as those of a result. No I/O.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::model::{
    case,
    metric::Metric,
    result::BenchResult,
    vars::{self, Vars},
    workload::{CaseWorkload, Workload},
};

/// How a case of an earlier run stands to the same case of the result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Continuity {
    Same,
    /// Its command differed, and a `series` that it did not have yet says that the work is the same.
    Reworded,
    Changed,
    Absent,
}

impl Continuity {
    pub fn is_comparable(self) -> bool {
        matches!(self, Self::Same | Self::Reworded)
    }
}

/// Returns, for each of `runs`, which are oldest first, how it stands to each of `result`'s cases.
pub(super) fn follow(result: &BenchResult, runs: &[&BenchResult]) -> Vec<Vec<Continuity>> {
    if result.case_workloads.is_empty() {
        let whole =
            |run: &&BenchResult| if run.workload == result.workload { Continuity::Same } else { Continuity::Changed };
        return runs.iter().map(|run| vec![whole(run)]).collect();
    }
    let mut trails: Vec<_> = result.case_workloads.iter().map(|case| Trail::new(&case.workload)).collect();
    let step = |run: &&BenchResult| {
        let each = trails.iter_mut().zip(workloads_in(run, result)).map(|(trail, earlier)| match earlier {
            Some(earlier) => trail.step_back(earlier),
            None => Continuity::Absent,
        });
        each.collect()
    };
    let mut all: Vec<_> = runs.iter().rev().map(step).collect();
    all.reverse();
    all
}

/// Gives the cases of `run` the values that they have in `result`, where an axis was added, dropped or renamed since.
///
/// Cases may differ in `env` alone, which records do not keep, so an equal command is not enough.
pub(super) fn relabel(run: &mut BenchResult, result: &BenchResult) {
    let label = |it: &CaseWorkload| case::label(it.phase.as_deref(), &it.case);
    let only_in = |one: &BenchResult, other: &BenchResult| {
        let labels: HashSet<_> = other.case_workloads.iter().map(label).collect();
        Vec::from_iter(one.case_workloads.iter().filter(|it| !labels.contains(&label(it))).cloned())
    };
    let (gone, added) = (only_in(run, result), only_in(result, run));
    let is_heir = |new: &CaseWorkload, old: &CaseWorkload| {
        new.phase == old.phase
            && new.workload.continues(&old.workload)
            && (vars::are_nested(&new.case, &old.case) || vars::have_same_values(&new.case, &old.case))
    };
    for old in &gone {
        let [new] = added.iter().filter(|new| is_heir(new, old)).collect::<Vec<_>>()[..] else { continue };
        if gone.iter().filter(|old| is_heir(new, old)).count() == 1 {
            let of_metrics = run.metrics.iter_mut().map(|metric| (&metric.phase, &mut metric.case));
            let cases = run.case_workloads.iter_mut().map(|it| (&it.phase, &mut it.case)).chain(of_metrics);
            cases.filter(|(phase, case)| old.is(phase, case)).for_each(|(_, case)| case.clone_from(&new.case));
        }
    }
}

/// A case's phase and values, as [`CaseWorkload::is`] compares them.
type CaseKey<'a> = (Option<&'a str>, BTreeMap<&'a str, String>);

fn key_of<'a>(phase: &'a Option<String>, case: &'a Vars) -> CaseKey<'a> {
    (phase.as_deref(), case.iter().map(|(name, value)| (name.as_str(), vars::to_text(value))).collect())
}

/// Finds each of a run's cases in constant time.
pub(super) struct CaseIndex<'a>(HashMap<CaseKey<'a>, usize>);

impl<'a> CaseIndex<'a> {
    fn new(keys: impl Iterator<Item = CaseKey<'a>>) -> Self {
        let mut places = HashMap::new();
        keys.enumerate().for_each(|(place, key)| _ = places.entry(key).or_insert(place));
        Self(places)
    }

    pub fn of(result: &'a BenchResult) -> Self {
        Self::new(result.case_workloads.iter().map(|it| key_of(&it.phase, &it.case)))
    }

    pub fn of_metrics(metrics: &'a [Metric]) -> Self {
        Self::new(metrics.iter().map(|it| key_of(&it.phase, &it.case)))
    }

    pub fn place_of(&self, phase: &Option<String>, case: &Vars) -> Option<usize> {
        self.0.get(&key_of(phase, case)).copied()
    }

    /// Returns the place of the case that gave `metric`. A run that lists none is one case.
    pub fn origin_of(&self, metric: &Metric) -> Option<usize> {
        if self.0.is_empty() { Some(0) } else { self.place_of(&metric.phase, &metric.case) }
    }
}

/// Returns the workload that each of `result`'s cases had in `run`.
fn workloads_in(run: &BenchResult, result: &BenchResult) -> Vec<Option<Workload>> {
    let cases = result.case_workloads.iter();
    if !run.case_workloads.is_empty() {
        let known = CaseIndex::of(run);
        return cases
            .map(|case| Some(run.case_workloads[known.place_of(&case.phase, &case.case)?].workload.clone()))
            .collect();
    }
    if run.workload == result.workload {
        return cases.map(|case| Some(case.workload.clone())).collect();
    }
    // The hash of all its cases stands for the command, and equals only itself.
    let measured = CaseIndex::of_metrics(&run.metrics);
    let has_case =
        |case: &CaseWorkload| !run.workload.is_empty() && measured.place_of(&case.phase, &case.case).is_some();
    cases.map(|case| has_case(case).then(|| Workload { command: run.workload.clone(), series: None })).collect()
}

/// One case, followed back through the records.
struct Trail {
    /// The oldest workload so far that is known to be the same work.
    oldest: Workload,
    /// Another `series` lies between that and the run at hand.
    is_broken: bool,
    is_reworded: bool,
    has_own_series: bool,
    series: Option<String>,
}

impl Trail {
    fn new(own: &Workload) -> Self {
        let (series, has_own_series) = (own.series.clone(), own.series.is_some());
        Self { oldest: own.clone(), is_broken: false, is_reworded: false, has_own_series, series }
    }

    fn step_back(&mut self, earlier: Workload) -> Continuity {
        let is_same = match (&self.series, &earlier.series) {
            (Some(own), Some(other)) => own == other,
            _ => !self.is_broken && self.oldest.continues(&earlier),
        };
        if !is_same {
            self.is_broken |= self.oldest.series.is_some() && earlier.series.is_some();
            return Continuity::Changed;
        }
        self.is_reworded |= self.has_own_series && self.oldest.is_reworded_with_new_series(&earlier);
        self.is_broken = false;
        self.series = self.series.take().or_else(|| earlier.series.clone());
        self.oldest = earlier;
        if self.is_reworded { Continuity::Reworded } else { Continuity::Same }
    }
}

#[cfg(test)]
mod tests {
    use super::{Continuity::*, *};

    /// `command` or `command@series`, from the oldest run to the result.
    fn followed(runs: &[&str]) -> Vec<Continuity> {
        let run = |text: &&str| {
            let (command, series) = text.split_once('@').map_or((*text, None), |(command, it)| (command, Some(it)));
            let workload = Workload { command: command.into(), series: series.map(Into::into) };
            BenchResult { case_workloads: vec![CaseWorkload { workload, ..Default::default() }], ..Default::default() }
        };
        let runs: Vec<_> = runs.iter().map(run).collect();
        let (result, earlier) = runs.split_last().unwrap();
        follow(result, &Vec::from_iter(earlier)).concat()
    }

    #[test]
    fn a_series_carries_on_the_command_that_came_just_before_it() {
        assert_eq!(followed(&["a", "b", "a"]), [Same, Changed]);
        assert_eq!(followed(&["a", "b", "b@s", "c@s", "d@s"]), [Changed, Same, Same, Same]);
        assert_eq!(followed(&["a", "b", "c@s"]), [Changed, Reworded]);
        assert_eq!(followed(&["a", "a@s", "b@s", "b"]), [Same, Same, Same]);
    }

    #[test]
    fn another_series_starts_afresh_although_the_command_is_the_same() {
        assert_eq!(followed(&["a", "a@s", "a@t"]), [Changed, Changed]);
        assert_eq!(followed(&["a", "a@s", "a@t", "a@s"]), [Same, Same, Changed]);
    }
}
