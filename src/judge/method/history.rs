//! `compare: history`: one measurement against the recorded ones. A suspect gets fresh runs, in pairs with the base
//! wherever that can be run, so that history never blames alone.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::{
    Action, Compare, Judgement, Method,
    control::{self, Control},
    limits_only::LimitsOnly,
    state::State,
};
use crate::{
    judge::{
        evidence::{Base, Counterpart, Evidence},
        history_test::{Finding, HistoryTest, MAX_RUNS_TO_CONFIRM, MIN_RUNS_TO_CONFIRM, Multiplicity},
        records::{History, Records},
        runs::{self, Key, set_verdict},
        scale, standard_error,
        threshold::Threshold,
        track::Track,
    },
    model::{
        metric::{Metric, Source, median},
        reason::Reason,
        text,
        verdict::{self, Verdict},
    },
};

/// A suspect is no longer waited for once this many measurements have lacked it.
const MAX_ABSENCES: usize = 2;

/// A sweep's first pairs come from one start a side. They are as many as the base needs to be the control.
const PAIRS_IN_ONE_START: u32 = 2;

pub struct AgainstHistory;

impl Method for AgainstHistory {
    fn next_action(&self, evidence: &Evidence) -> Action {
        match (LimitsOnly.next_action(evidence), &evidence.history) {
            (Action::Stop, None) => Action::ReadHistory,
            (Action::Stop, Some(history)) => confirm(evidence, &assess(evidence, history)),
            (action, _) => action,
        }
    }

    fn cases_in_doubt(&self, evidence: &Evidence) -> Option<HashSet<String>> {
        let history = evidence.history.as_ref().filter(|_| LimitsOnly.next_action(evidence) == Action::Stop)?;
        let assessed = assess(evidence, history);
        Some(assessed.iter().filter(|it| it.metric.gate && it.is_open).map(|it| it.metric.case_label()).collect())
    }

    fn judge(&self, evidence: &Evidence) -> Judgement {
        let mut judgement =
            Judgement { used_history: true, method: Some(verdict::Method::History), ..LimitsOnly.judge(evidence) };
        let Some(history @ History { records: Some(records), .. }) = &evidence.history else { return judgement };
        match records {
            // A benchmark whose base failed is not new for want of records.
            Records::Empty if evidence.base == Base::Failed => {}
            Records::Empty => runs::mark_new(&mut judgement.metrics),
            Records::Incomparable { why, newest } => runs::mark_incomparable(&mut judgement.metrics, newest, why),
            Records::Comparable { .. } => {
                let assessed = assess(evidence, history);
                let moved =
                    assessed.iter().filter(|it| it.metric.gate && it.has_base_moved).map(|it| it.metric.title());
                judgement.warnings.extend(base_moved_warning(moved.collect()));
                let is_red = is_red(evidence, &assessed);
                let state = State::of(evidence);
                judgement.metrics = assessed.into_iter().map(|it| it.into_metric(is_red, &state)).collect();
                judgement.gone = records.gone_from(&judgement.metrics, &evidence.failed_on_head);
            }
        }
        judgement
    }
}

/// Whether the verdicts came by way of this method.
pub fn was_used(evidence: &Evidence) -> bool {
    evidence.policy.compare == Compare::History || super::auto::starts_with_history(evidence)
}

pub fn can_run_base(evidence: &Evidence) -> bool {
    matches!(evidence.base, Base::Unopened | Base::Open(Counterpart::Comparable { .. } | Counterpart::Borrowed))
}

/// One metric, judged by history and by any pairs.
struct Assessed<'a> {
    metric: Metric,
    /// Present if the verdict shown is that of the pairs.
    track: Option<&'a Track>,
    /// Another measurement could change its verdict to `regressed`, or away from that.
    is_open: bool,
    has_base_moved: bool,
    /// How many more runs of the head history would need to blame it; 0 if runs alone cannot settle it.
    runs_wanted: usize,
}

impl Assessed<'_> {
    fn into_metric(mut self, is_red: bool, state: &State) -> Metric {
        if is_red && self.is_open {
            set_verdict(&mut self.metric, Verdict::Inconclusive, Some(Reason::StoppedEarly));
        } else if self.is_open && self.metric.gate && self.metric.verdict == Some(Verdict::Regressed) {
            set_verdict(&mut self.metric, Verdict::Suspect, Some(Reason::BaseNotChecked));
        }
        Metric {
            interval: self
                .track
                .filter(|it| it.test().is_some())
                .map_or(self.metric.interval, |track| state.interval(track)),
            ..self.metric
        }
    }
}

