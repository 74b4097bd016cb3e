//! History from elsewhere: github-action-benchmark's `data.js` or its JSON, and our own export. No I/O.

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::record::{IMPORTED, Record, TOOL};
use crate::{
    formats::{self, StoredBench},
    model::{
        metric::Metric,
        result::{self, BenchResult},
        text,
        verdict::Status,
    },
};

/// The key under `info` for a link to an imported commit, which may be another repository's.
pub(super) const COMMIT_URL: &str = "commit-url";

#[derive(Debug, Default)]
pub struct Imported {
    /// Those from github-action-benchmark have no branch.
    pub records: Vec<Record>,
    /// Runs that failed or hold no number.
    pub skipped: usize,
}

#[derive(Deserialize)]
struct Data {
    entries: IndexMap<String, Vec<Run>>,
}

#[derive(Deserialize)]
struct Run {
    #[serde(default)]
    commit: Commit,
    /// In milliseconds.
    date: i64,
    tool: String,
    benches: Vec<Bench>,
}

#[derive(Default, Deserialize)]
struct Commit {
    id: Option<String>,
    timestamp: Option<String>,
    url: Option<String>,
}

#[derive(Deserialize)]
struct Bench {
    name: String,
    /// The custom tools store whatever a script printed.
    #[serde(default)]
    value: Value,
    unit: Option<String>,
    #[serde(default)]
    extra: Value,
}

pub fn read(bytes: &[u8]) -> Result<Imported> {
    let text = text::decode(bytes);
    let script = text.trim_start().strip_prefix("window.BENCHMARK_DATA").and_then(|rest| rest.split_once('='));
    let first_line = text.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    let runs = match script {
        Some((_, json)) => suites(json.trim_end().trim_end_matches(';'))?,
        None if serde_json::from_str::<BenchResult>(first_line).is_ok() => lines(&text)?,
        None if text.trim_start().starts_with('{') && text.contains("\"entries\"") => suites(&text)?,
        None => bail!("it is not github-action-benchmark's `data.js` or its JSON, nor what `history export` writes"),
    };
    let total = runs.len();
    let is_whole = |Record { result, .. }: &Record| result.status == Status::Passed && !result.metrics.is_empty();
    let records: Vec<_> = runs.into_iter().filter(is_whole).collect();
    Ok(Imported { skipped: total - records.len(), records })
}

fn lines(text: &str) -> Result<Vec<Record>> {
    let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    let records = lines.map(|(line, number)| Record::parse(line.as_bytes()).with_context(|| format!("line {number}")));
    records.map(|record| record.map(|record| Record::new(&record.result, record.committed))).collect()
}

fn suites(json: &str) -> Result<Vec<Record>> {
    let data: Data =
        serde_json::from_str(json).context("it is cut short, or not as github-action-benchmark writes it")?;
    let runs = data.entries.iter().flat_map(|(suite, runs)| runs.iter().map(move |run| (suite, run)));
    runs.map(|(suite, run)| record(suite, run).with_context(|| format!("the suite `{suite}`"))).collect()
}

fn record(suite: &str, run: &Run) -> Result<Record> {
    let mut info = IndexMap::from([(TOOL.to_owned(), run.tool.as_str().into())]);
    info.extend(run.commit.url.as_deref().map(|url| (COMMIT_URL.to_owned(), url.into())));
    let started = Timestamp::from_millisecond(run.date).context("a run's `date` is not in milliseconds since 1970")?;
    let result = BenchResult {
        version: result::VERSION,
        id: suite.to_owned(),
        name: suite.to_owned(),
        commit: run.commit.id.clone(),
        info,
        executor: IMPORTED.to_owned(),
        runner: "default".to_owned(),
        started,
        runs: 1,
        metrics: metrics(run)?,
        ..BenchResult::default()
    };
    let committed = run.commit.timestamp.as_ref().and_then(|time| time.parse().ok());
    Ok(Record::new(&result, committed.or(Some(started))))
}

fn metrics(run: &Run) -> Result<Vec<Metric>> {
    let benches = run.benches.iter().map(|bench| StoredBench {
        name: &bench.name,
        value: bench.value.as_f64().or_else(|| bench.value.as_str()?.trim().parse().ok()).unwrap_or(f64::NAN),
        unit: bench.unit.as_deref().unwrap_or_default(),
        extra: bench.extra.as_str().unwrap_or_default(),
    });
    let Some(mut metrics) = formats::from_github_action_benchmark(&run.tool, &benches.collect::<Vec<_>>()) else {
        bail!(
            "there is no format `{}`; change its `tool` to `customSmallerIsBetter` or `customBiggerIsBetter`",
            run.tool
        );
    };
    metrics.retain(|metric| metric.value.is_finite());
    Ok(metrics)
}
