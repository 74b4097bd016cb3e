//! Change-point detection: where a series moved to a new level and stayed there.
//!
//! Outliers are replaced by a Hampel filter, and the series is then segmented by PELT (Killick, Fearnhead and Eckley, 2012).

use std::f64::consts::SQRT_2;

use super::{scale, threshold::Threshold};
use crate::model::metric::median;

/// A level must hold for this many runs; fewer may be outliers.
const MIN_SEGMENT_LENGTH: usize = 3;
/// How many starts of the last segment are weighed at once. Our own limit, which keeps the time linear.
const MAX_CANDIDATES: usize = 256;
/// The cost of one more segment, in units of σ²·ln n. Twice the usual BIC penalty, since benchmarks drift.
const PENALTY: f64 = 4.0;
/// The Hampel filter's usual limit, in standard deviations.
const OUTLIER_DEVIATIONS: f64 = 3.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Step {
    /// The index of the first value at the new level.
    pub at: usize,
    /// The median since the step before.
    pub before: f64,
    /// The median until the next step.
    pub after: f64,
}

/// Finds the steps of at least `threshold` among finite `values`, oldest first.
pub fn steps(values: &[f64], threshold: Threshold) -> Vec<Step> {
    if values.len() < 2 * MIN_SEGMENT_LENGTH {
        return Vec::new();
    }
    let points = to_log_scale(values);
    // Distant neighbours see drift as noise, but in a short series too many of them would straddle a step.
    let lag = (points.len() / 12).clamp(1, 5);
    // A difference of two points has twice the variance of one.
    let noise = scale::robust_deviation(points.iter().zip(&points[lag..]).map(|(early, late)| late - early)) / SQRT_2;
    let noise = noise.max(threshold.log_ratio() / 100.0).max(1e-6);
    let mut edges = partition(&hampel_filter(&points, noise), noise);

    let level = |from: usize, to: usize| median(&values[from..to]);
    let mut levels: Vec<f64> = edges.windows(2).map(|edge| level(edge[0], edge[1])).collect();
    loop {
        let sizes = levels.windows(2).map(|pair| scale::log_ratio(pair[0], pair[1]).abs());
        match sizes.enumerate().min_by(|one, other| one.1.total_cmp(&other.1)) {
            Some((index, size)) if size < threshold.log_ratio() || size == 0.0 => {
                edges.remove(index + 1);
                levels.remove(index + 1);
                levels[index] = level(edges[index], edges[index + 1]);
            }
            _ => break,
        }
    }
    refine_edges(&mut edges, &levels, values);
    levels.windows(2).zip(&edges[1..]).map(|(pair, &at)| Step { at, before: pair[0], after: pair[1] }).collect()
}

/// Moves each edge to where the raw values change level. Filtering can leave it a run or two off, at the wrong commit.
fn refine_edges(edges: &mut [usize], levels: &[f64], values: &[f64]) {
    for (index, level) in (1..).zip(levels.windows(2)) {
        let at = edges[index];
        let near =
            (at - 2).max(edges[index - 1] + MIN_SEGMENT_LENGTH)..(at + 2).min(edges[index + 1] - MIN_SEGMENT_LENGTH);
        let is_new = |value: f64| (value - level[1]).abs() < (value - level[0]).abs();
        let misplaced = |edge: usize| near.clone().filter(|run| is_new(values[*run]) != (*run >= edge)).count();
        edges[index] = (near.start..=near.end).min_by_key(|edge| (misplaced(*edge), edge.abs_diff(at))).unwrap_or(at);
    }
}

/// Returns logarithms, on which noise is alike at every level; with a zero or a change of sign, shares of the largest value.
fn to_log_scale(values: &[f64]) -> Vec<f64> {
    if values.iter().all(|value| value / values[0] > 0.0) {
        return values.iter().map(|value| scale::log_ratio(values[0], *value)).collect();
    }
    let largest = values.iter().fold(f64::MIN_POSITIVE, |largest, value| value.abs().max(largest));
    values.iter().map(|value| value / largest).collect()
}

