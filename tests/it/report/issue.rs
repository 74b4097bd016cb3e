//! The issue that stays open while a branch's benchmarks fail.

use serde_json::{Value, json};

use super::{
    job::{Job, has, lacks},
    samples::{failed, judged, with},
};
use crate::support::{
    Exits,
    github::{BOT, Fault},
};

const PROJECT: &str = "notify: {issue: {labels: benchmark}}\n";

fn states(job: &Job) -> Vec<Value> {
    job.github.issues().iter().map(|issue| issue["state"].clone()).collect()
}

fn body(job: &Job) -> String {
    job.github.issues().last().unwrap()["body"].as_str().unwrap().to_owned()
}

#[test]
fn it_opens_on_a_failure_follows_it_and_closes_on_recovery() {
    let job = Job::with_project(PROJECT);
    let good = job.repo.head();
    job.results(&[judged("a", "unchanged")]).nightly(&[]).exits(0);
    assert!(job.github.writes().is_empty());

    job.commit(&[], "Tidy the docs");
    job.commit(&[], "Rewrite the index for @someone\n\nAt length.");
    job.github.fail("POST", "/issues", 1, Fault::LostReply);
    job.results(&[judged("a", "out-of-bounds")]).nightly(&[]).exits(1);
    let issue = job.github.issues().remove(0);
    assert_eq!(
        (&issue["title"], &issue["labels"]),
        (&json!("Benchmarks are failing on main (bench)"), &json!(["benchmark"]))
    );
    for part in [
        "1 out of bounds",
        &format!("last good run, at [`{}`]", &good[..7]),
        "Tidy the docs\n",
        "for @\u{2060}someone\n",
    ] {
        has(&body(&job), part);
    }

    job.commit(&[], "Try again");
    job.results(&[failed("a")]).nightly(&["--fail-on=never"]).exits(0);
    for part in ["1 failed", "Tidy the docs", "Try again"] {
        has(&body(&job), part);
    }
    assert_eq!((states(&job), job.github.comments(1001).len()), (vec![json!("open")], 0));

    job.results(&[judged("a", "unchanged")]).nightly(&[]).exits(0);
    assert_eq!(states(&job), ["closed"]);
    has(&job.github.comments(1001)[0], "Recovered: 1 unchanged");
    job.results(&[failed("a")]).nightly(&[]).exits(1);
    assert_eq!(states(&job), ["closed", "open"]);
    has(&body(&job), "the same code passed then");
}

#[test]
fn a_fresh_checkout_still_knows_the_last_good_run() {
    let origin = Job::with_project(PROJECT);
    let night = |result: Value, code| {
        let checkout = origin.repo.checkout("main");
        checkout.write("bench-results/a/result.json", result.to_string());
        checkout
            .step("schedule", &json!({}), &["report", "--record=none"])
            .envs(origin.github.env())
            .exits(code)
            .never_says("warning");
    };
    night(judged("a", "unchanged"), 0);
    origin.commit(&[], "Slow it down");
    night(judged("a", "regressed"), 1);
    has(&body(&origin), "Slow it down");
}

#[test]
fn a_run_in_which_nothing_reported_is_a_failure_and_a_cancelled_one_is_not() {
    let job = Job::with_project(PROJECT);
    job.results(&[with(failed("a"), json!({"status": "cancelled"}))]);
    job.nightly(&[&job.plan(&["a", "b"], json!({}))]).exits(1).says("the run was cancelled");
    assert!(job.github.writes().is_empty());
    job.results(&[]).nightly(&[]).exits(1);
    has(&body(&job), "nothing reported");
}

#[test]
fn a_night_that_skips_every_benchmark_opens_it_until_one_runs_again() {
    let job = Job::with_project(PROJECT);
    let held = job.plan(&[], json!({"skipped": [{"id": "a", "reason": "no runner yet"}]}));
    job.on("push", &json!({}), &[&held]).exits(0);
    assert!(job.github.issues().is_empty());
    job.nightly(&[&held]).exits(0);
    has(&body(&job), "**a** skipped: no runner yet");
    job.results(&[judged("a", "new")]).nightly(&[]).exits(0);
    assert_eq!(states(&job), ["closed"]);
}

#[test]
fn only_a_pass_of_what_failed_closes_it() {
    let job = Job::with_project(PROJECT);
    let only = |ran: &[&str], skipped: &str| job.plan(ran, json!({"skipped": [{"id": skipped, "unaffected": true}]}));
    job.results(&[failed("a"), failed("b")]).nightly(&[]).exits(1);
    job.results(&[]).nightly(&[&only(&[], "a")]).exits(0);
    job.results(&[judged("a", "unchanged")]).nightly(&[]).env("GITHUB_REF", "refs/heads/release").exits(0);
    job.nightly(&[]).env("GITHUB_WORKFLOW", "other").exits(0);
    job.nightly(&[]).env("GITHUB_RUN_ID", "6").exits(0).says("A later run has reported already");
    job.on_pull_request(&[]).exits(0);
    has(&body(&job), "2 failed");

    job.nightly(&[&only(&["a"], "b")]).exits(0);
    assert_eq!(states(&job), ["open"]);
    has(&body(&job), "failing when last run: b.");
    job.results(&[judged("b", "unchanged")]).nightly(&[&only(&["b"], "a")]).exits(0);
    assert_eq!(states(&job), ["closed"]);
}

#[test]
fn on_always_keeps_one_issue_open_with_the_latest_run() {
    let job = Job::with_project("notify: {issue: {on: always}}\n");
    job.results(&[failed("a")]).nightly(&[]).exits(1);
    job.results(&[judged("a", "improved")]).nightly(&[]).exits(0);
    assert_eq!(states(&job), ["open"]);
    has(&body(&job), "1 improved");
}

#[test]
fn a_dry_run_shows_it_and_a_token_without_the_permission_is_told_so() {
    let job = Job::with_project(PROJECT);
    job.results(&[failed("a")]).nightly(&["--dry-run"]).exits(1).says("Would open the issue \"Benchmarks are failing");
    assert!(job.github.writes().is_empty());
    lacks(&job.repo.git(&["for-each-ref"]), "bench-action");
    job.github.read_only();
    job.nightly(&["--fail-on=never"]).exits(3).says("give the job `issues: write`");
}

#[test]
fn a_post_that_github_finishes_late_leaves_no_second_issue_open() {
    let job = Job::with_project(PROJECT);
    job.github.fail("POST", "/issues", 1, Fault::FinishedAfter(2));
    job.results(&[failed("a")]).nightly(&[]).exits(1);
    assert_eq!(states(&job), ["open"]);

    let late = job.github.issues().remove(0);
    job.github.data().add_issue(BOT, &late);
    job.nightly(&[]).exits(1);
    assert_eq!(states(&job), ["open", "closed"]);
    has(&body(&job), "Duplicate of #1001");
}
