//! Finds the regressions that landed, and have been neither fixed nor accepted since. No I/O.

use std::collections::{HashMap, HashSet};

use super::setup::Setup;
use crate::{
    judge::{Key, Threshold},
    model::{
        metric::{Better, Metric, Source, Standing, median},
        result::BenchResult,
        verdict::Verdict,
    },
};

/// A machine's level before a regression is the median of this many of its runs. Our choice.
const RUNS_IN_LEVEL: usize = 5;
/// The log ratio that stands for a move to or from zero. Any that dwarfs a threshold would do.
const MAX_LOG_RATIO: f64 = 50.0;
/// Allows for rounding, where a threshold is zero.
const EPSILON: f64 = 1e-9;

/// Returns what stands on each metric of `result`. `runs` are its earlier runs on any kind of machine, oldest first.
pub(super) fn find(runs: &[BenchResult], result: &BenchResult) -> Vec<Option<Standing>> {
    let keys = Key::all(&result.metrics);
    let mut tracks: HashMap<_, _> =
        keys.iter().zip(&result.metrics).filter_map(|(key, metric)| Some((key, Track::new(metric)?))).collect();
    let mut previous = None;
    for (index, run) in runs.iter().chain([result]).enumerate() {
        let place = Place {
            run,
            machine: Setup::of(run).label(),
            follows_previous: run.base.is_some() && run.base.as_ref() == previous,
            has_landed: index < runs.len(),
        };
        for (key, metric) in Key::all(&run.metrics).iter().zip(&run.metrics) {
            tracks.get_mut(key).into_iter().for_each(|track| track.add(metric, &place));
        }
        previous = run.commit.as_ref();
    }
    let standing = |key| tracks.remove(key)?.open.filter(|open| !open.seems_mended).map(|open| open.standing);
    keys.iter().map(standing).collect()
}

/// A run, and where it stands among the others.
struct Place<'a> {
    run: &'a BenchResult,
    machine: String,
    /// Its base is the commit of the run before, so its pairs saw all that changed since.
    follows_previous: bool,
    has_landed: bool,
}

/// One gating metric, followed from run to run.
struct Track<'a> {
    unit: &'a str,
    better: Better,
    /// As a log ratio.
    threshold: f64,
    /// The values on each kind of machine since the last regression was closed.
    values: HashMap<String, Vec<f64>>,
    open: Option<Regression>,
    /// The commits whose regression has been opened, so that a later record's copy of it does not open it again.
    opened: HashSet<Option<String>>,
}

/// Its sizes are log ratios, positive for the worse.
struct Regression {
    standing: Standing,
    size: f64,
    /// What the changes that were proven since have left of it.
    remaining: f64,
    /// The sum of the changes in pairs that proved nothing.
    drift: f64,
    /// The value to come back to, on each kind of machine.
    levels: HashMap<String, f64>,
    /// The newest run was back at that value. One run may be lucky, so it takes the next to close it for good.
    seems_mended: bool,
    /// The commits whose change is in `remaining`, since a commit may be run again.
    counted: HashSet<Option<String>>,
}

impl<'a> Track<'a> {
    fn new(metric: &'a Metric) -> Option<Self> {
        Some(Self {
            unit: &metric.unit,
            better: metric.better.filter(|_| metric.gate)?,
            threshold: Threshold::of(metric).fraction().ln_1p(),
            values: HashMap::new(),
            open: None,
            opened: HashSet::new(),
        })
    }

    fn add(&mut self, metric: &Metric, place: &Place) {
        if metric.unit != self.unit || !metric.value.is_finite() {
            return;
        }
        let has_regressed = metric.verdict == Some(Verdict::Regressed) && metric.gate && place.has_landed;
        if let Some(open) = self.open.take() {
            self.open = match metric.accepted {
                _ if metric.accepts(&open.standing) || has_regressed && open.seems_mended => None,
                true => Some(self.after_accepted_step(open, metric, place)),
                false => self.follow(open, metric, place),
            };
        } else if let Some(standing) = metric.standing.clone().filter(|_| metric.is_standing())
            && self.opened.insert(standing.commit.clone())
        {
            // It landed before the oldest run that was read, maybe on another kind of machine.
            let after = standing.change.map_or(metric.value, |change| standing.before + change * standing.before.abs());
            let mut open = Regression::new(self.log_ratio(standing.before, after), standing);
            open.levels.insert(place.machine.clone(), self.undo(open.size, metric.value));
            self.open = Some(open);
        }
        if metric.accepted {
            self.values.clear();
        } else if has_regressed && self.open.is_none() {
            self.open = self.start(metric, place);
        }
        if self.open.is_none() {
            self.values.entry(place.machine.clone()).or_default().push(metric.value);
        }
    }

