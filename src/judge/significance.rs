//! How much evidence a change takes, so that a whole check is wrongly red at most one time in a hundred.

use statrs::{
    distribution::{ContinuousCDF, Normal},
    function::factorial::binomial,
};

/// Half of the 1% goes to the test martingale, and half to the tests that decide in fewer pairs.
const ALARM_ODDS: f64 = 200.0;

/// Beyond this many tests the odds are doubled. Among few, most chance findings also fall short of the threshold; among
/// many, those that remain are large enough to pass it. Chosen by simulation.
const FEW_TESTS: usize = 16;

/// A benchmark goes past its budget for nothing at most one time in this many.
const SUSPICION_ODDS: f64 = 10.0;

/// Looking at the rank test after each of its pairs multiplies its false alarms by about this much, by simulation.
const COST_OF_LOOKING: f64 = 7.0;

/// A gross change is called this many pairs before a clean separation would be. Chosen by simulation, with slow modes
/// of up to three times the usual run.
const PAIRS_SAVED_BY_GROSS_CHANGE: usize = 3;

/// No change is called on fewer pairs, however large: two stalls in a row do happen.
pub const MIN_PAIRS_TO_ALARM: usize = 3;

/// One level of significance, as each of the three paired tests measures it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Significance {
    /// Chance alone gives such evidence one time in this many.
    pub odds: f64,
    /// The pairs after which the two sides' values must still not overlap.
    pub separated_pairs: usize,
    /// The z score that the rank test must reach where they do overlap.
    pub rank_z: f64,
    /// The score that the pairs with a gross change must reach.
    pub gross_score: usize,
}

impl Significance {
    /// Returns the level of a verdict, with a Bonferroni correction: the check's allowance is shared evenly among its
    /// `benchmarks`, and each one's among its `metrics`.
    pub fn alarm(benchmarks: usize, metrics: usize) -> Self {
        let tests = benchmarks.max(1).saturating_mul(metrics.max(1));
        let margin = if tests > FEW_TESTS { 2.0 } else { 1.0 };
        // A benchmark's metrics show each other whether noise makes gross changes, but it cannot see other benchmarks'.
        // So among several, the score must hold even for two equally likely modes, which make one in 1 pair of 4.
        let among_benchmarks = (ALARM_ODDS * benchmarks as f64).log(4.0).ceil() as usize;
        Self::at(ALARM_ODDS * margin * tests as f64, if benchmarks > 1 { among_benchmarks } else { MIN_PAIRS_TO_ALARM })
    }

    /// Returns the level at which a change is worth confirming with fresh runs.
    pub fn suspicion(metrics: usize) -> Self {
        Self::at(SUSPICION_ODDS * metrics.max(1) as f64, 1)
    }

    fn at(odds: f64, min_gross_score: usize) -> Self {
        // Of the C(2n, n) ways to share 2n values between the sides, one gives the head all the worst.
        let separated_pairs = (1..).find(|&pairs| binomial(2 * pairs, pairs) >= odds).unwrap_or_default() as usize;
        let gross_score = separated_pairs.saturating_sub(PAIRS_SAVED_BY_GROSS_CHANGE).max(min_gross_score);
        let rank_z = -Normal::standard().inverse_cdf(1.0 / (COST_OF_LOOKING * odds));
        Self { odds, separated_pairs, rank_z, gross_score }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pairs_needed_grow_with_the_logarithm_of_the_checks_size() {
        for (benchmarks, metrics, pairs) in
            [(1, 1, (5, 3)), (1, 16, (7, 4)), (16, 1, (7, 6)), (150, 1, (10, 8)), (1, 500, (11, 8))]
        {
            let level = Significance::alarm(benchmarks, metrics);
            assert_eq!((level.separated_pairs, level.gross_score), pairs, "{benchmarks} × {metrics}");
        }
    }
}
