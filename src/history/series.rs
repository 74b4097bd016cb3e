//! Records sorted into series, and the steps in each. No I/O.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use jiff::Timestamp;

use super::{
    import::COMMIT_URL,
    layout,
    record::{IMPORTED, Record},
    setup::Setup,
};
use crate::{
    formats,
    judge::{self, Key, Step, Threshold},
    model::{
        metric::{Better, Metric},
        result::BenchResult,
        secrets::Masker,
        verdict::Verdict,
    },
};

/// Everything recorded. Add records in order of time, and then [`finish`](Self::finish).
#[derive(Debug, Default)]
pub struct Timeline {
    pub benchmarks: Vec<Benchmark>,
    /// By branch, benchmark and setup.
    indices: HashMap<[String; 3], usize>,
}

/// The comparable runs of one benchmark on one branch.
#[derive(Debug, Default)]
pub struct Benchmark {
    pub title: String,
    pub branch: String,
    /// The kind of machine, and any overrides.
    pub setup: String,
    pub workload: String,
    pub runs: Vec<Run>,
    pub series: IndexMap<(Key, String), Series>,
    /// Its runs are all imported, and none has carried them on yet.
    is_imported: bool,
    imported_tool: String,
    imported_names: HashSet<String>,
    /// Those of the newest run that was not imported.
    current_names: HashSet<String>,
}

#[derive(Debug)]
pub struct Run {
    pub commit: Option<String>,
    /// When it ran, which for a nightly run may be long after the commit.
    pub time: Timestamp,
    /// Where an imported run says that its commit is.
    pub url: Option<String>,
}

#[derive(Debug, Default)]
pub struct Series {
    /// The newest, for its name, unit, direction and threshold.
    pub metric: Metric,
    /// For each value, the index of its run.
    pub runs: Vec<usize>,
    pub values: Vec<f64>,
}

impl Timeline {
    pub fn add(&mut self, record: Record) {
        let index = self.index_of(&record);
        let is_imported = record.is_imported();
        let benchmark = &mut self.benchmarks[index];
        benchmark.note_names(&record);
        let result = record.result;
        let url = result.info.get(COMMIT_URL).and_then(|url| url.as_str()).filter(|_| is_imported);
        benchmark.runs.push(Run { commit: result.commit, time: result.started, url: url.map(str::to_owned) });
        let keys = Key::all(&result.metrics);
        benchmark.follow_renamed(&keys, &result.metrics);
        for (key, metric) in keys.into_iter().zip(result.metrics) {
            if metric.value.is_finite() {
                let series = benchmark.series.entry((key, metric.unit.clone())).or_default();
                series.runs.push(benchmark.runs.len() - 1);
                series.values.push(metric.value);
                series.metric = metric;
            }
        }
    }

    /// Joins each imported series to the one that carries it on under a longer name.
    pub fn finish(mut self) -> Self {
        self.benchmarks.iter_mut().for_each(Benchmark::join_renamed);
        self
    }

    /// Returns the index of the record's benchmark, adding one if need be. Imported runs belong to the first setup that
    /// carries them on, and a record that continues another name or workload joins that one's runs.
    fn index_of(&mut self, record: &Record) -> usize {
        let result = &record.result;
        let key =
            |setup: &str| [result.branch.clone().unwrap_or_default(), layout::benchmark_folder(result), setup.into()];
        let own = key(&Setup::key_of(result));
        if let Some(index) = self.indices.get(&own) {
            return *index;
        }
        let imports = self.indices.get(&key(IMPORTED)).copied();
        let imports =
            imports.filter(|index| self.benchmarks[*index].is_imported && Setup::of(result).continues_imports());
        let continued = result.continues.iter().find_map(|earlier| {
            let setup = Setup::key_with(result, earlier.workload.as_ref()?);
            self.indices.get(&[own[0].clone(), earlier.folder.clone(), setup]).copied()
        });
        let index = continued.or(imports).unwrap_or_else(|| {
            self.benchmarks.push(Benchmark::default());
            self.benchmarks.len() - 1
        });
        self.benchmarks[index].name_after(result, record.is_imported());
        self.indices.insert(own, index);
        index
    }
}

impl Benchmark {
    fn name_after(&mut self, result: &BenchResult, is_imported: bool) {
        self.title = result.title();
        self.branch = result.branch.clone().unwrap_or_default();
        self.setup = if is_imported { IMPORTED.to_owned() } else { Setup::of(result).label() };
        self.workload = result.workload.clone();
        self.is_imported = is_imported;
    }

    fn note_names(&mut self, record: &Record) {
        let names = record.result.metrics.iter().map(|metric| metric.name.clone());
        if let Some(tool) = record.imported_tool() {
            self.imported_tool = tool.to_owned();
            self.imported_names.extend(names);
        } else if self.workload.is_empty() {
            self.current_names = names.collect();
        }
    }

    /// Moves each series of the run before the newest to the key that its metric has among `metrics`.
    fn follow_renamed(&mut self, keys: &[Key], metrics: &[Metric]) {
        let place = |at: usize| (keys[at].clone(), metrics[at].unit.clone());
        if (0..metrics.len()).all(|at| metrics[at].origin.is_none() || self.series.contains_key(&place(at))) {
            return;
        }
        let previous = self.runs.len().checked_sub(2);
        let open = self.series.values().enumerate().filter(|(_, series)| series.runs.last().copied() == previous);
        let (indices, earlier): (Vec<_>, Vec<_>) = open.map(|(index, series)| (index, series.metric.clone())).unzip();
        for (index, heir) in indices.into_iter().zip(judge::successors(&earlier, metrics, &Masker::default())) {
            if let Some(heir) = heir.filter(|heir| metrics[*heir].unit == self.series[index].metric.unit) {
                // It fails only if that key has a series already, which then goes on.
                let _ = self.series.replace_index(index, place(heir));
            }
        }
    }

    fn join_renamed(&mut self) {
        let [imported, current] =
            [&self.imported_names, &self.current_names].map(|names| names.iter().map(String::as_str).collect());
        let names = formats::renamed_metrics(&self.imported_tool, &imported, &current);
        let keys: HashMap<_, _> =
            self.series.iter().map(|((key, _), series)| (series.metric.name.clone(), key.clone())).collect();
        for ((mut key, unit), mut series) in std::mem::take(&mut self.series) {
            if let Some(name) = names.get(&series.metric.name) {
                series.metric.name.clone_from(name);
                key = keys.get(name).cloned().unwrap_or(key);
            }
            self.series.entry((key, unit)).or_default().merge(series);
        }
    }
}

impl Series {
    fn merge(&mut self, other: Self) {
        if other.runs.last() > self.runs.last() {
            self.metric = other.metric;
        }
        let own = self.runs.drain(..).zip(self.values.drain(..));
        let mut points: Vec<_> = own.chain(other.runs.into_iter().zip(other.values)).collect();
        points.sort_by_key(|(run, _)| *run);
        (self.runs, self.values) = points.into_iter().unzip();
    }

    /// Finds the steps of at least `threshold`; by default, the metric's own.
    pub fn steps(&self, threshold: Option<Threshold>) -> Vec<Step> {
        judge::steps(&self.values, threshold.unwrap_or_else(|| Threshold::of(&self.metric)))
    }

    /// Returns whether the step regressed or improved, or `None` where neither way is better.
    pub fn verdict_on(&self, step: &Step) -> Option<Verdict> {
        let is_worse = |better| (step.after > step.before) == (better == Better::Lower);
        self.metric.better.map(|better| if is_worse(better) { Verdict::Regressed } else { Verdict::Improved })
    }
}
