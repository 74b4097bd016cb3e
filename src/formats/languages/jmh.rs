//! The Java Microbenchmark Harness, as JSON or as its closing table.

use std::collections::HashMap;

use crate::formats::prelude::*;

pub const FORMAT: Format =
    Format::new("jmh", read, "the JSON of `-rf json`, or a table headed `Benchmark  Mode  Cnt  Score`")
        .clues(&["\"primaryMetric\"", "  Score ", "# JMH version"])
        .exact_with("-rf json")
        .other_forms(&["\"Benchmark\",\"Mode\"", "\"Benchmark\";\"Mode\""]);

struct Row {
    name: String,
    mode: String,
    /// What a profiler or a percentile adds; empty for the score itself.
    aspect: String,
    score: f64,
    unit: String,
    /// The score of each iteration, where the output has them.
    iterations: Vec<Value>,
}

fn read(output: &Output, findings: &mut Findings) {
    let documents = output.documents("\"primaryMetric\"", findings);
    let mut rows: Vec<_> = documents.iter().flat_map(Json::one_or_many).flat_map(saved_rows).collect();
    if rows.is_empty() {
        rows = printed_rows(output, findings);
    }
    let mut modes = HashMap::new();
    for row in &rows {
        modes
            .entry(&row.name)
            .and_modify(|mode: &mut Option<_>| _ = mode.take_if(|mode| *mode != &row.mode))
            .or_insert(Some(&row.mode));
    }
    let (mut name, mut unit) = (String::new(), "");
    for row in &rows {
        if row.aspect.is_empty() {
            let has_one_mode = modes[&row.name].is_some();
            name =
                findings.distinct(if has_one_mode { row.name.clone() } else { format!("{}:{}", row.name, row.mode) });
            unit = &row.unit;
            findings.qualify([("mode", &row.mode)]);
            findings.add_as(&row.name, Metric::new(&name, row.score, unit).headline());
            findings.add_timings(&row.iterations, unit);
        } else {
            let aspect = row.aspect.trim_start_matches('·');
            let metric = Metric::new(format!("{name}:{aspect}"), row.score, &row.unit);
            // A profiler's rate, such as that of allocation, rises when the code gets faster.
            let metric = if row.unit != unit && metric.unit.ends_with("/s") { metric.neutral() } else { metric };
            findings.add_as(&format!("{}:{aspect}", row.name), metric);
        }
    }
}

fn saved_rows(result: &Value) -> Vec<Row> {
    let parameters = result["params"].entries().map(|(key, value)| (key, value.plain()));
    let name = with_parameters(result["benchmark"].text(), parameters);
    let figures = result.get("primaryMetric").map(|primary| ("", primary)).into_iter();
    let rows = figures.chain(result["secondaryMetrics"].entries()).map(|(aspect, figure)| Row {
        name: name.clone(),
        mode: result["mode"].plain(),
        aspect: aspect.to_owned(),
        score: figure["score"].number_or_nan(),
        unit: figure["scoreUnit"].plain(),
        iterations: figure["rawData"].items().iter().flat_map(Json::items).cloned().collect(),
    });
    rows.collect()
}

fn printed_rows(output: &Output, findings: &mut Findings) -> Vec<Row> {
    let result = pattern!(
        r"^([^ ]+)(.*?) (thrpt|avgt|sample|ss) +(?:[0-9]+ +)?((?:[≈?\u{fffd}]+|â‰ˆ) [^ ]+|[^ ]+) +(?:(?:[±?\u{fffd}]+|\+/?-) *[^ ]+ +)?([^ ]+)$"
    );
    let (mut rows, mut keys, mut running) = (Vec::new(), None, "");
    // What each short name stands for, unless that could be either of two.
    let mut announced = HashMap::<String, Option<&str>>::new();
    for line in output.lines() {
        if let Some([columns]) = groups(pattern!(r"^Benchmark (.*)Mode +Cnt +Score"), line) {
            keys = Some(columns.split_whitespace().map(|key| key.trim_matches(['(', ')'])).collect::<Vec<_>>());
        } else if let Some(name) = line.strip_prefix("# Benchmark: ") {
            running = name;
            for short in short_forms(name) {
                announced.entry(short).or_insert(Some(name)).take_if(|whole| *whole != name);
            }
        } else if line.starts_with("<failure") || line.starts_with("<forked VM failed") {
            findings.problem(format!("`{running}` failed"));
        } else if let Some(keys) = &keys
            && let Some([label, values, mode, score, unit]) = groups(result, line)
        {
            let (benchmark, aspect) = label.split_once(':').unwrap_or((label, ""));
            let benchmark = announced.get(benchmark).copied().flatten().unwrap_or(benchmark);
            if !findings.has_room(Limit::Rows, rows.len()) {
                return Vec::new();
            }
            if aspect.is_empty() && (score.contains(' ') || has_one_digit(score)) {
                findings.problem(format!("JMH rounded `{benchmark}` to `{score}`; use `-rf json`, or another `-tu`"));
                continue;
            }
            let parameters = keys.iter().copied().zip(cells(values)).filter(|(_, value)| *value != "N/A");
            // JMH follows the locale's decimal mark and never groups digits.
            let score = number_or_nan(&score.replace(',', "."));
            if aspect.is_empty() || !score.is_nan() {
                let [mode, aspect, unit] = [mode, aspect, unit].map(str::to_owned);
                let name = with_parameters(benchmark, parameters);
                rows.push(Row { name, mode, aspect, score, unit, iterations: Vec::new() });
            }
        } else if keys.is_some() && pattern!(r"^[^ #:]+ .* (?:thrpt|avgt|sample|ss) +[0-9]").is_match(line) {
            findings.parse_error(format!("this row cannot be read; use `-rf json`: {line}"));
        }
    }
    rows
}

/// Returns the ways in which the table may shorten `name`. The table drops the packages that all benchmarks share, or
/// cuts them to their initials, so its names would change when a benchmark is added.
fn short_forms(name: &str) -> impl Iterator<Item = String> {
    /// Our own limit, which keeps a name with very many dots from taking quadratic time.
    const MAX_PACKAGES: usize = 32;
    name.match_indices('.').take(MAX_PACKAGES).flat_map(|(at, _)| {
        let initials: String = name[..at].split('.').flat_map(|part| part.chars().take(1).chain(['.'])).collect();
        [initials + &name[at + 1..], name[at + 1..].to_owned()]
    })
}
