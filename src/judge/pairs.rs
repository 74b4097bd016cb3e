//! The pairs measured so far, metric by metric.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::{
    blind_spots::Uses,
    cpu_use::CpuUses,
    evidence::{Counterpart, Policy},
    paired_test::{PairedTest, Standard},
    runs::{self, Key},
    significance::Significance,
    track::Track,
};
use crate::model::metric::Metric;

/// The test for a gross change is used only while noise makes one, in a given direction, at most this often.
const MAX_GROSS_NOISE: f64 = 1.0 / 8.0;

/// No coin can make two sides alike that run at once, and hundreds of duets find a steady difference of a few percent
/// between equal builds. Our choice.
pub(super) const DUET_MARGIN: f64 = 0.4;

/// Toss a coin for each pair's order: the error rates rest on it.
#[derive(Debug, Clone, Default)]
pub struct Pairs {
    pub tracks: IndexMap<Key, Track>,
    pub count: usize,
    /// For each case of a sweep, the pairs in which it was run.
    counts: HashMap<String, usize>,
    /// The share of the threshold that a change must be shown to exceed.
    margin: f64,
    /// For each case, in each pair where both sides' are known.
    pub cpu_uses: IndexMap<String, Vec<Uses>>,
    /// The base's metrics that gate, and that a run of the head lacked.
    unmatched: IndexMap<Key, Metric>,
}

impl Pairs {
    pub fn of_duets() -> Self {
        Self { margin: DUET_MARGIN, ..Self::default() }
    }

    /// Adds one measurement of each side, both having been through the rules.
    pub fn push(&mut self, base: &[Metric], head: &[Metric], policy: &Policy, counterpart: &Counterpart) {
        self.count += 1;
        if !policy.cases.is_empty() {
            let cases: HashSet<_> = head.iter().map(Metric::case_label).collect();
            cases.into_iter().for_each(|case| *self.counts.entry(case).or_default() += 1);
        }
        let mut base: IndexMap<_, _> = Key::all(base).into_iter().zip(base).collect();
        for (key, head) in Key::all(head).into_iter().zip(head) {
            let base = base.swap_remove(&key);
            let new = || Track::new(key.clone(), head, &policy.rules, counterpart.why_incomparable(head), self.margin);
            self.tracks.entry(key.clone()).or_insert_with(new).observe(base, head);
        }
        for (key, metric) in base.into_iter().filter(|(_, metric)| metric.gate) {
            self.unmatched.entry(key).or_insert_with(|| metric.clone());
        }
    }

    /// Returns the number of pairs in which the case of `metric` was run.
    pub fn count_for(&self, metric: &Metric) -> usize {
        if self.counts.is_empty() { self.count } else { self.counts.get(&metric.case_label()).copied().unwrap_or(0) }
    }

    pub fn retain(&mut self, is_kept: impl Fn(&Metric) -> bool) {
        self.tracks.retain(|_, track| is_kept(&track.first));
        self.unmatched.retain(|_, metric| is_kept(metric));
    }

    pub fn push_cpu_uses(&mut self, base: &CpuUses, head: &CpuUses) {
        for (case, uses) in head.iter().filter_map(|(case, head)| Some((case, [*base.get(case)?, *head]))) {
            self.cpu_uses.entry(case.clone()).or_default().push(uses);
        }
    }

    /// Returns the tracks whose verdict depends on a test, with that test.
    pub fn tests(&self) -> impl Iterator<Item = (&Track, &PairedTest)> {
        self.tracks.values().filter_map(|track| Some((track, track.test()?)))
    }

    /// Returns the standard for the metrics that gate, or for the others, in a check of so many `benchmarks`.
    pub fn standard(&self, benchmarks: usize, gate: bool) -> Standard {
        // The others take nothing from the allowance of those that gate, and still must not cry wolf in the report.
        let tests: Vec<_> = self.tests().filter(|(track, _)| track.first.gate || !gate).map(|(_, test)| test).collect();
        let jumps: usize = tests.iter().map(|test| test.gross_jumps()).sum();
        // Each pair after the first is a chance to jump on two sides, in two directions. A constant, such as a count
        // of allocations, would only make the timings beside it look steady.
        let chances: usize = tests
            .iter()
            .filter(|test| test.varies() || test.gross_jumps() > 0)
            .map(|test| 4 * (test.pairs() - 1))
            .sum();
        Standard {
            alarm: Significance::alarm(benchmarks, tests.len()),
            suspicion: Significance::suspicion(tests.len()),
            trusts_gross: jumps as f64 <= MAX_GROSS_NOISE * chances as f64,
        }
    }

    /// Returns the metrics that gate on the base, and that the head never reported.
    pub fn lost_metrics(&self) -> impl Iterator<Item = &Metric> {
        self.unmatched.iter().filter(|(key, _)| !self.tracks.contains_key(*key)).map(|(_, metric)| metric)
    }

    /// Returns a warning about the metrics that gate and that some runs lacked.
    pub fn patchy_warning(&self) -> Option<String> {
        let present = |track: &Track| if track.base.is_empty() { track.head.len() } else { track.base.len() };
        let absences = |track: &Track| self.count_for(&track.first) - present(track);
        let patchy = self.tracks.values().filter(|track| track.first.gate && absences(track) > 0);
        runs::patchy_warning(patchy.map(|track| (&track.first, self.count - absences(track))), self.count, "pair")
    }
}
