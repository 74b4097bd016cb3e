//! `compare: paired`: the base and the head in turn, for as long as more pairs can help and the budget lasts.

use std::time::Duration;

use super::{Action, Judgement, Method, limits_only::LimitsOnly};
use crate::{
    judge::{
        budget::Budget,
        evidence::{Base, Counterpart, Evidence},
        paired_test::{MIN_PAIRS_TO_CLEAR, PairedTest, Standard},
        runs::{self, set_verdict},
        threshold::Threshold,
        track::Track,
    },
    model::{metric::Metric, reason::Reason, verdict::Verdict},
};

/// A metric is no longer waited for once more than this many pairs have gone by for each one that had it.
const MAX_PAIRS_FOR_EACH_VALUE: usize = 6;

pub struct Paired;

impl Method for Paired {
    fn next_action(&self, evidence: &Evidence) -> Action {
        match &evidence.base {
            Base::Unopened => Action::OpenBase,
            Base::Open(Counterpart::Absent) => LimitsOnly.next_action(evidence),
            Base::Open(counterpart) if evidence.pairs.count == 0 => first_pair(evidence, counterpart),
            Base::Open(_) if State::of(evidence).wants_pair() => Action::MeasurePair { runs: 1 },
            _ if evidence.pairs.count == 0 => LimitsOnly.next_action(evidence),
            _ => Action::Stop,
        }
    }

    fn judge(&self, evidence: &Evidence) -> Judgement {
        if evidence.pairs.count == 0 {
            let mut judgement = LimitsOnly.judge(evidence);
            if evidence.base == Base::Open(Counterpart::Absent) {
                runs::mark_new(&mut judgement.metrics);
            }
            return judgement;
        }
        let state = State::of(evidence);
        let judged = |track: &Track| Metric { interval: track.interval(), ..state.judge(track) };
        let metrics = evidence.pairs.tracks.values().map(judged).collect();
        Judgement {
            metrics,
            gone: evidence.pairs.lost_metrics().map(Metric::title).collect(),
            warnings: Vec::from_iter(evidence.pairs.patchy_warning()),
            runs: evidence.runs_in_pairs as u32,
            ..Judgement::default()
        }
    }
}

fn first_pair(evidence: &Evidence, counterpart: &Counterpart) -> Action {
    match (counterpart, LimitsOnly.next_action(evidence)) {
        // Both values are shown, and no more is spent on them.
        (Counterpart::Incomparable(_), Action::Stop) => Action::MeasureBase { runs: evidence.policy.repeat },
        (Counterpart::Incomparable(_), action) => action,
        // A run that was made out of turn is good enough only for exact metrics.
        _ if is_exact(evidence) => Action::MeasureBase { runs: 1 },
        _ => Action::MeasurePair { runs: 1 },
    }
}

/// Whether the head has run, and every metric that gates is exact.
pub fn is_exact(evidence: &Evidence) -> bool {
    let is_exact = |metric| evidence.policy.rules.is_exact(metric);
    evidence.head_runs.first().is_some_and(|run| run.iter().filter(|metric| metric.gate).all(is_exact))
}

/// Where the pairs stand.
pub struct State<'a> {
    evidence: &'a Evidence,
    gating: Standard,
    others: Standard,
    /// The check fails whatever further pairs show.
    is_red: bool,
    pairs_left: usize,
    /// The budget of a suspected regression.
    confirmation: Budget,
    pairs_left_to_confirm: usize,
}

impl<'a> State<'a> {
    pub fn of(evidence: &'a Evidence) -> Self {
        let [gating, others] = [true, false].map(|gate| evidence.pairs.standard(evidence.policy.check_size, gate));
        let confirmation = evidence.budget.for_confirmation();
        let (pairs_left, pairs_left_to_confirm) = (evidence.budget.pairs_left(), confirmation.pairs_left());
        let state = Self { evidence, gating, others, is_red: false, pairs_left, confirmation, pairs_left_to_confirm };
        Self { is_red: evidence.pairs.tracks.values().any(|track| state.fails_check(track)), ..state }
    }

    pub fn standard(&self, track: &Track) -> Standard {
        if track.first.gate { self.gating } else { self.others }
    }

    pub fn verdict(&self, track: &Track) -> Option<Verdict> {
        track.test().map_or_else(|| track.metric().verdict, |test| test.verdict(self.standard(track)))
    }

    fn fails_check(&self, track: &Track) -> bool {
        let policy = &self.evidence.policy;
        let is_out_of_bounds =
            || track.head.len() >= MIN_PAIRS_TO_CLEAR && policy.rules.are_all_out_of_bounds(&track.first, &track.head);
        let is_regressed = || self.verdict(track) == Some(Verdict::Regressed) && !policy.accepts(&track.metric());
        track.first.gate && (is_regressed() || is_out_of_bounds())
    }

