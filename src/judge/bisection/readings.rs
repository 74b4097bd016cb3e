//! The followed metric's values, by the commits that they are of.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;

use super::{graph::CommitIndex, noise::Noise, shift_test::ShiftTest};
use crate::{
    judge::{runs::Key, scale::log_ratio, significance::Significance},
    model::metric::Metric,
};

/// An exact value has repeated if it is within this share of the step that it is to confirm.
const REPEAT_TOLERANCE: f64 = 0.1;

/// An older commit and a newer one.
pub type Edge = [CommitIndex; 2];

/// Its sizes are log ratios, positive in the direction in which the ends differ.
#[derive(Debug, Clone)]
pub struct Readings {
    key: Key,
    pub metric: Metric,
    is_rise: bool,
    pub is_exact: bool,
    margin: f64,
    /// The values of the two ends, pair by pair.
    pub ends: Vec<[f64; 2]>,
    /// The size in each pair, confirmations aside.
    sizes: BTreeMap<Edge, Vec<f64>>,
    /// In the order in which they were begun.
    pub confirmations: IndexMap<Edge, Confirmation>,
    /// The first of each commit.
    values: HashMap<CommitIndex, f64>,
    pub noise: Noise,
}

/// The pairs that were measured only after a commit had come under suspicion.
#[derive(Debug, Clone)]
pub struct Confirmation {
    pub values: Vec<[f64; 2]>,
    pub test: ShiftTest,
}

#[derive(Debug, Clone, Copy)]
pub struct Estimate {
    pub size: f64,
    /// Its standard error.
    pub error: f64,
    pub pairs: usize,
}

impl Readings {
    pub fn new(key: Key, metric: Metric, is_rise: bool, is_exact: bool, margin: f64, ends: Vec<[f64; 2]>) -> Self {
        let (sizes, confirmations, values, noise) = Default::default();
        Self { key, metric, is_rise, is_exact, margin, ends, sizes, confirmations, values, noise }
    }

    /// Finds the followed metric among those of one run.
    pub fn find<'a>(&self, run: &'a [Metric]) -> Option<&'a Metric> {
        let found = Key::all(run).iter().position(|key| *key == self.key).map(|at| &run[at]);
        found.filter(|metric| metric.unit == self.metric.unit)
    }

    pub fn add_value(&mut self, commit: CommitIndex, value: f64) {
        self.values.entry(commit).or_insert(value);
    }

    pub fn add_pair(&mut self, edge: Edge, values: [f64; 2], is_confirmation: bool) {
        let [low, high] = self.in_order(values);
        if is_confirmation {
            let new = || Confirmation { values: Vec::new(), test: ShiftTest::new(self.margin) };
            let confirmation = self.confirmations.entry(edge).or_insert_with(new);
            confirmation.values.push(values);
            confirmation.test.observe(low, high);
        } else {
            self.sizes.entry(edge).or_default().push(log_ratio(low, high));
            edge.into_iter().zip(values).for_each(|(commit, value)| self.add_value(commit, value));
        }
        let groups = self.sizes.values().chain(self.confirmations.values().map(|it| &it.test.log_ratios));
        self.noise = Noise::within(groups.map(Vec::as_slice));
    }

    fn in_order(&self, [older, newer]: [f64; 2]) -> [f64; 2] {
        if self.is_rise { [older, newer] } else { [newer, older] }
    }

    pub fn has_value(&self, commit: CommitIndex) -> bool {
        self.values.contains_key(&commit)
    }

    /// Lists the commits that were paired with `older`, each with its sizes.
    pub fn paired_with(&self, older: CommitIndex) -> impl Iterator<Item = (CommitIndex, &[f64])> {
        self.sizes.range([older, 0]..[older + 1, 0]).map(|([_, newer], sizes)| (*newer, &sizes[..]))
    }

    /// Returns the change from one commit to the other, if they have been compared.
    pub fn estimate(&self, edge: Edge) -> Option<Estimate> {
        if self.is_exact {
            let [low, high] = self.in_order([*self.values.get(&edge[0])?, *self.values.get(&edge[1])?]);
            return Some(Estimate { size: log_ratio(low, high), error: 0.0, pairs: usize::MAX });
        }
        let confirming = self.confirmations.get(&edge).map(|it| &it.test.log_ratios);
        let sizes: Vec<_> = self.sizes.get(&edge).into_iter().chain(confirming).flatten().copied().collect();
        let pairs = sizes.len();
        (pairs > 0).then(|| Estimate { size: self.noise.location(&sizes), error: self.noise.error(pairs), pairs })
    }

    /// Each further suspect must meet a higher standard, so that trying many does not convict one by chance.
    pub fn is_confirmed(&self, edge: Edge) -> bool {
        self.confirmations.get_full(&edge).is_some_and(|(earlier, _, confirmation)| {
            self.is_exact || confirmation.test.is_shown(Significance::alarm(1, earlier + 2))
        })
    }

    /// Whether fresh `values` belie the word that the metric is exact.
    pub fn are_unrepeatable(&self, edge: Edge, values: [f64; 2]) -> bool {
        let tolerance = REPEAT_TOLERANCE * self.estimate(edge).map_or(0.0, |step| step.size);
        let has_moved =
            |(commit, new)| self.values.get(&commit).is_some_and(|old| log_ratio(*old, new).abs() > tolerance);
        self.is_exact && edge.into_iter().zip(values).any(has_moved)
    }
}
