//! Whole measurements: joining repeated ones, and the verdicts that need no statistics.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::{scale, threshold::Threshold};
use crate::model::{
    metric::{Better, Metric, Source, median},
    text, vars,
    verdict::Verdict,
};

/// The metrics of one run, over all its cases.
pub type Run = Vec<Metric>;

/// What makes a metric the same one in another run: its name, and its case in any order.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Key {
    name: String,
    case: Vec<(String, String)>,
    /// Tells apart the metrics of a tool that prints one name twice.
    repeat: usize,
}

impl Key {
    /// The key of each metric of one run, in order.
    pub fn all(metrics: &[Metric]) -> Vec<Self> {
        let mut seen = HashMap::new();
        let key = |metric: &Metric| {
            let mut case: Vec<_> =
                metric.case.iter().map(|(name, value)| (name.clone(), vars::to_text(value))).collect();
            case.sort();
            let key = Self { name: metric.name.clone(), case, repeat: 0 };
            let repeat = *seen.entry(key.clone()).and_modify(|count| *count += 1).or_insert(0);
            Self { repeat, ..key }
        };
        metrics.iter().map(key).collect()
    }
}

/// One run as it is; of several, each metric's median, with each run's value as a sample.
pub fn merge(runs: &[Vec<Metric>]) -> Vec<Metric> {
    if let [only] = runs {
        return only.clone();
    }
    let mut merged = IndexMap::new();
    for run in runs {
        for (key, metric) in Key::all(run).into_iter().zip(run) {
            let first = merged.entry(key).or_insert_with(|| Metric { samples: Vec::new(), ..metric.clone() });
            first.samples.push(metric.value);
        }
    }
    merged.into_values().map(|metric| Metric { value: median(&metric.samples), ..metric }).collect()
}

/// The gravest verdict among the metrics that gate.
pub fn overall(metrics: &[Metric]) -> Option<Verdict> {
    metrics.iter().filter(|metric| metric.gate).filter_map(|metric| metric.verdict).max()
}

/// Says of each metric that there is nothing to compare it with.
pub fn mark_new(metrics: &mut [Metric]) {
    for metric in metrics {
        conclude(metric, Verdict::New, None);
    }
}

/// Shows the base's values beside the head's, and says `why` no change is worked out.
pub fn incomparable(base: &[Metric], head: &mut [Metric], why: &str) {
    let base: HashMap<_, _> = Key::all(base).into_iter().zip(base).collect();
    for (key, metric) in Key::all(head).iter().zip(head) {
        if let Some(base) = base.get(key).filter(|base| base.unit == metric.unit) {
            scale::set_baseline(metric, Source::Paired, base.value);
        }
        (metric.change, metric.interval) = (None, None);
        conclude(metric, Verdict::Incomparable, Some(why.to_owned()));
    }
}

/// A warning if the head no longer reports a metric that gated on the base, since nothing else would show it.
pub fn lost_metrics(base: &[Metric], head: &[Metric]) -> Option<String> {
    const SHOWN: usize = 10;
    let kept: HashSet<_> = head.iter().map(Metric::title).collect();
    let lost: Vec<_> =
        base.iter().filter(|metric| metric.gate).map(Metric::title).filter(|title| !kept.contains(title)).collect();
    (!lost.is_empty()).then(|| {
        format!(
            "the head no longer reports {} of the base: {}",
            text::count(lost.len(), "metric"),
            text::quoted_list(lost.iter().take(SHOWN))
        )
    })
}

/// Gives a comparison's verdict, which never hides a missed bound.
pub(super) fn conclude(metric: &mut Metric, verdict: Verdict, note: Option<String>) {
    if metric.verdict != Some(Verdict::OutOfBounds) {
        (metric.verdict, metric.note) = (Some(verdict), note);
    }
}

/// The verdict on two values that have no noise.
pub(super) fn exactly(base: f64, head: f64, better: Better, threshold: Threshold) -> Verdict {
    match scale::gap(base, head) * scale::worse(better) {
        gap if gap == 0.0 || gap.abs() < threshold.gap() => Verdict::Unchanged,
        gap if gap > 0.0 => Verdict::Regressed,
        _ => Verdict::Improved,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn time(value: f64, clients: u32) -> Metric {
        let case = [("clients".to_owned(), clients.into())].into();
        Metric { case, samples: vec![9.0], ..Metric::new("time", value, "s") }
    }

    #[test]
    fn repeated_runs_give_the_median_of_each_case() {
        let runs = [vec![time(1.0, 1), time(5.0, 8)], vec![time(7.0, 8), time(3.0, 1)], vec![time(2.5, 1)]];
        let merged: Vec<_> = merge(&runs).into_iter().map(|metric| (metric.value, metric.samples)).collect();
        assert_eq!(merged, [(2.5, vec![1.0, 3.0, 2.5]), (6.0, vec![5.0, 7.0])]);
        assert_eq!(merge(&runs[..1]), runs[0]);
    }

    #[test]
    fn only_a_metric_that_gates_speaks_for_the_benchmark() {
        let judged = |gate, verdict| Metric { gate, verdict: Some(verdict), ..Metric::default() };
        let metrics =
            [judged(false, Verdict::Regressed), judged(true, Verdict::Improved), judged(true, Verdict::Unchanged)];
        assert_eq!((overall(&metrics), overall(&metrics[..1])), (Some(Verdict::Improved), None));
    }

    #[test]
    fn another_workload_shows_both_values_and_no_change() {
        let mut head = [time(2.0, 1)];
        incomparable(&[time(1.0, 1)], &mut head, "`run` changed");
        let [head] = head;
        assert_eq!((head.baseline.unwrap().value, head.change), (1.0, None));
        assert_eq!((head.verdict, head.note.unwrap().as_str()), (Some(Verdict::Incomparable), "`run` changed"));
    }

    #[test]
    fn an_exact_change_counts_from_the_threshold_on() {
        let verdict = |head, threshold: &str| exactly(100.0, head, Better::Lower, threshold.parse().unwrap());
        assert_eq!([verdict(104.9, "5%"), verdict(105.0, "5%")], [Verdict::Unchanged, Verdict::Regressed]);
        assert_eq!([verdict(100.0, "0%"), verdict(99.9, "0%")], [Verdict::Unchanged, Verdict::Improved]);
    }
}
