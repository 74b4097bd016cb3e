//! The test behind paired runs: evidence as the wealth of a gambler who bets on each pair.
//!
//! A coin picks each pair's order, so when nothing changed a pair is as likely to lean one way as the other, whatever
//! the noise. Betting on the lean is then a fair game, and by Ville's inequality the stake grows k-fold at most one
//! time in k, however often we look.

use super::{
    scale::{self, BOUNDLESS, gap},
    threshold::Threshold,
};
use crate::model::{
    metric::{Better, median},
    verdict::Verdict,
};

/// Where a comparison gives up.
pub const MOST_PAIRS: usize = 30;

/// The share of its wealth that a bet risks on one pair.
const STAKE: f64 = 0.9;
/// Wealth that shows a change: one chance in 40 without one, shared among the metrics that gate.
const CHANGED: f64 = 40.0;
/// Wealth that rules out a change of some size in one direction.
const RULED_OUT: f64 = 20.0;

/// A bet that the leans are positive. Three purses cover noise below, at and above the threshold.
#[derive(Debug, Clone)]
struct Bet {
    purses: [f64; 3],
    scale: f64,
    peak: f64,
}

impl Bet {
    fn new(scale: f64) -> Self {
        Self { purses: [1.0; 3], scale, peak: 1.0 }
    }

    fn settle(&mut self, lean: f64) {
        let (lean, [fine, middle, coarse]) = (lean / self.scale, &mut self.purses);
        *fine *= 1.0 + STAKE * (lean * 4.0).tanh();
        *middle *= 1.0 + STAKE * lean.tanh();
        *coarse *= 1.0 + STAKE * (lean / 4.0).tanh();
        self.peak = self.peak.max((*fine + *middle + *coarse) / 3.0);
    }
}

/// One metric's values on both sides, and the evidence that they hold.
#[derive(Debug, Clone)]
pub struct Duel {
    base: Vec<f64>,
    head: Vec<f64>,
    /// Each pair's gap, positive for the worse.
    leans: Vec<f64>,
    sign: f64,
    threshold: f64,
    worse: Bet,
    better: Bet,
    not_worse: Bet,
    not_better: Bet,
}

impl Duel {
    pub fn new(better: Better, threshold: Threshold) -> Self {
        let threshold = threshold.gap().max(f64::EPSILON);
        let bet = || Bet::new(threshold);
        Self {
            base: Vec::new(),
            head: Vec::new(),
            leans: Vec::new(),
            sign: scale::worse(better),
            threshold,
            worse: bet(),
            better: bet(),
            not_worse: bet(),
            not_better: bet(),
        }
    }

    pub fn push(&mut self, base: f64, head: f64) {
        let lean = gap(base, head) * self.sign;
        self.base.push(base);
        self.head.push(head);
        self.leans.push(lean);
        self.worse.settle(lean);
        self.better.settle(-lean);
        self.not_worse.settle(self.threshold - lean);
        self.not_better.settle(self.threshold + lean);
    }

    pub fn pairs(&self) -> usize {
        self.leans.len()
    }

    /// The verdict so far, as one of `gating` metrics that could raise an alarm.
    pub fn verdict(&self, gating: usize) -> Option<Verdict> {
        let changed = CHANGED * gating.max(1) as f64;
        let (is_worse, is_better) = (self.worse.peak >= changed, self.better.peak >= changed);
        let is_small = self.not_worse.peak >= RULED_OUT && self.not_better.peak >= RULED_OUT;
        if !(is_worse || is_better || is_small) {
            return None;
        }
        // People see the two medians, so a verdict waits until those agree with it as well.
        let (typical, shown) = (median(&self.leans), self.shown());
        if is_worse && typical.min(shown) >= self.threshold {
            Some(Verdict::Regressed)
        } else if is_better && typical.max(shown) <= -self.threshold {
            Some(Verdict::Improved)
        } else {
            (is_small && shown.abs() < self.threshold).then_some(Verdict::Unchanged)
        }
    }

    /// The changes that the same bets cannot rule out: a 90% interval that stopping early does not spoil.
    pub(super) fn interval(&self) -> Option<[f64; 2]> {
        let is_positive = self.base.iter().chain(&self.head).all(|value| *value > 0.0);
        let shown = self.shown() * self.sign;
        let (low, high) = (self.least(self.sign)?.min(shown), (-self.least(-self.sign)?).max(shown));
        is_positive.then_some([low.exp_m1(), high.exp_m1()])
    }

    /// The standard deviation of one pair's gap, outliers aside.
    pub(super) fn noise(&self) -> f64 {
        let typical = median(&self.leans);
        scale::usual_size(self.leans.iter().map(|lean| lean - typical)) / 1.28
    }

    /// The fewest pairs that can show a change when `gating` metrics gate.
    pub(super) fn fewest_pairs(gating: usize) -> usize {
        ((CHANGED * gating.max(1) as f64).ln() / STAKE.ln_1p()).floor() as usize + 2
    }

    fn shown(&self) -> f64 {
        gap(median(&self.base), median(&self.head)) * self.sign
    }

    /// The least centre that the leans, times `sign`, could have.
    fn least(&self, sign: f64) -> Option<f64> {
        let is_ruled_out = |centre: f64| {
            let mut bet = Bet::new(self.threshold);
            self.leans.iter().for_each(|lean| bet.settle(lean * sign - centre));
            bet.peak >= RULED_OUT
        };
        let (mut out, mut within) = (-BOUNDLESS, BOUNDLESS);
        if !is_ruled_out(out) {
            return None;
        }
        while within - out > self.threshold / 1000.0 + 1e-12 {
            let middle = out.midpoint(within);
            *(if is_ruled_out(middle) { &mut out } else { &mut within }) = middle;
        }
        Some(out)
    }
}
