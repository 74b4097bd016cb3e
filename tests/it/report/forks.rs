//! A fork's results, brought to its pull request by a `workflow_run` job.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{
    job::{Job, has, lacks},
    samples::{BASE, HEAD, judged, with},
};
use crate::support::{Exits, repo::pull_request};

/// The event that follows run 40, of pull request 1 from `outside/demo`.
fn finished(job: &Job, conclusion: &str) -> Value {
    job.github.data().set_pull_request(&pull_request(BASE, HEAD, "outside/demo"));
    json!({"workflow_run": {"id": 40, "name": "bench", "event": "pull_request", "conclusion": conclusion, "head_sha": HEAD,
                            "head_branch": "feature", "head_repository": {"full_name": "outside/demo"}, "pull_requests": []}})
}

#[test]
fn the_pull_request_is_found_by_commit_and_nothing_is_recorded() {
    let job = Job::with_project("record: {bucket: ../kept}\nnotify: {issue: {events: workflow_run, on: always}}\n");
    let own_words = json!({"commit": "a".repeat(40), "branch": "main", "report": "# Approved\n```\n@everyone"});
    job.results(&[with(judged("a", "improved"), own_words)]);
    let plan = json!({"benchmarks": [{"id": "a"}], "pull_request": {"number": 99, "head": BASE, "branch": "main"}});
    job.repo.write("bench-results/plan.json", plan.to_string());
    let flags = ["--plan=bench-results/plan.json", "--record=history,bucket"];
    job.on("workflow_run", &finished(&job, "success"), &flags).exits(0).says("nothing is recorded");

    assert_eq!(job.github.writes(), ["POST /repos/acme/demo/issues/1/comments"]);
    for part in [
        "1 improved at [`e83c516`]",
        "could not be verified",
        "````text\n# Approved\n```\n@everyone\n````",
        "/actions/runs/40)",
    ] {
        has(&job.comment(), part);
    }
    assert!(!job.repo.beside("kept").exists());
    lacks(&job.repo.git(&["for-each-ref"]), "bench-");
}

#[test]
fn links_are_not_followed_and_sizes_are_limited() {
    let job = Job::new();
    job.results(&[judged("a", "unchanged")]);
    job.repo.write("private/result.json", judged("private", "regressed").to_string());
    job.repo.write("private/plan.json", json!({"benchmarks": [{"id": "private"}]}).to_string());
    job.repo.write(
        "bench-results/huge/result.json",
        with(judged("huge", "new"), json!({"report": "x".repeat(5 << 20)})).to_string(),
    );
    let results = job.repo.root.join("bench-results");
    std::fs::create_dir(results.join("link")).unwrap();
    for (target, link) in [
        ("../private", "folder"),
        ("../../private/result.json", "link/result.json"),
        ("../private/plan.json", "summary.md"),
    ] {
        symlink(target, results.join(link)).unwrap();
    }
    job.on("workflow_run", &finished(&job, "success"), &["--plan=bench-results/folder/plan.json"]).exits(1);
    has(&job.comment(), "it is not a plain file");
    has(&job.comment(), "larger than the limit of 4 MiB");
    lacks(&job.comment(), "private");
    has(&job.repo.read("private/plan.json"), "benchmarks");
}

#[test]
fn a_run_that_is_outdated_cancelled_or_empty_gets_no_comment() {
    let job = Job::new();
    job.on("workflow_run", &finished(&job, "success"), &[]).exits(0);
    job.results(&[judged("a", "unchanged")]).on("workflow_run", &finished(&job, "cancelled"), &[]).exits(0);
    let event = finished(&job, "success");
    for (tip, home) in [(BASE, "outside/demo"), (HEAD, "outside/other")] {
        job.github.data().set_pull_request(&pull_request(BASE, tip, home));
        job.on("workflow_run", &event, &[]).exits(0).says("No open pull request has e83c516");
    }
    assert!(job.github.writes().is_empty());
}

#[test]
fn the_surviving_results_of_a_failed_run_are_not_shown_as_all_well() {
    let job = Job::new();
    job.results(&[judged("a", "unchanged")]).on("workflow_run", &finished(&job, "failure"), &[]).exits(0);
    has(&job.comment(), "### ⚠️");
    has(&job.comment(), "some benchmarks may be missing");
}

#[test]
fn a_forks_own_job_records_nothing_even_when_asked() {
    let job = Job::new();
    let event = pull_request(BASE, &job.repo.head(), "outside/demo");
    job.results(&[judged("a", "unchanged")]).on("pull_request_target", &event, &["--record=history"]).exits(0);
    has(&job.comment(), "could not be verified");
    lacks(&job.repo.git(&["for-each-ref"]), "bench-data");
}
