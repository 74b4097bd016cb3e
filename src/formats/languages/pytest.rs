//! pytest-benchmark. A test's value is its mean.

use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new("pytest", read, "the JSON that `--benchmark-json FILE` writes")
    .aliases(&["pytest-benchmark"])
    .clues(&["\"fullname\""])
    .other_forms(&["Name (time in "]);

fn read(output: &Output, findings: &mut Findings) {
    for document in output.documents("\"fullname\"", findings) {
        for test in document["benchmarks"].items().iter().filter(|test| test.get("fullname").is_some()) {
            let name = findings.distinct(test["fullname"].text());
            let stats = &test["stats"];
            findings.check_fields(test);
            if stats["rounds"] == 0 || test["has_error"] == true {
                findings.problem(format!("`{name}` failed, or made no round"));
            }
            findings.add(Metric::new(&name, stats["mean"].number_or_nan(), "s").headline());
            findings.add_timings(stats["data"].items(), "s");
            findings.extend(stats["median"].number().map(|time| Metric::new(format!("{name}:median"), time, "s")));
        }
    }
}
