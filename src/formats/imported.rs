//! github-action-benchmark's stored results, under the names that our formats give them.

use super::{
    general,
    languages::{cargo, go, google_benchmark, jmh},
    prelude::*,
    registry,
};

/// One "bench" of a `data.js`, as the metric that our reader of `tool` gives for the same output.
///
/// `None` for a tool that is not known, and for a row that is no benchmark, such as a standard deviation.
/// Benches of one run that come out with one name are samples of it.
pub fn from_github_action_benchmark(
    tool: &str,
    name: &str,
    value: f64,
    unit: &str,
    extra: Option<&str>,
) -> Option<Metric> {
    Some(match registry::find(tool)?.name {
        "custom-bigger" => general::chosen(name, value, unit, Some(Better::Higher)),
        "custom-smaller" => general::chosen(name, value, unit, Some(Better::Lower)),
        "cargo" => cargo::metric(name.trim(), value, unit),
        "go" => {
            // A row with several figures is stored once with the rest of its line as the unit, and once for each figure.
            let unit = unit.split_whitespace().next()?;
            go::metric(name.strip_suffix(unit).and_then(|name| name.strip_suffix(" - ")).unwrap_or(name), value, unit)
        }
        // It stores the inverse of the mean.
        "pytest" => Metric::new(name, 1.0 / value, "s").headline(),
        "google-benchmark" => {
            // In an aggregate's row, `iterations` counts the repetitions, which are few.
            let iterations = groups(pattern!(r"^iterations: ([0-9]+)"), extra.unwrap_or_default());
            let is_aggregate = iterations.is_none_or(|[count]| number_or_nan(count) <= 100.0);
            match google_benchmark::split_aggregate(name).filter(|_| is_aggregate) {
                Some((name, "median")) => Metric::new(name, value, unit).headline(),
                Some(_) => return None,
                None if name.ends_with("_BigO") || name.ends_with("_RMS") => return None,
                None => Metric::new(name, value, unit).headline(),
            }
        }
        "jmh" => {
            let parts = groups(pattern!(r"^(.+?) \( (\{.*\}) \)$"), name);
            let parts = parts.and_then(|[name, json]| Some((name, serde_json::from_str::<Value>(json).ok()?)));
            let (name, parameters) = parts.unwrap_or((name, Value::Null));
            let name = jmh::full_name(name, parameters.entries().map(|(key, value)| (key, value.text())));
            Metric::new(name, value, unit).headline()
        }
        // It leaves the number's first digit on the unit where there is only one before the point.
        "luau" => Metric::new(name, value, unit.trim_start_matches(|c: char| c.is_ascii_digit())).headline(),
        _ => Metric::new(name.trim(), value, unit).headline(),
    })
}