    fn start(&mut self, metric: &Metric, place: &Place) -> Option<Regression> {
        let before = metric.baseline.as_ref().map(|baseline| baseline.value).filter(|value| value.is_finite())?;
        let standing = Standing { commit: place.run.commit.clone(), change: metric.change, before };
        let mut open = Regression::new(self.size_of(metric, metric.change).abs(), standing);
        let level = |values: Vec<f64>| median(&values[values.len().saturating_sub(RUNS_IN_LEVEL)..]);
        open.levels.extend(self.values.drain().map(|(machine, values)| (machine, level(values))));
        open.levels.insert(place.machine.clone(), before);
        self.opened.insert(place.run.commit.clone());
        Some(open)
    }

    /// Returns the regression once an accepted one has landed on top of it, which moves the level to come back to.
    fn after_accepted_step(&self, mut open: Regression, metric: &Metric, place: &Place) -> Regression {
        if open.counted.insert(place.run.commit.clone()) {
            let size = self.size_of(metric, metric.change);
            open.levels.values_mut().for_each(|level| *level = self.undo(-size, *level));
        }
        open
    }

    /// Returns the regression as it is after one more run, or `None` if that closes it.
    fn follow(&self, mut open: Regression, metric: &Metric, place: &Place) -> Option<Regression> {
        let is_paired = metric.baseline.as_ref().is_some_and(|baseline| baseline.from == Source::Paired);
        let tolerance = self.threshold.min(open.size / 2.0).max(EPSILON);
        let is_first_run = open.counted.insert(place.run.commit.clone());
        if is_paired && is_first_run && metric.verdict != Some(Verdict::Incomparable) {
            let size = self.size_of(metric, metric.change);
            match metric.verdict {
                Some(Verdict::Improved) => {
                    let ends = metric.interval.into_iter().flatten().map(|end| self.size_of(metric, Some(end)));
                    if open.remaining + ends.fold(size, f64::min) < tolerance {
                        return None;
                    }
                    open.remaining += size;
                }
                Some(Verdict::Regressed) => open.remaining += size,
                _ => open.drift += size,
            }
        }
        let level = *open.levels.entry(place.machine.clone()).or_insert(self.undo(open.remaining, metric.value));
        let distance = self.log_ratio(level, metric.value);
        // Pairs that saw every commit know better than a value from a machine that was quick that day.
        let pairs_disagree = is_paired && place.follows_previous && open.remaining + open.drift > open.size / 2.0;
        let is_back = distance < tolerance && (open.seems_mended || !pairs_disagree);
        if is_back && open.seems_mended {
            return None;
        }
        open.seems_mended = is_back;
        if !is_paired && !is_back {
            open.remaining = distance;
        }
        Some(open)
    }

    /// Returns the size of `change` from the metric's baseline, or without one, of the move to its value.
    fn size_of(&self, metric: &Metric, change: Option<f64>) -> f64 {
        let Some(base) = metric.baseline.as_ref().map(|baseline| baseline.value) else { return 0.0 };
        self.log_ratio(base, change.map_or(metric.value, |change| base + change * base.abs()))
    }

    /// Positive if `to` is worse.
    fn log_ratio(&self, from: f64, to: f64) -> f64 {
        let size = match to / from {
            _ if from == to => 0.0,
            ratio if ratio > 0.0 => ratio.ln().abs().min(MAX_LOG_RATIO),
            _ => MAX_LOG_RATIO,
        };
        if (to > from) == (self.better == Better::Lower) { size } else { -size }
    }

    /// Returns what `value` would be without a regression of `size`.
    fn undo(&self, size: f64, value: f64) -> f64 {
        let grew = (self.better == Better::Lower) == (value > 0.0);
        value * if grew { -size } else { size }.exp()
    }
}

