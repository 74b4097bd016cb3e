//! JetStream's `benchmark_serving.py`, and the microbenchmarks of its engine.

use super::report::{self, Dialect};
use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new(
    "jetstream",
    read,
    "a report with `Successful requests:`, the JSON of `--save-result`, or `PREFILL_BUCKET_SIZE_TO_MS`",
)
.clues(&["Successful requests:", "\"dimensions\"", "_BUCKET_SIZE_TO_MS", "SYSTEM_TIME_PER_DECODE_TOKEN_MS"])
.terms(&[report::TERMS, TERMS])
.qualifiers(report::SETTINGS)
.exact_with("--save-result");

const TERMS: &[Term] = &[Term::judged("{prefill,insert}/%*", "s"), Term::judged("decode", "s")];

fn read(output: &Output, findings: &mut Findings) {
    read_microbenchmarks(output, findings);
    report::read(Dialect::Jetstream, output, findings);
}

fn read_microbenchmarks(output: &Output, findings: &mut Findings) {
    for line in output.lines() {
        if let Some([step, buckets]) = groups(pattern!(r"^(PREFILL|INSERT)_BUCKET_SIZE_TO_MS *= *\{(.*)\}"), line) {
            for (size, time) in buckets.split(',').filter_map(|bucket| bucket.split_once(':')) {
                let name = format!("{}/{}", kebab(step), kebab(size));
                findings.add(Metric::new(name, number_or_nan(time), "ms").headline_if(step == "PREFILL"));
            }
        } else if let Some([time]) = groups(pattern!(r"^SYSTEM_TIME_PER_DECODE_TOKEN_MS *= *([^ ]+)"), line) {
            findings.add(Metric::new("decode", number_or_nan(time), "ms").headline());
        }
    }
}
