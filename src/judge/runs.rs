//! Whole measurements: joining repeated ones, and the verdicts that need no statistics.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::{scale, threshold::Threshold};
use crate::model::{
    metric::{Baseline, Better, Metric, Source, median},
    origin::Origin,
    reason::Reason,
    text, vars,
    verdict::Verdict,
};

/// The metrics of one run, over all its cases.
pub type Run = Vec<Metric>;

/// What makes a metric the same one in another run: its origin or its name, and its case in any order.
///
/// Equality is [`Origin::matches`]. A key equals at most one of another run's, but it is not transitive over three runs
/// with different namesakes, so older runs go through [`carry_on`](super::carry_on) first.
#[derive(Debug, Clone)]
pub struct Key {
    origin: Origin,
    case: Vec<(String, String)>,
    /// Tells apart the metrics of a tool that prints one name twice.
    repeat: usize,
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.origin.matches(&other.origin) && self.case == other.case && self.repeat == other.repeat
    }
}

impl Eq for Key {}

impl std::hash::Hash for Key {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (&self.origin.name, self.origin.position, &self.case, self.repeat).hash(state);
    }
}

impl Key {
    /// Returns the key of each metric of one run, in order.
    pub fn all(metrics: &[Metric]) -> Vec<Self> {
        let mut seen = HashMap::new();
        let key = |metric: &Metric| {
            let mut case: Vec<_> =
                metric.case.iter().map(|(name, value)| (name.clone(), vars::to_text(value))).collect();
            case.sort();
            let repeat = *seen.entry((metric.name.clone(), case.clone())).and_modify(|count| *count += 1).or_insert(0);
            Self { origin: metric.origin.clone().unwrap_or_else(|| Origin::named(&metric.name)), case, repeat }
        };
        metrics.iter().map(key).collect()
    }
}

/// Returns one run as it is; of several, each metric's median, with each run's value as a sample.
///
/// Values in different units cannot be pooled, so a metric keeps only the runs in its most frequent unit.
pub fn merge(runs: &[Run]) -> Run {
    if let [only] = runs {
        return only.clone();
    }
    let mut by_key: IndexMap<Key, Vec<Metric>> = IndexMap::new();
    for (key, metric) in runs.iter().flat_map(|run| Key::all(run).into_iter().zip(run)) {
        let by_unit = by_key.entry(key).or_default();
        match by_unit.iter_mut().find(|pooled| pooled.unit == metric.unit) {
            Some(pooled) => pooled.samples.push(metric.value),
            None => by_unit.push(Metric { samples: vec![metric.value], ..metric.clone() }),
        }
    }
    let most_frequent = |by_unit: Vec<Metric>| by_unit.into_iter().rev().max_by_key(|pooled| pooled.samples.len());
    by_key
        .into_values()
        .filter_map(most_frequent)
        .map(|metric| Metric { value: median(&metric.samples), ..metric })
        .collect()
}

/// Returns the gravest verdict among the metrics that gate.
pub fn overall(metrics: &[Metric]) -> Option<Verdict> {
    metrics.iter().filter(|metric| metric.gate).filter_map(|metric| metric.verdict).max()
}

pub(super) fn set_verdict(metric: &mut Metric, verdict: Verdict, reason: Option<Reason>) {
    metric.verdict = Some(verdict);
    metric.note = reason.map(|reason| reason.to_string());
}

/// Says of each metric that there is nothing to compare it with.
pub(super) fn mark_new(metrics: &mut [Metric]) {
    metrics.iter_mut().for_each(|metric| set_verdict(metric, Verdict::New, None));
}

/// Shows any `recorded` values beside `metrics`, and says `why` no change is worked out.
pub(super) fn mark_incomparable(metrics: &mut [Metric], recorded: &[Metric], why: &str) {
    let recorded: HashMap<_, _> = Key::all(recorded).into_iter().zip(recorded).collect();
    for (key, metric) in Key::all(metrics).iter().zip(metrics) {
        let same = recorded.get(key).filter(|recorded| recorded.unit == metric.unit);
        metric.baseline = same.map(|it| Baseline { from: Source::History, value: it.value, samples: Vec::new() });
        set_verdict(metric, Verdict::Incomparable, Some(Reason::NotComparable(why.to_owned())));
    }
}

/// Returns a warning if the head no longer reports metrics that gated on the base, since nothing else would show it.
pub(super) fn gone_warning(titles: &[String], head: &[Metric]) -> Option<String> {
    if titles.is_empty() {
        return None;
    }
    let is_by_order = head.iter().any(|metric| titles.contains(&metric.title()));
    let advice = if is_by_order {
        ", or cannot tell which is which among those of one name; give each a name of its own"
    } else {
        ""
    };
    let count = text::count(titles.len(), "metric");
    Some(format!("the head no longer reports {count} of the base: {}{advice}", list_some(titles.to_vec())))
}

/// Returns a warning about metrics that are in only so many of the `total` runs or pairs, which `noun` names.
pub(super) fn patchy_warning<'a>(
    patchy: impl Iterator<Item = (&'a Metric, usize)>,
    total: usize,
    noun: &str,
) -> Option<String> {
    let (titles, counts): (Vec<_>, Vec<_>) = patchy.map(|(metric, present)| (metric.title(), present)).unzip();
    let missing = total - counts.iter().min()?;
    let (at_most, total) = (if titles.len() > 1 { "up to " } else { "" }, text::count(total, noun));
    Some(format!(
        "missing, or in another unit, in {at_most}{missing} of {total}, so only the rest count: {}",
        list_some(titles)
    ))
}

/// Lists the first few `titles`.
pub(super) fn list_some(titles: Vec<String>) -> String {
    const MAX_LISTED: usize = 10;
    let more = titles.len().checked_sub(MAX_LISTED).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
    text::quoted_list(titles.iter().take(MAX_LISTED)) + &more.unwrap_or_default()
}

/// Judges two values that have no noise.
pub(super) fn exact_verdict(base: f64, head: f64, better: Better, threshold: Threshold) -> Verdict {
    match scale::log_ratio(base, head) * scale::sign_of_worse(better) {
        change if change == 0.0 || change.abs() < threshold.log_ratio() => Verdict::Unchanged,
        change if change > 0.0 => Verdict::Regressed,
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
    fn runs_in_another_unit_are_not_pooled() {
        let runs = [(998.0, "images/sec"), (1.01, "kimages/sec"), (1.03, "kimages/sec")];
        let [merged] = &merge(&runs.map(|(value, unit)| vec![Metric::new("rate", value, unit)]))[..] else { panic!() };
        assert_eq!((merged.value, &*merged.unit, &merged.samples[..]), (1.02, "kimages/sec", &[1.01, 1.03][..]));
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
        mark_incomparable(&mut head, &[time(1.0, 1)], "`run` changed");
        let [head] = head;
        assert_eq!((head.baseline.unwrap().value, head.change), (1.0, None));
        assert_eq!((head.verdict, head.note.unwrap().as_str()), (Some(Verdict::Incomparable), "`run` changed"));
    }

    #[test]
    fn an_exact_change_counts_from_the_threshold_on() {
        let verdict = |head, threshold: &str| exact_verdict(100.0, head, Better::Lower, threshold.parse().unwrap());
        assert_eq!([verdict(104.9, "5%"), verdict(105.0, "5%")], [Verdict::Unchanged, Verdict::Regressed]);
        assert_eq!([verdict(100.0, "0%"), verdict(99.9, "0%")], [Verdict::Unchanged, Verdict::Improved]);
    }
}
