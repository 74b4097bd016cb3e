//! What the base is, and that it differs from the head only by the change.

mod cases;
mod checkout;
mod containers;
mod definitions;
mod git;
mod harness;
mod lfs;
mod siblings;

use serde_json::Value;

use crate::{
    running::metric,
    support::{Exits, Repo},
};

/// A benchmark whose one metric, `cost`, is what `command` prints. It is exact, so one pair decides.
fn costing(command: &str) -> String {
    format!(
        "run: |\n  echo cost=$({command})B\nresults: {{pattern: 'cost=(?<cost>\\S+)'}}\nmetrics: {{cost: {{exact: true}}}}\n"
    )
}

/// A repository that has `files` on `main`, and is on a branch of its own.
fn branched(files: &[(&str, &str)]) -> Repo {
    let repo = Repo::with(files);
    repo.git(&["switch", "--quiet", "--create", "feature"]);
    repo
}

const AGAINST_MAIN: [&str; 6] = ["run", "--all", "--base", "main", "--fail-on", "never"];

#[track_caller]
fn compare(repo: &Repo) {
    repo.bench(&AGAINST_MAIN).exits(0);
}

/// Returns the `cost` of the base and of the head.
#[track_caller]
fn costs(repo: &Repo, id: &str) -> [f64; 2] {
    let result = repo.result(id);
    let cost = metric(&result, "cost");
    [&cost["baseline"]["value"], &cost["value"]].map(|value| value.as_f64().unwrap_or_else(|| panic!("{result:#}")))
}

fn warnings(repo: &Repo, id: &str) -> String {
    let result = repo.result(id);
    result["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str).collect::<Vec<_>>().join("\n")
}

#[track_caller]
fn assert_warns(repo: &Repo, id: &str, words: &str) {
    let warnings = warnings(repo, id);
    assert!(warnings.contains(words), "expected {words:?} in {warnings:?}");
}
