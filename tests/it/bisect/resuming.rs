//! Going on after a break.

use std::process::Command;

use nix::sys::signal::Signal;
use serde_json::json;

use super::{COSTING, FILE, bisect, finds, history, noted, step_at};
use crate::support::{
    Exits, Repo,
    process::{Background, alive},
};

/// Makes the fifteenth run of all hang, once, with its process's id in `~/hanging`.
pub fn hang_once(repo: &Repo, keys: &str) {
    let hang = "  if [ $(wc -l < $HOME/runs) = 15 ]; then echo $$ > $HOME/hanging; exec sleep 600; fi\n  printf";
    repo.write(FILE, COSTING.replace("  printf", hang) + keys);
}

/// `command` is broken off by `signal` in the middle of the eighth pair, and run again.
pub fn goes_on_after(signal: Signal, repo: &Repo, command: impl Fn() -> Command, culprit: &str) {
    Background::until(&mut command(), repo, "../hanging").end_with(signal);
    let found = command().exits(0).says("Going on from 14 earlier runs").json();
    assert_eq!((&found["culprit"], &found["runs"]), (&json!(culprit), &json!(noted(repo, "runs").len() - 1)));
    crate::support::wait_until("the hanging run has ended", || alive(&repo.read("../hanging")) == 0);
}

#[test]
fn after_ctrl_c_or_a_kill_it_goes_on_from_what_it_had_measured() {
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let (repo, commits) = history("", &step_at(3));
        hang_once(&repo, "");
        goes_on_after(signal, &repo, || bisect(&repo, &commits[0]), &commits[3]);
    }
}

#[test]
fn a_larger_budget_goes_on_past_a_torn_line_and_an_answer_is_not_reused() {
    let (repo, commits) = history("", &step_at(3));
    let spent = bisect(&repo, &commits[0]).arg("--budget=15 runs").exits(1).json();
    assert!(spent["runs"] == 14 && spent["candidates"].as_array().unwrap().contains(&json!(commits[3])), "{spent:#}");
    for file in walkdir::WalkDir::new(repo.root.join(".git/bench-action")).into_iter().map(Result::unwrap) {
        if file.file_name() == "bisect.log" {
            repo.write(file.path(), repo.read(file.path()) + r#"{"seconds":0.1,"ru"#);
        }
    }
    let runs = finds(&repo, &commits[0], &commits[3])["runs"].as_u64().unwrap() as usize;
    assert_eq!(noted(&repo, "runs").len(), runs);
    bisect(&repo, &commits[0]).exits(0).never_says("Going on");
}
