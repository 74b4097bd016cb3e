//! Tests one metric's pairs for a change. Any of three tests can show one:
//!
//! - The [test martingale](super::martingale) assumes nothing, and decides through any noise in the end.
//! - The [Mann–Whitney U test](super::rank_test) decides on a steady machine in about half the pairs.
//! - A sequential probability ratio test (Wald, 1945) on whether a pair shows a gross change. It decides sooner still,
//!   and assumes that noise seldom makes one.
//!
//! Each only gains from a larger change, which is why a worse slowdown is caught no later than a milder one.

use statrs::statistics::Statistics;

use super::{
    few_runs::{FewRunsTest, Prior},
    forecast::Forecast,
    martingale::Martingale,
    rank_test::RankTest,
    scale::{self, MAX_LOG_RATIO, log_ratio},
    significance::{MIN_PAIRS_TO_ALARM, Significance},
    threshold::Threshold,
};
use crate::model::{
    metric::{Better, median},
    verdict::Verdict,
};

/// The ratio from which a pair's change is gross: above the slow modes that shared machines usually have, and far
/// enough below two for a doubling to clear it through noise.
const GROSS_RATIO: f64 = 1.75;

/// What a pair without a gross change takes from the score, to which a pair with one adds 1.
const GROSS_PENALTY: isize = 2;

/// The odds that rule out a change of some size in one direction: 5% a side, as in two one-sided tests (Schuirmann, 1987).
pub const EQUIVALENCE_ODDS: f64 = 20.0;

/// The pairs that it takes to rule out a change when there is no noise at all.
pub const MIN_PAIRS_TO_CLEAR: usize = 6;

/// The noise is not estimated well enough to give up on before this many pairs.
const MIN_PAIRS_TO_GIVE_UP: usize = 10;
const MIN_PAIRS_TO_GIVE_UP_IF_WORSE: usize = 30;

/// The runs go on for a change that is this many standard errors worse than the estimate. Fewer lose real regressions,
/// and more spend on noise, by simulation.
const PLAUSIBLE_ERRORS: f64 = 1.5;

/// A forecast from n pairs may be too high by a factor of 1 + this / n, by simulation with outliers.
const FORECAST_ERROR: f64 = 30.0;

/// How much evidence a verdict takes, and which tests may give it.
#[derive(Debug, Clone, Copy)]
pub struct Standard {
    pub alarm: Significance,
    pub suspicion: Significance,
    /// Noise seldom makes a gross change on this machine.
    pub trusts_gross: bool,
}

/// The evidence that one side's values are greater than the other's.
#[derive(Debug, Clone)]
struct OneSidedTest {
    martingale: Martingale,
    ranks: RankTest,
    gross_score: isize,
    peak_gross_score: isize,
}

impl OneSidedTest {
    fn new(threshold: f64) -> Self {
        Self {
            martingale: Martingale::to_show(threshold),
            ranks: RankTest::new(threshold),
            gross_score: 0,
            peak_gross_score: 0,
        }
    }

    fn observe(&mut self, low: f64, high: f64) {
        let change = log_ratio(low, high);
        self.martingale.observe(change);
        self.ranks.observe(low, high);
        self.gross_score += if is_gross(change) { 1 } else { -GROSS_PENALTY };
        self.peak_gross_score = self.peak_gross_score.max(self.gross_score);
    }

    /// Returns the fewest further pairs that could reach `level`, which is none if it has been reached.
    fn fewest_to_reach(&self, level: Significance, trusts_gross: bool) -> usize {
        let wanted = level.gross_score as isize;
        let by_gross = if self.peak_gross_score >= wanted { 0 } else { wanted.abs_diff(self.gross_score) };
        let quick_tests = self.ranks.fewest_to_reach(level).into_iter().chain(trusts_gross.then_some(by_gross));
        quick_tests.fold(self.martingale.fewest_to_reach(level.odds), usize::min)
    }
}

fn is_gross(log_ratio: f64) -> bool {
    log_ratio >= GROSS_RATIO.ln()
}

#[derive(Debug, Clone)]
pub struct PairedTest {
    /// Makes a greater value a worse one.
    sign: f64,
    /// As a log ratio.
    threshold: f64,
    /// A change must be shown to exceed this fraction, and not only to exist.
    margin: f64,
    /// Each pair's, positive for the worse.
    log_ratios: Vec<f64>,
    median_log_ratio: f64,
    last_pair: Option<[f64; 2]>,
    gross_jumps: usize,
    worse: OneSidedTest,
    better: OneSidedTest,
    not_worse: Martingale,
    not_better: Martingale,
}

