//! Judges samples that were not taken in pairs, with the Mann–Whitney U test.
//!
//! False alarms are held across the metrics by the procedure of Benjamini and Hochberg (1995). With no change anywhere,
//! its false discovery rate is the chance of any alarm at all.

use super::{
    mann_whitney::{MannWhitney, TAIL},
    runs, scale, standard_error,
    threshold::Threshold,
};
use crate::model::{
    metric::{Baseline, Metric, median},
    reason::Reason,
    verdict::Verdict,
};

/// Our choice, as for a whole check: with no change, some metric that gates regresses at most this often.
const FALSE_ALARM_RATE: f64 = 0.01;

/// What the test says of one metric.
struct Test {
    index: usize,
    /// One-sided, for a change for the worse and for the better.
    p_values: [f64; 2],
    /// The estimate and its interval, as logarithms of a ratio that are positive for the worse.
    worsening: f64,
    interval: Option<[f64; 2]>,
    sizes: [usize; 2],
}

/// Judges each metric's samples against those of its baseline, and passes over one that has none. Returns whether too
/// few samples left a metric that gates undecided.
pub fn judge_unpaired(metrics: &mut [Metric], is_exact: impl Fn(&Metric) -> bool) -> bool {
    let mut statistics = MannWhitney::default();
    let mut tests = Vec::new();
    for (index, metric) in metrics.iter_mut().enumerate() {
        let Some(Baseline { samples: old, .. }) = metric.baseline.clone() else { continue };
        if [&old, &metric.samples].iter().any(|side| side.is_empty() || side.iter().any(|value| !value.is_finite())) {
            runs::set_verdict(metric, Verdict::Incomparable, Some(Reason::NotANumber));
        } else if is_exact(metric) || is_constant_count(&old, metric) {
            let mut typical = Metric { value: median(&metric.samples), ..metric.clone() };
            typical.change = scale::change(median(&old), typical.value);
            if let Some(better) = typical.better {
                standard_error::judge(&mut typical, better, median(&old), None);
            }
            *metric = Metric { value: metric.value, ..typical };
        } else {
            tests.extend(test(index, &old, metric, &mut statistics));
        }
    }
    // The metrics that cannot fail the check must not raise the bar for those that can.
    let (gating, others): (Vec<_>, Vec<_>) = tests.into_iter().partition(|test| metrics[test.index].gate);
    conclude(&others, metrics, &mut statistics);
    conclude(&gating, metrics, &mut statistics)
}

/// Returns whether it is a count or a size that came out the same every time. Equal times only show a coarse clock.
fn is_constant_count(old: &[f64], metric: &Metric) -> bool {
    let is_constant = |samples: &[f64]| samples.len() > 1 && samples.iter().all(|sample| *sample == samples[0]);
    let is_count = matches!(metric.unit.as_str(), "B" | "instructions" | "allocs/op");
    is_count && is_constant(old) && is_constant(&metric.samples)
}

/// Gives the metric its change and interval, and tests it if it has a direction.
fn test(index: usize, old: &[f64], metric: &mut Metric, statistics: &mut MannWhitney) -> Option<Test> {
    let (new, centre) = (&metric.samples, median(old));
    let sizes = [old.len(), new.len()];
    // Noise and change are mostly in proportion, so logarithms are compared wherever they exist.
    let is_positive = old.iter().chain(new).all(|sample| *sample > 0.0);
    let scaled = |samples: &[f64]| Vec::from_iter(samples.iter().map(|it| if is_positive { it.ln() } else { *it }));
    let (shift, interval) = statistics.shift(&scaled(old), &scaled(new));
    let interval = interval.filter(|_| !sizes.contains(&1));
    let change = |shift: f64| if is_positive { Some(shift.exp_m1()) } else { scale::change(centre, centre + shift) };
    metric.change = change(shift);
    metric.interval = interval.and_then(|[low, high]| Some([change(low)?, change(high)?]));

    let worse = scale::sign_of_worse(metric.better?);
    let worsening = |shift: f64| worse * if is_positive { shift } else { scale::log_ratio(centre, centre + shift) };
    let [mut p_values, mut ends] =
        [[statistics.p_value(old, new), statistics.p_value(new, old)], interval.unwrap_or_default()];
    if worse < 0.0 {
        p_values.reverse();
        ends.reverse();
    }
    let p_values = if sizes.contains(&1) { [1.0; 2] } else { p_values };
    Some(Test { index, p_values, worsening: worsening(shift), interval: interval.map(|_| ends.map(worsening)), sizes })
}

/// Gives verdicts to metrics that share one allowance of false alarms. Returns whether any had too few samples.
fn conclude(tests: &[Test], metrics: &mut [Metric], statistics: &mut MannWhitney) -> bool {
    let [worse_bar, better_bar] = [0, 1].map(|way| significance_bar(tests.iter().map(|test| test.p_values[way])));
    // What one metric must reach if no other changed.
    let lone_bar = FALSE_ALARM_RATE / tests.len() as f64;
    let needed =
        (2..).find(|size| tests.is_empty() || statistics.least_p_value([*size; 2]) <= lone_bar).unwrap_or_default();
    let mut has_too_few = false;
    for Test { index, p_values: [p_worse, p_better], worsening, interval, sizes } in tests {
        let threshold = Threshold::of(&metrics[*index]).log_ratio();
        let verdict = match interval {
            _ if *worsening >= threshold && *p_worse <= worse_bar => Verdict::Regressed,
            _ if *worsening >= threshold && *p_worse <= TAIL => Verdict::Suspect,
            _ if -worsening >= threshold && *p_better <= better_bar => Verdict::Improved,
            Some([_, worst]) if *worst < threshold && -worsening < threshold => Verdict::Unchanged,
            _ => Verdict::Inconclusive,
        };
        let is_open = matches!(verdict, Verdict::Suspect | Verdict::Inconclusive);
        let is_too_few = is_open && (sizes.contains(&1) || statistics.least_p_value(*sizes) > lone_bar);
        has_too_few |= is_too_few;
        let reason = match verdict {
            _ if is_too_few => Some(Reason::TooFewSamples { needed, metrics: tests.len() }),
            Verdict::Suspect => Some(Reason::MayBeChance { metrics: tests.len() }),
            Verdict::Inconclusive => Some(Reason::NoisySamples),
            _ => None,
        };
        runs::set_verdict(&mut metrics[*index], verdict, reason);
    }
    has_too_few
}

/// Returns the greatest p-value that the Benjamini–Hochberg procedure rejects, or 0.
fn significance_bar(p_values: impl Iterator<Item = f64>) -> f64 {
    let mut p_values: Vec<_> = p_values.collect();
    p_values.sort_by(f64::total_cmp);
    let step = FALSE_ALARM_RATE / p_values.len() as f64;
    let rejected = p_values.iter().enumerate().rfind(|(rank, p_value)| **p_value <= step * (rank + 1) as f64);
    rejected.map_or(0.0, |(_, p_value)| *p_value)
}
