//! What was not compared, got worse without gating, or still stands: at the top of every layout, and in the alerts.

use bench_action::report::{Report, markdown, messages::Message, terminal};
use serde_json::{Value, json};

use super::{
    job::{Job, has, lacks},
    samples::{self, BASE, judged, metric, with},
    slack::Webhook,
};
use crate::support::Exits;

fn not_compared(id: &str, why: &str) -> Value {
    let metrics = [json!({"name": "time", "unit": "s", "gate": true, "value": 1})];
    with(judged(id, "new"), json!({"verdict": null, "not_compared": why, "metrics": metrics}))
}

fn with_metric(verdict: &str, fields: Value) -> Value {
    let mut result = judged("a", verdict);
    result["metrics"][0] = with(result["metrics"][0].take(), fields);
    result
}

fn standing() -> Value {
    json!({"standing": {"commit": BASE, "change": 0.3, "before": 0.285}})
}

/// The part of each layout that is seen without opening anything.
fn layouts(results: &[Value]) -> Vec<String> {
    let results = samples::typed(results);
    let report = Report::of(&results);
    let message = Message::of(&report);
    let all =
        [markdown::summary(&results), terminal::table(&results), message.text(), message.html(), message.issue_body()];
    let unfolded = all.iter().map(|text| text.split("<details").next().unwrap().to_owned());
    unfolded.chain([message.slack().to_string()]).collect()
}

#[test]
fn every_layout_counts_what_was_compared_and_gives_each_reason() {
    let partly = with(judged("d", "unchanged"), json!({"not_compared": "budget"}));
    let results =
        [judged("a", "unchanged"), not_compared("b", "base-failed"), judged("c", "new"), partly, samples::failed("e")];
    for layout in layouts(&results) {
        for part in [
            "1 of 5 compared",
            "not compared: the base failed",
            "only partly compared: the budget",
            "new, with nothing",
        ] {
            has(&layout, part);
        }
    }
    layouts(&[judged("a", "unchanged")]).iter().for_each(|layout| lacks(layout, "compared"));
}

#[test]
fn nothing_that_was_not_compared_gets_a_tick() {
    let unjudged = |more| with(with(not_compared("a", ""), json!({"not_compared": null})), more);
    let of_an_older_release = unjudged(json!({"warnings": ["the base could not be measured: it did not build"]}));
    for (result, heading) in [
        (not_compared("a", "nothing-gates"), "### ⚠️ Benchmarks: 1 not compared; 0 of 1 compared"),
        (of_an_older_release, "### ⚠️ Benchmarks: 1 not compared; 0 of 1 compared"),
        (with_metric("incomparable", json!({"change": null})), "### ⚠️ Benchmarks: 1 incomparable; 0 of 1 compared"),
        (judged("a", "new"), "### ℹ️ Benchmarks: 1 new; 0 of 1 compared"),
        (unjudged(json!({})), "### ℹ️ Benchmarks: 1 passed; 0 of 1 compared"),
    ] {
        assert_eq!(layouts(&[result])[0].lines().next(), Some(heading));
    }
}

#[test]
fn it_is_in_the_outputs_is_worth_a_comment_and_can_fail_the_check() {
    let job = Job::new();
    job.results(&[not_compared("a", "base-failed"), not_compared("b", "no-record"), judged("c", "new")]);
    job.on_pull_request(&["--comment=attention"]).exits(0);
    let outputs = job.repo.outputs();
    assert_eq!([&outputs["not-compared"], &outputs["not-compared-reasons"]], ["2", "base-failed,no-record"]);
    has(&job.comment(), "### ⚠️");
    job.on_pull_request(&["--fail-on=not-compared"]).exits(1);
    has(&job.comment(), "### ❌");
    job.results(&[judged("c", "new")]).on_pull_request(&["--fail-on=not-compared"]).exits(0);
}

#[test]
fn a_regression_that_does_not_gate_or_that_stands_is_above_the_fold() {
    let mut result = with_metric("unchanged", standing());
    let allocations = with(metric("allocs", 2.0, "", 0.5, "regressed"), json!({"gate": false}));
    result["metrics"].as_array_mut().unwrap().push(allocations);
    for layout in layouts(&[result]) {
        has(&layout, "1 unchanged; 1 ungated metric worse; 1 standing regression");
        has(&layout, "regressed in allocs, which does not gate: 2");
        has(&layout, "has a regression in time, standing since 9fceb02, +30.0%");
    }
}

#[test]
fn a_metric_that_is_gone_is_in_every_headline() {
    for layout in layouts(&[with(judged("a", "unchanged"), json!({"gone": ["parse"]}))]) {
        has(&layout, "1 gone");
        has(&layout, "a: parse");
        lacks(&layout, "✅");
    }
}

#[test]
fn a_standing_regression_fails_nothing_and_ends_no_alert_until_it_is_mended_or_accepted() {
    let ends = [
        (judged("a", "improved"), &[][..], "Recovered"),
        (with_metric("unchanged", standing()), &["--accept=a"], "Accepted"),
        (not_compared("a", "incomparable"), &[], "not shown to be fixed"),
        (with(judged("a", "unchanged"), json!({"gone": ["parse"]})), &[], "not shown to be fixed"),
    ];
    for (last, flags, word) in ends {
        let (job, hook) = (Job::with_project("notify: {issue: {}, slack: {on: change}}\n"), Webhook::start(&[]));
        let night = |result: Value, flags: &[&str], code| {
            job.results(&[result]).nightly(flags).env("SLACK_WEBHOOK_URL", &hook.url).exits(code);
            (Vec::from_iter(job.github.issues().iter().map(|issue| issue["state"].clone())), hook.texts().len())
        };
        assert_eq!(night(with_metric("unchanged", standing()), &[], 0), (vec![], 0));
        assert_eq!(night(judged("a", "regressed"), &[], 1), (vec![json!("open")], 1));
        assert_eq!(night(with_metric("unchanged", standing()), &[], 0), (vec![json!("open")], 1));
        assert_eq!(night(last, flags, 0), (vec![json!("closed")], 2));
        has(&job.github.comments(1001)[0], word);
        assert_eq!(hook.texts()[1].contains("recovered"), word == "Recovered");
    }
}
