//! `go test -bench`, with or without `-json`.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new("go", read, "lines like `BenchmarkParse-8  5000  325 ns/op`").clues(&[
    " ns/op",
    "goarch: ",
    "--- FAIL: Benchmark",
]);

/// A benchmark as Go prints it, perhaps with a core count.
pub struct BenchName<'a> {
    pub package: &'a str,
    pub name: &'a str,
}

fn read(output: &Output, findings: &mut Findings) {
    // `-json` wraps the same text in events, cut at any point.
    let mut wrapped = IndexMap::<String, String>::new();
    for event in output.documents("\"Action\":\"output\"", findings) {
        wrapped.entry(event["Package"].plain()).or_default().push_str(event["Output"].text());
    }
    let wrapped: String = wrapped.into_values().collect();
    let (labels, figures): (Vec<_>, Vec<_>) =
        rows(if wrapped.is_empty() { output.text } else { &wrapped }, findings).into_iter().unzip();
    let mut endings = HashMap::<_, HashSet<_>>::new();
    for label in &labels {
        let (stem, ending) = split_cores(label.name).unwrap_or((label.name, ""));
        endings.entry((label.package, stem)).or_default().insert(ending);
    }
    for ((name, figures), label) in names(&labels).into_iter().zip(figures).zip(&labels) {
        // An ending is in the name only while the benchmark has several, so it is a qualifier.
        let (stem, ending) = split_cores(label.name).unwrap_or((label.name, ""));
        let is_qualified = endings[&(label.package, stem)].len() > 1 || !name.starts_with(label.name);
        let plain_name = if is_qualified { with_package(stem, label.package) } else { name.clone() };
        findings.qualify(is_qualified.then_some(("procs", ending)));
        for metric in row_metrics(&name, figures) {
            findings.add_as(&metric.name.replacen(&name, &plain_name, 1), metric);
        }
    }
}

/// Reads one row's figures. Without a time, the headlines are the first, and the first of its own with a direction.
fn row_metrics(name: &str, figures: &str) -> Vec<Metric> {
    let words: Vec<_> = figures.split_whitespace().collect();
    let figures = words.as_chunks().0;
    let mut metrics: Vec<_> = figures.iter().map(|[value, unit]| metric(name, number_or_nan(value), unit)).collect();
    if !words.contains(&"ns/op") {
        let is_judged = |at: &usize| metrics[*at].better.is_some() && !["B/op", "allocs/op"].contains(&figures[*at][1]);
        let judged = (0..metrics.len()).find(is_judged);
        metrics.iter_mut().enumerate().for_each(|(at, metric)| metric.gate = at == 0 || Some(at) == judged);
    }
    metrics
}

fn rows<'a>(text: &'a str, findings: &mut Findings) -> Vec<(BenchName<'a>, &'a str)> {
    // Whatever a benchmark prints comes before its name and its result, on their lines if it ends in no line break.
    let label = pattern!(r"^(Benchmark(?:[^a-z \t][^ \t]*)?)(?:[ \t]+(.*)|$)");
    let late_label = pattern!(r"(Benchmark[^a-z \t][^ \t]*)(?: *\t| +([0-9]+ +[^ ]+ ns/op))");
    let result = pattern!(r"([0-9]+)((?:[ \t]+(?:[+-]?[0-9.][0-9.,e+-]*|NaN|[+-]Inf)[ \t]+[^ \t]+)+)$");
    let (mut rows, mut package, mut running) = (Vec::new(), "", None);
    for whole in text.lines() {
        let mut line = whole.trim();
        if let Some([name, rest]) = groups(label, line) {
            (running, line) = (Some(name), rest);
        } else if let Some(name) = late_label.captures(whole).and_then(|found| found.get(1)) {
            (running, line) = (Some(name.as_str()), whole[name.end()..].trim());
        } else if let Some(path) = line.strip_prefix("pkg: ") {
            package = path;
        } else if line.starts_with("goos: ") {
            package = "";
        }
        let is_whole = |[count, figures]: &[&str; 2]| count.len() + figures.len() == line.len();
        let found = groups(result, line).filter(|found| is_whole(found) || found[1].contains(" ns/op"));
        if let Some((name, [count, figures])) = running.zip(found) {
            if count == "0" {
                findings.problem(format!("`{name}` made no iteration"));
            }
            if !findings.has_room(Limit::Rows, rows.len()) {
                return Vec::new();
            }
            rows.push((BenchName { package, name }, figures));
            running = None;
        } else if found.is_some_and(|found| is_whole(&found) && found[1].contains(" ns/op")) {
            findings.parse_error(format!("this result has no benchmark's name before it: {line}"));
        } else if pattern!(r"^(?:--- FAIL: |FAIL(?:$|[ \t])|panic: |fatal error: |signal: [a-z])").is_match(line) {
            findings.problem(format!("go test reports: {line}"));
        } else if pattern!(r"^(?:PASS$|ok[ \t]|--- SKIP: )").is_match(line) {
            running = None;
        }
    }
    if let Some(name) = running.filter(|_| !rows.is_empty() && findings.is_valid()) {
        findings.problem(format!("the output ends before the result of `{name}`"));
    }
    rows
}

/// Names each row. The package is there even when it is the only one, so that adding another renames nothing.
pub fn names(rows: &[BenchName]) -> Vec<String> {
    let core_counts = core_counts(rows);
    let name = |&BenchName { package, name }: &BenchName| {
        let name = split_cores(name).filter(|(_, cores)| core_counts.contains(cores)).map_or(name, |(name, _)| name);
        with_package(name, package)
    };
    rows.iter().map(name).collect()
}

fn with_package(name: &str, package: &str) -> String {
    if package.is_empty() { name.to_owned() } else { format!("{name} ({package})") }
}

fn split_cores(name: &str) -> Option<(&str, &str)> {
    name.rsplit_once('-').filter(|(_, cores)| cores.parse::<u16>().is_ok_and(|cores| cores > 1))
}

/// Returns the `-8` endings that only tell how many cores the machine had.
///
/// On one core Go adds none, so that `BenchmarkSort/size-64` ends in the user's own number.
/// With `-cpu 1,4` the counts are the user's choice, and tell benchmarks apart.
fn core_counts<'a>(rows: &[BenchName<'a>]) -> HashSet<&'a str> {
    let endings: HashSet<_> = rows.iter().map(|row| split_cores(row.name).map(|(_, cores)| cores)).collect();
    if endings.len() == 1 {
        return endings.into_iter().flatten().collect();
    }
    // A function's name has no hyphen, so without a sub-benchmark the ending can only be Go's.
    let mut counts = HashMap::new();
    for row in rows.iter().filter(|row| !row.name.contains('/')) {
        let (name, cores) = split_cores(row.name).unwrap_or((row.name, ""));
        if *counts.entry((row.package, name)).or_insert(cores) != cores {
            return HashSet::new();
        }
    }
    counts.into_values().collect()
}

pub fn metric(name: &str, value: f64, unit: &str) -> Metric {
    let aspect = match unit {
        "ns/op" => return Metric::new(name, value, unit).headline(),
        "MB/s" => "throughput",
        "B/op" => "memory",
        "allocs/op" => "allocations",
        own => own,
    };
    let metric = Metric::new(format!("{name}:{aspect}"), value, unit);
    if unit.ends_with("/op") { metric.cost() } else { metric }
}