    /// Whether any metric that is waited for can use one more pair.
    fn wants_pair(&self) -> bool {
        let any_gates = self.evidence.pairs.tracks.values().any(|track| track.first.gate);
        let mut open = self.evidence.pairs.tests().filter(|(track, test)| test.verdict(self.standard(track)).is_none());
        open.any(|(track, test)| {
            // A metric that is plainly worse gets the few pairs that name it too.
            let is_nearly_shown = test.is_plainly_worse() && test.pairs() < self.standard(track).alarm.separated_pairs;
            let is_awaited = match (self.is_red, track.first.gate || !any_gates) {
                (false, true) => true,
                (true, true) => is_nearly_shown || self.evidence.policy.has_landed && test.is_separated(),
                (false, false) => is_nearly_shown,
                (true, false) => false,
            };
            is_awaited && !self.is_often_missing(test) && self.can_help(track, test)
        })
    }

    /// Whether more pairs could decide `test`, and the budget pays for one.
    pub fn can_help(&self, track: &Track, test: &PairedTest) -> bool {
        let standard = self.standard(track);
        let (budget, left) = match track.first.gate && test.is_suspect(standard) {
            true => (&self.confirmation, self.pairs_left_to_confirm),
            false => (&self.evidence.budget, self.pairs_left),
        };
        // The first run's pace may be that of cold caches, so it is no ground for giving up.
        let can_be_decided =
            self.evidence.pairs.count == 1 || test.can_be_decided(left, self.pairs_left_to_confirm, standard);
        left > 0
            && (test.looks_grossly_worse() || !budget.would_overrun())
            && can_be_decided
            && !test.is_too_noisy(left, standard)
    }

    fn is_often_missing(&self, test: &PairedTest) -> bool {
        self.evidence.pairs.count > MAX_PAIRS_FOR_EACH_VALUE * test.pairs()
    }

    /// Returns the metric with its verdict, as if no more pairs were to come.
    pub fn judge(&self, track: &Track) -> Metric {
        let mut metric = track.metric();
        let Some(test) = track.test() else { return metric };
        let standard = self.standard(track);
        match test.verdict(standard) {
            Some(verdict) => set_verdict(&mut metric, verdict, None),
            None if self.evidence.base == Base::Failed && test.is_suspect(standard) => {
                set_verdict(&mut metric, Verdict::Suspect, Some(Reason::BaseFailed { pairs: test.pairs() }));
            }
            None => set_verdict(&mut metric, Verdict::Inconclusive, Some(self.doubt(track, test))),
        }
        metric
    }

    /// Says why there is no verdict.
    fn doubt(&self, track: &Track, test: &PairedTest) -> Reason {
        let (pairs, noise, threshold) =
            (self.evidence.pairs.count, test.noise(), Threshold::of(&track.first).fraction());
        let any_gates = || self.evidence.pairs.tracks.values().any(|track| track.first.gate);
        if 2 * test.pairs() < pairs {
            Reason::OftenMissing { present: test.pairs(), pairs }
        } else if self.is_red {
            Reason::StoppedEarly
        } else if self.evidence.base == Base::Failed {
            Reason::BaseFailed { pairs }
        } else if !track.first.gate && any_gates() {
            Reason::DoesNotGate { pairs }
        } else if pairs < MIN_PAIRS_TO_CLEAR {
            Reason::TooFewPairs { pairs, needed: MIN_PAIRS_TO_CLEAR.max(self.standard(track).alarm.separated_pairs) }
        } else if test.is_near_threshold() {
            Reason::NearThreshold { pairs, threshold }
        } else if test.is_too_noisy(self.pairs_left, self.standard(track)) {
            Reason::TooNoisy { pairs, noise, threshold }
        } else {
            Reason::BudgetSpent { pairs, noise }
        }
    }
}

/// The state of the evidence on the metrics that gate, for whoever is watching.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Progress {
    pub pairs: usize,
    pub time_left: Duration,
    pub regressed: usize,
    pub suspect: usize,
    pub undecided: usize,
    pub improved: usize,
    pub unchanged: usize,
    /// The metric that looks worst, if it is past its threshold, and its change.
    pub worst: Option<(String, Option<f64>)>,
}

pub fn progress(evidence: &Evidence) -> Progress {
    let state = State::of(evidence);
    let mut progress =
        Progress { pairs: evidence.pairs.count, time_left: evidence.budget.time_left(), ..Progress::default() };
    let gating = || evidence.pairs.tracks.values().filter(|track| track.first.gate);
    for track in gating() {
        match (state.verdict(track), track.test()) {
            (Some(Verdict::Regressed), _) => progress.regressed += 1,
            (Some(Verdict::Improved), _) => progress.improved += 1,
            (Some(Verdict::Unchanged), _) => progress.unchanged += 1,
            (None, Some(test)) if test.is_suspect(state.gating) => progress.suspect += 1,
            (None, Some(_)) => progress.undecided += 1,
            _ => {}
        }
    }
    let worse = gating().filter_map(|track| Some((track, track.test().filter(|test| test.looks_worse())?)));
    let worst = worse.max_by(|one, other| one.1.median_log_ratio().total_cmp(&other.1.median_log_ratio()));
    Progress { worst: worst.map(|(track, _)| (track.first.title(), track.metric().change)), ..progress }
}
