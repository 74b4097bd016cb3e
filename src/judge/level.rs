//! The level and the noise of one metric's recorded values.

use super::{
    change_points::steps,
    scale::{self, log_ratio},
    threshold::Threshold,
};
use crate::model::metric::median;

/// How many of the latest records a verdict looks at: enough to see a slow mode, and few enough to fetch quickly.
pub const RECORDS_USED: usize = 64;

/// The level is the median of this many records, which bears two outliers.
pub const LEVEL_WINDOW: usize = 5;

/// The noise that a single record is assumed to have, about that of a shared runner. With n records the floor is 1/n of it.
const ASSUMED_NOISE: f64 = 0.08;

/// In standard deviations, how far the last two records must have moved together to make a new level.
pub const Z_CHANGE: f64 = 2.4;

/// A residual beyond this many times the 80th percentile, nearly four standard deviations, is an outlier.
const OUTLIER_FACTOR: f64 = 3.0;

/// How many times the next largest a move must be to count as a step by itself.
const JUMP_FACTOR: f64 = 5.0;

#[derive(Debug, Clone)]
pub struct RecordedLevel {
    /// Finite, oldest first, and never empty.
    pub values: Vec<f64>,
    pub level: f64,
    pub newest: f64,
    /// The standard deviation of a run around the level before it, as a log ratio.
    pub noise: f64,
    /// How far each record was from the level before it, steps aside.
    pub residuals: Vec<f64>,
}

impl RecordedLevel {
    /// Returns `None` if none of `values`, which are oldest first, is a number.
    pub fn of(values: &[f64], threshold: Threshold) -> Option<Self> {
        let finite: Vec<f64> = values.iter().copied().filter(|value| value.is_finite()).collect();
        let values = latest(&finite, RECORDS_USED).to_vec();
        let (newest, residuals) = (*values.last()?, residuals(&values, threshold));
        let noise = deviation(&residuals).max(least_noise(values.len()));
        let level = level(&values, threshold.log_ratio().max(Z_CHANGE * noise));
        Some(Self { values, level, newest, noise, residuals })
    }
}

/// Estimates the standard deviation, as a fraction, of a run around the level of those before it. Steps and outliers aside.
pub fn noise(values: &[f64], threshold: Threshold) -> f64 {
    deviation(&residuals(values, threshold))
}

/// Returns the least noise that so many `records` are taken to have.
pub fn least_noise(records: usize) -> f64 {
    ASSUMED_NOISE / records as f64
}

/// Estimates the standard deviation of `residuals`, outliers aside.
pub fn deviation(residuals: &[f64]) -> f64 {
    let limit = OUTLIER_FACTOR * scale::eightieth_percentile_of_abs(residuals.iter().copied());
    scale::robust_deviation(residuals.iter().copied().filter(|residual| residual.abs() <= limit))
}

/// Returns each value's log ratio to the median of those just before it, within stretches that have no step.
fn residuals(values: &[f64], threshold: Threshold) -> Vec<f64> {
    let steps = steps(values, threshold).into_iter().map(|step| step.at);
    let starts: Vec<_> = steps.chain(jumps(values, threshold)).collect();
    let mut start = 0;
    let residual = |index: usize| {
        start = if starts.contains(&index) { index } else { start };
        (start < index).then(|| log_ratio(median(latest(&values[start..index], LEVEL_WINDOW)), values[index]))
    };
    (1..values.len()).filter_map(residual).collect()
}

/// Finds one or two moves that are far larger than the many others: steps too near an end, or each other, for [`steps`].
fn jumps(values: &[f64], threshold: Threshold) -> Vec<usize> {
    let mut moves: Vec<_> = (1..values.len()).map(|at| (log_ratio(values[at - 1], values[at]).abs(), at)).collect();
    moves.sort_by(|left, right| right.0.total_cmp(&left.0));
    let stand_apart = |&count: &usize| {
        moves.len() >= 4 * count && moves[count - 1].0 >= threshold.log_ratio().max(JUMP_FACTOR * moves[count].0)
    };
    let count = [2, 1].into_iter().find(stand_apart).unwrap_or(0);
    moves[..count].iter().map(|(_, at)| *at).collect()
}

/// Returns the median of the latest values, or of only the last two if they have left it together by `step` or more.
fn level(values: &[f64], step: f64) -> f64 {
    let usual = median(latest(values, LEVEL_WINDOW));
    let &[.., older, newer] = values else { return usual };
    let have_left = log_ratio(usual, older).abs().min(log_ratio(usual, newer).abs()) >= step;
    if have_left && log_ratio(older, newer).abs() < step { older.midpoint(newer) } else { usual }
}

fn latest(values: &[f64], count: usize) -> &[f64] {
    &values[values.len().saturating_sub(count)..]
}
