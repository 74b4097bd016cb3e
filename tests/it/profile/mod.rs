//! `profile`

mod difference;
mod flame_graph;
mod programs;
mod reading;
mod running;

use std::io::Cursor;

use bench_action::{
    model::{metric::Metric, profile::Profile, secrets::Masker},
    profile::{self, CallTree, Difference, Side},
};

fn difference(base: &[u8], head: &[u8], metrics: &[&Metric]) -> anyhow::Result<Difference> {
    let mut tree = CallTree::new(Masker::default());
    profile::read(&mut Cursor::new(base), None, Side::Base, &mut tree)?;
    profile::read(&mut Cursor::new(head), None, Side::Head, &mut tree)?;
    Difference::new(tree, metrics)
}

fn names(profile: &Profile) -> Vec<&str> {
    profile.rows.iter().map(|row| &*row.name).collect()
}

/// The functions in a `result.json`.
#[track_caller]
fn rows(result: &serde_json::Value) -> Vec<&str> {
    let rows = result["profile"]["rows"].as_array().unwrap_or_else(|| panic!("no profile in {result:#}"));
    rows.iter().map(|row| row["name"].as_str().unwrap()).collect()
}
