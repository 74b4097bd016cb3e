//! The test for a budget of few runs: Student's t on the pairs, with their variance pooled with a prior.
//!
//! It is the moderated t-test of Smyth (2004). Knowing the noise saves most of the twelve runs that a test which assumes
//! nothing needs. The price is that it takes the noise to be normal, so a change must also be one that the recorded
//! runs seldom make by themselves.

use statrs::statistics::Statistics;

use super::{
    history_test::MAX_UNSEEN_MODE,
    level::{self, RecordedLevel},
    paired_test::EQUIVALENCE_ODDS,
    scale::{log_ratio, students_quantile},
    significance::{MIN_PAIRS_TO_ALARM, Significance},
};
use crate::model::verdict::Verdict;

/// With no records, one run is taken to vary by this much, as on most cloud machines, and that counts as two pairs.
const ASSUMED_NOISE: f64 = 0.03;
const ASSUMED_WEIGHT: f64 = 2.0;

/// Records are from other days, so they never count as more pairs than this.
const MAX_WEIGHT: f64 = 10.0;

/// The test is looked at after each pair, so it must reach this many times the usual odds: 1 in 500 for one metric.
const COST_OF_LOOKING: f64 = 2.5;

/// So many pairs that all show a change are no slow mode, whatever the records have seen.
const PAIRS_BEYOND_A_MODE: usize = 5;

/// What is known of a pair's noise before any is measured.
#[derive(Debug, Clone, PartialEq)]
pub struct Prior {
    /// Of a pair's log ratio.
    variance: f64,
    /// As degrees of freedom.
    weight: f64,
    /// The size of each log ratio between successive records, which is what a pair would have shown.
    moves: Vec<f64>,
}

impl Prior {
    pub const ASSUMED: Self =
        Self { variance: 2.0 * ASSUMED_NOISE * ASSUMED_NOISE, weight: ASSUMED_WEIGHT, moves: Vec::new() };

    pub fn of(RecordedLevel { values, .. }: &RecordedLevel) -> Self {
        let weight = (values.len() as f64 / 2.0).min(MAX_WEIGHT);
        if weight <= ASSUMED_WEIGHT {
            return Self::ASSUMED;
        }
        let moves: Vec<_> = values.windows(2).map(|pair| log_ratio(pair[0], pair[1]).abs()).collect();
        let variance = level::deviation(&moves).powi(2).max(2.0 * level::least_noise(values.len()).powi(2));
        Self { variance, weight, moves }
    }

    pub fn is_from_records(&self) -> bool {
        !self.moves.is_empty()
    }

    /// Returns the chance that noise moves a pair by `size` or more, in a given direction.
    fn chance_of(&self, size: f64) -> f64 {
        let seen = self.moves.iter().filter(|other| **other >= size).count();
        let chance = (seen as f64 / 2.0 + 1.0) / (self.moves.len() as f64 + 1.0);
        if seen == 0 { chance.min(MAX_UNSEEN_MODE) } else { chance }
    }
}

pub struct FewRunsTest<'a> {
    /// Each pair's, positive for the worse. Never empty.
    pub log_ratios: &'a [f64],
    /// As a log ratio.
    pub threshold: f64,
    pub prior: &'a Prior,
}