fn is_red(evidence: &Evidence, assessed: &[Assessed]) -> bool {
    assessed.iter().any(|Assessed { metric, is_open, .. }| {
        metric.gate && !is_open && metric.verdict == Some(Verdict::Regressed) && !evidence.policy.accepts(metric)
    })
}

/// Says how to settle the suspects.
///
/// Starting a sweep's service is costlier than running the few cases in doubt. So two pairs share one start a side, and
/// a third start of the head makes all the runs that history still asks for.
fn confirm(evidence: &Evidence, assessed: &[Assessed]) -> Action {
    let (policy, runs) = (&evidence.policy, evidence.policy.repeat);
    let open = || assessed.iter().filter(|it| it.metric.gate && it.is_open);
    let saves_starts = policy.has_service && !policy.cases.is_empty() && policy.budget.runs().is_none();
    let runs_wanted = open().map(|it| it.runs_wanted).max().unwrap_or_default();
    match evidence.base {
        _ if open().next().is_none() || is_red(evidence, assessed) => Action::Stop,
        _ if !can_run_base(evidence) => Action::MeasureHead { runs },
        _ if !evidence.spending.has_room_for(2 * runs) => Action::Stop,
        Base::Unopened => Action::OpenBase,
        _ if saves_starts && evidence.pairs.count == 0 && runs_wanted > 0 => {
            Action::MeasurePairs { pairs: PAIRS_IN_ONE_START, runs }
        }
        _ if lacks_a_start(evidence) && runs_wanted > 0 => Action::MeasureHead { runs: runs * runs_wanted as u32 },
        _ => Action::MeasurePair { runs },
    }
}

/// Whether the head's runs come from too few starts of its service to blame it: a whole start may be a slow one.
fn lacks_a_start(evidence: &Evidence) -> bool {
    evidence.has_shared_starts && evidence.head_attempts.successes < MIN_RUNS_TO_CONFIRM
}

fn assess<'a>(evidence: &'a Evidence, history: &History) -> Vec<Assessed<'a>> {
    let Some(records @ Records::Comparable { .. }) = &history.records else { return Vec::new() };
    let (rules, state) = (&evidence.policy.rules, State::of(evidence));
    let measurements: Vec<_> =
        evidence.head_runs.chunks(evidence.policy.repeat.max(1) as usize).map(runs::merge).collect();
    let alone = runs::merge(&measurements);
    let may_alarm = |metric: &&Metric| metric.gate && metric.better.is_some() && !rules.is_exact(metric);
    let assessor = Assessor {
        evidence,
        history,
        state: &state,
        multiplicity: Multiplicity {
            benchmarks: evidence.policy.check_size.max(1),
            metrics: alone.iter().filter(may_alarm).count(),
        },
        measurements: measurements.len() + evidence.pairs.count - usize::from(evidence.is_head_reused),
    };
    let by_key: IndexMap<_, _> = Key::all(&alone).into_iter().zip(alone).collect();
    let assess = |(key, metric): (Key, Metric)| {
        let own = if measurements.len() > 1 { metric.samples.clone() } else { vec![metric.value] };
        assessor.assess(&key, metric, own, records)
    };
    by_key.into_iter().map(assess).collect()
}

struct Assessor<'a, 'b> {
    evidence: &'a Evidence,
    history: &'b History,
    state: &'b State<'a>,
    multiplicity: Multiplicity,
    /// How often the head has been measured, in pairs and alone.
    measurements: usize,
}

