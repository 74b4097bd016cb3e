//! How many pairs a verdict would take, going by the noise so far.

use super::{martingale::Martingale, paired_test::EQUIVALENCE_ODDS, significance::Significance};

/// The thresholds that are offered in place of one that a machine cannot resolve.
const ROUND_THRESHOLDS: [f64; 10] = [0.01, 0.02, 0.03, 0.05, 0.08, 0.1, 0.15, 0.2, 0.3, 0.5];

/// A threshold is offered if the budget has this many times the pairs that it takes on average.
const HEADROOM: f64 = 1.5;

/// Returns the least round threshold above `own` that `is_enough`. Both are fractions.
pub fn round_threshold(own: f64, mut is_enough: impl FnMut(f64) -> bool) -> Option<f64> {
    ROUND_THRESHOLDS.into_iter().find(|other| *other > own + 1e-6 && is_enough(*other))
}

pub struct Forecast {
    /// How far each pair's log ratio is from their median.
    pub deviations: Vec<f64>,
    /// As a log ratio.
    pub threshold: f64,
}

impl Forecast {
    /// Returns the pairs that it takes to rule out the threshold, if the true log ratio is `change`.
    pub fn pairs_to_clear(&self, change: f64) -> f64 {
        Martingale::to_rule_out(self.threshold)
            .expected_to_reach(EQUIVALENCE_ODDS, self.around(self.threshold - change.abs()))
    }

    /// Returns the pairs that it takes to show a true log ratio of `change`.
    pub fn pairs_to_show(&self, change: f64, level: Significance) -> f64 {
        if change.abs() < self.threshold {
            return f64::INFINITY;
        }
        Martingale::to_show(self.threshold).expected_to_reach(level.odds, self.around(change.abs()))
    }

    /// Returns the least round threshold, as a fraction, under which so many `pairs` would clear `change`.
    pub fn resolvable_threshold(mut self, change: f64, pairs: usize) -> Option<f64> {
        round_threshold(self.threshold.exp_m1(), |other| {
            self.threshold = other.ln_1p();
            HEADROOM * self.pairs_to_clear(change) <= (pairs as f64).max(HEADROOM * self.fewest_pairs())
        })
    }

    /// Returns what it takes to clear a change with hardly any noise.
    fn fewest_pairs(&self) -> f64 {
        Martingale::to_rule_out(self.threshold).fewest_to_reach(EQUIVALENCE_ODDS) as f64 + 2.0
    }

    /// Returns observations with this noise around `centre`.
    fn around(&self, centre: f64) -> impl Iterator<Item = f64> + Clone {
        self.deviations.iter().flat_map(move |deviation| [centre + deviation, centre - deviation])
    }
}
