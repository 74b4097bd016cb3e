//! What history holds for one benchmark, and the verdicts that follow from it. No I/O.

use std::collections::HashMap;

use super::{record::Record, setup::Setup};
use crate::{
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
    Unlike {
        why: String,
        newest: Vec<Metric>,
    },
    Values(HashMap<Key, Values>),
}

/// One metric's recorded values since its unit last changed, oldest first.
#[derive(Debug, Clone, Default)]
pub struct Values {
    unit: String,
    values: Vec<f64>,
}

impl Past {
    pub(super) fn of(records: Vec<Record>) -> Self {
        let mut all: HashMap<Key, Values> = HashMap::new();
        for Record { result, .. } in records {
            let metrics = Key::all(&result.metrics).into_iter().zip(result.metrics);
            for (key, metric) in metrics.filter(|(_, metric)| metric.value.is_finite()) {
                let past = all.entry(key).or_default();
                if past.unit != metric.unit {
                    *past = Values { unit: metric.unit, values: Vec::new() };
                }
                past.values.push(metric.value);
            }
        }
        if all.is_empty() { Self::Nothing } else { Self::Values(all) }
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

    /// Gives metrics that were judged some other way their recorded values to show.
    pub fn add_trends(&self, metrics: &mut [Metric]) {
        for (key, metric) in Key::all(metrics).iter().zip(metrics) {
            judge::set_trend(metric, self.values(key, metric));
        }
    }

    fn judge(&self, metrics: &mut [Metric], method: impl Fn(&mut [Metric], &[Vec<f64>])) {
        match self {
            Self::Nothing => judge::mark_new(metrics),
            Self::Unlike { why, newest } => {
                judge::incomparable(newest, metrics, why);
                metrics.iter_mut().flat_map(|metric| &mut metric.baseline).for_each(|base| base.from = Source::History);
            }
            Self::Values(all) => {
                let keys = Key::all(metrics);
                let past: Vec<_> =
                    keys.iter().zip(&*metrics).map(|(key, metric)| self.values(key, metric).to_vec()).collect();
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

    fn values(&self, key: &Key, metric: &Metric) -> &[f64] {
        let Self::Values(all) = self else { return &[] };
        all.get(key).filter(|past| past.unit == metric.unit).map_or(&[], |past| &past.values)
    }
}
