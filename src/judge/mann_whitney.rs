//! The Mann–Whitney U test (Mann and Whitney, 1947), and the Hodges–Lehmann estimate of a shift with the interval that
//! inverts the test (Hodges and Lehmann, 1963). They assume independent samples, and nothing of their distribution.

use std::collections::HashMap;

use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, Normal};

/// Our choice: with more samples than this on both sides together, the normal approximation is used.
const MAX_EXACT_SAMPLES: usize = 40;

/// What each end of a 95% interval leaves out.
pub const TAIL: f64 = 0.025;

/// The test, with the exact distributions that it has worked out. Most metrics of one output need the same.
#[derive(Default)]
pub struct MannWhitney {
    tails: HashMap<(Vec<usize>, usize), Vec<f64>>,
}

impl MannWhitney {
    /// Returns the one-sided p-value for `high` tending to be greater than `low`. Ties share their ranks.
    pub fn p_value(&mut self, low: &[f64], high: &[f64]) -> f64 {
        let mut all: Vec<_> =
            low.iter().map(|value| (*value, false)).chain(high.iter().map(|value| (*value, true))).collect();
        all.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        // Ranks are doubled, which keeps the shared ones whole.
        let (mut ranks, mut rank_sum) = (Vec::new(), 0);
        for tied in all.chunk_by(|(a, _), (b, _)| a == b) {
            let rank = 2 * ranks.len() + tied.len() + 1;
            rank_sum += rank * tied.iter().filter(|(_, is_high)| *is_high).count();
            ranks.resize(ranks.len() + tied.len(), rank);
        }
        self.upper_tail(&ranks, high.len(), rank_sum)
    }

    /// Returns the least p-value that samples of these sizes can give without ties.
    pub fn least_p_value(&mut self, sizes: [usize; 2]) -> f64 {
        self.p_value_without_ties(sizes, 0)
    }

    /// Returns the median of all differences from `old` to `new`, and its 95% interval if the samples allow one.
    pub fn shift(&mut self, old: &[f64], new: &[f64]) -> (f64, Option<[f64; 2]>) {
        let (old, new) = (sorted(old), sorted(new));
        let pairs = old.len() * new.len();
        let nth = |rank| nth_difference(&old, &new, rank);
        let left_out = first_false(pairs / 2, |u| self.p_value_without_ties([old.len(), new.len()], u) <= TAIL);
        let interval = (left_out > 0).then(|| [nth(left_out - 1), nth(pairs - left_out)]);
        (nth((pairs - 1) / 2).midpoint(nth(pairs / 2)), interval)
    }

    /// Returns the chance that at most `u` pairs are in the wrong order.
    fn p_value_without_ties(&mut self, [low, high]: [usize; 2], u: usize) -> f64 {
        let ranks: Vec<_> = (1..=low + high).map(|rank| 2 * rank).collect();
        self.upper_tail(&ranks, high, ranks[low..].iter().sum::<usize>() - 2 * u)
    }

    /// Returns the chance that `size` of the `ranks`, drawn at random, sum to `rank_sum` or more.
    fn upper_tail(&mut self, ranks: &[usize], size: usize, rank_sum: usize) -> f64 {
        if ranks.len() <= MAX_EXACT_SAMPLES {
            return self.tails.entry((ranks.to_vec(), size)).or_insert_with(|| exact_tails(ranks, size))[rank_sum];
        }
        let (count, size) = (ranks.len() as f64, size as f64);
        let mean_rank = count + 1.0;
        let squares: f64 = ranks.iter().map(|rank| (*rank as f64 - mean_rank).powi(2)).sum();
        let deviation = (squares * size * (count - size) / (count * (count - 1.0))).sqrt();
        // The 1 is the continuity correction: half a rank, doubled.
        if deviation == 0.0 {
            1.0
        } else {
            Normal::standard().sf((rank_sum as f64 - size * mean_rank - 1.0) / deviation)
        }
    }
}

/// Counts the draws with each sum, and returns for each sum the share of draws that reach it.
fn exact_tails(ranks: &[usize], size: usize) -> Vec<f64> {
    let mut draws = vec![vec![0.0; ranks.iter().sum::<usize>() + 1]; size + 1];
    draws[0][0] = 1.0;
    for rank in ranks {
        for drawn in (0..size).rev() {
            let (fewer, more) = draws.split_at_mut(drawn + 1);
            more[0][*rank..].iter_mut().zip(&fewer[drawn]).for_each(|(count, before)| *count += before);
        }
    }
    let mut tails = draws.swap_remove(size);
    let (total, mut reached) = (tails.iter().sum::<f64>(), 0.0);
    for tail in tails.iter_mut().rev() {
        reached += *tail;
        *tail = reached / total;
    }
    tails
}

