//! What history holds for one benchmark, as the judge needs it.

use std::collections::{HashMap, HashSet};

use super::{few_runs::Prior, level::RecordedLevel, runs::Key, threshold::Threshold};
use crate::model::metric::Metric;

/// How many recorded values are shown beside a metric: what fits a table's cell.
const TREND_LENGTH: usize = 16;

#[derive(Debug, Clone, Default)]
pub enum Records {
    /// Nothing was recorded.
    #[default]
    Empty,
    /// It was recorded only on other hardware or for another workload.
    Incomparable { why: String, newest: Vec<Metric> },
    Comparable {
        series: HashMap<Key, Series>,
        /// The metrics of the newest run, unless that was imported under other names.
        newest: Vec<Metric>,
    },
}

/// One metric's recorded values since its unit last changed, oldest first.
#[derive(Debug, Clone, Default)]
pub struct Series {
    pub unit: String,
    pub values: Vec<f64>,
}

impl Records {
    /// Gives each of `metrics` its latest recorded values to show.
    pub fn add_trends(&self, metrics: &mut [Metric]) {
        for (key, metric) in Key::all(metrics).iter().zip(metrics) {
            let values = self.series(key).filter(|series| series.unit == metric.unit).map_or(&[][..], |it| &it.values);
            metric.trend = values[values.len().saturating_sub(TREND_LENGTH)..].to_vec();
        }
    }

    /// Returns the titles of the metrics that gated in the newest run, and that `metrics` lack although their case
    /// has not `failed`.
    pub(super) fn gone_from(&self, metrics: &[Metric], failed: &HashSet<String>) -> Vec<String> {
        let Self::Comparable { newest, .. } = self else { return Vec::new() };
        let kept: HashSet<_> = Key::all(metrics).into_iter().collect();
        let gone = Key::all(newest).into_iter().zip(newest).filter(|(key, metric)| metric.gate && !kept.contains(key));
        gone.filter(|(_, metric)| !failed.contains(&metric.case_label())).map(|(_, metric)| metric.title()).collect()
    }

    pub(super) fn series(&self, key: &Key) -> Option<&Series> {
        match self {
            Self::Comparable { series, .. } => series.get(key),
            _ => None,
        }
    }
}

/// The records, with the level of each of the head's metrics worked out once.
#[derive(Debug, Clone)]
pub(super) struct History {
    /// `None` if there is no history to read.
    pub records: Option<Records>,
    pub levels: HashMap<Key, RecordedLevel>,
    pub priors: HashMap<Key, Prior>,
}

impl History {
    pub fn new(records: Option<Records>, metrics: &[Metric]) -> Self {
        let level = |(key, metric): (Key, &Metric)| {
            let series = records.as_ref()?.series(&key).filter(|series| series.unit == metric.unit)?;
            Some((key, RecordedLevel::of(&series.values, Threshold::of(metric))?))
        };
        let levels: HashMap<_, _> = Key::all(metrics).into_iter().zip(metrics).filter_map(level).collect();
        Self { priors: levels.iter().map(|(key, level)| (key.clone(), Prior::of(level))).collect(), levels, records }
    }
}
