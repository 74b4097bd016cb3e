//! Luau's `bench.py`.

use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new("luau", read, "lines like `SUCCESS: base64 : 15.041ms +/- 0.636% on luau`")
    .aliases(&["benchmarkluau"])
    .clues(&["ms +/- "]);

fn read(output: &Output, findings: &mut Findings) {
    for line in output.lines() {
        if let Some([name, mean, vm]) = groups(pattern!(r"^SUCCESS: (.+?) *: +([^ ]+) \+/- (?:.* on (.+))?"), line) {
            findings.qualify([("vm", vm)]);
            let name = findings.distinct(name);
            findings.add(time(name, mean).headline());
        } else if pattern!(r"^FAILED: .* on ").is_match(line) {
            findings.problem(format!("a benchmark failed: {line}"));
        }
    }
}
