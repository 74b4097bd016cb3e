//! `vitest bench`. A benchmark's value is its mean.

use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new("vitest", read, "the JSON that `vitest bench --outputJson FILE` writes")
    .clues(&["\"filepath\"", "\"testResults\""]);

fn read(output: &Output, findings: &mut Findings) {
    for document in output.documents("\"name\"", findings) {
        let groups = document["files"].items().iter().flat_map(|file| file["groups"].items());
        let groups = groups.map(|group| (group["fullName"].text(), &group["benchmarks"]));
        // Before 1.6, the JSON reporter listed benchmarks by suite.
        for (group, benchmarks) in groups.chain(document["testResults"].entries()) {
            for benchmark in benchmarks.items() {
                let name = findings.distinct(format!("{group} > {}", benchmark["name"].text()));
                findings.check_fields(benchmark);
                match benchmark.get("mean") {
                    Some(mean) => findings.add(Metric::new(name, mean.number_or_nan(), "ms").headline()),
                    None => findings.problem(format!("`{name}` failed: it has no result")),
                }
            }
        }
    }
}