impl FewRunsTest<'_> {
    pub fn verdict(&self, alarm: Significance) -> Option<Verdict> {
        let [low, high] = self.interval();
        if self.shows_change(1.0, alarm) {
            Some(Verdict::Regressed)
        } else if self.shows_change(-1.0, alarm) {
            Some(Verdict::Improved)
        } else {
            (-self.threshold < low && high < self.threshold).then_some(Verdict::Unchanged)
        }
    }

    /// Whether it is worse by the t-test at `level`, although a slow mode may not be ruled out.
    pub fn is_suspect(&self, level: Significance) -> bool {
        self.is_consistent(1.0) && self.mean() >= self.margin_at(level)
    }

    /// Returns the 90% interval of the log ratio.
    pub fn interval(&self) -> [f64; 2] {
        let margin = self.margin(1.0 - 1.0 / EQUIVALENCE_ODDS, self.variance());
        [self.mean() - margin, self.mean() + margin]
    }

    /// Whether its interval rests on anything that was measured.
    pub fn knows_noise(&self) -> bool {
        self.prior.is_from_records() || self.log_ratios.len() > 1
    }

    /// Returns the variance of one pair's log ratio.
    fn variance(&self) -> f64 {
        let mean = self.mean();
        // Such as a count of allocations.
        if self.log_ratios.len() >= MIN_PAIRS_TO_ALARM && self.log_ratios.iter().all(|it| *it == self.log_ratios[0]) {
            return 0.0;
        }
        let squares: f64 = self.log_ratios.iter().map(|change| (change - mean).powi(2)).sum();
        (self.prior.weight * self.prior.variance + squares) / self.freedom()
    }

    /// `sign` is 1 for the worse, and −1 for the better.
    fn shows_change(&self, sign: f64, alarm: Significance) -> bool {
        let (pairs, least) = (self.log_ratios.len(), self.least(sign));
        let odds = self.prior.chance_of(least).powi(-(pairs as i32));
        let passes_t_test =
            self.mean() * sign >= self.margin_at(alarm) && (odds >= alarm.odds || pairs >= PAIRS_BEYOND_A_MODE);
        // One pair that is far worse than the rest widens the variance, and must not hide what they all show.
        let passes_precedence_test = self.prior.is_from_records()
            && pairs > 2
            && least >= self.threshold
            && odds >= COST_OF_LOOKING * alarm.odds;
        self.is_consistent(sign) && (passes_t_test || passes_precedence_test)
    }

    /// Whether there are two pairs or more, each past half the threshold and together past all of it.
    fn is_consistent(&self, sign: f64) -> bool {
        self.log_ratios.len() > 1 && self.least(sign) >= self.threshold / 2.0 && self.mean() * sign >= self.threshold
    }

    fn least(&self, sign: f64) -> f64 {
        self.log_ratios.iter().map(|change| change * sign).fold(f64::INFINITY, f64::min)
    }

    fn mean(&self) -> f64 {
        self.log_ratios.iter().mean()
    }

    fn freedom(&self) -> f64 {
        self.prior.weight + self.log_ratios.len() as f64 - 1.0
    }

    fn margin_at(&self, level: Significance) -> f64 {
        // A noise that is only assumed must not blame where the pairs themselves show more.
        let own = if self.prior.is_from_records() { 0.0 } else { self.log_ratios.iter().variance() };
        self.margin(1.0 - 1.0 / (COST_OF_LOOKING * level.odds), self.variance().max(own))
    }

    fn margin(&self, probability: f64, variance: f64) -> f64 {
        let quantile = students_quantile(self.freedom(), probability);
        quantile * (variance / self.log_ratios.len() as f64).sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::Threshold;

    fn verdict(prior: &Prior, log_ratios: &[f64]) -> Option<Verdict> {
        FewRunsTest { log_ratios, threshold: 0.05, prior }.verdict(Significance::alarm(1, 1))
    }

    fn after(values: impl Iterator<Item = f64>) -> Prior {
        Prior::of(&RecordedLevel::of(&values.collect::<Vec<_>>(), Threshold::default()).unwrap())
    }

    #[test]
    fn the_interval_is_students_with_the_pooled_variance() {
        let [low, high] = FewRunsTest { log_ratios: &[0.09, 0.11], threshold: 0.05, prior: &Prior::ASSUMED }.interval();
        // 0.1 ± 2.353 × √((2 × 0.0018 + 0.0002) / 3 / 2)
        assert!((low - 0.0408).abs() < 1e-4 && (high - 0.1592).abs() < 1e-4, "{low} {high}");
    }

    #[test]
    fn a_metric_that_never_varies_is_not_taken_to_be_noisy() {
        let judged = |log_ratios| {
            FewRunsTest { log_ratios, threshold: 0.01, prior: &Prior::ASSUMED }.verdict(Significance::alarm(1, 1))
        };
        let cases: [&[f64]; 3] = [&[0.0; 2], &[0.0; 3], &[0.016; 3]];
        assert_eq!(cases.map(judged), [None, Some(Verdict::Unchanged), Some(Verdict::Regressed)]);
    }

    #[test]
    fn two_pairs_show_a_change_only_if_the_records_have_never_moved_so_far() {
        let steady = after((0..20).map(|at| 1.0 + 0.002 * f64::from(at % 3)));
        let with_slow_mode = after((0..20).map(|at| if at % 9 == 4 { 2.1 } else { 1.0 }));
        let judged = |pairs| [&steady, &with_slow_mode, &Prior::ASSUMED].map(|it| verdict(it, &vec![0.7; pairs]));
        assert_eq!(judged(1), [None; 3]);
        assert_eq!(judged(2), [Some(Verdict::Regressed), None, None]);
        assert_eq!(judged(3), [Some(Verdict::Regressed); 3]);
        assert_eq!(verdict(&steady, &[0.01]), Some(Verdict::Unchanged));
        assert_eq!(verdict(&steady, &[0.1, 0.9, 0.1]), Some(Verdict::Regressed));
    }
}
