//! Dart's benchmark_harness.

use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new("dart", read, "lines like `Parse(RunTime): 1.5 us.`").clues(&["(RunTime): "]);

fn read(output: &Output, findings: &mut Findings) {
    for [name, text] in output.lines().filter_map(|line| groups(pattern!(r"^(.+)\(RunTime\): (.+?)\.?$"), line)) {
        // `PrintEmitterV2` leaves the unit out.
        findings.add(number(text).map_or_else(|| time(name, text), |value| Metric::new(name, value, "us")).headline());
    }
}
