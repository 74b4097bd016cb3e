//! The Mann–Whitney U test (1947), looked at after each pair.
//!
//! It holds every run of one side against every run of the other, so it needs fewer pairs than a test on each pair's
//! difference. It assumes that the runs are exchangeable. Drift breaks that, but in the safe direction, since it
//! spreads both sides alike.

use super::{scale::log_ratio, significance::Significance};

/// It is not looked at after this many pairs, which bounds the cost of looking.
const MAX_PAIRS: usize = 30;

/// The sides are separated if a gap of this share of the threshold lies between them. When noise alone parts them, it
/// is mostly by less.
const MIN_GAP: f64 = 0.25;

/// Evidence that the values of one side, the high one, are greater than those of the other.
#[derive(Debug, Clone)]
pub struct RankTest {
    min_gap: f64,
    pairs: Vec<(f64, f64)>,
    /// U: in how many ways a low value and a high one are in the wrong order. A tie counts half.
    inversions: f64,
    /// For how many pairs, from the first, the sides were separated.
    separated_pairs: usize,
    peak_z: f64,
}

impl RankTest {
    pub fn new(threshold: f64) -> Self {
        Self { min_gap: MIN_GAP * threshold, pairs: Vec::new(), inversions: 0.0, separated_pairs: 0, peak_z: 0.0 }
    }

    pub fn observe(&mut self, low: f64, high: f64) {
        if self.pairs.len() == MAX_PAIRS {
            return;
        }
        let inversion = |low: f64, high: f64| if low == high { 0.5 } else { f64::from(low > high) };
        let with_earlier = self.pairs.iter().map(|earlier| inversion(earlier.0, high) + inversion(low, earlier.1));
        self.inversions += with_earlier.sum::<f64>() + inversion(low, high);
        self.pairs.push((low, high));
        self.separated_pairs += usize::from(self.is_separated());
        self.peak_z = self.peak_z.max(z_score(self.pairs.len(), self.inversions));
    }

    pub fn is_separated(&self) -> bool {
        self.inversions == 0.0 && self.gap() >= self.min_gap
    }

    /// Returns the log ratio of the least high value to the greatest low one.
    pub fn gap(&self) -> f64 {
        let nearer = |(low, high): (f64, f64), pair: &(f64, f64)| (low.max(pair.0), high.min(pair.1));
        let (low, high) = self.pairs.iter().fold((f64::NEG_INFINITY, f64::INFINITY), nearer);
        log_ratio(low, high)
    }

    /// Returns the fewest further pairs that could reach `level`, if any number could.
    pub fn fewest_to_reach(&self, level: Significance) -> Option<usize> {
        if self.separated_pairs >= level.separated_pairs || self.peak_z >= level.rank_z {
            return Some(0);
        }
        let is_enough = |pairs: &usize| match self.is_separated() {
            true => *pairs >= level.separated_pairs,
            false => z_score(*pairs, self.inversions) >= level.rank_z,
        };
        (self.pairs.len() + 1..=MAX_PAIRS).find(is_enough).map(|pairs| pairs - self.pairs.len())
    }
}

/// The normal approximation to U, which understates the evidence far out in the tail, and more so with ties.
fn z_score(pairs: usize, inversions: f64) -> f64 {
    let n = pairs as f64;
    (n * n / 2.0 - inversions) / (n * n * (2.0 * n + 1.0) / 12.0).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_run_is_held_against_every_run_of_the_other_side() {
        let mut test = RankTest::new(0.05);
        [(1.0, 5.0), (2.0, 6.0), (5.5, 2.0)].into_iter().for_each(|(low, high)| test.observe(low, high));
        assert_eq!((test.inversions, test.separated_pairs, test.gap()), (2.5, 2, log_ratio(5.5, 2.0)));
    }
}
