//! Benchmark.js.

use crate::formats::prelude::*;

pub const FORMAT: Format =
    Format::new("benchmarkjs", read, "lines like `parse x 1,431 ops/sec ±0.74% (93 runs sampled)`")
        .clues(&[" sampled)"]);

fn read(output: &Output, findings: &mut Findings) {
    let result = pattern!(r"^(.+) x ([^ ]+) ops/sec .*\([0-9]+ runs? sampled\)$");
    let mut below_result = false;
    for padded in output.text.lines() {
        let line = padded.trim();
        if let Some([name, rate]) = groups(result, line) {
            let name = findings.distinct(name.trim_end());
            if line.ends_with("(0 runs sampled)") {
                findings.problem(format!("`{name}` never completed a run"));
            }
            findings.add(Metric::new(name, number_or_nan(rate), "op/s").headline());
            below_result = true;
        } else if let Some([name, error]) = groups(pattern!(r"^(.+?): ((?:[A-Z][a-z]+)*Error(?::.*)?)$"), line) {
            findings.problem(format!("`{name}` failed: {error}"));
        } else if let Some(name) = padded.strip_suffix(": ").filter(|_| below_result) {
            // Version 2 loses the error's text, and prints the name alone.
            findings.problem(format!("`{name}` failed"));
        } else {
            below_result = false;
        }
    }
}
