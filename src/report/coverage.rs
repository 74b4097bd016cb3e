//! How much of a run was really compared.

use indexmap::IndexSet;

use crate::model::{
    result::BenchResult,
    verdict::{NotCompared, Status, Verdict},
};

/// Returns whether it passed, and all that gates in it was held against a baseline.
pub fn is_compared(result: &BenchResult) -> bool {
    result.status == Status::Passed && result.why_not_compared().is_none() && has_a_comparison(result)
}

/// Returns whether anything that gates in it was held against a baseline.
pub fn has_a_comparison(result: &BenchResult) -> bool {
    match result.verdict {
        None | Some(Verdict::New) => false,
        // These outrank a comparison, and need none.
        Some(Verdict::Incomparable | Verdict::OutOfBounds) => {
            result.metrics.iter().any(|metric| metric.gate && metric.change.is_some())
        }
        Some(_) => true,
    }
}

/// Returns the reason of each passed result whose comparison was wanted and did not happen.
pub fn not_compared(results: &[BenchResult]) -> impl Iterator<Item = NotCompared> {
    results.iter().filter(|result| result.status == Status::Passed).filter_map(BenchResult::why_not_compared)
}

/// Returns those reasons as `result.json` spells them, each once.
pub fn reasons(results: &[BenchResult]) -> IndexSet<String> {
    not_compared(results).filter_map(|why| Some(serde_json::to_value(why).ok()?.as_str()?.to_owned())).collect()
}
