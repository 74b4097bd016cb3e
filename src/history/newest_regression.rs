//! Finds the newest regression in the records, with the commits between which it happened.

use std::collections::HashMap;

use anyhow::Result;

use super::{record::Record, series::Timeline, store::Store};
use crate::{
    judge,
    model::{
        metric::{Metric, Source},
        verdict::Verdict,
    },
};

#[derive(Debug, Clone, PartialEq)]
pub struct Regression {
    /// The titles of the benchmark and of the metric.
    pub benchmark: String,
    pub metric: String,
    pub good: String,
    pub bad: String,
    change: f64,
}

/// One metric's newest run that was not worse, and the first of those since.
#[derive(Default)]
struct Streak {
    good: Option<String>,
    bad: Option<String>,
}

impl Store {
    /// Returns the newest among the runs that were judged `regressed`, and the steps of runs that nothing judged. Of
    /// several at one commit it is the largest. `is_wanted` is given a benchmark's title and one of its metrics.
    pub fn newest_regression(
        &self,
        branch: Option<&str>,
        is_wanted: impl Fn(&str, &Metric) -> bool,
    ) -> Result<Option<Regression>> {
        let (mut timeline, mut order, mut streaks, mut found) = <(Timeline, HashMap<_, _>, _, Vec<_>)>::default();
        let mut accepted = Vec::new();
        self.each(branch, |record| {
            let (title, place) = (record.result.title(), order.len());
            if let Some(commit) = record.result.commit.clone() {
                order.entry(commit.clone()).or_insert(place);
                let waived = record.result.metrics.iter().filter(|metric| metric.accepted);
                accepted.extend(waived.map(|metric| (title.clone(), metric.title(), commit.clone())));
                found.extend(judged(&record, &mut streaks, |metric| is_wanted(&title, metric)));
                timeline.add(record);
            }
            Ok(())
        })?;
        found.extend(steps(&timeline.finish(), &is_wanted));
        let is_open = |it: &&Regression| !accepted.contains(&(it.benchmark.clone(), it.metric.clone(), it.bad.clone()));
        let ranked =
            found.iter().filter(|it| it.good != it.bad).filter(is_open).map(|it| ((order.get(&it.bad), it.change), it));
        Ok(ranked.reduce(|best, next| if next.0 > best.0 { next } else { best }).map(|(_, newest)| newest.clone()))
    }
}

fn judged(
    record: &Record,
    streaks: &mut HashMap<[String; 3], Streak>,
    is_wanted: impl Fn(&Metric) -> bool,
) -> Vec<Regression> {
    let result = &record.result;
    let of_metric = |metric: &Metric| {
        let streak =
            streaks.entry([result.branch.clone().unwrap_or_default(), result.title(), metric.title()]).or_default();
        if !metric.is_worse() {
            *streak = Streak { good: result.commit.clone(), bad: None };
            return None;
        }
        let is_paired = metric.baseline.as_ref().is_some_and(|baseline| baseline.from == Source::Paired);
        // Against history, one step is worse night after night, until the new level is the baseline.
        if is_paired || streak.bad.is_none() {
            streak.bad.clone_from(&result.commit);
        }
        let good = result.base.clone().filter(|_| is_paired).or(streak.good.clone());
        let (good, bad) = good.zip(streak.bad.clone()).filter(|_| metric.verdict == Some(Verdict::Regressed))?;
        let change = metric.change.map_or(f64::INFINITY, f64::abs);
        is_wanted(metric).then(|| Regression { benchmark: result.title(), metric: metric.title(), good, bad, change })
    };
    result.metrics.iter().filter_map(of_metric).collect()
}

fn steps(timeline: &Timeline, is_wanted: impl Fn(&str, &Metric) -> bool) -> Vec<Regression> {
    let mut found = Vec::new();
    for benchmark in &timeline.benchmarks {
        for series in benchmark.series.values().filter(|series| is_wanted(&benchmark.title, &series.metric)) {
            for step in series.steps(None).iter().filter(|step| series.verdict_on(step) == Some(Verdict::Regressed)) {
                let [good, bad] = [step.at - 1, step.at].map(|index| benchmark.runs[series.runs[index]].commit.clone());
                let change = judge::change(step.before, step.after).map_or(f64::INFINITY, f64::abs);
                let (benchmark, metric) = (benchmark.title.clone(), series.metric.title());
                found.extend(good.zip(bad).map(|(good, bad)| Regression { benchmark, metric, good, bad, change }));
            }
        }
    }
    found
}
