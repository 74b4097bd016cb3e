//! `bisect` and `history backfill`, on real repositories. `simulation/bisection.rs` has the error rates.

mod backfill;
mod commits;
mod following;
mod platforms;
mod resuming;

use std::process::Command;

use serde_json::Value;

use crate::support::{Exits, Repo};

/// Its `setup` builds the file `cost` and notes that in `~/builds`, and its `run` reports what was built.
const COSTING: &str = r#"setup: cp cost built && echo $BENCH_COMMIT >> $HOME/builds
run: |
  echo $BENCH_COMMIT >> $HOME/runs
  printf '[{"name": "cost", "value": %s, "unit": "ms"}]' $(cat built)
results: json
"#;

const EXACT: &str = "metrics: {cost: {exact: true}}\n";

const FILE: &str = "benchmarks/a.yaml";

/// A repository whose benchmark has the further `keys`, with a commit for each of `costs`. An empty one does not build.
fn history(keys: &str, costs: &[&str]) -> (Repo, Vec<String>) {
    let repo = Repo::with(&[(FILE, &format!("{COSTING}{keys}"))]);
    let commits = costs.iter().map(|cost| commit(&repo, cost)).collect();
    (repo, commits)
}

fn commit(repo: &Repo, cost: &str) -> String {
    repo.write("cost", cost);
    if cost.is_empty() {
        std::fs::remove_file(repo.root.join("cost")).unwrap();
    }
    repo.commit(&[])
}

/// Ten commits, of which the one at `culprit` raises the cost from 100 to 120.
fn step_at(culprit: usize) -> Vec<&'static str> {
    (0..10).map(|place| if place < culprit { "100" } else { "120" }).collect()
}

fn bisect(repo: &Repo, good: &str) -> Command {
    repo.bench(&["bisect", "--json", "--good", good])
}

#[track_caller]
fn finds(repo: &Repo, good: &str, culprit: &str) -> Value {
    let found = bisect(repo, good).exits(0).json();
    assert_eq!(found["culprit"], culprit, "{found:#}");
    found
}

fn noted(repo: &Repo, file: &str) -> Vec<String> {
    std::fs::read_to_string(repo.beside(file)).unwrap_or_default().lines().map(str::to_owned).collect()
}
