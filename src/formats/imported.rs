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
    let (format, reading) = (registry::find(tool)?, Reading::default());
    let mut findings = Findings::new(reading.max_errors);
    let custom =
        |better| benches.iter().map(move |bench| general::chosen(bench.name, bench.value, bench.unit, Some(better)));
    let metrics: Vec<_> = match format.name {
        "custom-bigger" => custom(Better::Higher).collect(),
        "custom-smaller" => custom(Better::Lower).collect(),
        "go" => of_go(benches),
        "google-benchmark" => benches.iter().filter_map(of_google_benchmark).collect(),
        "jmh" => of_jmh(benches),
        name => benches.iter().map(|bench| of_one_figure(name, bench)).collect(),
    };
    // In the others, a name that comes twice is two benchmarks.
    let has_repeats = matches!(format.name, "custom-bigger" | "custom-smaller" | "go" | "google-benchmark");
    let mut units = HashMap::<_, HashSet<_>>::new();
    metrics.iter().for_each(|metric| _ = units.entry(metric.name.trim()).or_default().insert(&metric.unit));
    for metric in &metrics {
        let (name, unit) = (metric.name.trim(), if metric.unit.is_empty() { "none" } else { &metric.unit });
        findings.qualify((has_repeats && units[name].len() > 1).then_some(("unit", unit)));
        let name = if has_repeats { name.to_owned() } else { findings.distinct(name) };
        findings.add(Metric { name, ..metric.clone() });
    }
    Some(findings.into_parsed(format, &reading).metrics)
}

/// Returns the tool of a run that names none, as some forks of that action store it, if the units tell.
pub fn tool_of(benches: &[StoredBench]) -> Option<&'static str> {
    let tool = |bench: &StoredBench| match bench.unit {
        "iter/sec" => Some("pytest"),
        "ns/iter" if bench.extra.starts_with("iterations: ") => Some("googlecpp"),
        "ns/iter" => Some("cargo"),
        _ if bench.name.starts_with("Benchmark") && bench.extra.contains(" times") => Some("go"),
        unit => match Metric::new("", 1.0, unit).better? {
            Better::Lower => Some("customSmallerIsBetter"),
            Better::Higher => Some("customBiggerIsBetter"),
        },
    };
    tool(benches.first()?).filter(|first| benches.iter().all(|bench| tool(bench) == Some(first)))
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
        .map(|(name, bench)| go::metric(&name, bench.value, bench.unit.split_whitespace().next().unwrap_or("value")))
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
