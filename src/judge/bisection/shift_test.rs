//! Whether one commit's values are higher than another's, by any amount. It may be looked at after each pair.

use crate::{
    judge::{martingale::Martingale, rank_test::RankTest, scale::log_ratio, significance::Significance},
    model::metric::median,
};

/// A shift of less than this many deviations of one pair would take thousands of runs to trace to a commit.
const MIN_EFFECT: f64 = 0.3;

/// The 95th percentile of a standard normal.
const FUTILITY_Z: f64 = 1.64;

const MIN_PAIRS_TO_GIVE_UP: usize = 8;

#[derive(Debug, Clone)]
pub struct ShiftTest {
    /// The log ratio that a shift must exceed.
    margin: f64,
    /// Each pair's, without the margin.
    pub log_ratios: Vec<f64>,
    martingale: Martingale,
    ranks: RankTest,
    /// The sum of the pairs' bounded scores, and that of their squares.
    scores: [f64; 2],
}

impl ShiftTest {
    pub fn new(margin: f64) -> Self {
        let (martingale, ranks) = (Martingale::to_show(1.0), RankTest::new(0.0));
        Self { margin, log_ratios: Vec::new(), martingale, ranks, scores: [0.0; 2] }
    }

    pub fn observe(&mut self, low: f64, high: f64) {
        self.log_ratios.push(log_ratio(low, high));
        // The scale depends on no sign, so the martingale stays one.
        let sizes: Vec<_> = self.log_ratios.iter().map(|ratio| (ratio - self.margin).abs()).collect();
        let scaled = (log_ratio(low, high) - self.margin) / median(&sizes).max(f64::EPSILON);
        self.martingale.observe(scaled);
        self.ranks.observe(low + low.abs() * self.margin, high);
        self.scores = [self.scores[0] + scaled.tanh(), self.scores[1] + scaled.tanh().powi(2)];
    }

    pub fn is_shown(&self, level: Significance) -> bool {
        self.martingale.has_reached(level.odds) || self.ranks.fewest_to_reach(level) == Some(0)
    }

    /// Whether any shift is likely too small beside the noise to be traced.
    pub fn is_futile(&self) -> bool {
        let ([sum, squares], pairs) = (self.scores, self.log_ratios.len());
        let upper_bound = (sum / squares.sqrt() + FUTILITY_Z) / (pairs as f64).sqrt();
        pairs >= MIN_PAIRS_TO_GIVE_UP && (squares == 0.0 || upper_bound < MIN_EFFECT)
    }
}
