//! Judges a score that comes with its own standard error, as an evaluation on a sample of questions does.
//!
//! Another run would ask the same questions, so one run a side is all that there is to know.

use super::{
    runs::{exact_verdict, set_verdict},
    scale,
    threshold::Threshold,
};
use crate::model::{
    metric::{Better, Metric},
    reason::Reason,
    verdict::Verdict,
};

/// The normal distribution's 99.5th percentile, by which a change is shown, and its 95th, by which one is ruled out.
const Z_SHOWN: f64 = 2.576;
const Z_RULED_OUT: f64 = 1.645;

/// Judges `metric` against `base`, by the z-test of a difference if it has a standard error, and otherwise as exact.
/// Without `base_error`, the base's is taken to be the head's.
pub fn judge(metric: &mut Metric, better: Better, base: f64, base_error: Option<f64>) -> (Verdict, Option<Reason>) {
    let threshold = Threshold::of(metric);
    let at_face_value = exact_verdict(base, metric.value, better, threshold);
    let error = metric.stderr.map_or(0.0, |own| own.hypot(base_error.unwrap_or(own)));
    let is_plausibly_worse = || {
        let worst = metric.value + Z_RULED_OUT * error * scale::sign_of_worse(better);
        exact_verdict(base, worst, better, threshold) == Verdict::Regressed
    };
    let is_settled = match at_face_value {
        Verdict::Unchanged => metric.value == base || !is_plausibly_worse(),
        _ => (metric.value - base).abs() >= Z_SHOWN * error,
    };
    if error > 0.0 && base > 0.0 {
        metric.interval = Some([-1.0, 1.0].map(|sign| (metric.value + sign * Z_RULED_OUT * error) / base - 1.0));
    }
    let (verdict, reason) =
        if is_settled { (at_face_value, None) } else { (Verdict::Inconclusive, Some(Reason::WithinError)) };
    set_verdict(metric, verdict, reason.clone());
    (verdict, reason)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fall_counts_only_beyond_the_standard_errors() {
        let judged = |value, error| {
            let mut metric = Metric { stderr: Some(error), ..Metric::new("accuracy", value, "") };
            judge(&mut metric, Better::Higher, 0.8, None).0
        };
        assert_eq!([judged(0.72, 0.01), judged(0.72, 0.04)], [Verdict::Regressed, Verdict::Inconclusive]);
        assert_eq!([judged(0.795, 0.01), judged(0.795, 0.04)], [Verdict::Unchanged, Verdict::Inconclusive]);
        assert_eq!([judged(0.8, 0.04), judged(0.9, 0.01)], [Verdict::Unchanged, Verdict::Improved]);
    }
}
