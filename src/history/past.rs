//! What history holds for one benchmark. No I/O.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{record::Record, setup::Setup};
use crate::{
    formats,
    judge::{Key, Records, Series},
    model::{metric::Metric, result::BenchResult},
};

/// The recorded runs that one result is compared with.
#[derive(Debug, Clone, Default)]
pub enum Past {
    /// Nothing was recorded.
    #[default]
    Nothing,
    /// It was recorded only on other hardware or for another workload.
    Unlike { why: String, newest: Vec<Metric> },
    /// Oldest first.
    Runs(Vec<Record>),
}

impl Past {
    pub(super) fn of(records: Vec<Record>) -> Self {
        if records.is_empty() { Self::Nothing } else { Self::Runs(records) }
    }

    pub(super) fn unlike(result: &BenchResult, other: Record) -> Self {
        let why = if other.is_imported() {
            "its history was imported, and only `run --from` without overrides carries that on".to_owned()
        } else {
            format!("recorded only with {}", Setup::of(result).differences(&Setup::of(&other.result)).join("; "))
        };
        Self::Unlike { why, newest: other.result.metrics }
    }

    /// Returns each metric's series, with the imported ones under the names that they have among `current`.
    pub fn records_for(self, current: &[Metric]) -> Records {
        match self {
            Self::Nothing => Records::Empty,
            Self::Unlike { why, newest } => Records::Incomparable { why, newest },
            Self::Runs(records) => {
                let newest = records.last().filter(|newest| !newest.is_imported());
                let newest = newest.map(|newest| newest.result.metrics.clone()).unwrap_or_default();
                Records::Comparable { series: series(records, current), newest }
            }
        }
    }
}

fn series(records: Vec<Record>, current: &[Metric]) -> HashMap<Key, Series> {
    let imported = records.iter().filter(|record| record.is_imported()).flat_map(|record| &record.result.metrics);
    let names = formats::later_names(
        records.iter().rev().find_map(Record::imported_tool).unwrap_or_default(),
        &imported.map(|metric| metric.name.as_str()).collect(),
        &current.iter().map(|metric| metric.name.as_str()).collect(),
    );
    let mut all: HashMap<Key, Series> = HashMap::new();
    for mut metrics in records.into_iter().map(|record| record.result.metrics) {
        for metric in &mut metrics {
            names.get(&metric.name).inspect(|name| metric.name.clone_from(name));
        }
        let metrics = Key::all(&metrics).into_iter().zip(metrics);
        for (key, metric) in metrics.filter(|(_, metric)| metric.value.is_finite()) {
            let series = all.entry(key).or_default();
            if series.unit != metric.unit {
                *series = Series { unit: metric.unit, values: Vec::new() };
            }
            series.values.push(metric.value);
        }
    }
    all
}

/// One benchmark's recent runs on every kind of machine, for a job whose hardware is unknown until it starts.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Snapshot {
    /// Setup by setup, each oldest first, and the most recently used setup last.
    pub(super) runs: Vec<BenchResult>,
}

impl Snapshot {
    /// Returns the runs that `result` is compared with, now that its machine is known.
    pub fn past(&self, result: &BenchResult) -> Past {
        let (key, record) = (Setup::key_of(result), |run: &BenchResult| Record::new(run, None));
        let same: Vec<_> = self.runs.iter().filter(|run| Setup::key_of(run) == key).map(record).collect();
        match self.runs.last() {
            Some(other) if same.is_empty() => Past::unlike(result, record(other)),
            _ => Past::of(same),
        }
    }
}
