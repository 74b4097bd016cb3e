//! A measurement against the recorded values of the same metric.

use super::{
    change_points::steps,
    rules::Rules,
    runs::{self, conclude},
    scale::{self, gap},
    threshold::Threshold,
};
use crate::model::{
    metric::{Metric, Source, median},
    text,
    verdict::Verdict,
};

/// How many of the latest records a verdict looks at.
pub const RECORDS_USED: usize = 64;
/// The level is the median of this many records.
const LEVEL_OF: usize = 5;
const TREND_OF: usize = 16;
/// The noise that a single record is assumed to have. Each further record lowers this floor.
const ASSUMED_NOISE: f64 = 0.08;

/// In standard deviations: what is worth measuring again, what is a change, and what rules one out.
const UNUSUAL: f64 = 2.0;
const CONVINCING: f64 = 2.4;
const RULED_OUT: f64 = 1.65;
/// A change must also stand out from the newest record, which is one run and so noisier than the level.
const CLEAR_OF_NEWEST: f64 = 2.7;
/// And further still when that one run is all that is known of a new level.
const CLEAR_OF_STEP: f64 = 3.5;

/// A gross change needs no estimate of the noise, which one outlier in a short history would spoil. These are its
/// ratios to the level and the newest record, and to every record.
const GROSS: f64 = 1.5;
const UNHEARD_OF: f64 = 1.15;

/// How many times the next largest a move must be to count as a step by itself.
const DWARFS: f64 = 5.0;

/// What a metric's value rests on.
#[derive(Clone, Copy, PartialEq)]
enum Evidence {
    OneRun,
    ThreeRuns,
    Exact,
}

impl Rules {
    /// Judges one measurement. `past` holds each metric's recorded values, oldest first.
    ///
    /// One run cannot be told from an outlier, so only an exact metric can be worse than `suspect`.
    pub fn screen(&self, metrics: &mut [Metric], past: &[Vec<f64>]) {
        self.judge(metrics, past, Evidence::OneRun);
    }

    /// Judges the [`merge`](super::merge) of three or more measurements, which leaves nothing `suspect`.
    pub fn confirm(&self, metrics: &mut [Metric], past: &[Vec<f64>]) {
        self.judge(metrics, past, Evidence::ThreeRuns);
    }

    fn judge(&self, metrics: &mut [Metric], past: &[Vec<f64>], evidence: Evidence) {
        let may_alarm = |metric: &&Metric| metric.gate && metric.better.is_some() && !self.is_exact(metric);
        // A normal tail shrinks n-fold from z to √(z² + 2 ln n), which keeps a benchmark's false alarms at one metric's.
        let extra = 2.0 * (metrics.iter().filter(may_alarm).count().max(1) as f64).ln();
        for (metric, past) in metrics.iter_mut().zip(past) {
            let evidence = if self.is_exact(metric) { Evidence::Exact } else { evidence };
            judge(metric, past, evidence, extra);
        }
    }
}

/// Gives `metric` the last few of its recorded values to show.
pub fn set_trend(metric: &mut Metric, past: &[f64]) {
    metric.trend = latest(past, TREND_OF).to_vec();
}

/// The standard deviation, as a fraction, of a run around the level of those before it. Steps and outliers aside.
pub fn noise(values: &[f64], threshold: Threshold) -> f64 {
    let steps = steps(values, threshold).into_iter().map(|step| step.at);
    let starts: Vec<_> = steps.chain(jumps(values, threshold)).collect();
    let mut start = 0;
    let errors = (1..values.len()).filter_map(|index| {
        start = if starts.contains(&index) { index } else { start };
        (start < index).then(|| gap(median(latest(&values[start..index], LEVEL_OF)), values[index]))
    });
    let errors: Vec<f64> = errors.collect();
    let outlying = 3.0 * scale::usual_size(errors.iter().copied());
    scale::usual_size(errors.into_iter().filter(|error| error.abs() <= outlying)) / 1.28
}

/// Where one or two moves dwarf the many others: steps too near an end, or each other, for [`steps`] to see.
fn jumps(values: &[f64], threshold: Threshold) -> Vec<usize> {
    let mut moves: Vec<_> = (1..values.len()).map(|at| (gap(values[at - 1], values[at]).abs(), at)).collect();
    moves.sort_by(|left, right| right.0.total_cmp(&left.0));
    let stand_apart =
        |&count: &usize| moves.len() >= 4 * count && moves[count - 1].0 >= threshold.gap().max(DWARFS * moves[count].0);
    let count = [2, 1].into_iter().find(stand_apart).unwrap_or(0);
    moves[..count].iter().map(|(_, at)| *at).collect()
}

/// The median of the latest records, or of only the last two if they have left it together by `step` or more.
fn level(past: &[f64], step: f64) -> f64 {
    let usual = median(latest(past, LEVEL_OF));
    let &[.., older, newer] = past else { return usual };
    let have_left = gap(usual, older).abs().min(gap(usual, newer).abs()) >= step;
    if have_left && gap(older, newer).abs() < step { older.midpoint(newer) } else { usual }
}

