//! What the dashboard's script draws.

use serde::Serialize;

use super::{Curves, ProjectLink, curves::Picture};
use crate::{
    history::series::{self, Timeline},
    judge::{self, Threshold},
    model::{
        metric::{Better, median},
        verdict::Verdict,
    },
    report::figures,
};

/// Our choice: a level with fewer runs is too short to estimate its noise, and takes that of its whole series.
const MIN_RUNS_FOR_NOISE: usize = 10;

#[derive(Serialize)]
pub struct Site<'a> {
    name: &'a str,
    url: Option<&'a str>,
    benchmarks: Vec<Benchmark<'a>>,
    curves: Vec<Picture>,
}

#[derive(Serialize)]
struct Benchmark<'a> {
    title: &'a str,
    branch: &'a str,
    setup: &'a str,
    workload: &'a str,
    runs: Vec<Run<'a>>,
    series: Vec<Series<'a>>,
}

#[derive(Serialize)]
struct Run<'a> {
    commit: Option<&'a str>,
    /// In milliseconds.
    time: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<&'a str>,
}

#[derive(Serialize)]
struct Series<'a> {
    title: String,
    unit: &'a str,
    better: Option<Better>,
    gate: bool,
    /// For each value, the index of its run; absent where every run has one.
    runs: Option<&'a [usize]>,
    values: &'a [f64],
    levels: Vec<Level>,
}

/// The stretch of a series between two steps.
#[derive(Serialize)]
struct Level {
    /// The index of its first value.
    start: usize,
    value: f64,
    /// A run's standard deviation, as a fraction; absent where it says nothing.
    noise: Option<f64>,
    /// Of the step that led here.
    change: Option<String>,
    verdict: Option<Verdict>,
}

impl<'a> Site<'a> {
    pub fn of(timeline: &'a Timeline, curves: &Curves, home: &'a ProjectLink, threshold: Option<Threshold>) -> Self {
        let benchmarks = timeline.benchmarks.iter().map(|benchmark| Benchmark::of(benchmark, threshold)).collect();
        Self { name: &home.name, url: home.url.as_deref(), benchmarks, curves: curves.pictures() }
    }
}

impl<'a> Benchmark<'a> {
    fn of(benchmark: &'a series::Benchmark, threshold: Option<Threshold>) -> Self {
        let series::Benchmark { title, branch, setup, workload, runs, series, .. } = benchmark;
        let run = |run: &'a series::Run| Run {
            commit: run.commit.as_deref(),
            time: run.time.as_millisecond(),
            url: run.url.as_deref(),
        };
        let series = series.values().map(|series| Series {
            title: series.metric.title(),
            unit: &series.metric.unit,
            better: series.metric.better,
            gate: series.metric.gate,
            runs: (series.runs.len() < runs.len()).then_some(&series.runs),
            values: &series.values,
            levels: levels(series, threshold.unwrap_or_else(|| Threshold::of(&series.metric))),
        });
        Self { title, branch, setup, workload, runs: runs.iter().map(run).collect(), series: series.collect() }
    }
}

fn levels(series: &series::Series, threshold: Threshold) -> Vec<Level> {
    let steps = series.steps(Some(threshold));
    let overall = std::cell::LazyCell::new(|| judge::noise(&series.values, threshold));
    let ends = steps.iter().map(|step| step.at).chain([series.values.len()]);
    let level = |(step, end): (Option<&judge::Step>, usize)| {
        let start = step.map_or(0, |step| step.at);
        let values = &series.values[start..end];
        let noise = if values.len() < MIN_RUNS_FOR_NOISE { *overall } else { judge::noise(values, threshold) };
        Level {
            start,
            value: median(values),
            noise: (noise < 1.0 && values.len() > 2).then_some(noise),
            change: step.map(|step| judge::change(step.before, step.after).map_or("from 0".into(), figures::percent)),
            verdict: step.and_then(|step| series.verdict_on(step)),
        }
    };
    std::iter::once(None).chain(steps.iter().map(Some)).zip(ends).map(level).collect()
}
