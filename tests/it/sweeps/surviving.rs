//! A sweep survives its cases, its server, and a kill.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{of_metrics, outcomes, serving, trace, upset};
use crate::support::{Exits, Repo, process::Background};

fn sweep(keys: &str) -> Repo {
    serving(&format!(
        "{keys}\nmetrics: {{latency: {{gate: true}}}}\nphases:\n  \
         - {{name: warm, run: '$GET 127.0.0.1:$BENCH_PORT/warm', results: none}}\n  \
         - {{name: speed, cases: {{clients: [1, 2, 3]}}, run: 'CLIENT'}}"
    ))
}

#[test]
fn a_server_that_dies_sickens_or_hangs_is_restarted_and_warmed_and_the_case_retried() {
    for (event, words) in [("die", "exited with code 9"), ("sicken", "no longer ready"), ("hang", "did not end within")]
    {
        let repo = sweep("retries: 1\ntimeout: 10s");
        upset(&repo, &format!("{event}-once-at-2"));
        repo.bench(&["run"]).exits(0).says(words).says("tried again after a restart");
        assert_eq!(trace(&repo, "head"), "start warm 1 2 start warm 2 3", "{event}");
        assert_eq!(outcomes(&repo.result("a")), "passed:1 passed:1 passed:2 passed:1");
        assert!(repo.read("bench-results/summary.md").contains("clients=2"));
    }
}

#[test]
fn the_cases_that_passed_are_judged_reported_and_recorded_while_the_check_fails() {
    let repo = sweep("");
    upset(&repo, "die-at-2");
    repo.bench(&["run"]).exits(1).says("with speed, clients=2: the service exited with code 9").says("30.0 ms");
    let result = repo.result("a");
    assert_eq!(outcomes(&result), "passed:1 passed:1 failed:1 passed:1");
    assert_eq!(
        (&result["status"], &result["partial"], &result["log_tail"]),
        (&json!("failed"), &json!(true), &json!("out of memory"))
    );
    repo.bench(&["report", "--record=history"]).exits(1).says("30.0 ms");

    repo.commit(&[("slow-at-3", "")]);
    repo.bench(&["run", "--all", "--base=HEAD~1"]).exits(1).never_says("no longer reports");
    assert_eq!(of_metrics(&repo.result("a"), "speed/latency", "verdict")[1], "regressed");
}

#[test]
fn a_case_that_fails_only_on_the_base_is_not_compared_and_the_rest_are() {
    let repo = sweep("compare: paired\nbudget: 10 runs");
    repo.commit(&[("die-at-2", "")]);
    std::fs::remove_file(repo.root.join("die-at-2")).unwrap();
    repo.bench(&["run", "--all", "--base=HEAD"]).exits(0).says("on the base, with speed, clients=2");
    let result = repo.result("a");
    assert_eq!(of_metrics(&result, "speed/latency", "verdict"), json!(["unchanged", null, "unchanged"]));
    assert_eq!(result["not_compared"], "base-failed");
}

#[test]
fn a_server_that_does_not_come_back_is_not_started_for_each_case() {
    let repo = serving("cases: {clients: [1, 2, 3, 4]}\nrun: CLIENT || { echo 'exit(3)' > server.py; false; }");
    upset(&repo, "die-at-2");
    repo.bench(&["run"]).exits(1).says("with clients=3 and clients=4: the service exited with code 3");
    assert_eq!(outcomes(&repo.result("a")), "passed:1 failed:1 failed:1 failed:0");
}

#[test]
fn resuming_repeats_nothing_that_had_finished_unless_the_code_has_changed() {
    let repo = sweep("");
    upset(&repo, "hang-once-at-3");
    Background::until(&mut repo.bench(&["run"]), &repo, "../hanging").end_with(Signal::SIGKILL);
    for _ in 0..2 {
        repo.bench(&["run", "--resume"]).exits(0).says("10.0 ms").says("30.0 ms");
        assert_eq!(trace(&repo, "head"), "start warm 1 2 3 start warm 3");
    }
    repo.write("server.py", repo.read("server.py") + "\n");
    repo.bench(&["run", "--resume"]).exits(0).says("starts afresh");
    assert!(trace(&repo, "head").ends_with("3 start warm 1 2 3"));
}

#[test]
fn resuming_tries_a_failed_case_again() {
    let repo = sweep("");
    upset(&repo, "die-once-at-1");
    repo.bench(&["run"]).exits(1);
    repo.bench(&["run", "--resume"]).exits(0);
    assert_eq!(trace(&repo, "head"), "start warm 1 start warm 2 3 start warm 1");
}

#[test]
fn the_runs_that_are_kept_count_in_the_time_and_so_in_the_cost() {
    let repo =
        crate::running::one("cases: {n: [1, 2]}\nrun: if [ {{ n }} = 1 ]; then sleep 2; else test -e ../mended; fi");
    repo.bench(&["run"]).exits(1);
    repo.write("../mended", "");
    repo.bench(&["run", "--resume"]).exits(0);
    assert!(repo.result("a")["seconds"].as_f64().unwrap() > 2.0);
}

#[test]
fn the_limit_on_metrics_holds_over_all_cases() {
    let repo = crate::running::one(
        "cases: {n: [1, 2, 3]}\nresults: csv\nrun: touch ran-{{ n }}; echo name,value; seq -f m%g,1 25001",
    );
    repo.bench(&["run"]).exits(1).says("over all cases, there are more than the limit of 50,000 metrics");
    assert!(!repo.root.join("ran-3").exists());
}
