//! What history holds for one benchmark. No I/O.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::{
    cases::{self, CaseIndex, Continuity},
    layout,
    record::{IMPORTED, Record},
    setup::{OTHER_WORKLOAD, Setup},
    standing,
};
use crate::{
    clients::console,
    formats,
    judge::{self, Key, RECORDS_USED, Records, Series},
    model::{
        metric::{Metric, Source, median},
        result::BenchResult,
        verdict::{NotCompared, Verdict},
        workload::Continued,
    },
};

const REWORDED: &str = "its history was recorded with another command, which its new `series` says is the same work";

/// The recorded runs that one result is compared with.
#[derive(Debug, Clone, Default)]
pub struct Past {
    /// Those on its kind of machine, oldest first, with only the cases that did the same work.
    comparable: Vec<Record>,
    /// All the metrics of the newest of those, or of the run that `unlike` speaks of.
    newest: Vec<Metric>,
    /// How the runs differ, if there are some and none is comparable.
    unlike: Option<String>,
    /// For each of its cases, whether it was recorded only with another command.
    has_changed: Vec<bool>,
    /// The newest runs on any machine of its runner, likewise with only the cases that did the same work.
    recent: Vec<BenchResult>,
    continues: Vec<Continued>,
    warnings: Vec<String>,
}

impl Past {
    pub fn is_empty(&self) -> bool {
        self.comparable.is_empty() && self.unlike.is_none() && self.warnings.is_empty()
    }

    pub fn newest_commit(&self) -> Option<&str> {
        self.comparable.last()?.result.commit.as_deref()
    }

    /// Returns each metric's series, with the imported ones under the names that they have among `current`.
    pub fn records_for(&self, current: &[Metric]) -> Records {
        let (mut records, mut newest, masker) = (self.comparable.clone(), self.newest.clone(), console::masker());
        judge::carry_on(&mut [&mut newest], current, &masker);
        match &self.unlike {
            Some(why) => Records::Incomparable { why: why.clone(), newest },
            None if records.is_empty() => Records::Empty,
            None => {
                let mut runs: Vec<_> = records.iter_mut().map(|record| &mut record.result.metrics).collect();
                judge::carry_on(&mut runs, current, &masker);
                Records::Comparable { series: series(records, current), newest }
            }
        }
    }

    /// Adds to a result that was judged what only history knows: the regressions that stand, the records that it carries
    /// on, and if its verdicts `used_history`, what was unexpected about its baseline.
    pub fn annotate(&self, mut result: BenchResult, used_history: bool) -> BenchResult {
        let standing = standing::find(&self.recent, &result);
        result.metrics.iter_mut().zip(standing).for_each(|(metric, standing)| metric.standing = standing);
        result.continues.clone_from(&self.continues);
        if !used_history {
            return result;
        }
        result.warnings.extend(self.warnings.iter().cloned());
        let cases = CaseIndex::of(&result);
        let has_changed = |metric: &Metric| {
            let case = cases.origin_of(metric).and_then(|index| self.has_changed.get(index));
            metric.verdict == Some(Verdict::New) && case == Some(&true)
        };
        let changed: Vec<_> = result.metrics.iter().map(has_changed).collect();
        for (metric, _) in result.metrics.iter_mut().zip(changed).filter(|(_, has_changed)| *has_changed) {
            metric.verdict = Some(Verdict::Incomparable);
            metric.note = Some(format!("recorded only with {OTHER_WORKLOAD}"));
            result.not_compared = result.not_compared.or(metric.gate.then_some(NotCompared::Incomparable));
        }
        if self.may_lack_a_metric_of_the_base(&result) {
            result.not_compared = result.not_compared.or(Some(NotCompared::NoRecord));
        }
        BenchResult { verdict: result.verdict.max(judge::overall(&result.metrics)), ..result }
    }

