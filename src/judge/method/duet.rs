//! `compare: duet`: both sides at once on one core, so that they meet the same machine (Bulej and others, 2020).
//!
//! A duet gives only the ratio. Pairs in turn give the values, and watch for what a duet cannot see. Once they or the
//! sides' shares of the core show such a thing, the duets are set aside and pairs in turn decide.

use super::{Action, Judgement, Method, history::can_run_base, paired::Paired, state::State};
use crate::{
    judge::{
        blind_spots::{self, PAIRS_TO_TELL},
        evidence::Evidence,
        runs::{Key, set_verdict},
        threshold::Threshold,
        track::Track,
    },
    model::{
        metric::{Baseline, Metric, Source, median},
        reason::{BlindSpot, Reason},
        verdict::{self, Verdict},
    },
};

/// The median of three bears a cold first run.
const MIN_RUNS_FOR_A_VALUE: usize = 3;

pub struct Duet;

impl Method for Duet {
    fn next_action(&self, evidence: &Evidence) -> Action {
        if evidence.pairs.count == 0 || !can_run_base(evidence) || blind_spot(evidence).is_some() {
            return Paired.next_action(evidence);
        }
        let (alone, duets) = (State::of(evidence), State::of_duets(evidence));
        let has_room = evidence.spending.pairs_left() > 0;
        match evidence.duets.count {
            _ if alone.is_red() => Action::Stop,
            0 if has_room && evidence.pairs.tests().next().is_some() => Action::MeasureDuet,
            0 => Action::Stop,
            1..=PAIRS_TO_TELL if duets.wants_pair() => Action::MeasureDuet,
            _ if wants_pair_in_turn(evidence, &alone, &duets) => Action::MeasurePair { runs: 1 },
            _ if duets.wants_pair() => Action::MeasureDuet,
            // No verdict stands before the sides' shares of the core have had their say.
            1..=PAIRS_TO_TELL if has_room => Action::MeasureDuet,
            _ if has_room && evidence.pairs.count < MIN_RUNS_FOR_A_VALUE.max(evidence.policy.repeat as usize) => {
                Action::MeasurePair { runs: 1 }
            }
            _ => Action::Stop,
        }
    }

    fn judge(&self, evidence: &Evidence) -> Judgement {
        let mut judgement = Paired.judge(evidence);
        if let Some(blind_spot) = blind_spot(evidence) {
            judgement.warnings.push(blind_spot.to_string());
            let duets = State::of_duets(evidence);
            for (key, metric) in evidence.pairs.tracks.keys().zip(&mut judgement.metrics) {
                let in_duets = tested_in_duets(evidence, key).and_then(|track| duets.verdict(track));
                if (metric.verdict, in_duets) == (Some(Verdict::Inconclusive), Some(Verdict::Regressed)) {
                    set_verdict(metric, Verdict::Suspect, Some(Reason::RegressedInDuets));
                }
            }
        } else if evidence.duets.count > 0 {
            let (alone, duets) = (State::of(evidence), State::of_duets(evidence));
            for ((key, track), metric) in evidence.pairs.tracks.iter().zip(&mut judgement.metrics) {
                if let Some(in_duets) = tested_in_duets(evidence, key).filter(|_| track.test().is_some()) {
                    *metric = combine(
                        std::mem::take(metric),
                        duets.judge_with_interval(in_duets),
                        is_unexplained(&alone, track, in_duets),
                    );
                }
            }
            if !alone.is_red() {
                judgement.method = Some(verdict::Method::Duet);
            }
        }
        judgement
    }
}

/// Whether the duets are what decides.
pub fn is_deciding(evidence: &Evidence) -> bool {
    evidence.duets.count > 0 && blind_spot(evidence).is_none()
}

