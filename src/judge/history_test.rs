//! Tests one metric's runs against its recorded level.
//!
//! The limits are those of a control chart (Shewhart, 1931), in robust standard deviations, and were chosen by
//! simulation. They cannot see a slow mode, so a regression must also pass a precedence test (Nelson, 1963): all its
//! runs must lie further out than the records make likely.

use super::{
    forecast::round_threshold,
    level::{LEVEL_WINDOW, RecordedLevel, Z_CHANGE},
    scale::{self, log_ratio},
    significance::Significance,
    threshold::Threshold,
};
use crate::model::{
    doubt::WaysOut,
    metric::{Better, median},
    reason::Reason,
    verdict::Verdict,
};

/// In standard deviations, what is worth measuring again.
const Z_SUSPECT: f64 = 2.0;
/// The 95th percentile of the normal distribution, by which a change is ruled out.
const Z_RULED_OUT: f64 = 1.65;
/// A change must also stand out from the newest record, which is one run and so noisier than the level.
const Z_BEYOND_NEWEST: f64 = 2.7;
/// And further still when that one run is all that is known of a new level.
const Z_BEYOND_STEP: f64 = 3.5;

/// A gross change needs no estimate of the noise, which one outlier in a short history would spoil. These are its
/// ratios to the level and the newest record, and to every record.
const GROSS_RATIO_TO_LEVEL: f64 = 1.5;
const GROSS_RATIO_TO_ALL: f64 = 1.15;

/// A median of fewer runs does not bear an outlier.
pub const MIN_RUNS_TO_CONFIRM: usize = 3;

/// A suspect is not measured more often than this.
pub const MAX_RUNS_TO_CONFIRM: usize = 10;

/// A slow mode that no record shows is taken to hold at most this share of runs. Otherwise a short history could
/// never confirm anything.
pub const MAX_UNSEEN_MODE: f64 = 1.0 / 7.0;

/// How many tests share the check's allowance of false alarms.
#[derive(Debug, Clone, Copy)]
pub struct Multiplicity {
    pub benchmarks: usize,
    /// Those of this benchmark that gate.
    pub metrics: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    /// `suspect` if more runs would settle it.
    pub verdict: Verdict,
    pub reason: Option<Reason>,
    /// The recorded value that the runs were held against.
    pub baseline: f64,
    /// For a suspect or a regression, how many more such runs a confirmation takes; at least one.
    pub runs_wanted: usize,
}

pub struct HistoryTest<'a> {
    pub recorded: &'a RecordedLevel,
    pub better: Better,
    pub threshold: Threshold,
    pub multiplicity: Multiplicity,
}

