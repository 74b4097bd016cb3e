//! The summary that MLPerf Inference's LoadGen writes.

use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new("mlperf", read, "the `MLPerf Results Summary` of `mlperf_log_summary.txt`")
    .clues(&["MLPerf Results Summary"])
    .terms(&[TERMS])
    .other_forms(&[":::MLLOG"]);

const TERMS: &[Term] = &[
    Term::judged("{,scheduled-}sample-throughput", "sample/s"),
    Term::judged("output-throughput", "tok/s"),
    Term::judged("request-throughput", "req/s"),
    Term::judged("samples-per-query", ""),
    Term::judged("{mean,median,p%,min,max}-{latency,ttft,tpot}", "s"),
];

fn read(output: &Output, findings: &mut Findings) {
    for summary in output.sections(|line| line == "MLPerf Results Summary") {
        findings.next_report();
        let (mut verdict, mut unmet) = (None, Vec::new());
        let results = summary.take_while(|line| *line != "Test Parameters Used");
        for (label, value) in results.filter_map(|line| line.split_once(':')) {
            match (label.trim(), value.trim()) {
                ("Result is", value) => verdict = Some(value),
                (label, "NO") => unmet.push(label.trim_end_matches(" satisfied").to_lowercase()),
                (label, value) => {
                    if let Some(metric) = number(value).and_then(|value| metric(&kebab(label), value)) {
                        // The scenario's own figures stand above the verdict, and some are repeated below it.
                        findings.add_once(metric.headline_if(verdict.is_none()));
                    }
                }
            }
        }
        match verdict {
            Some("VALID") => {}
            Some(verdict) if unmet.is_empty() => findings.problem(format!("MLPerf says the result is {verdict}")),
            Some(verdict) => {
                findings.problem(format!("MLPerf says the result is {verdict}; not met: {}", unmet.join(", ")))
            }
            None => findings.parse_error("the summary has no `Result is` line"),
        }
    }
}

fn metric(label: &str, value: f64) -> Option<Metric> {
    Some(match label.trim_end_matches("-inferred") {
        "samples-per-second" | "completed-samples-per-second" => Metric::new("sample-throughput", value, "sample/s"),
        "scheduled-samples-per-second" => Metric::new("scheduled-sample-throughput", value, "sample/s"),
        "tokens-per-second" | "completed-tokens-per-second" => Metric::new("output-throughput", value, "tok/s"),
        "qps-w-o-loadgen-overhead" => Metric::new("request-throughput", value, "req/s"),
        "samples-per-query" => Metric::new("samples-per-query", value, "").higher(),
        _ => {
            let [word, percentile, what] =
                groups(pattern!(r"^(?:(min|max|mean)|([0-9.]+)(?:th)?-percentile)-(.+)-ns$"), label)?;
            let what = match what {
                "latency" => "latency",
                "first-token-latency" => "ttft",
                "time-to-output-token" | "time-per-output-token" => "tpot",
                _ => return None,
            };
            Metric::new(format!("{}-{what}", statistic(&format!("{word}{percentile}"))?), value, "ns")
        }
    })
}