/// Returns the difference of this rank, from 0, without listing all of them: there may be a hundred million.
fn nth_difference(old: &[f64], new: &[f64], rank: usize) -> f64 {
    // Reading a float's bits like this keeps their order, so that a search over them ends on the very value.
    let flip = |bits: i64| bits ^ ((bits >> 63) as u64 >> 1) as i64;
    let value = |key: i64| f64::from_bits(flip(key) as u64);
    let ends = [new[0] - old[old.len() - 1], new[new.len() - 1] - old[0]];
    let [mut low, mut high] = ends.map(|end| flip(end.to_bits() as i64));
    while low < high {
        let middle = ((i128::from(low) + i128::from(high)) >> 1) as i64;
        let (limit, mut above, mut count) = (value(middle), 0, 0);
        for new in new {
            while above < old.len() && new - old[above] > limit {
                above += 1;
            }
            count += old.len() - above;
        }
        (low, high) = if count > rank { (low, middle) } else { (middle + 1, high) };
    }
    value(low) + 0.0
}

/// Returns the samples between which the true median lies 95 times in 100. It takes six.
pub fn median_interval(samples: &[f64]) -> Option<[f64; 2]> {
    let (samples, below) = (sorted(samples), Binomial::new(0.5, samples.len() as u64).ok()?);
    let left_out = first_false(samples.len() / 2, |count| below.cdf(count as u64) <= TAIL);
    (left_out > 0).then(|| [samples[left_out - 1], samples[samples.len() - left_out]])
}

fn sorted(values: &[f64]) -> Vec<f64> {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values
}

/// Returns the first number below `end` for which `holds` is false, or `end`.
fn first_false(end: usize, mut holds: impl FnMut(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, end);
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if holds(middle) { (middle + 1, high) } else { (low, middle) };
    }
    low
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steps(count: u32, step: f64, start: f64) -> Vec<f64> {
        (0..count).map(|index| start + f64::from(index) * step).collect()
    }

    /// The values are those of SciPy's `mannwhitneyu`: exact, over all permutations, and asymptotic.
    #[test]
    fn p_values_are_those_of_another_implementation() {
        let whole = |values: Vec<f64>| values.into_iter().map(f64::floor).collect::<Vec<_>>();
        for (low, high, expected) in [
            (steps(10, 1.0, 0.0), steps(10, 1.0, 3.5), 0.01440278),
            (steps(5, 2.0, 0.0), steps(12, 1.0, 0.5), 0.16418875),
            (whole(steps(7, 0.4, 1.0)), whole(steps(8, 0.3, 2.0)), 0.082517483),
            (whole(steps(30, 0.3, 0.0)), whole(steps(45, 0.2, 2.0)), 0.0013018645),
        ] {
            let p_value = MannWhitney::default().p_value(&low, &high);
            assert!((p_value / expected - 1.0).abs() < 1e-6, "{p_value} is not {expected}");
        }
    }

    #[test]
    fn the_shift_and_its_interval_are_differences_of_known_rank() {
        let (old, new) = (steps(10, 1.7, -3.0), steps(10, 1.1, 0.25));
        let differences = sorted(&new.iter().flat_map(|new| old.iter().map(move |old| new - old)).collect::<Vec<_>>());
        // The tables' critical U for ten a side at 5% is 23.
        let expected = (differences[49].midpoint(differences[50]), Some([differences[23], differences[76]]));
        assert_eq!(MannWhitney::default().shift(&old, &new), expected);
        assert_eq!(MannWhitney::default().shift(&[1.0, 2.0, 3.0], &[4.0, 5.0, 6.0]), (3.0, None));
    }

    #[test]
    fn a_median_has_an_interval_from_six_samples_on() {
        let interval = |count| median_interval(&steps(count, 1.0, 1.0));
        assert_eq!([0, 5, 6, 10].map(interval), [None, None, Some([1.0, 6.0]), Some([2.0, 9.0])]);
    }
}
