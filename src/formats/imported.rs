//! github-action-benchmark's stored results, under the names that our formats give them.

use std::collections::{HashMap, HashSet};

use super::{
    Reading, general,
    languages::{cargo, go},
    prelude::*,
    registry,
};

/// One "bench" of a run in a `data.js`.
pub struct StoredBench<'a> {
    pub name: &'a str,
    pub value: f64,
    pub unit: &'a str,
    pub extra: &'a str,
}

/// Converts one run's benches into the metrics that our reader of `tool` gives for the same output. Returns `None` for
/// an unknown tool.
pub fn from_github_action_benchmark(tool: &str, benches: &[StoredBench]) -> Option<Vec<Metric>> {
    let (format, reading) = (registry::find(tool)?.name, Reading::default());
    let mut findings = Findings::new(reading.max_errors);
    let custom =
        |better| benches.iter().map(move |bench| general::chosen(bench.name, bench.value, bench.unit, Some(better)));
    match format {
        "custom-bigger" => findings.extend(custom(Better::Higher)),
        "custom-smaller" => findings.extend(custom(Better::Lower)),
        "go" => findings.extend(of_go(benches)),
        "google-benchmark" => findings.extend(benches.iter().filter_map(of_google_benchmark)),
        // In the others, a name that comes twice is two benchmarks.
        _ => {
            let metrics = match format {
                "jmh" => of_jmh(benches),
                _ => benches.iter().map(|bench| of_one_figure(format, bench)).collect(),
            };
            for metric in metrics {
                let name = findings.distinct(metric.name.trim());
                findings.add(Metric { name, ..metric });
            }
        }
    }
    Some(findings.into_parsed(format, &reading).metrics)
}

fn of_one_figure(format: &str, &StoredBench { name, value, unit, .. }: &StoredBench) -> Metric {
    match format {
        "cargo" => cargo::metric(name, value, unit),
        // It stores the inverse of the mean.
        "pytest" => Metric::new(name, 1.0 / value, "s").headline(),
        // It leaves the number's first digit on the unit where there is only one before the point.
        "luau" => Metric::new(name, value, unit.trim_start_matches(|c: char| c.is_ascii_digit())).headline(),
        _ => Metric::new(name, value, unit).headline(),
    }
}

/// Converts Go's benches. A row with several figures is stored once with the rest of its line as the unit, and once for
/// each figure.
fn of_go(benches: &[StoredBench]) -> Vec<Metric> {
    // It moves whatever number ends a name to `extra`, even one that tells two benchmarks apart.
    let as_printed = |bench: &StoredBench| {
        let name = bench.name.split(' ').next().unwrap_or_default();
        let ending = groups(pattern!(r"([0-9]+) procs"), bench.extra);
        ending.map_or_else(|| name.to_owned(), |[ending]| format!("{name}-{ending}"))
    };
    let printed: Vec<_> = benches.iter().map(as_printed).collect();
    let labels = benches.iter().zip(&printed).map(|(bench, name)| {
        let [package] = groups(pattern!(r"^[^ ]+ \(([^ ]+)\)"), bench.name).unwrap_or_default();
        go::BenchName { package, name }
    });
    let named = go::names(&labels.collect::<Vec<_>>()).into_iter().zip(benches);
    named
        .filter_map(|(name, bench)| Some(go::metric(&name, bench.value, bench.unit.split_whitespace().next()?)))
        .collect()
}

/// Converts a bench of Google Benchmark. Of the aggregates only the median is kept, which is all there is with
/// `--benchmark_report_aggregates_only`.
fn of_google_benchmark(&StoredBench { name, value, unit, extra }: &StoredBench) -> Option<Metric> {
    // In an aggregate's row, `iterations` counts the repetitions, which are few.
    let is_few = groups(pattern!(r"^iterations: ([0-9]+)"), extra).is_none_or(|[count]| number_or_nan(count) <= 100.0);
    match name.rsplit_once('_') {
        Some((name, "median")) if is_few => Some(Metric::new(name, value, unit).headline()),
        Some((_, "mean" | "stddev" | "cv")) if is_few => None,
        Some((_, "BigO" | "RMS")) => None,
        _ => Some(Metric::new(name, value, unit).headline()),
    }
}

/// Converts JMH's benches, which are stored without their mode. Where a benchmark has both a rate and a time, those are
/// nearly always `thrpt` and `avgt`.
fn of_jmh(benches: &[StoredBench]) -> Vec<Metric> {
    let metric = |&StoredBench { name, value, unit, .. }: &StoredBench| {
        let parts = groups(pattern!(r"^(.+?) \( (\{.*\}) \)$"), name);
        let parts = parts.and_then(|[name, json]| Some((name, serde_json::from_str::<Value>(json).ok()?)));
        let (name, parameters) = parts.unwrap_or((name, Value::Null));
        let name = with_parameters(name, parameters.entries().map(|(key, value)| (key, value.plain())));
        Metric::new(name, value, unit).headline()
    };
    let mut metrics: Vec<_> = benches.iter().map(metric).collect();
    let kinds: HashSet<_> = metrics.iter().map(|metric| (metric.name.clone(), metric.unit == "s")).collect();
    for metric in &mut metrics {
        let is_time = metric.unit == "s";
        if kinds.contains(&(metric.name.clone(), !is_time)) {
            metric.name += if is_time { ":avgt" } else { ":thrpt" };
        }
    }
    metrics
}

/// Maps each of the `stored` names that lacks a Go package or a Catch2 case to the one of the `current` names that has
/// it.
///
/// A name that could be either of two benchmarks gets neither.
pub fn renamed_metrics(tool: &str, stored: &HashSet<&str>, current: &HashSet<&str>) -> HashMap<String, String> {
    let shortened: fn(&str) -> Vec<String> = match registry::find(tool).map(|format| format.name) {
        Some("go") => {
            |name| Vec::from_iter(groups::<2>(pattern!(r"^([^ ]+) \([^ ]+\)(.*)"), name).map(|parts| parts.concat()))
        }
        Some("catch2") => |name| name.match_indices('/').map(|(at, _)| name[at + 1..].to_owned()).collect(),
        _ => return HashMap::new(),
    };
    let mut successors = HashMap::<String, Vec<&str>>::new();
    for name in current {
        if let Some(old) = shortened(name).into_iter().find(|old| stored.contains(old.as_str())) {
            successors.entry(old).or_default().push(name);
        }
    }
    let was_shared = |old: &str| stored.contains(format!("{old} #2").as_str()) || pattern!(" #[0-9]+$").is_match(old);
    let successors = successors.into_iter().filter(|(old, _)| !current.contains(old.as_str()) && !was_shared(old));
    successors
        .filter_map(|(old, successors)| (successors.len() == 1).then(|| (old, successors[0].to_owned())))
        .collect()
}
