//! github-action-benchmark's stored results, under the names that our formats give them.

use super::{general, prelude::*, registry};

/// One "bench" of a `data.js`, as the metric that our reader of `tool` gives for the same output.
/// `None` for a tool that is not known.
pub fn from_github_action_benchmark(
    tool: &str,
    name: &str,
    value: f64,
    unit: &str,
    _extra: Option<&str>,
) -> Option<Metric> {
    let better = match registry::find(tool)?.name {
        "custom-bigger" => Some(Better::Higher),
        "custom-smaller" => Some(Better::Lower),
        _ => None,
    };
    Some(general::chosen(name, value, unit, better))
}
