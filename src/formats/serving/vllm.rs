//! `vllm bench serve`, and the offline `vllm bench throughput` and `vllm bench latency`.

use super::report::{self, Dialect, Report};
use crate::formats::prelude::*;

pub const FORMAT: Format =
    Format::new("vllm", read, "a report with `Successful requests:`, or the JSON of `--save-result`")
        .clues(&[
            "Successful requests:",
            "\"request_throughput\"",
            "\"output_throughput\"",
            " requests/s, ",
            "\"total_num_tokens\"",
            "\"avg_latency\"",
            "% percentile latency:",
        ])
        .terms(&[report::TERMS])
        .qualifiers(report::SETTINGS)
        .exact_with("--save-result");

fn read(output: &Output, findings: &mut Findings) {
    report::read(Dialect::Vllm, output, findings);
    if findings.is_empty() {
        let documents = [r#""total_num_tokens""#, r#""avg_latency""#].map(|clue| output.documents(clue, findings));
        let saved = documents.iter().flatten().filter_map(saved_offline).take(Limit::Metrics.max() + 1).collect();
        report::finish_either(saved, printed_offline(output), findings);
    }
}

/// Reads what `--output-json` writes.
fn saved_offline(document: &Value) -> Option<Report> {
    let mut report = Report::default();
    if document["latencies"].is_array() && document["percentiles"].is_object() {
        report.set("mean-latency", document["avg_latency"].number_or_nan(), "s");
        for (rank, seconds) in document["percentiles"].entries() {
            report.set(&format!("p{rank}-latency"), seconds.number_or_nan(), "s");
        }
    } else {
        report.set("completed", document["num_requests"].number()?, "");
        report.set("request-throughput", document["requests_per_second"].number()?, "");
        report.set("total-throughput", document["tokens_per_second"].number()?, "");
    }
    Some(report)
}

fn printed_offline(output: &Output) -> Vec<Report> {
    let rates = pattern!(r"^Throughput: ([^ ]+) requests/s, ([^ ]+) (?:total )?tokens/s(?:, ([^ ]+) output tokens/s)?");
    let latency = pattern!(r"^(?:Avg|([0-9]+)% percentile) latency: ([^ ]+) seconds");
    let mut reports = Vec::<Report>::new();
    for line in output.lines() {
        if reports.len() > Limit::Metrics.max() {
            break;
        }
        if let Some(rates) = groups::<3>(rates, line) {
            let report = reports.push_mut(Report::default());
            let names = ["request-throughput", "total-throughput", "output-throughput"];
            for (name, rate) in names.into_iter().zip(rates).filter(|(_, rate)| !rate.is_empty()) {
                report.set(name, number_or_nan(rate), "");
            }
        } else if let Some([percentile, seconds]) = groups(latency, line) {
            if percentile.is_empty() {
                reports.push_mut(Report::default()).set("mean-latency", number_or_nan(seconds), "s");
            } else if let Some(report) = reports.last_mut() {
                report.set(&format!("p{percentile}-latency"), number_or_nan(seconds), "s");
            }
        }
    }
    reports
}