impl Regression {
    fn new(size: f64, standing: Standing) -> Self {
        let counted = HashSet::from([standing.commit.clone()]);
        Self { standing, size, remaining: size, drift: 0.0, levels: HashMap::new(), seems_mended: false, counted }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{metric::Baseline, result::Machine};
    use Verdict::*;

    /// The CPU, the base's value, the head's value, and the verdict.
    type Run = (&'static str, f64, f64, Verdict);

    fn results(from: Source, runs: &[Run]) -> Vec<BenchResult> {
        let result = |(index, (cpu, base, head, verdict)): (usize, &Run)| BenchResult {
            commit: Some((index + 1).to_string()),
            base: Some(index.to_string()),
            machine: Machine { cpu: (*cpu).into(), ..Machine::default() },
            metrics: vec![Metric {
                baseline: Some(Baseline { from, value: *base, samples: Vec::new() }),
                change: crate::judge::change(*base, *head),
                verdict: Some(*verdict),
                ..Metric::new("time", *head, "s").headline()
            }],
            ..BenchResult::default()
        };
        runs.iter().enumerate().map(result).collect()
    }

    /// For each run, the commit that stands in it, or `-`. Each run sees at most `window` of those before it.
    fn standing(mut runs: Vec<BenchResult>, window: usize) -> String {
        for index in 0..runs.len() {
            runs[index].metrics[0].standing = find(&runs[index.saturating_sub(window)..index], &runs[index]).remove(0);
        }
        let commit = |run: &BenchResult| run.metrics[0].standing.clone().and_then(|standing| standing.commit);
        runs.iter().map(|run| commit(run).unwrap_or_else(|| "-".into())).collect()
    }

    #[test]
    fn it_stands_through_a_lucky_run_and_half_a_mend_until_the_level_is_back() {
        let runs = [
            ("a", 10.0, 20.0, Regressed),
            ("a", 20.0, 20.0, Unchanged),
            ("a", 20.0, 10.0, Improved),
            ("a", 20.0, 20.0, Unchanged),
            ("a", 20.0, 15.0, Improved),
            ("a", 15.0, 10.2, Improved),
            ("a", 10.2, 10.2, Unchanged),
            ("a", 10.2, 10.6, Unchanged),
        ];
        assert_eq!(standing(results(Source::History, &runs), 64), "-1-11---");
    }

    #[test]
    fn on_a_fleet_the_pairs_decide_and_a_quick_machine_mends_nothing() {
        let runs = [
            ("slow", 10.0, 20.0, Regressed),
            ("fast", 8.0, 8.0, Unchanged),
            ("slow", 9.0, 9.0, Unchanged),
            ("fast", 8.0, 12.0, Regressed),
            ("slow", 30.0, 20.0, Improved),
            ("third", 60.0, 30.0, Improved),
            ("slow", 14.0, 14.0, Unchanged),
        ];
        assert_eq!(standing(results(Source::Paired, &runs), 64), "-1111--");
    }

    #[test]
    fn a_mend_counts_that_no_run_saw_or_that_came_in_small_steps() {
        let mut unseen = results(Source::Paired, &[("a", 10.0, 20.0, Regressed), ("a", 10.0, 10.0, Unchanged)]);
        unseen[1].base = Some("never recorded".into());
        assert_eq!(standing(unseen, 64), "--");
        let steps = [("a", 10.0, 11.2, Regressed), ("a", 11.2, 10.8, Unchanged), ("a", 10.8, 10.4, Unchanged)];
        assert_eq!(standing(results(Source::Paired, &steps), 64), "-1-");
    }

    #[test]
    fn it_outlasts_the_records_that_are_read() {
        let mut runs = vec![("a", 20.0, 20.0, Unchanged); 7];
        (runs[0], runs[6]) = (("a", 10.0, 20.0, Regressed), ("a", 20.0, 10.0, Improved));
        for source in [Source::Paired, Source::History] {
            assert_eq!(standing(results(source, &runs), 2), "-11111-");
        }
    }

    #[test]
    fn accepting_it_then_or_later_ends_it() {
        let mut runs = vec![("a", 20.0, 20.0, Unchanged); 4];
        runs[0] = ("a", 10.0, 20.0, Regressed);
        for (accepting, expected) in [(0, "----"), (2, "-1--")] {
            let mut runs = results(Source::Paired, &runs);
            runs[accepting].metrics[0].accepted = true;
            assert_eq!(standing(runs, 64), expected);
        }
    }

    #[test]
    fn a_fall_in_throughput_and_a_rise_from_zero_stand_too() {
        let fall = [("a", 20.0, 10.0, Regressed), ("b", 30.0, 30.0, Unchanged), ("b", 30.0, 60.0, Improved)];
        let mut fall = results(Source::History, &fall);
        fall.iter_mut().for_each(|run| run.metrics[0].better = Some(Better::Higher));
        assert_eq!(standing(fall, 64), "-1-");
        let rise = [("a", 0.0, 2.0, Regressed), ("a", 2.0, 1.0, Improved), ("a", 1.0, 0.0, Improved)];
        assert_eq!(standing(results(Source::Paired, &rise), 64), "-1-");
    }
}
