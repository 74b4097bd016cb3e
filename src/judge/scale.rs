//! How far apart two values are, zero and negative ones included.

use crate::model::metric::{Baseline, Better, Metric, Source};

/// The gap to or across zero, where no ratio exists: beyond any threshold, yet finite.
pub(super) const BOUNDLESS: f64 = 50.0;

/// `ln(to / from)`: positive when `to` is the greater, and its own opposite when the two swap.
pub(super) fn gap(from: f64, to: f64) -> f64 {
    let ratio = to / from;
    if from == to {
        0.0
    } else if ratio > 0.0 {
        ratio.ln().abs().min(BOUNDLESS).copysign(to - from)
    } else {
        BOUNDLESS.copysign(to - from)
    }
}

/// The factor that makes a gap positive when it is for the worse.
pub(super) fn worse(better: Better) -> f64 {
    match better {
        Better::Lower => 1.0,
        Better::Higher => -1.0,
    }
}

/// Head over base, minus one; positive for a rise even below zero. A move away from zero has no such figure.
pub fn change(base: f64, head: f64) -> Option<f64> {
    Some(if base == head { 0.0 } else { (head - base) / base.abs() }).filter(|change| change.is_finite())
}

pub(super) fn set_baseline(metric: &mut Metric, from: Source, value: f64) {
    metric.baseline = Some(Baseline { from, value, samples: Vec::new() });
    metric.change = change(value, metric.value);
}

/// The size that four in five of `errors` stay within. Unlike a variance it ignores outliers, and unlike a
/// median it sees a second mode.
pub(super) fn usual_size(errors: impl IntoIterator<Item = f64>) -> f64 {
    let mut sizes: Vec<f64> = errors.into_iter().map(f64::abs).collect();
    match (sizes.len() * 4).div_ceil(5) {
        0 => 0.0,
        rank => *sizes.select_nth_unstable_by(rank - 1, f64::total_cmp).1,
    }
}

/// A spread for people: `±3.1%`.
pub(super) fn plus_minus(gap: f64) -> String {
    if gap > 1.0 { "more than its own size".to_owned() } else { format!("±{:.1}%", gap * 100.0) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rise_is_positive_on_either_side_of_zero() {
        for (low, high) in [(1.0, 2.0), (-2.0, -1.0), (0.0, 1.0), (-1.0, 0.0), (-1.0, 1.0), (1e-300, 1e300)] {
            assert!(gap(low, high) > 0.0 && gap(low, high).is_finite(), "{low} {high}");
            assert_eq!(gap(low, high), -gap(high, low));
        }
        assert_eq!((gap(0.0, 0.0), change(0.0, 0.0)), (0.0, Some(0.0)));
        assert_eq!((change(-2.0, -1.0), change(2.0, 0.0), change(0.0, 1.0)), (Some(0.5), Some(-1.0), None));
    }
}