/// Replaces each point that is far from the median of the five around it by that median.
fn hampel_filter(points: &[f64], noise: f64) -> Vec<f64> {
    let filtered = |(index, point): (usize, &f64)| {
        let start = index.saturating_sub(2).min(points.len() - 5);
        let around = median(&points[start..start + 5]);
        if (point - around).abs() > OUTLIER_DEVIATIONS * noise { around } else { *point }
    };
    points.iter().enumerate().map(filtered).collect()
}

/// Returns the edges, both ends included, of the segments with the least squared error plus a penalty for each.
///
/// Dynamic programming over the start of the last segment, dropping each start that can no longer win (PELT).
fn partition(points: &[f64], noise: f64) -> Vec<usize> {
    let penalty = PENALTY * (points.len() as f64).ln() * noise * noise;
    let mut candidates: Vec<Segment> = Vec::new();
    // For the first n points: the least cost, and where its last segment starts.
    let mut best = vec![(0.0, 0)];
    for (index, point) in points.iter().enumerate() {
        if best[index].0 < f64::INFINITY {
            candidates.push(Segment { start: index, cost: best[index].0 + penalty, mean: 0.0, pruned_at: usize::MAX });
        }
        let mut least = (f64::INFINITY, 0);
        for segment in &mut candidates {
            let (length, distance) = (index + 1 - segment.start, point - segment.mean);
            segment.mean += distance / length as f64;
            segment.cost += distance * (point - segment.mean);
            if length >= MIN_SEGMENT_LENGTH && segment.cost < least.0 {
                least = (segment.cost, segment.start);
            }
        }
        // A beaten segment stays until the one that beat it is long enough to stand in.
        candidates.retain_mut(|segment| {
            if segment.cost > least.0 + penalty && segment.pruned_at > index {
                segment.pruned_at = index;
            }
            segment.pruned_at > index || index - segment.pruned_at < MIN_SEGMENT_LENGTH
        });
        // A long flat stretch beats nothing, and would take quadratic time. Its old, costly starts never win.
        if candidates.len() > MAX_CANDIDATES {
            candidates[..MAX_CANDIDATES / 2].sort_by(|one, other| one.cost.total_cmp(&other.cost));
            candidates.drain(MAX_CANDIDATES / 8..MAX_CANDIDATES / 2);
        }
        best.push(least);
    }
    let mut edges: Vec<_> = std::iter::successors(Some(points.len()), |&end| (end > 0).then(|| best[end].1)).collect();
    edges.reverse();
    edges
}

/// A candidate for the last segment.
struct Segment {
    start: usize,
    /// Its squared error and penalty, and the cost of all before it.
    cost: f64,
    mean: f64,
    pruned_at: usize,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(levels: &[(f64, usize)]) -> Vec<(usize, f64, f64)> {
        let values: Vec<_> = levels.iter().flat_map(|(value, runs)| vec![*value; *runs]).collect();
        steps(&values, Threshold::default()).iter().map(|step| (step.at, step.before, step.after)).collect()
    }

    #[test]
    fn a_step_is_found_where_it_happened_even_in_six_runs() {
        assert_eq!(found(&[(1.0, 3), (2.0, 3)]), [(3, 1.0, 2.0)]);
        assert_eq!(found(&[(1.0, 40), (1.2, 9), (0.5, 30)]), [(40, 1.0, 1.2), (49, 1.2, 0.5)]);
        assert_eq!(found(&[(1.0, 3000), (1.1, 2000)]), [(3000, 1.0, 1.1)]);
        assert_eq!(found(&[(0.0, 9), (-3.0, 9)]), [(9, 0.0, -3.0)]);
    }

    #[test]
    fn an_outlier_just_before_a_step_does_not_move_it() {
        assert_eq!(found(&[(1.0, 30), (1.7, 1), (1.0, 2), (2.0, 30)]), [(33, 1.0, 2.0)]);
        assert_eq!(found(&[(1.0, 30), (1.4, 1), (1.0, 1), (2.0, 30)]), [(32, 1.0, 2.0)]);
    }

    #[test]
    fn outliers_and_changes_under_the_threshold_are_no_steps() {
        assert_eq!(found(&[(9.0, 1), (1.0, 20), (2.0, 2), (1.0, 20), (1.04, 20), (3.0, 2)]), []);
        assert_eq!(found(&[(0.0, 20)]), []);
        assert_eq!(found(&[]), []);
    }
}