fn latest(values: &[f64], count: usize) -> &[f64] {
    &values[values.len().saturating_sub(count)..]
}

fn judge(metric: &mut Metric, past: &[f64], evidence: Evidence, extra: f64) {
    let past: Vec<f64> = past.iter().copied().filter(|value| value.is_finite()).collect();
    let past = latest(&past, RECORDS_USED);
    set_trend(metric, past);
    let Some(&newest) = past.last() else {
        return conclude(metric, Verdict::New, None);
    };
    let (threshold, better) = (Threshold::of(metric), metric.better.filter(|_| metric.value.is_finite()));
    if evidence == Evidence::Exact {
        scale::set_baseline(metric, Source::History, newest);
        let Some(better) = better else { return };
        return conclude(metric, runs::exactly(newest, metric.value, better, threshold), None);
    }
    let noise = noise(past, threshold).max(ASSUMED_NOISE / past.len() as f64);
    let level = level(past, threshold.gap().max(CONVINCING * noise));
    scale::set_baseline(metric, Source::History, level);
    let Some(better) = better else { return };

    let beyond = |deviations: f64| threshold.gap().max((deviations * deviations + extra).sqrt() * noise);
    let (unusual, convincing) = (beyond(UNUSUAL), beyond(CONVINCING));
    let from_level = gap(level, metric.value);
    // Positive when `to` is further out than `from`, on the side where this value lies.
    let outward = |from, to| gap(from, to) * from_level.signum();
    let (newest_out, beyond_newest) = (outward(level, newest), outward(newest, metric.value));
    let is_worse = from_level * scale::worse(better) > 0.0;

    // A step one run old has not moved the level yet, and is not this change's doing.
    let follows_step = newest_out >= threshold.gap().max(UNUSUAL * noise) && beyond_newest > -convincing;
    if follows_step {
        scale::set_baseline(metric, Source::History, newest);
    }
    let distance = if follows_step { beyond_newest } else { from_level }.abs();
    let stands_out =
        distance >= convincing && beyond_newest >= beyond(if follows_step { CLEAR_OF_STEP } else { CLEAR_OF_NEWEST });
    // Two outliers carry a median of three, so every run must show the change.
    let runs = if evidence == Evidence::ThreeRuns { &metric.samples[..] } else { &[] };
    let all_clear = |of: &[f64], by: f64| {
        runs.iter().chain([&metric.value]).all(|run| of.iter().all(|record| outward(*record, *run) >= by))
    };
    let is_gross = all_clear(&[level, newest], GROSS.ln()) && all_clear(past, UNHEARD_OF.ln().max(threshold.gap()));
    let is_change = is_gross || stands_out && all_clear(&[level, newest], unusual);
    // The newest record may be a lucky run, or a gain that this change gives up.
    let may_undo_gain = [level, metric.value].iter().all(|it| gap(newest, *it) * scale::worse(better) >= convincing);

    let (verdict, note) =
        if is_worse && evidence == Evidence::OneRun && (is_change || !follows_step && distance >= unusual) {
            (Verdict::Suspect, Some("one run cannot be told from an outlier; measure again to be sure".to_owned()))
        } else if may_undo_gain && !(is_change && is_worse) {
            scale::set_baseline(metric, Source::History, newest);
            (Verdict::Inconclusive, Some(MAY_UNDO_GAIN.to_owned()))
        } else if is_change {
            (if is_worse { Verdict::Regressed } else { Verdict::Improved }, None)
        } else if distance + RULED_OUT * noise < threshold.gap() {
            (Verdict::Unchanged, follows_step.then(|| FOLLOWS_STEP.to_owned()))
        } else if stands_out {
            (Verdict::Inconclusive, Some(RUNS_DISAGREE.to_owned()))
        } else if follows_step {
            (Verdict::Inconclusive, Some(format!("{FOLLOWS_STEP}; `compare: paired` would tell")))
        } else {
            (Verdict::Inconclusive, Some(doubt(past.len(), noise, threshold)))
        };
    conclude(metric, verdict, note);
}

const FOLLOWS_STEP: &str = "the newest recorded run had already moved this way";
const MAY_UNDO_GAIN: &str =
    "only the newest recorded run was this good; another run of the base, or `compare: paired`, would tell";
const RUNS_DISAGREE: &str = "not all of its runs show the change; raise `repeat`, or use `compare: paired`";

