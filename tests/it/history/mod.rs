//! The store, against real repositories.

mod baseline;
mod commands;
mod cost;
mod damaged;
mod dashboard;
mod edits;
mod finding;
mod recording;
mod scale;
mod server;
mod standing;

use bench_action::{
    clients::git::Git,
    config::history::History,
    history::{Query, Recorded, Store},
    judge::{self, Compare, Policy},
    model::{
        metric::Metric,
        result::{BenchResult, Machine},
    },
};
use jiff::Timestamp;

use crate::support::{Exits, Repo};

fn store(repo: &Repo) -> Store {
    Store::open(&Git::new(&repo.root), &History::default(), None).unwrap()
}

/// A run of `gzip` on `main` that took `seconds`, started just now.
fn run(commit: &str, seconds: f64) -> BenchResult {
    BenchResult {
        version: 1,
        id: "gzip".into(),
        name: "gzip".into(),
        commit: Some(commit.into()),
        branch: Some("main".into()),
        workload: "w1".into(),
        runner: "default".into(),
        machine: Machine { cpu: "Xeon".into(), cores: 8, ..Machine::default() },
        started: Timestamp::now(),
        metrics: vec![Metric::new("time", seconds, "s").headline()],
        ..BenchResult::default()
    }
}

fn record(repo: &Repo, results: &[BenchResult]) -> Recorded {
    store(repo).record(results).unwrap()
}

/// `result`'s first metric, screened against the history of `main`.
fn judged(store: &Store, result: BenchResult, base: Option<&str>) -> Metric {
    let records = store
        .past(&result, Query { branch: Some("main"), base, ..Query::default() })
        .unwrap()
        .records_for(&result.metrics);
    judge::conclude_once(Policy { compare: Compare::History, ..Policy::default() }, result.metrics, Some(records))
        .metrics
        .remove(0)
}

fn commit_at(repo: &Repo, date: &str) -> String {
    let mut commit = repo.program("git");
    commit.args(["commit", "--quiet", "--allow-empty", "--message=change"]).env("GIT_COMMITTER_DATE", date).exits(0);
    repo.head()
}

/// The paths of the records on `repo`'s own data branch.
fn records(repo: &Repo) -> Vec<String> {
    let files = repo.git(&["ls-tree", "-r", "--name-only", "bench-data"]);
    files.lines().filter(|path| path.ends_with(".json")).map(str::to_owned).collect()
}

/// Commits `files` to the data branch, as a person or another release would.
fn tamper(repo: &Repo, files: &[(&str, &str)]) {
    repo.git(&["switch", "--quiet", "bench-data"]);
    repo.commit(files);
    repo.git(&["switch", "--quiet", "main"]);
}