    /// Whether a recorded case has a gating metric with no record, which may have landed since the newest run.
    fn may_lack_a_metric_of_the_base(&self, result: &BenchResult) -> bool {
        let recorded = CaseIndex::of_metrics(&self.newest);
        let is_unrecorded = |metric: &Metric| {
            metric.gate
                && metric.verdict == Some(Verdict::New)
                && recorded.place_of(&metric.phase, &metric.case).is_some()
        };
        let has_paired = result.metrics.iter().flat_map(|it| &it.baseline).any(|it| it.from == Source::Paired);
        let is_behind = result.base.as_deref().is_some_and(|base| Some(base) != self.newest_commit());
        is_behind && !has_paired && result.metrics.iter().any(is_unrecorded)
    }
}

fn series(records: Vec<Record>, current: &[Metric]) -> HashMap<Key, Series> {
    let imported = records.iter().filter(|record| record.is_imported()).flat_map(|record| &record.result.metrics);
    let names = formats::renamed_metrics(
        records.iter().rev().find_map(Record::imported_tool).unwrap_or_default(),
        &imported.map(|metric| metric.name.as_str()).collect(),
        &current.iter().map(|metric| metric.name.as_str()).collect(),
    );
    let by_name: HashMap<_, _> = current.iter().map(|metric| (&metric.name, metric)).collect();
    let mut all: HashMap<Key, Series> = HashMap::new();
    for mut metrics in records.into_iter().map(|record| record.result.metrics) {
        for metric in &mut metrics {
            if let Some(heir) = names.get(&metric.name).and_then(|name| by_name.get(name)) {
                (metric.name, metric.origin) = (heir.name.clone(), heir.origin.clone());
            }
        }
        let metrics = Key::all(&metrics).into_iter().zip(metrics);
        for (key, metric) in metrics.filter(|(_, metric)| metric.value.is_finite()) {
            let series = all.entry(key).or_default();
            if series.unit != metric.unit {
                *series = Series { unit: metric.unit, values: Vec::new() };
            }
            series.values.push(metric.value);
        }
    }
    all
}

/// One benchmark's recent runs on every kind of machine, for a job whose hardware is unknown until it starts.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Snapshot {
    /// Oldest first.
    pub(super) runs: Vec<SnapshotRun>,
    /// About the records that were passed over.
    pub(super) warnings: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct SnapshotRun {
    #[serde(flatten)]
    pub result: BenchResult,
    /// A warning for a result whose newest comparable run this is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caveat: Option<String>,
}

/// A run of the snapshot, beside one result.
struct Earlier<'a> {
    run: &'a SnapshotRun,
    /// For each of the result's cases.
    cases: Vec<Continuity>,
    is_same_machine: bool,
    /// It is among the newest of all.
    is_recent: bool,
}

impl Snapshot {
    /// Returns the median time that the latest runs on `runner` took in all.
    pub fn typical_seconds(&self, runner: &str) -> Option<f64> {
        const RUNS: usize = 5;
        let runs = self.runs.iter().rev().map(|run| &run.result).filter(|it| it.runner == runner && it.seconds > 0.0);
        Some(median(&Vec::from_iter(runs.take(RUNS).map(|run| run.seconds)))).filter(|seconds| seconds.is_finite())
    }

    /// Returns the runs that `result` is compared with, now that its machine is known.
    pub fn past(&self, result: &BenchResult) -> Past {
        let mut relabelled = self.clone();
        relabelled.runs.iter_mut().for_each(|run| cases::relabel(&mut run.result, result));
        relabelled.past_by_case(result)
    }

