//! awscurl, DJL Serving's load client. It exits with 0 whatever became of the requests.

use serde_json::Map;

use super::report::{self, Report};
use crate::formats::prelude::*;

pub const FORMAT: Format =
    Format::new("awscurl", read, "a report with `Non 200 responses:`, or the JSON of `--json-path`")
        .clues(&["Non 200 responses:", "\"totalTimeMills\""])
        .terms(&[report::TERMS])
        .exact_with("--json-path");

/// A figure's label in text, its key in JSON, and what other tools call it if it is a metric as it stands.
const FIGURES: [(&str, &str, &str); 15] = [
    ("Total time", "totalTimeMills", "duration"),
    ("Non 200 responses", "failedRequests", ""),
    ("Total requests", "totalRequests", ""),
    ("TPS", "tps", "request-throughput"),
    ("Total token", "totalTokens", ""),
    ("token/s", "tokenThroughput", "output-throughput"),
    ("Average Latency", "averageLatency", "mean-latency"),
    ("P50", "p50Latency", "median-latency"),
    ("P90", "p90Latency", "p90-latency"),
    ("P99", "p99Latency", "p99-latency"),
    ("Time to first byte", "timeToFirstByte", "mean-ttfb"),
    ("TTFB_P50", "p50TimeToFirstByte", "median-ttfb"),
    ("TTFB_P90", "p90TimeToFirstByte", "p90-ttfb"),
    ("TTFB_P99", "p99TimeToFirstByte", "p99-ttfb"),
    ("error rate", "errorRate", ""),
];

fn read(output: &Output, findings: &mut Findings) {
    let reports = |runs: Vec<Value>| runs.iter().filter(|run| run.get("totalRequests").is_some()).map(report).collect();
    let saved = reports(output.documents("\"totalRequests\"", findings));
    report::finish_either(saved, reports(printed_runs(output)), findings);
}

/// Parses the text reports, in the shape of the JSON ones.
fn printed_runs(output: &Output) -> Vec<Value> {
    let mut runs = Vec::<Map<_, _>>::new();
    for (label, rest) in output.lines().flat_map(|line| line.split(", ")).filter_map(|part| part.split_once(": ")) {
        if runs.len() > Limit::Metrics.max() {
            break;
        }
        let label = label.replace("word", "token");
        let Some((_, key, _)) = FIGURES.iter().find(|(known, ..)| *known == label) else { continue };
        if runs.last().is_none_or(|run| *key == "totalTimeMills" || run.contains_key(*key)) {
            runs.push(Map::new());
        }
        if let (Some(run), Some(value)) = (runs.last_mut(), rest.trim().split([' ', '/']).next()) {
            run.insert((*key).to_owned(), value.into());
        }
    }
    runs.into_iter().map(Value::Object).collect()
}

fn report(run: &Value) -> Report {
    let mut report = Report::default();
    for (_, key, name) in FIGURES {
        if let Some(value) = run[key].number() {
            report.set(name, value, "ms");
        }
    }
    let total = run["totalRequests"].number().unwrap_or_default();
    let by_rate = (run["errorRate"].number().unwrap_or_default() / 100.0 * total).round();
    let failed = run["failedRequests"].number().filter(|failed| *failed > 0.0).unwrap_or(by_rate);
    report.set("failed", failed, "");
    report.set("completed", (total - failed).max(0.0), "");
    // `totalTokens` is also 0 where nobody asked for tokens to be counted.
    if run.get("tokenizer").or(run.get("tokenThroughput")).is_some() {
        report.set("total-output-tokens", run["totalTokens"].number_or_nan(), "");
    }
    report.failure = (run["hasError"] == true && failed == 0.0).then(|| "awscurl reports an error".to_owned());
    report
}
