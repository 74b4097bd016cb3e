//! What history holds for one benchmark, as the judge needs it.

use std::collections::HashMap;

use super::{
    recorded,
    runs::{self, Key},
};
use crate::model::{
    metric::{Metric, Source},
    verdict::Verdict,
};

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
    /// Returns a warning if `metrics` lack one that gated in the newest run.
    pub(super) fn lost_metrics(&self, metrics: &[Metric]) -> Option<String> {
        let Self::Comparable { newest, .. } = self else { return None };
        runs::lost_metrics(newest, metrics)
    }

    /// Gives metrics that were judged some other way their recorded values to show.
    pub fn add_trends(&self, metrics: &mut [Metric]) {
        for (key, metric) in Key::all(metrics).iter().zip(metrics) {
            recorded::set_trend(metric, self.values(key, metric));
        }
    }

    /// Judges `metrics` with `test`, which gets each one's recorded values.
    pub(super) fn judge(&self, metrics: &mut [Metric], test: impl Fn(&mut [Metric], &[Vec<f64>])) {
        match self {
            Self::Empty => runs::mark_new(metrics),
            Self::Incomparable { why, newest } => {
                runs::incomparable(newest, metrics, why);
                metrics.iter_mut().flat_map(|metric| &mut metric.baseline).for_each(|base| base.from = Source::History);
            }
            Self::Comparable { series, .. } => {
                let keys = Key::all(metrics);
                let past: Vec<_> =
                    keys.iter().zip(&*metrics).map(|(key, metric)| self.values(key, metric).to_vec()).collect();
                test(metrics, &past);
                for (key, metric) in keys.iter().zip(metrics) {
                    if let Some(past) = series.get(key).filter(|_| metric.verdict == Some(Verdict::New)) {
                        metric.note = Some(format!("its unit changed from `{}` to `{}`", past.unit, metric.unit));
                        metric.verdict = Some(Verdict::Incomparable);
                    }
                }
            }
        }
    }

    fn values(&self, key: &Key, metric: &Metric) -> &[f64] {
        let Self::Comparable { series, .. } = self else { return &[] };
        series.get(key).filter(|past| past.unit == metric.unit).map_or(&[], |past| &past.values)
    }
}
