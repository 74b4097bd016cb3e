//! Reading tools' output.

mod command;
pub mod damage;
mod fixtures;
mod foresight;
mod general;
mod imported;
mod invalid;
mod limits;
mod mistakes;
mod namesakes;
mod other_forms;
mod through_run;

use std::path::{Path, PathBuf};

use bench_action::{
    formats::{self, Parsed, Reading},
    model::metric::Metric,
};

fn fixture_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/formats").join(path)
}

fn fixture(path: &str) -> String {
    std::fs::read_to_string(fixture_path(path)).unwrap()
}

#[track_caller]
fn read(format: &str, text: &str) -> Parsed {
    read_with(&Reading::named(format).unwrap(), text)
}

#[track_caller]
fn read_with(reading: &Reading, text: &str) -> Parsed {
    formats::read(text.as_bytes(), reading).unwrap()
}

/// The error for output that holds nothing to read.
#[track_caller]
fn refusal(reading: &Reading, text: &str) -> String {
    formats::read(text.as_bytes(), reading).unwrap_err().to_string()
}

fn settings(json: serde_json::Value) -> Reading {
    serde_json::from_value(json).unwrap()
}

/// A metric on one line, with a `*` if it gates: `*parse = 9.9e-7 s, lower`.
fn line(metric: &Metric) -> String {
    let rounded = |value: f64| format!("{:?}", format!("{value:.9e}").parse::<f64>().unwrap());
    let mut line = format!("{}{} = {}", if metric.gate { "*" } else { "" }, metric.name, rounded(metric.value));
    line.extend((!metric.unit.is_empty()).then(|| format!(" {}", metric.unit)));
    line.extend(metric.stderr.map(|error| format!(" ± {error}")));
    line.extend(metric.better.map(|better| format!(", {better:?}").to_lowercase()));
    line.extend((metric.samples.len() > 1).then(|| format!(", {} samples", metric.samples.len())));
    line
}

/// The metrics of a valid run.
#[track_caller]
fn lines(parsed: &Parsed) -> Vec<String> {
    assert_eq!(parsed.problems, [""; 0]);
    parsed.metrics.iter().map(line).collect()
}

fn headlines(parsed: &Parsed) -> Vec<&str> {
    parsed.metrics.iter().filter(|metric| metric.gate).map(|metric| metric.name.as_str()).collect()
}
