//! The Java Microbenchmark Harness, as JSON or as its closing table.

use std::collections::HashMap;

use crate::formats::prelude::*;

pub const FORMAT: Format =
    Format::new("jmh", read, "the JSON of `-rf json`, or a table headed `Benchmark  Mode  Cnt  Score`").clues(&[
        "\"primaryMetric\"",
        "  Score ",
        "# JMH version",
    ]);

struct Row {
    name: String,
    mode: String,
    /// What a profiler or a percentile adds; empty for the score itself.
    aspect: String,
    score: f64,
    unit: String,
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
            findings.add(Metric::new(&name, row.score, unit).headline());
        } else {
            let metric = Metric::new(format!("{name}:{}", row.aspect.trim_start_matches('·')), row.score, &row.unit);
            // A profiler's rate, such as that of allocation, rises when the code gets faster.
            findings.add(if row.unit != unit && metric.unit.ends_with("/s") { metric.neutral() } else { metric });
        }
    }
}

pub fn full_name<'a>(benchmark: &str, parameters: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let mut parameters: Vec<_> = parameters.map(|(key, value)| format!("{key}={value}")).collect();
    parameters.sort();
    if parameters.is_empty() { benchmark.to_owned() } else { format!("{benchmark} ({})", parameters.join(", ")) }
}

fn saved_rows(result: &Value) -> Vec<Row> {
    let parameters: Vec<_> = result["params"].entries().map(|(key, value)| (key, value.plain())).collect();
    let name = full_name(result["benchmark"].text(), parameters.iter().map(|(key, value)| (*key, value.as_str())));
    let figures = result.get("primaryMetric").map(|primary| ("", primary)).into_iter();
    let rows = figures.chain(result["secondaryMetrics"].entries()).map(|(aspect, figure)| Row {
        name: name.clone(),
        mode: result["mode"].plain(),
        aspect: aspect.to_owned(),
        score: figure["score"].number_or_nan(),
        unit: figure["scoreUnit"].plain(),
    });
    rows.collect()
}

fn printed_rows(output: &Output, findings: &mut Findings) -> Vec<Row> {
    let result =
        pattern!(r"^([^ ]+)(.*?) (thrpt|avgt|sample|ss) +(?:[0-9]+ +)?(≈ [^ ]+|[^ ]+) +(?:[±?] *[^ ]+ +)?([^ ]+)$");
    let (mut rows, mut keys, mut running) = (Vec::new(), None, "");
    for line in output.lines() {
        if let Some([columns]) = groups(pattern!(r"^Benchmark (.*)Mode +Cnt +Score"), line) {
            keys = Some(columns.split_whitespace().map(|key| key.trim_matches(['(', ')'])).collect::<Vec<_>>());
        } else if let Some(name) = line.strip_prefix("# Benchmark: ") {
            running = name;
        } else if line.starts_with("<failure") || line.starts_with("<forked VM failed") {
            findings.problem(format!("`{running}` failed"));
        } else if let Some(keys) = &keys
            && let Some([label, values, mode, score, unit]) = groups(result, line)
        {
            let (benchmark, aspect) = label.split_once(':').unwrap_or((label, ""));
            let parameters = keys.iter().copied().zip(cells(values)).filter(|(_, value)| *value != "N/A");
            // JMH follows the locale's decimal mark and never groups digits.
            let score = number_or_nan(&score.replace(',', "."));
            if aspect.is_empty() || !score.is_nan() {
                let [mode, aspect, unit] = [mode, aspect, unit].map(str::to_owned);
                rows.push(Row { name: full_name(benchmark, parameters), mode, aspect, score, unit });
            }
        }
    }
    rows
}
