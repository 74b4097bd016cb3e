//! One of the head's metrics through all the pairs.

use super::{
    paired_test::PairedTest,
    rules::Rules,
    runs::{Key, set_verdict},
    scale, standard_error,
    threshold::Threshold,
};
use crate::model::{
    metric::{Baseline, Metric, Source, median},
    reason::Reason,
    verdict::Verdict,
};

#[derive(Debug, Clone)]
pub struct Track {
    pub key: Key,
    /// As the head first reported it.
    pub first: Metric,
    /// Its value in each of the head's runs that had it in the same unit.
    pub head: Vec<f64>,
    /// The base's value in each pair where both sides had it.
    pub base: Vec<f64>,
    /// The change in each of those pairs.
    changes: Vec<f64>,
    /// The base's unit, if it has the metric at all.
    base_unit: Option<String>,
    base_error: Option<f64>,
    /// Why the two sides' values say nothing about each other.
    incomparable: Option<String>,
    is_exact: bool,
    /// Absent for a metric with no direction.
    test: Option<PairedTest>,
}

impl Track {
    /// `margin` is the share of its threshold that a change must be shown to exceed.
    pub fn new(key: Key, first: &Metric, rules: &Rules, incomparable: Option<String>, margin: f64) -> Self {
        Self {
            key,
            first: first.clone(),
            head: Vec::new(),
            base: Vec::new(),
            changes: Vec::new(),
            base_unit: None,
            base_error: None,
            incomparable,
            is_exact: rules.is_exact(first),
            test: first.better.map(|better| PairedTest::new(better, Threshold::of(first)).with_margin(margin)),
        }
    }

    pub fn observe(&mut self, base: Option<&Metric>, head: &Metric) {
        if head.unit != self.first.unit {
            return;
        }
        self.head.push(head.value);
        let Some(base) = base else { return };
        self.base_unit.get_or_insert_with(|| base.unit.clone());
        if base.unit == head.unit && base.value.is_finite() && head.value.is_finite() {
            self.base.push(base.value);
            self.base_error = base.stderr;
            self.changes.push(scale::relative_change(base.value, head.value));
            if let Some(test) = &mut self.test {
                test.observe(base.value, head.value);
            }
        }
    }

    /// Returns the test, if the verdict depends on one.
    pub fn test(&self) -> Option<&PairedTest> {
        self.test.as_ref().filter(|test| !self.is_exact && self.incomparable.is_none() && test.pairs() > 0)
    }

    /// Returns the metric with both sides' values and the change. It has a verdict only if that takes no [`test`](Self::test).
    pub fn metric(&self) -> Metric {
        let mut metric = self.first.clone();
        if self.head.len() > 1 {
            metric.value = median(&self.head);
            metric.samples.clone_from(&self.head);
        }
        if !self.base.is_empty() {
            let samples = if self.base.len() > 1 { self.base.clone() } else { Vec::new() };
            metric.baseline = Some(Baseline { from: Source::Paired, value: median(&self.base), samples });
        }
        let incomparable = match (&self.incomparable, &self.base_unit) {
            (Some(why), _) => Reason::NotComparable(why.clone()),
            (None, None) => return Metric { verdict: Some(Verdict::New), ..metric },
            _ if !self.base.is_empty() && metric.value.is_finite() => return self.compared(metric),
            (None, Some(unit)) if *unit == metric.unit => Reason::NotANumber,
            (None, Some(unit)) => Reason::UnitChanged { from: unit.clone(), to: metric.unit.clone() },
        };
        set_verdict(&mut metric, Verdict::Incomparable, Some(incomparable));
        metric
    }

    /// Whether its change can have an interval. Ratios mean nothing across zero.
    pub fn is_positive(&self) -> bool {
        self.base.iter().chain(&self.head).all(|value| *value > 0.0)
    }

    fn compared(&self, mut metric: Metric) -> Metric {
        // The median pair's: a ratio of the two medians would throw away what the pairing knows.
        metric.change = Some(median(&self.changes)).filter(|change| change.is_finite());
        if let Some(better) = metric.better.filter(|_| self.is_exact) {
            let varies = |values: &[f64]| values.iter().any(|value| *value != values[0]);
            let (verdict, _) = standard_error::judge(&mut metric, better, median(&self.base), self.base_error);
            if metric.stderr.is_none() && (varies(&self.base) || varies(&self.head)) {
                set_verdict(&mut metric, verdict, Some(Reason::NotExact));
            }
        }
        metric
    }
}
