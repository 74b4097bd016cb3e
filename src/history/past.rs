//! What history holds for one benchmark, and the verdicts that follow from it. No I/O.

use std::collections::HashMap;

use super::{record::Record, setup::Setup};
use crate::{
    formats,
    judge::{self, Key, Rules},
    model::{
        metric::{Metric, Source},
        result::BenchResult,
        verdict::Verdict,
    },
};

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

/// One metric's recorded values since its unit last changed, oldest first.
#[derive(Default)]
struct Values {
    unit: String,
    values: Vec<f64>,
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

    /// Judges one measurement. If the outcome is `suspect`, measure twice more and [`confirm`](Self::confirm).
    pub fn screen(&self, rules: &Rules, metrics: &mut [Metric]) {
        self.judge(metrics, |metrics, past| rules.screen(metrics, past));
    }

    /// Judges the merge of three or more measurements.
    pub fn confirm(&self, rules: &Rules, metrics: &mut [Metric]) {
        self.judge(metrics, |metrics, past| rules.confirm(metrics, past));
    }

    /// A warning if `metrics` lack one that gated in the newest run. Imported names may differ, and do not count.
    pub fn lost_metrics(&self, metrics: &[Metric]) -> Option<String> {
        let Self::Runs(records) = self else { return None };
        judge::lost_metrics(&records.last().filter(|newest| !newest.is_imported())?.result.metrics, metrics)
    }

    /// Gives metrics that were judged some other way their recorded values to show.
    pub fn add_trends(&self, metrics: &mut [Metric]) {
        let all = self.series_for(metrics);
        for (key, metric) in Key::all(metrics).iter().zip(metrics) {
            judge::set_trend(metric, values(&all, key, metric));
        }
    }

    fn judge(&self, metrics: &mut [Metric], method: impl Fn(&mut [Metric], &[Vec<f64>])) {
        match self {
            Self::Nothing => judge::mark_new(metrics),
            Self::Unlike { why, newest } => {
                judge::incomparable(newest, metrics, why);
                metrics.iter_mut().flat_map(|metric| &mut metric.baseline).for_each(|base| base.from = Source::History);
            }
            Self::Runs(_) => {
                let (all, keys) = (self.series_for(metrics), Key::all(metrics));
                let past: Vec<_> =
                    keys.iter().zip(&*metrics).map(|(key, metric)| values(&all, key, metric).to_vec()).collect();
                method(metrics, &past);
                for (key, metric) in keys.iter().zip(metrics) {
                    if let Some(past) = all.get(key).filter(|_| metric.verdict == Some(Verdict::New)) {
                        metric.note = Some(format!("its unit changed from `{}` to `{}`", past.unit, metric.unit));
                        metric.verdict = Some(Verdict::Incomparable);
                    }
                }
            }
        }
    }

    /// Every recorded series, with the imported ones under the names that they have among `current`.
    fn series_for(&self, current: &[Metric]) -> HashMap<Key, Values> {
        let mut all: HashMap<Key, Values> = HashMap::new();
        let Self::Runs(records) = self else { return all };
        let imported = records.iter().filter(|record| record.is_imported()).flat_map(|record| &record.result.metrics);
        let names = formats::later_names(
            records.iter().rev().find_map(Record::imported_tool).unwrap_or_default(),
            &imported.map(|metric| metric.name.as_str()).collect(),
            &current.iter().map(|metric| metric.name.as_str()).collect(),
        );
        for record in records {
            let mut metrics = record.result.metrics.clone();
            for metric in &mut metrics {
                names.get(&metric.name).inspect(|name| metric.name.clone_from(name));
            }
            let metrics = Key::all(&metrics).into_iter().zip(metrics);
            for (key, metric) in metrics.filter(|(_, metric)| metric.value.is_finite()) {
                let past = all.entry(key).or_default();
                if past.unit != metric.unit {
                    *past = Values { unit: metric.unit, values: Vec::new() };
                }
                past.values.push(metric.value);
            }
        }
        all
    }
}

fn values<'a>(all: &'a HashMap<Key, Values>, key: &Key, metric: &Metric) -> &'a [f64] {
    all.get(key).filter(|past| past.unit == metric.unit).map_or(&[], |past| &past.values)
}
