//! `vllm bench serve`, and the offline `vllm bench throughput` and `vllm bench latency`.

use super::report::{self, Dialect, Report};
use crate::formats::prelude::*;

pub const FORMAT: Format =
    Format::new("vllm", read, "a report with `Successful requests:`, or the JSON of `--save-result`").clues(&[
        "Successful requests:",
        "\"request_throughput\"",
        "\"output_throughput\"",
        " output tokens/s",
        "% percentile latency:",
    ]);

fn read(output: &Output, findings: &mut Findings) {
    report::read(Dialect::Vllm, output, findings);
    if findings.is_empty() {
        offline(output).into_iter().for_each(|report| report.finish(findings));
    }
}

fn offline(output: &Output) -> Vec<Report> {
    let rates = pattern!(r"^Throughput: ([^ ]+) requests/s, ([^ ]+) total tokens/s, ([^ ]+) output tokens/s");
    let latency = pattern!(r"^(?:Avg|([0-9]+)% percentile) latency: ([^ ]+) seconds");
    let mut reports = Vec::<Report>::new();
    for line in output.lines() {
        if let Some(rates) = groups::<3>(rates, line) {
            let report = reports.push_mut(Report::default());
            for (name, rate) in ["request-throughput", "total-throughput", "output-throughput"].into_iter().zip(rates) {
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