fn doubt(records: usize, noise: f64, threshold: Threshold) -> String {
    if records < LEVEL_OF {
        let records = text::count(records, "recorded run");
        return format!("with {records} only a large change shows; record more, or use `compare: paired`");
    }
    format!(
        "recorded runs vary by {}, so a {threshold} change is neither shown nor ruled out; `compare: paired` sees finer",
        scale::plus_minus(noise)
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::rules::tests::rules;
    use Verdict::*;

    /// Levels held for some runs each, with a ripple of half a percent.
    fn past(levels: &[(f64, usize)]) -> Vec<f64> {
        let flat = levels.iter().flat_map(|(value, runs)| vec![*value; *runs]);
        flat.zip([1.0, 1.005, 0.995].iter().cycle()).map(|(value, ripple)| value * ripple).collect()
    }

    /// The verdicts on `value` as one run, and as the median of three.
    fn verdicts(rules: &Rules, past: Vec<f64>, value: f64) -> [Verdict; 2] {
        [Rules::screen, Rules::confirm].map(|judge| {
            let mut metrics = [Metric::new("time", value, "s").headline()];
            rules.apply(&mut metrics);
            judge(rules, &mut metrics, std::slice::from_ref(&past));
            metrics[0].verdict.unwrap()
        })
    }

    #[test]
    fn each_kind_of_history_gives_its_verdict() {
        for (what, levels, value, expected) in [
            ("no history", &[][..], 1.0, [New, New]),
            ("no change", &[(1.0, 20)], 1.01, [Unchanged, Unchanged]),
            ("a slowdown", &[(1.0, 20)], 1.1, [Suspect, Regressed]),
            ("a speed-up", &[(1.0, 20)], 0.9, [Improved, Improved]),
            ("a gross change after one record", &[(1.0, 1)], 1.3, [Suspect, Regressed]),
            ("a small change after one record", &[(1.0, 1)], 1.08, [Inconclusive, Inconclusive]),
            ("an old step in a short history", &[(3.0, 4), (1.0, 4)], 1.15, [Suspect, Regressed]),
            ("a step one run ago", &[(1.0, 20), (1.3, 1)], 1.3, [Unchanged, Unchanged]),
            ("a step two runs ago", &[(1.0, 20), (1.3, 2)], 1.3, [Unchanged, Unchanged]),
            ("a slowdown on top of a fresh step", &[(1.0, 20), (1.3, 1)], 1.5, [Suspect, Regressed]),
            ("an outlier one run ago", &[(1.0, 20), (1.3, 1)], 1.0, [Unchanged, Unchanged]),
            ("a gross change after an outlier", &[(1.0, 1), (1.5, 1), (1.0, 1)], 2.0, [Suspect, Regressed]),
            ("a gain two runs ago, undone", &[(1.0, 20), (0.5, 2)], 1.0, [Suspect, Regressed]),
            ("a gain two runs ago, half undone", &[(1.0, 20), (0.7, 2)], 0.85, [Suspect, Regressed]),
            ("a gain two runs ago, kept", &[(1.0, 20), (0.5, 2)], 0.5, [Unchanged, Unchanged]),
            ("a gain one run ago, undone", &[(1.0, 20), (0.5, 1)], 1.0, [Inconclusive, Inconclusive]),
            ("a gain one run ago, half undone", &[(1.0, 20), (0.5, 1)], 0.75, [Inconclusive, Inconclusive]),
            ("a gain one run ago, more than undone", &[(1.0, 20), (0.5, 1)], 1.2, [Suspect, Regressed]),
            ("a fresh step in a short history", &[(1.0, 6), (1.4, 2)], 1.4, [Unchanged, Unchanged]),
            ("a slowdown on top of that", &[(1.0, 6), (1.4, 2)], 1.6, [Suspect, Regressed]),
            ("a step after the first record", &[(1.0, 1), (1.4, 4)], 1.6, [Suspect, Regressed]),
            ("a reverted slowdown, again", &[(1.0, 7), (1.5, 2), (1.0, 1)], 1.5, [Suspect, Regressed]),
            ("two gains in a row, undone", &[(1.0, 8), (0.8, 1), (0.6, 2)], 1.0, [Suspect, Regressed]),
            ("zero as ever", &[(0.0, 9)], 0.0, [Unchanged, Unchanged]),
            ("zero no more", &[(0.0, 9)], 2.0, [Suspect, Regressed]),
        ] {
            assert_eq!(verdicts(&Rules::default(), past(levels), value), expected, "{what}");
        }
    }

    #[test]
    fn two_outliers_in_three_runs_are_no_regression() {
        for (values, expected) in [([1.4, 1.0, 1.6], Inconclusive), ([1.4, 1.1, 1.6], Regressed)] {
            let mut metrics = runs::merge(&values.map(|value| vec![Metric::new("time", value, "s").headline()]));
            Rules::default().apply(&mut metrics);
            Rules::default().confirm(&mut metrics, &[past(&[(1.0, 20)])]);
            assert_eq!(metrics[0].verdict, Some(expected));
            assert_eq!(metrics[0].note.as_deref(), (expected == Inconclusive).then_some(RUNS_DISAGREE));
        }
    }

    #[test]
    fn an_exact_metric_is_held_to_the_newest_record_at_once() {
        let rules = rules(serde_json::json!({"time": {"exact": true, "threshold": "0%"}}));
        assert_eq!(verdicts(&rules, vec![9.0, 9.0, 5.0], 5.001), [Regressed, Regressed]);
        assert_eq!(verdicts(&rules, vec![1.0, 1.0, 5.0], 5.0), [Unchanged, Unchanged]);
    }
}
