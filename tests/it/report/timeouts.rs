//! A job that GitHub ends at its `timeout-minutes`, beside one that somebody cancels.

use serde_json::{Value, json};

use super::{
    job::{Job, has, lacks},
    samples::{failed, with},
};
use crate::support::{Exits, github::Fault};

const TIMED_OUT: &str = "The job has exceeded the maximum execution time of 1h0m0s";
const CANCELLED: &str = "The run was canceled by @someone.";

fn cancelled(id: &str) -> Value {
    with(failed(id), json!({"status": "cancelled", "problems": [], "log_tail": null}))
}

fn night() -> Job {
    let job = Job::with_project("notify: {issue: {}}");
    job.results(&[cancelled("a")]);
    job
}

fn issue(job: &Job) -> String {
    job.github.issues().remove(0)["body"].as_str().unwrap().to_owned()
}

#[test]
fn a_timeout_is_called_by_its_name_and_told() {
    let job = night();
    job.github.data().add_job("Benchmarks", Some("cancelled"), &[TIMED_OUT, "The operation was canceled."]);
    job.nightly(&[]).exits(1);
    assert_eq!(job.repo.outputs()["status"], "timed-out");
    has(&issue(&job), "**a** timed out: GitHub ended the job <code>Benchmarks</code> at its <code>timeout-minutes");
}

#[test]
fn a_cancellation_stays_one() {
    let job = night();
    job.github.data().add_job("Benchmarks", Some("cancelled"), &[CANCELLED]);
    job.nightly(&[]).exits(1).says("the run was cancelled");
    assert_eq!((&*job.repo.outputs()["status"], job.github.writes().len()), ("cancelled", 0));
}

#[test]
fn each_benchmark_goes_by_its_own_job() {
    let job = night();
    job.results(&[cancelled("a"), cancelled("b")]);
    let entry = |id| json!({"id": id, "name": format!("{id} (n=1)"), "benchmarks": [id]});
    let plan = job.plan(&["a", "b", "c", "d"], json!({"matrix": {"include": (["a", "b", "c", "d"].map(entry))}}));
    job.github.data().add_job("a (n=1)", Some("cancelled"), &[TIMED_OUT]);
    job.github.data().add_job("run (b, b (n=1), …)", Some("cancelled"), &["The strategy configuration was canceled"]);
    job.github.data().add_job("nightly / c (n=1)", Some("timed_out"), &[]);
    job.nightly(&[&plan]).exits(1);
    for part in ["**a** timed out", "**b** cancelled", "**c** timed out", "**d** missing"] {
        has(&issue(&job), part);
    }
}

#[test]
fn where_github_will_not_say_a_report_that_was_not_itself_cancelled_tells_people() {
    let job = night();
    job.github.fail("GET", "/jobs", 1, Fault::Status(403));
    job.nightly(&[]).exits(1).says("give the job `actions: read` and `checks: read`");
    has(&issue(&job), "most likely at its <code>timeout-minutes");
    lacks(&issue(&job), "timed out");
}

#[test]
fn ci_asks_about_its_own_job() {
    for (annotation, issues) in [(TIMED_OUT, 1), (CANCELLED, 0)] {
        let job = Job::with_project("notify: {issue: {}}");
        job.commit(&[("benchmarks/a.yaml", "run: echo 1 > started; sleep 600")], "Add a benchmark");
        job.github.data().add_job("Benchmarks", None, &[annotation]);
        let mut ci = job.repo.step("schedule", &json!({}), &["ci", "--record=none"]);
        ci.envs(job.github.env()).env("RUNNER_NAME", "runner of Benchmarks");
        crate::support::process::Background::until(&mut ci, &job.repo, "started").end_with(nix::sys::signal::SIGINT);
        assert_eq!(job.github.issues().len(), issues);
    }
}
