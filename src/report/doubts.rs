//! Folds the metrics that are `inconclusive`, so that a harmless change gets one line and not a wall of them.

use indexmap::IndexMap;

use crate::model::{
    metric::{Better, Metric},
    verdict::Verdict,
};

pub fn is_in_doubt(metric: &Metric) -> bool {
    metric.gate && metric.verdict == Some(Verdict::Inconclusive)
}

/// Returns how much worse a metric may be. Without an interval, that is any amount.
pub fn risk(metric: &Metric) -> f64 {
    let sign = if metric.better == Some(Better::Higher) { -1.0 } else { 1.0 };
    metric.worst_case().map_or(f64::INFINITY, |worst| sign * worst.ln_1p())
}

/// Returns one benchmark's notes, each as a metric that has it and how many others it speaks for.
///
/// Doubts differ in their figures, so the one that may be worst speaks for those that gate, and another for the rest.
pub fn notes<'a>(metrics: impl Iterator<Item = &'a Metric>) -> Vec<(&'a Metric, usize)> {
    let mut groups: IndexMap<_, Vec<&Metric>> = IndexMap::new();
    for metric in metrics.filter(|metric| metric.note.is_some()) {
        let has_figures = metric.verdict == Some(Verdict::Inconclusive) && metric.worst_case().is_some();
        groups.entry(if has_figures { Err(metric.gate) } else { Ok(&metric.note) }).or_default().push(metric);
    }
    let speaker = |group: Vec<&'a Metric>| {
        Some((*group.iter().rev().max_by(|one, other| risk(one).total_cmp(&risk(other)))?, group.len() - 1))
    };
    groups.into_values().filter_map(speaker).collect()
}
