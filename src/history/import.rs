//! History from elsewhere: github-action-benchmark's `data.js` or its JSON, and our own export. No I/O.

use anyhow::{Context, Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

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

/// Our own limit on the values of all runs in one file, which are held in memory.
const MAX_VALUES: usize = 1_000_000;

/// A run takes as much memory as this many values, even if it has none.
const VALUES_PER_RUN: usize = 4;

const NOT_THEIRS: &str = "it is cut short, or not as github-action-benchmark writes it";

#[derive(Debug, Default)]
pub struct Imported {
    /// Those from github-action-benchmark have no branch.
    pub records: Vec<Record>,
    /// Runs that failed or hold no number.
    pub skipped: usize,
    /// The metrics whose value was left out of some run, as it is no number.
    pub unread: IndexSet<String>,
}

#[derive(Deserialize)]
struct Data<'a> {
    #[serde(borrow)]
    entries: IndexMap<String, Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
struct Run {
    #[serde(default)]
    commit: Commit,
    /// In milliseconds.
    date: i64,
    tool: Option<String>,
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
    let mut unread = IndexSet::new();
    let runs = match script {
        Some((_, json)) => suites(json.trim_end().trim_end_matches(';'), &mut unread)?,
        None if formats::count_stored(first_line).is_err()
            || serde_json::from_str::<BenchResult>(first_line).is_ok() =>
        {
            lines(&text)?
        }
        None if text.trim_start().starts_with('{') && text.contains("\"entries\"") => suites(&text, &mut unread)?,
        None => bail!("it is not github-action-benchmark's `data.js` or its JSON, nor what `history export` writes"),
    };
    let total = runs.len();
    let is_whole = |Record { result, .. }: &Record| result.status == Status::Passed && !result.metrics.is_empty();
    let records: Vec<_> = runs.into_iter().filter(is_whole).collect();
    Ok(Imported { skipped: total - records.len(), records, unread })
}

/// Refuses stored runs that are past a limit, before any is read.
fn check_size<'a>(runs: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut values = 0;
    for run in runs {
        values += formats::count_stored(run).context("in one run")?.max(VALUES_PER_RUN);
        ensure!(values <= MAX_VALUES, "its runs hold more than the limit of 1,000,000 values; import it in parts");
    }
    Ok(())
}

fn lines(text: &str) -> Result<Vec<Record>> {
    let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    check_size(lines.clone().map(|(line, _)| line))?;
    let records = lines.map(|(line, number)| Record::parse(line.as_bytes()).with_context(|| format!("line {number}")));
    records.map(|record| record.map(|record| Record::new(&record.result, record.committed))).collect()
}

fn suites(json: &str, unread: &mut IndexSet<String>) -> Result<Vec<Record>> {
    let data: Data = serde_json::from_str(json).context(NOT_THEIRS)?;
    let runs = data.entries.iter().flat_map(|(suite, runs)| runs.iter().map(move |run| (suite, run.get())));
    check_size(runs.clone().map(|(_, run)| run))?;
    let mut read = |suite, run| record(suite, &serde_json::from_str(run).context(NOT_THEIRS)?, unread);
    runs.map(|(suite, run)| read(suite, run).with_context(|| format!("the suite `{suite}`"))).collect()
}

fn record(suite: &str, run: &Run, unread: &mut IndexSet<String>) -> Result<Record> {
    let (tool, mut metrics) = metrics(run)?;
    unread.extend(metrics.extract_if(.., |metric| !metric.value.is_finite()).map(|metric| metric.name));
    let mut info = IndexMap::from([(TOOL.to_owned(), tool.into())]);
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
        metrics,
        ..BenchResult::default()
    };
    let committed = run.commit.timestamp.as_ref().and_then(|time| time.parse().ok());
    Ok(Record::new(&result, committed.or(Some(started))))
}

/// Returns the tool of a run, and its metrics.
fn metrics(run: &Run) -> Result<(&str, Vec<Metric>)> {
    let benches = run.benches.iter().map(|bench| StoredBench {
        name: &bench.name,
        value: bench.value.as_f64().or_else(|| bench.value.as_str()?.trim().parse().ok()).unwrap_or(f64::NAN),
        unit: bench.unit.as_deref().unwrap_or_default(),
        extra: bench.extra.as_str().unwrap_or_default(),
    });
    let benches: Vec<_> = benches.collect();
    let advice = "make its `tool` `customSmallerIsBetter` or `customBiggerIsBetter`";
    let tool = match run.tool.as_deref().or_else(|| formats::tool_of(&benches)) {
        Some(tool) => tool,
        None if benches.is_empty() => return Ok(Default::default()),
        None => bail!("a run names no tool, and its units do not tell which way is better; {advice}"),
    };
    let metrics = formats::from_github_action_benchmark(tool, &benches);
    Ok((tool, metrics.with_context(|| format!("there is no format `{tool}`; {advice}"))?))
}
