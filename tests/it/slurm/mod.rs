//! Benchmarks on a real Slurm.

pub mod cluster;
mod containers;
mod detached;
mod ending;
mod example;
mod running;
mod settings;
mod suites;

use serde_json::Value;

use self::cluster::Cluster;
use crate::support::Repo;

/// A repository whose only benchmark, `a`, is `definition`.
fn repo_with(definition: &str) -> Repo {
    Repo::with(&[("benchmarks/a.yaml", definition)])
}

#[track_caller]
fn value(result: &Value, name: &str) -> f64 {
    let metric = result["metrics"].as_array().unwrap().iter().find(|metric| metric["name"] == name);
    metric.unwrap_or_else(|| panic!("no {name} in {result:#}"))["value"].as_f64().unwrap()
}

/// How many folders and tickets of jobs are in the default place.
fn leftovers(repo: &Repo) -> usize {
    std::fs::read_dir(repo.beside(".local/state/bench-action/slurm")).unwrap().count()
}
