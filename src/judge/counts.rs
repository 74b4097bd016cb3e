//! Whether a count of instructions repeats. One that does not says nothing, however exact it looks.

use super::{scale::log_ratio, threshold::Threshold};
use crate::model::metric::Metric;

/// The name of the metric that `measure: instructions` gives.
pub const INSTRUCTIONS: &str = "instructions";

/// Two counts agree if they are within this share of the threshold. Our choice, so that they cannot cross it by chance.
const SHARE_OF_THRESHOLD: f64 = 0.2;

/// A threshold of 0% still leaves this much, which addresses and process ids make. No threshold leaves more than the
/// other, which work that follows the clock exceeds.
const TOLERANCE_RANGE: [f64; 2] = [0.0001, 0.005];

/// Returns how far apart the `samples` of `metric` are, as a fraction, if that is too far to trust.
pub fn disagreement(metric: &Metric) -> Option<f64> {
    let tolerance =
        (SHARE_OF_THRESHOLD * Threshold::of(metric).fraction()).clamp(TOLERANCE_RANGE[0], TOLERANCE_RANGE[1]);
    let counts = || metric.samples.iter().copied();
    Some(log_ratio(counts().reduce(f64::min)?, counts().reduce(f64::max)?).exp_m1()).filter(|apart| *apart > tolerance)
}
