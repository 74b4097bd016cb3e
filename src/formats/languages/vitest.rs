//! `vitest bench`. A benchmark's value is its mean.

use crate::formats::prelude::*;

pub const FORMAT: Format =
    Format::new("vitest", read, "the JSON of `--reporter=json`, or of `--outputJson FILE` before Vitest 5")
        .clues(&["\"filepath\"", "\"testResults\""])
        .other_forms(&[" rme  samples"]);

fn read(output: &Output, findings: &mut Findings) {
    for document in output.documents("\"name\"", findings) {
        document["testResults"].items().iter().for_each(|file| read_tests(file, findings));
        let groups = document["files"].items().iter().flat_map(|file| file["groups"].items());
        let groups = groups.map(|group| (group["fullName"].text(), &group["benchmarks"]));
        // Before 1.6, the JSON reporter listed benchmarks by suite.
        for (group, benchmarks) in groups.chain(document["testResults"].entries()) {
            for benchmark in benchmarks.items() {
                let name = findings.distinct(format!("{group} > {}", benchmark["name"].text()));
                findings.check_fields(benchmark);
                match benchmark.get("mean") {
                    Some(_) if benchmark["sampleCount"] == 0 => findings.problem(format!("`{name}` has no samples")),
                    Some(mean) => findings.add(Metric::new(name, mean.number_or_nan(), "ms").headline()),
                    None => findings.problem(format!("`{name}` failed: it has no result")),
                }
            }
        }
    }
}

/// Reads the benchmarks inside tests, where they run since Vitest 5.
fn read_tests(file: &Value, findings: &mut Findings) {
    // The path is absolute, and so differs between checkouts.
    let file_name = file["name"].text().rsplit(['/', '\\']).next().unwrap_or_default();
    let mut fail = |name: &str, why: &Value| {
        findings.problem(format!("`{name}` failed: {}", why.text().lines().next().unwrap_or_default()));
    };
    if file["status"] == "failed" && !file["message"].text().is_empty() {
        fail(file_name, &file["message"]);
    }
    let tests = file["assertionResults"].items();
    for test in tests.iter().filter(|test| test["status"] == "failed") {
        fail(test["fullName"].text(), &test["failureMessages"][0]);
    }
    // The folders tell apart files with one name. Those above the checkout differ between runs, so only one is used.
    findings.qualify(file["name"].text().rsplit(['/', '\\']).nth(1).map(|folder| ("folder", folder)));
    for group in tests.iter().flat_map(|test| test["benchmarks"].items()) {
        // A stored result is an earlier run's, shown for comparison.
        for task in group["tasks"].items().iter().filter(|task| task["fromStore"] != true) {
            let name = findings.distinct(format!("{file_name} > {} > {}", group["name"].text(), task["name"].text()));
            findings.add(Metric::new(name, task["latency"]["mean"].number_or_nan(), "ms").headline());
        }
    }
}
