//! `history backfill`

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{COSTING, FILE, commit, history, noted, step_at};
use crate::support::{Exits, Repo, github::FakeGitHub, process::Background};

fn records(repo: &Repo) -> Vec<Value> {
    repo.bench(&["history", "export"]).exits(0).stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn recorded_commits(repo: &Repo) -> Vec<String> {
    records(repo).iter().map(|record| record["commit"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn it_goes_coarse_to_fine_and_skips_what_is_recorded_or_does_not_build() {
    let (repo, commits) = history("", &["1", "100", "100", "", "100", "100", "120", "120", "120", "120"]);
    let range = format!("{}..", commits[0]);
    repo.bench(&["history", "backfill", &range, "--max-commits=3"]).exits(0).says("Recorded 3 runs of `main`");
    let ran = repo.bench(&["history", "backfill", &range]).exits(0).says("Recorded 5 runs");
    ran.says("Skipped 3 that were recorded before. Skipped 1 that could not be measured.");
    assert_eq!(noted(&repo, "builds"), [9, 1, 5, 7, 8, 6, 4, 2].map(|at| commits[at].clone()));
    assert_eq!(recorded_commits(&repo), [1, 2, 4, 5, 6, 7, 8, 9].map(|at| commits[at].clone()));
    assert_eq!(repo.git(&["status", "--porcelain", "--ignored"]), "");

    let changes = repo.bench(&["history", "changes", "--json"]).exits(0).json();
    assert_eq!([&changes[0]["from"], &changes[0]["to"]], [&commits[5], &commits[6]]);
}

#[test]
fn commits_from_before_the_benchmark_start_its_series_and_bisect_follows_their_step() {
    let repo = Repo::with(&[]);
    let commits: Vec<_> = (0..15).map(|at| commit(&repo, if at < 8 { "100" } else { "150" })).collect();
    repo.commit(&[(FILE, COSTING)]);
    repo.bench(&["history", "backfill", "HEAD~16..main", "--max-commits=6"]).exits(0);
    assert_eq!(repo.bench(&["bisect", "--json"]).exits(0).json()["culprit"], commits[8]);

    repo.bench(&["run", "--all"]).exits(0);
    let metric = &repo.result("a")["metrics"][0];
    assert_eq!([&metric["baseline"]["from"], &metric["baseline"]["value"]], [&json!("history"), &json!(0.15)]);
}

#[test]
fn in_a_workflow_it_deepens_the_checkout_and_alerts_nobody() {
    let (origin, commits) = history("metrics: {cost: {max: 110ms}}", &step_at(5)[3..7]);
    origin.commit(&[(".github/bench.yaml", "notify: {issue: {}}")]);
    let (checkout, github) = (origin.checkout("main"), FakeGitHub::start());
    let mut step = checkout.step("workflow_dispatch", &json!({}), &["history", "backfill", "HEAD"]);
    step.envs(github.env()).exits(0).says("Recorded 5 runs of `main`");
    assert_eq!((&recorded_commits(&origin)[..4], github.writes()), (&commits[..], Vec::new()));
    assert!(records(&origin).iter().all(|record| record.get("verdict").is_none()));
}

#[test]
fn what_was_measured_before_a_signal_is_recorded() {
    let (repo, commits) = history("", &["1"; 5]);
    let hang = "  if [ $(wc -l < $HOME/runs) = 3 ]; then echo $$ > $HOME/hanging; exec sleep 600; fi\n  printf";
    repo.write(FILE, COSTING.replace("  printf", hang));
    let mut running = Background::until(&mut repo.bench(&["history", "backfill", "HEAD~5.."]), &repo, "../hanging");
    assert_eq!(running.end_with(Signal::SIGINT), Some(1));
    assert_eq!(recorded_commits(&repo), [0, 4].map(|at| commits[at].clone()));
}

#[test]
fn a_record_with_other_values_set_is_of_another_series() {
    let (repo, _) = history("vars: {size: 1}", &["1"]);
    for (flags, count) in [(&["--set=size=2"][..], 1), (&[], 1), (&["--set=size=2"], 0)] {
        repo.bench(&["history", "backfill", "HEAD~1.."]).args(flags).exits(0).says(&format!("Recorded {count} run"));
    }
}

#[test]
fn a_range_that_gives_nothing_is_no_success() {
    let (repo, _) = history("", &["", ""]);
    let backfill = |range| repo.bench(&["history", "backfill", range]);
    backfill("main..HEAD~1").exits(2).says("has no commit; write the older end first");
    backfill("HEAD~1...main").exits(2).says("two dots");
    backfill("HEAD~2..").exits(1).says("Recorded 0 runs");
}
