//! Magpie's `benchmark_report.json`.

use super::report::{self, Report};
use crate::formats::prelude::*;

pub const FORMAT: Format =
    Format::new("magpie", read, "the JSON of `benchmark_report.json`, with `success` and `framework`")
        .clues(&["\"framework\""])
        .terms(&[report::TERMS]);

fn read(output: &Output, findings: &mut Findings) {
    for document in output.documents("\"success\"", findings) {
        if document["success"].is_boolean() && (document.get("framework").is_some() || !output.is_detecting()) {
            report(&document).finish(findings);
        }
    }
}

fn report(document: &Value) -> Report {
    let mut report = Report::default();
    report.failure = document.failure();
    let throughput = &document["throughput"];
    if !throughput.is_object() {
        report.failure.get_or_insert_with(|| "the report has no throughput".to_owned());
    }
    // Magpie writes 0 for what it does not know. For these two, that is also what a failed run has.
    for key in ["completed_requests", "output_throughput"] {
        throughput[key].number().inspect(|value| report.set(key, *value, ""));
    }
    let mut set_known = |label: &str, value: &Value, unit| {
        value.number().filter(|value| *value != 0.0).inspect(|value| report.set(label, *value, unit));
    };
    for (key, value) in throughput.entries() {
        set_known(key, value, "");
    }
    for (key, value) in document["latency"].entries() {
        for (statistic, value) in value.entries() {
            set_known(&format!("{}-{key}", statistic.trim_end_matches("_ms")), value, "ms");
        }
        if let Some((what, statistic)) = key.trim_end_matches("_ms").split_once('_') {
            set_known(&format!("{statistic}-{what}"), value, "ms");
        }
    }
    report
}
