//! Formats for any tool.

pub mod bmf;
pub mod csv;
pub mod custom;
pub mod json;
pub mod regex;
mod sweep;

use crate::model::metric::{Better, Metric};

/// Reads a `better` field or cell. Empty leaves the direction to the unit.
fn direction(word: &str) -> Result<Option<Better>, String> {
    match word.trim().to_lowercase().as_str() {
        "" => Ok(None),
        "lower" | "smaller" => Ok(Some(Better::Lower)),
        "higher" | "bigger" => Ok(Some(Better::Higher)),
        _ => Err(format!("`better` is `{word}`, and must be `lower` or `higher`")),
    }
}

/// Makes a metric for a figure that the user chose to report, which therefore gates.
pub fn chosen(name: &str, value: f64, unit: &str, better: Option<Better>) -> Metric {
    let metric = Metric::new(name, value, unit).headline();
    Metric { better: better.or(metric.better), ..metric }
}
