//! What reports look like.

use bench_action::{
    model::plan::Plan,
    report::{
        Origin, Report,
        markdown::{self, Place},
        terminal,
    },
};
use serde_json::{Value, json};

use super::samples::{self, BASE, HEAD};

pub fn plan(plan: Value) -> Plan {
    serde_json::from_value(plan).unwrap()
}

pub fn comment(results: &[Value], plan: &Plan) -> String {
    let origin = Origin {
        commit: Some(HEAD.into()),
        repository_url: Some("https://github.example.test/acme/demo".into()),
        run_url: Some("https://github.example.test/acme/demo/actions/runs/7".into()),
        ..Origin::default()
    };
    markdown::report(&Report { results: &samples::typed(results), plan: Some(plan), stale: 0, origin }, Place::Comment)
}

pub fn skipping() -> Plan {
    plan(json!({"skipped": [
        {"id": "mixtral", "reason": "the runner `mi300x` is skipped: no runner yet"},
        {"id": "zstd", "reason": "nothing that it watches changed", "unaffected": true},
    ]}))
}

#[test]
fn the_comment_leads_with_the_outcome_and_folds_the_rest() {
    insta::assert_snapshot!(comment(&samples::mixed(), &skipping()));
}

#[test]
fn the_terminal_table_has_a_row_for_each_metric_and_the_reasons_below() {
    insta::assert_snapshot!(terminal::table(&samples::typed(&samples::mixed())));
}

#[test]
fn the_plan_says_why_each_benchmark_was_chosen_or_skipped() {
    let chosen = plan(json!({"head": HEAD, "base": BASE, "matrix": {"include": [{"id": "gzip"}]},
    "notes": ["`src/lib.rs` changed, and nothing watches it; see `watch`"], "overrides": {"set": {"level": "9"}},
    "benchmarks": [
        {"id": "gzip", "name": "gzip", "vars": {"level": 9}, "runner": "default", "reason": "`benchmarks/gzip.yaml` changed"},
        {"id": "a-b", "name": "a|b", "runner": "a10g", "reason": "named", "problem": "no capacity"},
    ]}));
    insta::assert_snapshot!(markdown::plan_summary(&Plan { skipped: skipping().skipped, ..chosen }));
    assert_eq!(markdown::plan_summary(&Plan::default()), "### Plan: no benchmarks to run\n");
}

#[test]
fn a_huge_plan_fits_the_summary() {
    let benchmarks: Vec<_> =
        (0..10_000).map(|number| json!({"id": format!("b{number}"), "reason": "x".repeat(400)})).collect();
    let summary = markdown::plan_summary(&plan(json!({"benchmarks": benchmarks})));
    assert!((500_000..1 << 20).contains(&summary.len()), "{}", summary.len());
    assert!(summary.starts_with("### Plan: 10000 benchmarks") && summary.contains("more, which `plan --json` lists"));
}