impl HistoryTest<'_> {
    /// Judges the head's finite `runs`, oldest first. One run cannot be told from an outlier, so it is at worst suspect.
    pub fn judge(&self, runs: &[f64]) -> Finding {
        let screened = self.test(&runs[..1]);
        match runs.len() {
            1 => screened,
            count if count < MIN_RUNS_TO_CONFIRM && screened.verdict == Verdict::Suspect => screened,
            _ => self.test(runs),
        }
    }

    fn test(&self, runs: &[f64]) -> Finding {
        let RecordedLevel { values, level, newest, noise, .. } = self.recorded;
        let (value, level, newest, threshold) = (median(runs), *level, *newest, self.threshold.log_ratio());
        let is_first = runs.len() == 1;
        // A suspect costs only this benchmark a few runs, while a wrong verdict counts against the whole check.
        let tests = self.multiplicity.metrics * if is_first { 1 } else { self.multiplicity.benchmarks };
        let limit = |z: f64| threshold.max(corrected(z, tests) * noise);

        let from_level = log_ratio(level, value);
        // Positive when `to` is further out than `from`, on the side where this value lies.
        let outward = |from, to| log_ratio(from, to) * from_level.signum();
        let is_worse = from_level * scale::sign_of_worse(self.better) > 0.0;
        let beyond_newest = outward(newest, value);
        // A step one run old has not moved the level yet, and is not this change's doing.
        let follows_step =
            outward(level, newest) >= threshold.max(Z_SUSPECT * noise) && beyond_newest > -limit(Z_CHANGE);
        let baseline = if follows_step { newest } else { level };
        let distance = log_ratio(baseline, value).abs();

        let z_newest = if follows_step { Z_BEYOND_STEP } else { Z_BEYOND_NEWEST };
        let stands_out = distance >= limit(Z_CHANGE) && beyond_newest >= limit(z_newest);
        // Two outliers carry a median of three, so every run must show the change.
        let all_beyond =
            |records: &[f64], by: f64| runs.iter().all(|run| records.iter().all(|it| outward(*it, *run) >= by));
        let is_gross = all_beyond(&[level, newest], GROSS_RATIO_TO_LEVEL.ln())
            && all_beyond(values, GROSS_RATIO_TO_ALL.ln().max(threshold));
        let is_change = is_gross || stands_out && all_beyond(&[level, newest], limit(Z_SUSPECT));
        // The newest record may be a lucky run, or a gain that this change gives up.
        let falls_short = |other: f64| log_ratio(newest, other) * scale::sign_of_worse(self.better) >= limit(Z_CHANGE);

        let finding = |verdict, reason| {
            let wanted = || self.runs_needed(runs).min(MAX_RUNS_TO_CONFIRM).saturating_sub(runs.len()).max(1);
            let runs_wanted = if matches!(verdict, Verdict::Suspect | Verdict::Regressed) { wanted() } else { 0 };
            Finding { verdict, reason, baseline, runs_wanted }
        };
        if is_worse && is_first && (is_change || !follows_step && distance >= limit(Z_SUSPECT)) {
            finding(Verdict::Suspect, Some(Reason::SingleRun))
        } else if is_worse && is_change {
            match runs.len() {
                count if count >= self.runs_needed(runs) => finding(Verdict::Regressed, None),
                MAX_RUNS_TO_CONFIRM.. => finding(Verdict::Inconclusive, Some(self.doubt())),
                _ => finding(Verdict::Suspect, Some(Reason::SingleRun)),
            }
        } else if falls_short(level) && falls_short(value) {
            Finding { baseline: newest, ..finding(Verdict::Inconclusive, Some(Reason::MayUndoGain)) }
        } else if is_change {
            finding(Verdict::Improved, None)
        } else if distance + Z_RULED_OUT * noise < threshold {
            finding(Verdict::Unchanged, follows_step.then_some(Reason::FollowsStep))
        } else if stands_out {
            finding(Verdict::Inconclusive, Some(Reason::RunsDisagree))
        } else {
            finding(Verdict::Inconclusive, Some(if follows_step { Reason::NearStep } else { self.doubt() }))
        }
    }

    /// Returns how many runs in a row must be as bad as the best of `runs` for chance to be ruled out.
    fn runs_needed(&self, runs: &[f64]) -> usize {
        let RecordedLevel { residuals, level, .. } = self.recorded;
        let sign = scale::sign_of_worse(self.better);
        let least = runs.iter().map(|run| log_ratio(*level, *run) * sign).fold(f64::INFINITY, f64::min);
        let as_bad = residuals.iter().filter(|residual| *residual * sign >= least).count();
        let odds = Significance::alarm(self.multiplicity.benchmarks, self.multiplicity.metrics).odds;
        let mut chance = 1.0;
        let is_enough = |run: &usize| {
            // If r of n exchangeable values were this bad, the next one is with a chance of (r + 1) / (n + 1).
            let next = (as_bad + run) as f64 / (residuals.len() + run) as f64;
            chance *= if as_bad == 0 { next.min(MAX_UNSEEN_MODE) } else { next };
            chance * odds <= 1.0
        };
        (1..=MAX_RUNS_TO_CONFIRM).find(is_enough).unwrap_or(usize::MAX).max(MIN_RUNS_TO_CONFIRM)
    }

    /// Returns the changes that a run `change` from its baseline does not rule out.
    pub fn interval(&self, change: f64) -> [f64; 2] {
        [-1.0, 1.0].map(|sign| (change.ln_1p() + sign * Z_RULED_OUT * self.recorded.noise).exp_m1())
    }

    fn doubt(&self) -> Reason {
        // A run that is as far from the level as most are must still rule the threshold out.
        let needed = (2.0 * Z_RULED_OUT * self.recorded.noise).exp_m1();
        let threshold = round_threshold(self.threshold.fraction(), |other| other >= needed);
        let ways_out = WaysOut { pairs: true, threshold, ..WaysOut::default() };
        match self.recorded.values.len() {
            records @ ..LEVEL_WINDOW => Reason::FewRecords { records },
            _ => Reason::NoisyRecords { noise: self.recorded.noise, threshold: self.threshold.fraction(), ways_out },
        }
    }
}

/// Makes a Bonferroni correction: a normal tail shrinks about n-fold from z to √(z² + 2 ln n).
fn corrected(z: f64, tests: usize) -> f64 {
    (z * z + 2.0 * (tests.max(1) as f64).ln()).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;
    use Verdict::*;

    /// Levels held for some runs each, with a ripple of half a percent.
    fn past(levels: &[(f64, usize)]) -> Vec<f64> {
        let flat = levels.iter().flat_map(|(value, runs)| vec![*value; *runs]);
        flat.zip([1.0, 1.005, 0.995].iter().cycle()).map(|(value, ripple)| value * ripple).collect()
    }

    fn judged(past: &[f64], runs: &[f64], metrics: usize) -> Finding {
        let (threshold, multiplicity) = (Threshold::default(), Multiplicity { benchmarks: 1, metrics });
        let recorded = &RecordedLevel::of(past, threshold).unwrap();
        HistoryTest { recorded, better: Better::Lower, threshold, multiplicity }.judge(runs)
    }

    #[test]
    fn each_kind_of_history_gives_its_verdict() {
        for (what, levels, value, expected) in [
            ("no change", &[(1.0, 20)][..], 1.01, [Unchanged, Unchanged]),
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
            assert_eq!([1, 3].map(|runs| judged(&past(levels), &vec![value; runs], 1).verdict), expected, "{what}");
        }
    }

    #[test]
    fn two_outliers_in_three_runs_are_no_regression() {
        for (values, expected) in [([1.4, 1.0, 1.6], Inconclusive), ([1.4, 1.1, 1.6], Regressed)] {
            let finding = judged(&past(&[(1.0, 20)]), &values, 1);
            assert_eq!(
                (finding.verdict, finding.reason),
                (expected, (expected == Inconclusive).then_some(Reason::RunsDisagree))
            );
        }
    }

    #[test]
    fn a_value_that_the_records_have_reached_takes_more_runs_and_so_do_many_metrics() {
        let needed =
            |past: &[f64], metrics| (1..=10).find(|runs| judged(past, &vec![1.6; *runs], metrics).verdict == Regressed);
        let steady = past(&[(1.0, 64)]);
        let with_slow_mode: Vec<_> =
            steady.iter().zip(0..).map(|(value, at)| if at % 7 == 3 { 1.65 } else { *value }).collect();
        assert_eq!(
            [needed(&steady, 1), needed(&steady, 500), needed(&with_slow_mode, 500)],
            [Some(3), Some(4), Some(8)]
        );
    }
}