impl<'a> Assessor<'a, '_> {
    /// `runs` are the metric's values in the head's measurements outside pairs.
    fn assess(&self, key: &Key, mut metric: Metric, mut runs: Vec<f64>, records: &Records) -> Assessed<'a> {
        let track = self.evidence.pairs.tracks.get(key).filter(|track| track.first.unit == metric.unit);
        runs.extend(track.into_iter().flat_map(|track| &track.head).skip(self.evidence.is_head_reused.into()));
        if runs.len() > 1 {
            metric.value = median(&runs);
            metric.samples.clone_from(&runs);
        }
        let track = track.filter(|track| {
            track.metric().verdict.is_none_or(|it| it != Verdict::Incomparable) && !track.base.is_empty()
        });
        let by_pairs = |metric| Assessed { metric, track, is_open: false, has_base_moved: false, runs_wanted: 0 };
        let Some(finding) = self.by_history(key, &mut metric, &runs, records) else {
            return by_pairs(track.map_or(metric, |track| self.state.judge(track)));
        };
        let can_go_on = self.measurements < MAX_RUNS_TO_CONFIRM && self.measurements < runs.len() + MAX_ABSENCES;
        let can_pair = can_go_on && can_run_base(self.evidence) && !self.evidence.has_failed_on_base(&metric);
        let runs_wanted = finding.runs_wanted;
        let Some(track) = track else {
            let is_for_pairs = finding.verdict == Verdict::Regressed || finding.reason == Some(Reason::MayUndoGain);
            let awaits_base = is_for_pairs && can_pair && self.evidence.pairs.count == 0;
            let is_open = awaits_base || finding.verdict == Verdict::Suspect && can_go_on;
            return Assessed { metric, track: None, is_open, has_base_moved: false, runs_wanted };
        };

        let mut paired = self.state.judge(track);
        let control = control::check(track, finding.baseline, &runs);
        let is_blamed = matches!(finding.verdict, Verdict::Regressed | Verdict::Suspect);
        // Pairs from one start are not independent, so they blame nobody by themselves.
        let is_one_start = self.evidence.has_shared_starts
            && track.test().is_some_and(|test| test.pairs() <= PAIRS_IN_ONE_START as usize);
        if let Some(verdict) = self.state.verdict(track).filter(|it| !is_one_start || *it != Verdict::Regressed) {
            return Assessed { has_base_moved: is_blamed && verdict != Verdict::Regressed, ..by_pairs(paired) };
        }
        // Pairs that do not overlap can still decide by themselves, within a few more.
        let is_separating = can_pair && track.test().is_some_and(|test| test.is_separated());
        match (finding.verdict, control) {
            (Verdict::Regressed, Control::Holds) if !lacks_a_start(self.evidence) => {
                set_verdict(&mut paired, Verdict::Regressed, None);
                by_pairs(paired)
            }
            (Verdict::Regressed | Verdict::Suspect, Control::Moved) => {
                set_verdict(&mut paired, Verdict::Inconclusive, Some(Reason::BaseMovedToo));
                let is_worse_still =
                    track.test().is_some_and(|test| test.looks_worse() && self.state.can_help(track, test));
                Assessed {
                    is_open: is_separating || is_worse_still && can_run_base(self.evidence),
                    has_base_moved: true,
                    ..by_pairs(paired)
                }
            }
            (verdict, _) => {
                let is_open = match verdict {
                    Verdict::Regressed => can_pair,
                    Verdict::Suspect => can_go_on,
                    Verdict::Inconclusive => is_separating,
                    _ => false,
                };
                Assessed { metric, track: None, is_open, has_base_moved: false, runs_wanted }
            }
        }
    }

    /// Gives `metric` the baseline and the verdict of history alone, and returns the finding if there was a test.
    fn by_history(&self, key: &Key, metric: &mut Metric, runs: &[f64], records: &Records) -> Option<Finding> {
        let Some(recorded) = self.history.levels.get(key) else {
            match records.series(key).filter(|series| series.unit != metric.unit) {
                Some(series) => {
                    let reason = Reason::UnitChanged { from: series.unit.clone(), to: metric.unit.clone() };
                    set_verdict(metric, Verdict::Incomparable, Some(reason));
                }
                None => set_verdict(metric, Verdict::New, None),
            }
            return None;
        };
        let (threshold, is_exact) = (Threshold::of(metric), self.evidence.policy.rules.is_exact(metric));
        scale::set_baseline(metric, Source::History, if is_exact { recorded.newest } else { recorded.level });
        let better = metric.better.filter(|_| metric.value.is_finite())?;
        let test = HistoryTest { recorded, better, threshold, multiplicity: self.multiplicity };
        let finding = if is_exact {
            let (verdict, reason) = standard_error::judge(metric, better, recorded.newest, None);
            Finding { verdict, reason, baseline: recorded.newest, runs_wanted: 0 }
        } else {
            test.judge(runs)
        };
        scale::set_baseline(metric, Source::History, finding.baseline);
        set_verdict(metric, finding.verdict, finding.reason.clone());
        if finding.verdict == Verdict::Inconclusive && !is_exact && metric.value > 0.0 && finding.baseline > 0.0 {
            metric.interval = metric.change.map(|change| test.interval(change));
        }
        Some(finding)
    }
}

fn base_moved_warning(titles: Vec<String>) -> Option<String> {
    (!titles.is_empty()).then(|| {
        format!(
            "the base too is worse than the recorded runs in {}, so that is not blamed on this change. This machine \
             is slower, the base has a slowdown that was not recorded, or both sides ran one build: {}",
            text::count(titles.len(), "metric"),
            runs::list_some(titles)
        )
    })
}
