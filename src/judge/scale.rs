//! How far apart two values are, zero and negative ones included.

use std::sync::LazyLock;

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use crate::model::metric::{Baseline, Better, Metric, Source};

/// Stands for the log ratio to or across zero, where no ratio exists: beyond any threshold, yet finite.
pub(super) const MAX_LOG_RATIO: f64 = 50.0;

/// The 80th percentile of |x| for a standard normal x, which is the 90th percentile of x.
static NORMAL_80TH_PERCENTILE_OF_ABS: LazyLock<f64> = LazyLock::new(|| Normal::standard().inverse_cdf(0.9));

/// Returns `ln(to / from)`: positive when `to` is the greater, and its own opposite when the two swap.
pub(super) fn log_ratio(from: f64, to: f64) -> f64 {
    let ratio = to / from;
    if from == to {
        0.0
    } else if ratio > 0.0 {
        ratio.ln().abs().min(MAX_LOG_RATIO).copysign(to - from)
    } else {
        MAX_LOG_RATIO.copysign(to - from)
    }
}

/// Returns the factor that makes a log ratio positive when it is for the worse.
pub(super) fn sign_of_worse(better: Better) -> f64 {
    match better {
        Better::Lower => 1.0,
        Better::Higher => -1.0,
    }
}

/// Returns head over base, minus one. It is positive for a rise even below zero, and infinite for a move from zero.
pub(super) fn relative_change(base: f64, head: f64) -> f64 {
    if base == head { 0.0 } else { (head - base) / base.abs() }
}

/// Returns the relative change, unless the move is from zero.
pub fn change(base: f64, head: f64) -> Option<f64> {
    Some(relative_change(base, head)).filter(|change| change.is_finite())
}

pub(super) fn set_baseline(metric: &mut Metric, from: Source, value: f64) {
    metric.baseline = Some(Baseline { from, value, samples: Vec::new() });
    metric.change = change(value, metric.value);
}

/// Returns the size that four in five of `errors` stay within.
pub(super) fn eightieth_percentile_of_abs(errors: impl IntoIterator<Item = f64>) -> f64 {
    let mut sizes: Vec<f64> = errors.into_iter().map(f64::abs).collect();
    match (sizes.len() * 4).div_ceil(5) {
        0 => 0.0,
        rank => *sizes.select_nth_unstable_by(rank - 1, f64::total_cmp).1,
    }
}

/// Estimates the standard deviation of `errors` from the 80th percentile of their sizes. Unlike a variance that ignores
/// outliers, and unlike the median absolute deviation it sees a common second mode.
pub(super) fn robust_deviation(errors: impl IntoIterator<Item = f64>) -> f64 {
    eightieth_percentile_of_abs(errors) / *NORMAL_80TH_PERCENTILE_OF_ABS
}

/// Returns a quantile of Student's t. With no degrees of `freedom` it is infinite.
pub(super) fn students_quantile(freedom: f64, probability: f64) -> f64 {
    StudentsT::new(0.0, 1.0, freedom).map_or(f64::INFINITY, |t| t.inverse_cdf(probability))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rise_is_positive_on_either_side_of_zero() {
        for (low, high) in [(1.0, 2.0), (-2.0, -1.0), (0.0, 1.0), (-1.0, 0.0), (-1.0, 1.0), (1e-300, 1e300)] {
            assert!(log_ratio(low, high) > 0.0 && log_ratio(low, high).is_finite(), "{low} {high}");
            assert_eq!(log_ratio(low, high), -log_ratio(high, low));
        }
        assert_eq!((log_ratio(0.0, 0.0), change(0.0, 0.0)), (0.0, Some(0.0)));
        assert_eq!((change(-2.0, -1.0), change(2.0, 0.0), change(0.0, 1.0)), (Some(0.5), Some(-1.0), None));
    }
}