impl PairedTest {
    pub fn new(better: Better, threshold: Threshold) -> Self {
        let threshold = threshold.log_ratio().max(f64::EPSILON);
        Self {
            sign: scale::sign_of_worse(better),
            threshold,
            margin: 0.0,
            log_ratios: Vec::new(),
            median_log_ratio: 0.0,
            last_pair: None,
            gross_jumps: 0,
            worse: OneSidedTest::new(threshold),
            better: OneSidedTest::new(threshold),
            not_worse: Martingale::to_rule_out(threshold),
            not_better: Martingale::to_rule_out(threshold),
        }
    }

    /// Sets the margin, as a share of the threshold.
    pub fn with_margin(self, share: f64) -> Self {
        Self { margin: (share * self.threshold).exp_m1(), ..self }
    }

    pub fn observe(&mut self, base: f64, head: f64) {
        let (base, head) = (base * self.sign, head * self.sign);
        let change = log_ratio(base, head);
        self.log_ratios.push(change);
        self.median_log_ratio = median(&self.log_ratios);
        self.worse.observe(base + base.abs() * self.margin, head);
        self.better.observe(head + head.abs() * self.margin, base);
        self.not_worse.observe(self.threshold - change);
        self.not_better.observe(self.threshold + change);
        let successive = self.last_pair.replace([base, head]).into_iter().flatten().zip([base, head]);
        self.gross_jumps += successive.filter(|(last, now)| is_gross(log_ratio(*last, *now).abs())).count();
    }

    pub fn pairs(&self) -> usize {
        self.log_ratios.len()
    }

    /// Returns how often a run differed grossly from the same side's run before it, which only noise can cause.
    pub fn gross_jumps(&self) -> usize {
        self.gross_jumps
    }

    /// Whether it has any noise at all.
    pub fn varies(&self) -> bool {
        self.log_ratios.iter().any(|change| *change != self.log_ratios[0])
    }

    /// Returns the verdict, if the evidence gives one. A change that was once ruled out stays so.
    pub fn verdict(&self, standard: Standard) -> Option<Verdict> {
        let is_shown = |test: &OneSidedTest| test.fewest_to_reach(standard.alarm, standard.trusts_gross) == 0;
        let [not_worse, not_better] = [&self.not_worse, &self.not_better].map(|it| it.has_reached(EQUIVALENCE_ODDS));
        if self.looks_worse() {
            (is_shown(&self.worse) && !not_worse).then_some(Verdict::Regressed)
        } else if self.median_log_ratio <= -self.threshold {
            (is_shown(&self.better) && !not_better).then_some(Verdict::Improved)
        } else {
            (not_worse && not_better).then_some(Verdict::Unchanged)
        }
    }

    /// Positive for the worse.
    pub fn median_log_ratio(&self) -> f64 {
        self.median_log_ratio
    }

    /// Returns the median pair's head over base, minus one.
    pub fn median_change(&self) -> f64 {
        (self.median_log_ratio * self.sign).exp_m1()
    }

    /// Whether the median pair is worse by the threshold or more.
    pub fn looks_worse(&self) -> bool {
        self.median_log_ratio >= self.threshold
    }

    pub fn looks_grossly_worse(&self) -> bool {
        self.looks_worse() && is_gross(self.median_log_ratio)
    }

    /// Whether it would be a regression by a laxer standard, and so deserves fresh runs.
    pub fn is_suspect(&self, standard: Standard) -> bool {
        let is_ruled_out = self.not_worse.has_reached(EQUIVALENCE_ODDS);
        self.looks_worse()
            && !is_ruled_out
            && self.worse.fewest_to_reach(standard.suspicion, standard.trusts_gross) == 0
    }

    /// Whether it looks worse, and every run of the head is worse than every run of the base.
    pub fn is_separated(&self) -> bool {
        self.looks_worse() && self.worse.ranks.is_separated()
    }

    /// Whether the gap between the two sides is as wide as the threshold and the noise together.
    pub fn is_plainly_worse(&self) -> bool {
        self.is_separated() && self.worse.ranks.gap() >= self.threshold + self.noise()
    }

    /// Whether the next `pairs` could bring a verdict at best. A suspect would get `pairs_if_suspect` instead.
    pub fn can_be_decided(&self, pairs: usize, pairs_if_suspect: usize, standard: Standard) -> bool {
        let needs = |test: &OneSidedTest, level| test.fewest_to_reach(level, standard.trusts_gross);
        let to_clear = [&self.not_worse, &self.not_better].map(|it| it.fewest_to_reach(EQUIVALENCE_ODDS));
        needs(&self.worse, standard.suspicion) <= pairs && needs(&self.worse, standard.alarm) <= pairs_if_suspect
            || needs(&self.better, standard.alarm) <= pairs
            || to_clear.iter().all(|needed| *needed <= pairs)
    }