    fn past_by_case(&self, result: &BenchResult) -> Past {
        let (setup, fleet, cases) = (Setup::of(result), self.fleet(result), CaseIndex::of(result));
        let mut same: Vec<_> = fleet.iter().filter(|it| it.is_same_machine && it.is_same_work()).collect();
        same.drain(..same.len().saturating_sub(RECORDS_USED));
        let other = self.runs.iter().rev().map(|run| &run.result).find(|run| !is_imported(run) || same.is_empty());
        // Imports are stale once their series has carried on elsewhere.
        if same.iter().all(|it| is_imported(&it.run.result))
            && other.is_some_and(|it| Setup::of(it).continues_imports())
        {
            same.clear();
        }
        let recent = || fleet.iter().filter(|it| it.is_recent && !is_imported(&it.run.result));
        let mut past = Past {
            comparable: same.iter().map(|it| Record { result: it.same_work(&cases), committed: None }).collect(),
            recent: recent().map(|it| it.same_work(&cases)).collect(),
            continues: continued(result, recent().rev().chain(same.iter().rev().copied())),
            warnings: self.warnings.clone(),
            ..Past::default()
        };
        if let Some(newest) = same.last() {
            past.newest = if is_imported(&newest.run.result) { Vec::new() } else { newest.run.result.metrics.clone() };
            past.warnings.extend(newest.run.caveat.clone());
            past.warnings.extend(newest.cases.contains(&Continuity::Reworded).then(|| REWORDED.to_owned()));
            let has_changed = |case: usize| {
                let mut here = fleet.iter().filter(|it| it.is_same_machine).map(|it| it.cases[case]);
                here.clone().any(|it| it == Continuity::Changed) && !here.any(Continuity::is_comparable)
            };
            past.has_changed = (0..newest.cases.len()).map(has_changed).collect();
        } else if let Some(other) = other {
            let is_same_work = other.workload == result.workload
                || fleet.iter().any(|it| std::ptr::eq(&it.run.result, other) && it.is_same_work());
            past.newest.clone_from(&other.metrics);
            past.unlike = Some(match is_imported(other) {
                true => "its history was imported, and only `run --from` without overrides carries that on".to_owned(),
                false => {
                    format!("recorded only with {}", setup.differences(&Setup::of(other), is_same_work).join("; "))
                }
            });
        }
        past
    }

    /// Returns the runs that were asked for as `result` was, on any machine, and the imports that it carries on.
    fn fleet(&self, result: &BenchResult) -> Vec<Earlier<'_>> {
        let own = Setup::of(result);
        let belongs = |run: &BenchResult| match is_imported(run) {
            true => own.continues_imports(),
            false => Setup::of(run).is_of_the_same_fleet(&own),
        };
        let runs: Vec<_> = self.runs.iter().enumerate().filter(|(_, run)| belongs(&run.result)).collect();
        let cases = cases::follow(result, &runs.iter().map(|(_, run)| &run.result).collect::<Vec<_>>());
        let each = runs.into_iter().zip(cases).map(|((index, run), cases)| Earlier {
            run,
            cases,
            is_same_machine: is_imported(&run.result) || Setup::of(&run.result).differs_at_most_in_workload(&own),
            is_recent: index + RECORDS_USED >= self.runs.len(),
        });
        each.collect()
    }
}

impl Earlier<'_> {
    fn is_same_work(&self) -> bool {
        self.cases.iter().any(|case| case.is_comparable())
    }

    /// Returns the run with only the metrics of those cases that did the same work as the result's `cases`.
    fn same_work(&self, cases: &CaseIndex) -> BenchResult {
        let mut run = self.run.result.clone();
        run.metrics.retain(|metric| cases.origin_of(metric).is_some_and(|case| self.cases[case].is_comparable()));
        run
    }
}

/// Names those of `runs` that lie elsewhere than `result` will, so that the next run and the dashboard can follow.
fn continued<'a>(result: &BenchResult, runs: impl Iterator<Item = &'a Earlier<'a>>) -> Vec<Continued> {
    let own = layout::benchmark_folder(result);
    let name = |earlier: &Earlier| {
        let run = &earlier.run.result;
        let is_whole = earlier.is_same_work() && !earlier.cases.contains(&Continuity::Changed);
        let continued =
            Continued { folder: layout::benchmark_folder(run), workload: is_whole.then(|| run.workload.clone()) };
        (continued.folder != own || is_whole && run.workload != result.workload).then_some(continued)
    };
    Vec::from_iter(runs.filter_map(name).collect::<IndexSet<_>>())
}

fn is_imported(run: &BenchResult) -> bool {
    run.executor == IMPORTED
}