fn blind_spot(evidence: &Evidence) -> Option<BlindSpot> {
    if let Some(failure) = evidence.duet_attempts.failures.last().filter(|_| evidence.has_given_up_duets) {
        return Some(BlindSpot::Failure(failure.summary()));
    }
    let gating = || evidence.pairs.tracks.iter().filter(|(_, track)| track.first.gate && track.test().is_some());
    let is_absent = |key: &Key| evidence.duets.count > 0 && tested_in_duets(evidence, key).is_none();
    if let Some((_, track)) = gating().find(|(key, _)| is_absent(key)) {
        return Some(BlindSpot::MissingMetric(track.first.title()));
    }
    let threshold = gating().map(|(_, track)| Threshold::of(&track.first).log_ratio()).reduce(f64::min);
    let (threshold, by_case) = (threshold?, &evidence.duets.cpu_uses);
    let waiting = by_case.values().filter_map(|duets| blind_spots::waiting(duets, by_case.len(), threshold));
    // A duet understates the head's waiting, so what it does show of that stands.
    let is_shown =
        |found: &BlindSpot| *found == BlindSpot::Waiting { is_of_head: true } && State::are_duets_red(evidence);
    let parallelism = evidence.pairs.cpu_uses.values().filter_map(|alone| blind_spots::parallelism(alone));
    parallelism.chain(waiting.filter(|found| !is_shown(found))).next()
}

fn tested_in_duets<'a>(evidence: &'a Evidence, key: &Key) -> Option<&'a Track> {
    evidence.duets.tracks.get(key).filter(|track| track.test().is_some())
}

/// Whether the runs in turn hint at something that the duets do not show, and the budget pays for a closer look.
fn wants_pair_in_turn(evidence: &Evidence, alone: &State, duets: &State) -> bool {
    let is_open = |(key, track): (&Key, &Track)| {
        let in_duets = tested_in_duets(evidence, key);
        track.first.gate && in_duets.is_some_and(|in_duets| is_unexplained(alone, track, in_duets))
    };
    let is_outside_limits =
        |track: &Track| evidence.policy.rules.are_all_out_of_bounds(&track.first, &[median(&track.head)]);
    let is_too_early = evidence.pairs.count < PAIRS_TO_TELL
        && (evidence.pairs.cpu_uses.values().any(|alone| blind_spots::may_differ_in_parallelism(alone))
            || evidence.pairs.tracks.values().any(is_outside_limits));
    evidence.spending.pairs_left() > 0 && (is_too_early || !duets.is_red() && evidence.pairs.tracks.iter().any(is_open))
}

/// Whether the head was worse in every run in turn, which has no verdict yet, and is not worse in the duets.
fn is_unexplained(alone: &State, track: &Track, in_duets: &Track) -> bool {
    track.test().is_some_and(|test| test.is_separated())
        && alone.verdict(track).is_none()
        && in_duets.test().is_some_and(|test| !test.looks_worse())
}

/// Returns the metric with its value from `alone`, and its change and verdict from `in_duets`.
fn combine(alone: Metric, in_duets: Metric, is_unexplained: bool) -> Metric {
    if alone.verdict == Some(Verdict::Regressed) && in_duets.verdict != alone.verdict {
        return Metric { note: Some(Reason::RegressedAlone.to_string()), ..alone };
    }
    let Metric { change, interval, verdict, note, .. } = in_duets;
    // The base's own runs in turn are too few and noisy to agree with the ratio, so its value follows from that.
    let implied =
        change.filter(|change| alone.value > 0.0 && *change > -1.0).map(|change| alone.value / (1.0 + change));
    let baseline = implied.map(|value| Baseline { from: Source::Paired, value, samples: Vec::new() });
    let mut metric = Metric { baseline: baseline.or(alone.baseline), change, interval, verdict, note, ..alone };
    if is_unexplained && metric.gate && matches!(verdict, Some(Verdict::Unchanged | Verdict::Improved)) {
        set_verdict(&mut metric, Verdict::Inconclusive, Some(Reason::WorseAlone));
        metric.interval = None;
    }
    metric
}