    /// Whether `pairs` more are unlikely to rule out a change, and `pairs_if_suspect` to show one that is still plausible.
    pub fn is_too_noisy(&self, pairs: usize, pairs_if_suspect: usize, standard: Standard) -> bool {
        if self.pairs() < MIN_PAIRS_TO_GIVE_UP || self.looks_worse() && self.pairs() < MIN_PAIRS_TO_GIVE_UP_IF_WORSE {
            return false;
        }
        let (forecast, margin) = (self.forecast(), 1.0 + FORECAST_ERROR / self.pairs() as f64);
        let fits = |needed: f64, more: usize| needed <= (self.pairs() + more) as f64;
        let [worst, best] = [
            (self.median_log_ratio + PLAUSIBLE_ERRORS * self.standard_error()).max(0.0),
            self.median_log_ratio.min(0.0),
        ];
        !(fits(forecast.pairs_to_clear(0.0) / margin, pairs)
            || fits(forecast.pairs_to_show(worst, standard.alarm), pairs_if_suspect)
            || fits(forecast.pairs_to_show(best, standard.alarm), pairs))
    }

    pub fn forecast(&self) -> Forecast {
        let deviations = self.log_ratios.iter().map(|change| change - self.median_log_ratio).collect();
        Forecast { deviations, threshold: self.threshold }
    }

    /// Returns the size of the median log ratio, less what chance usually adds to it.
    pub fn likely_change(&self) -> f64 {
        (self.median_log_ratio.abs() - self.standard_error()).max(0.0)
    }

    fn standard_error(&self) -> f64 {
        self.noise() / (self.pairs() as f64).sqrt()
    }

    pub fn with_prior<'a>(&'a self, prior: &'a Prior) -> FewRunsTest<'a> {
        FewRunsTest { log_ratios: &self.log_ratios, threshold: self.threshold, prior }
    }

    /// Turns an interval of log ratios, positive for the worse, into one of changes that holds the median pair's.
    pub fn as_changes(&self, ends: [f64; 2]) -> [f64; 2] {
        let ([one, other], estimate) = (ends.map(|end| (end * self.sign).exp_m1()), self.median_change());
        [one.min(other).min(estimate), one.max(other).max(estimate)]
    }

    /// Whether it is the change's nearness to the threshold, more than the noise, that keeps a verdict away.
    pub fn is_near_threshold(&self) -> bool {
        self.noise() < self.threshold && (self.median_log_ratio.abs() - self.threshold).abs() < self.threshold / 2.0
    }

    /// Returns a robust estimate of the standard deviation of one pair's log ratio.
    pub fn noise(&self) -> f64 {
        scale::robust_deviation(self.log_ratios.iter().map(|change| change - self.median_log_ratio))
    }

    /// Returns a 90% confidence sequence for the change: what the martingale cannot rule out, however we stopped.
    /// Where the pairs are too few for that, it is Student's interval, which takes the noise to be normal.
    pub fn interval(&self) -> Option<[f64; 2]> {
        let sequence = || Some([self.lower_bound(1.0)?, -self.lower_bound(-1.0)?]);
        Some(self.as_changes(sequence().or_else(|| self.students_interval())?))
    }

    fn students_interval(&self) -> Option<[f64; 2]> {
        let count = Some(self.pairs()).filter(|pairs| *pairs >= MIN_PAIRS_TO_ALARM)? as f64;
        let quantile = scale::students_quantile(count - 1.0, 1.0 - 1.0 / EQUIVALENCE_ODDS);
        let (centre, margin) =
            (self.log_ratios.iter().mean(), quantile * self.log_ratios.iter().std_dev() / count.sqrt());
        Some([centre - margin, centre + margin])
    }

    /// Finds by bisection the least centre that the log ratios, times `sign`, could have.
    fn lower_bound(&self, sign: f64) -> Option<f64> {
        let is_ruled_out = |centre: f64| {
            let mut martingale = Martingale::to_rule_out(self.threshold);
            self.log_ratios.iter().any(|change| {
                martingale.observe(change * sign - centre);
                martingale.has_reached(EQUIVALENCE_ODDS)
            })
        };
        let (mut outside, mut inside) = (-MAX_LOG_RATIO, MAX_LOG_RATIO);
        if !is_ruled_out(outside) {
            return None;
        }
        while inside - outside > self.threshold / 1000.0 + 1e-12 {
            let middle = outside.midpoint(inside);
            *(if is_ruled_out(middle) { &mut outside } else { &mut inside }) = middle;
        }
        Some(outside)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_pairs_have_students_interval_whichever_way_is_better() {
        for better in [Better::Lower, Better::Higher] {
            let mut test = PairedTest::new(better, Threshold::default());
            for head in [0.6, 0.7] {
                test.observe(1.0, f64::exp(head));
            }
            assert_eq!(test.interval(), None);
            test.observe(1.0, f64::exp(0.8));
            // 0.7 ± 2.92 × 0.1 / √3
            let [low, high] = test.interval().unwrap().map(f64::ln_1p);
            assert!((low - 0.5314).abs() < 1e-3 && (high - 0.8686).abs() < 1e-3, "{low} {high}");
        }
    }
}
