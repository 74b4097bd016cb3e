//! Base against head, run in pairs on one machine until the verdict is in.

use indexmap::IndexMap;

use super::{
    martingale::{Duel, MOST_PAIRS},
    rules::Rules,
    runs::{self, Key, conclude},
    scale,
    threshold::Threshold,
};
use crate::model::{
    metric::{Metric, Source, median},
    text,
    verdict::Verdict,
};

/// The pairs measured so far. Toss a coin for each pair's order: the error rates rest on it.
#[derive(Debug, Clone)]
pub struct Pairs {
    rules: Rules,
    tracks: IndexMap<Key, Track>,
    count: usize,
    pub lost_metrics: Option<String>,
}

/// One of the head's metrics, through all pairs.
#[derive(Debug, Clone)]
struct Track {
    first: Metric,
    is_exact: bool,
    head: Vec<f64>,
    base: Vec<f64>,
    /// The base's unit, if it has the metric at all.
    base_unit: Option<String>,
    /// Absent for a metric with no direction.
    duel: Option<Duel>,
}

impl Pairs {
    pub fn new(rules: &Rules) -> Self {
        Self { rules: rules.clone(), tracks: IndexMap::new(), count: 0, lost_metrics: None }
    }

    /// Adds one measurement of each side, both having been through [`Rules::apply`].
    pub fn push(&mut self, base: &[Metric], head: &[Metric]) {
        if self.count == 0 {
            self.lost_metrics = runs::lost_metrics(base, head);
        }
        self.count += 1;
        let base: IndexMap<_, _> = Key::all(base).into_iter().zip(base).collect();
        for (key, head) in Key::all(head).into_iter().zip(head) {
            let base = base.get(&key).copied();
            self.tracks.entry(key).or_insert_with(|| Track::new(head, &self.rules)).push(base, head);
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn head_metrics(&self) -> Vec<Metric> {
        self.tracks.values().map(|track| track.first.clone()).collect()
    }

    /// Whether more pairs would add nothing. Where no metric gates, all are waited for.
    pub fn is_settled(&self) -> bool {
        let (gating, any_gates) = (self.gating(), self.tracks.values().any(|track| track.first.gate));
        let mut awaited = self.tracks.values().filter(|track| track.first.gate || !any_gates);
        let is_decided = |track: &Track| track.contest().is_none_or(|duel| duel.verdict(gating).is_some());
        self.count >= MOST_PAIRS || (self.count > 0 && awaited.all(is_decided))
    }

    /// The head's metrics, judged. If it is not settled, the budget is taken to have run out.
    pub fn judge(&self) -> Vec<Metric> {
        self.tracks.values().map(|track| self.judged(track)).collect()
    }

    /// How many metrics could raise a false alarm.
    fn gating(&self) -> usize {
        self.tracks.values().filter(|track| track.first.gate && track.contest().is_some()).count()
    }

    fn judged(&self, track: &Track) -> Metric {
        let mut metric = track.first.clone();
        if track.head.len() > 1 {
            (metric.value, metric.samples) = (median(&track.head), track.head.clone());
        }
        match &track.base_unit {
            None => conclude(&mut metric, Verdict::New, None),
            Some(unit) if *unit != metric.unit => {
                let note = format!("its unit changed from `{unit}` to `{}`", metric.unit);
                conclude(&mut metric, Verdict::Incomparable, Some(note));
            }
            Some(_) if track.base.is_empty() || !metric.value.is_finite() => {
                conclude(&mut metric, Verdict::Incomparable, Some("one side's value is not a number".to_owned()));
            }
            Some(_) => self.compare(track, &mut metric),
        }
        metric
    }

    fn compare(&self, track: &Track, metric: &mut Metric) {
        let base = median(&track.base);
        scale::set_baseline(metric, Source::Paired, base);
        if let Some(duel) = track.contest() {
            metric.interval = duel.interval();
            match duel.verdict(self.gating()) {
                Some(verdict) => conclude(metric, verdict, None),
                None => conclude(metric, Verdict::Inconclusive, Some(self.doubt(duel, metric))),
            }
        } else if let Some(better) = metric.better {
            let varies = |values: &[f64]| values.iter().any(|value| *value != values[0]);
            let note = (varies(&track.base) || varies(&track.head))
                .then(|| "it is marked `exact`, yet its value differed from run to run".to_owned());
            conclude(metric, runs::exactly(base, metric.value, better, Threshold::of(metric)), note);
        }
    }

    /// Why there is no verdict, and what would bring one.
    fn doubt(&self, duel: &Duel, metric: &Metric) -> String {
        let (pairs, fewest) = (text::count(duel.pairs(), "pair"), Duel::fewest_pairs(self.gating()));
        let (threshold, noise) = (Threshold::of(metric), duel.noise());
        if !self.is_settled() && duel.pairs() < fewest {
            format!(
                "only {pairs} fit the budget, and a verdict takes about {fewest}; raise `budget` or shorten the run"
            )
        } else if !self.is_settled() {
            format!("the budget ran out after {pairs} that vary by {}; raise `budget`", scale::plus_minus(noise))
        } else if self.count < MOST_PAIRS {
            format!("it does not gate, so the runs stopped after {pairs}; `gate: true` would wait for it")
        } else if noise < threshold.gap() {
            format!("after {pairs} the change is too near the {threshold} threshold to say which side it is on")
        } else {
            format!(
                "{pairs} vary by {}, too much for a {threshold} threshold; \
                 use a quieter machine, a longer run or a higher `threshold`",
                scale::plus_minus(noise)
            )
        }
    }
}

impl Track {
    fn new(first: &Metric, rules: &Rules) -> Self {
        Self {
            first: first.clone(),
            is_exact: rules.is_exact(first),
            head: Vec::new(),
            base: Vec::new(),
            base_unit: None,
            duel: first.better.map(|better| Duel::new(better, Threshold::of(first))),
        }
    }

    fn push(&mut self, base: Option<&Metric>, head: &Metric) {
        self.head.push(head.value);
        let Some(base) = base else { return };
        self.base_unit.get_or_insert_with(|| base.unit.clone());
        if base.unit == head.unit && base.value.is_finite() && head.value.is_finite() {
            self.base.push(base.value);
            if let Some(duel) = &mut self.duel {
                duel.push(base.value, head.value);
            }
        }
    }

    /// The duel, if the verdict depends on one.
    fn contest(&self) -> Option<&Duel> {
        self.duel.as_ref().filter(|duel| !self.is_exact && duel.pairs() > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::rules::tests::rules;
    use serde_json::json;

    fn time(value: f64) -> Vec<Metric> {
        vec![Metric::new("time", value, "s").headline()]
    }

    /// The first metric and the number of pairs, once settled or after `most` pairs.
    fn judged(rules: &Rules, most: usize, pair: impl Fn(usize) -> [Vec<Metric>; 2]) -> (Metric, usize) {
        let mut pairs = Pairs::new(rules);
        while !pairs.is_settled() && pairs.count() < most {
            let [mut base, mut head] = pair(pairs.count());
            rules.apply(&mut base);
            rules.apply(&mut head);
            pairs.push(&base, &head);
        }
        let count = pairs.count();
        (pairs.judge().remove(0), count)
    }

    #[test]
    fn a_steady_slowdown_is_regressed_in_seven_pairs_with_an_interval_around_it() {
        let (metric, pairs) = judged(&Rules::default(), 99, |_| [time(2.0), time(2.3)]);
        let ([low, high], change) = (metric.interval.unwrap(), metric.change.unwrap());
        assert_eq!((metric.verdict, pairs, metric.samples.len()), (Some(Verdict::Regressed), 7, 7));
        assert!((change - 0.15).abs() < 1e-9 && 0.1 < low && low < change && change < high && high < 0.2);
    }

    #[test]
    fn a_fall_in_throughput_is_a_regression_with_a_negative_interval() {
        let rate = |value| vec![Metric::new("rate", value, "op/s").headline()];
        let (metric, _) = judged(&Rules::default(), 99, |_| [rate(100.0), rate(80.0)]);
        let [low, high] = metric.interval.unwrap();
        assert_eq!(metric.verdict, Some(Verdict::Regressed));
        assert!(-0.25 < low && low < -0.2 && -0.2 < high && high < -0.15, "{low} {high}");
    }

    #[test]
    fn zero_and_negative_values_get_a_verdict() {
        for (base, head, verdict, change) in [
            (0.0, 0.0, Verdict::Unchanged, Some(0.0)),
            (0.0, 1.0, Verdict::Regressed, None),
            (1.0, 0.0, Verdict::Improved, Some(-1.0)),
            (-2.0, -1.0, Verdict::Regressed, Some(0.5)),
            (1.0, -1.0, Verdict::Improved, Some(-2.0)),
        ] {
            let (metric, _) = judged(&Rules::default(), 99, |_| [time(base), time(head)]);
            assert_eq!((metric.verdict, metric.change, metric.interval), (Some(verdict), change, None));
        }
    }

    #[test]
    fn what_needs_no_statistics_is_settled_by_one_pair() {
        let exact = rules(json!({"time": {"exact": true, "threshold": "0%"}}));
        for (rules, base, verdict) in [
            (&exact, time(1.0), Verdict::Regressed),
            (&Rules::default(), vec![], Verdict::New),
            (&Rules::default(), vec![Metric::new("time", 1.0, "cycles")], Verdict::Incomparable),
            (&Rules::default(), time(f64::NAN), Verdict::Incomparable),
        ] {
            let (metric, pairs) = judged(rules, 99, |_| [base.clone(), time(1.001)]);
            assert_eq!((metric.verdict, pairs), (Some(verdict), 1));
        }
    }

    #[test]
    fn doubt_says_what_would_end_it() {
        let noisy = |pair: usize| [time(1.0), time([0.7, 1.4][pair % 2])];
        for (most, says) in [(3, "only 3 pairs fit the budget"), (12, "ran out after 12"), (99, "quieter machine")] {
            let (metric, pairs) = judged(&Rules::default(), most, noisy);
            assert_eq!((metric.verdict, pairs), (Some(Verdict::Inconclusive), most.min(MOST_PAIRS)));
            assert!(metric.note.as_ref().unwrap().contains(says), "{:?}", metric.note);
        }
    }
}
