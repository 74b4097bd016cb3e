//! Several suites that one job reports in turn.

use serde_json::{Value, json};

use super::{
    job::{Job, has},
    samples::{BASE, failed, judged},
    slack::Webhook,
};
use crate::support::{Exits, Repo, repo::pull_request};

/// The `--plan` flag of `suite`, whose only result is put in place.
fn only(job: &Job, suite: &str, result: Value) -> String {
    job.results(std::slice::from_ref(&result)).plan(&[result["id"].as_str().unwrap()], json!({"suite": suite}))
}

#[test]
fn each_step_keeps_its_own_comment_through_reruns_and_pushes() {
    let job = Job::new();
    job.repo.write("../out.json", json!([{"name": "t", "value": 1, "unit": "ms"}]).to_string());
    for push in [true, false, true] {
        let tip = if push { job.commit(&[], "More") } else { job.repo.head() };
        let event = pull_request(BASE, &tip, "acme/demo");
        job.github.data().set_pull_request(&event);
        for name in ["Backend", "Frontend"] {
            job.repo
                .step("pull_request", &event, &["ci", "--from=../out.json", "--name", name])
                .envs(job.github.env())
                .exits(0);
        }
        let [first, second] = job.github.comments(1).try_into().unwrap();
        for (comment, name) in [(first, "(Backend)"), (second, "(Frontend)")] {
            has(&comment, name);
            has(&comment, &tip);
        }
    }
}

#[test]
fn a_suite_is_named_by_what_chooses_its_benchmarks() {
    let repo = Repo::with(&[("benchmarks/a.yaml", "{run: x, tags: [fast], vars: {seed: 1}, matrix: {tp: [1, 2]}}")]);
    for (flags, suite) in [
        (&["--all", "--set=seed=2"][..], Value::Null),
        (&["benchmarks", "--set=tp=2"], "benchmarks, tp=2".into()),
        (&["--tag=fast"], "fast".into()),
    ] {
        assert_eq!(repo.bench(&["plan", "--json"]).args(flags).exits(0).json()["suite"], suite);
    }
}

#[test]
fn a_selection_that_is_reworded_leaves_no_stale_comment_or_issue() {
    let job = Job::with_project("notify: {issue: {}}\n");
    for (suite, result, code) in [("a.yaml", failed("a"), 1), ("a.yaml, b.yaml", judged("a", "unchanged"), 0)] {
        job.commit(&[], "More");
        let plan = only(&job, suite, result);
        job.on_pull_request(&[&plan]).exits(code);
        job.nightly(&[&plan]).exits(code);
    }
    has(&job.comment(), "1 unchanged");
    assert_eq!(job.github.issues()[0]["state"], "closed");
}

#[test]
fn one_suites_pass_ends_no_alert_of_another() {
    let (job, hook) = (Job::with_project("notify: {issue: {}, slack: {on: change}}\n"), Webhook::start(&[]));
    let step = |suite, result, code| {
        job.nightly(&[&only(&job, suite, result)]).env("SLACK_WEBHOOK_URL", &hook.url).exits(code);
        (Value::from_iter(job.github.issues().iter().map(|issue| issue["state"].clone())), hook.texts().len())
    };
    for _ in 0..2 {
        assert_eq!(step("back", failed("a"), 1), (json!(["open"]), 1));
        assert_eq!(step("front", judged("b", "unchanged"), 0), (json!(["open"]), 1));
    }
    assert_eq!(step("front", failed("b"), 1), (json!(["open", "open"]), 2));
    assert_eq!(step("back", judged("a", "unchanged"), 0), (json!(["closed", "open"]), 3));
}
