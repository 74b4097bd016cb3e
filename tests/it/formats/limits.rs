//! Output with too much in it is refused, by every way in and within 2 GB of address space.

use bench_action::formats::{self, Limit, Reading};
use serde_json::json;

use super::{refusal, settings};
use crate::support::{Exits, Repo};

fn repeated(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

#[test]
fn a_format_reads_up_to_the_limit_and_no_further() {
    let (dart, max) = (|count| repeated(count, |at| format!("b{at}(RunTime): 2\n")), Limit::Metrics.max());
    let reading = Reading::named("dart").unwrap();
    assert_eq!(formats::read(dart(max).as_bytes(), &reading).unwrap().metrics.len(), max);
    for (reading, output, limit) in [
        (json!({"format": "dart"}), dart(max + 1), "50,000 metrics"),
        (json!({"pattern": "(?<name>b.+)[(].* (?<value>.)"}), dart(max + 1), "50,000 metrics"),
        (
            json!({"format": "json"}),
            format!("{{{}\"a\":1}}", repeated(max, |at| format!("\"{at}\":1,"))),
            "50,000 metrics",
        ),
        (
            json!({"format": "json"}),
            format!("{{\"a\":[{}1]}}", "[],".repeat(Limit::JsonValues.max() / 4)),
            "JSON values",
        ),
        (json!({"format": "csv"}), format!("a,b\n{}", "1,2\n".repeat(Limit::Rows.max() + 2)), "500,000 rows"),
    ] {
        let error = refusal(&settings(reading), &output);
        assert!(error.contains(limit), "{error:.300}");
    }
}

#[test]
fn every_way_in_refuses_too_many_metrics() {
    let count = Limit::Metrics.max() + 1;
    let metrics: Vec<_> = (0..count).map(|at| json!({"name": at.to_string(), "value": 1})).collect();
    let result = json!({"version": 1, "id": "a", "status": "passed", "metrics": metrics}).to_string();
    let data = json!({"entries": {"a": [{"date": 1, "tool": "cargo", "benches": metrics}]}}).to_string();
    let table = format!("name,value\n{}", repeated(count, |at| format!("r{at},1\n")));
    let benchmark = "run: 'cat a.csv >b.csv'\nresults: {file: b.csv}";
    let repo =
        Repo::with(&[("a.csv", &table), ("a.json", &result), ("data.json", &data), ("benchmarks/a.yaml", benchmark)]);
    for (command, code) in [
        ("parse a.csv", 2),
        ("run --all", 1),
        ("run --from a.csv", 1),
        ("diff a.json a.json", 2),
        ("history import a.json", 2),
        ("history import data.json", 2),
    ] {
        let mut shell = repo.program("bash");
        shell.args(["-c", &format!("ulimit -v 2000000; exec \"$0\" {command}"), env!("CARGO_BIN_EXE_bench-action")]);
        shell.exits(code).says("limit of 50,000 metrics");
    }
}
