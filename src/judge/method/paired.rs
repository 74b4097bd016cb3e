//! `compare: paired`: the base and the head in turn, until the verdict is in or the budget is spent.

use super::{Action, Judgement, Method, limits_only::LimitsOnly};
use crate::judge::{
    evidence::{Base, Counterpart, Evidence, History},
    runs,
};

pub struct Paired;

impl Method for Paired {
    fn next_action(&self, evidence: &Evidence) -> Action {
        match (&evidence.base, LimitsOnly.next_action(evidence)) {
            (Base::Unopened, _) => Action::OpenBase,
            (Base::Open(Counterpart::Comparable { .. } | Counterpart::Borrowed), _) => next_pair(evidence),
            (Base::Open(Counterpart::Incomparable(_)), Action::Stop) if evidence.base_runs.is_empty() => {
                Action::MeasureBase { runs: evidence.policy.repeat }
            }
            (_, action) => action,
        }
    }

    fn judge(&self, evidence: &Evidence) -> Judgement {
        let mut judgement = LimitsOnly.judge(evidence);
        match &evidence.base {
            Base::Open(Counterpart::Comparable { .. } | Counterpart::Borrowed) => {
                judgement.metrics = evidence.pairs.judge();
                judgement.runs = 2 * evidence.pairs.count() as u32;
                judgement.warnings.extend(evidence.pairs.lost_metrics.clone());
                if let History::Read(records) = &evidence.history {
                    records.add_trends(&mut judgement.metrics);
                }
            }
            Base::Open(Counterpart::Incomparable(why)) => {
                runs::incomparable(&runs::merge(&evidence.base_runs), &mut judgement.metrics, why);
                judgement.runs += evidence.base_runs.len() as u32;
            }
            Base::Open(Counterpart::Absent) => runs::mark_new(&mut judgement.metrics),
            Base::Unavailable | Base::Unopened | Base::Failed => {}
        }
        judgement
    }
}

fn next_pair(evidence: &Evidence) -> Action {
    let Evidence { policy, pairs, time_in_pairs, .. } = evidence;
    let done = pairs.count() as u32;
    if done == 0 {
        // A run that was made out of turn is good enough only for exact metrics.
        return if is_exact(evidence) { Action::MeasureBase { runs: 1 } } else { Action::MeasurePair };
    }
    match &evidence.history {
        _ if !pairs.is_settled() && *time_in_pairs / done * (done + 1) <= policy.budget => Action::MeasurePair,
        History::Unread if policy.shows_trends => Action::ReadHistory,
        _ => Action::Stop,
    }
}

/// Whether the head has run, and every gating metric is exact.
pub fn is_exact(evidence: &Evidence) -> bool {
    let is_exact = |metric| evidence.policy.rules.is_exact(metric);
    evidence.head_runs.first().is_some_and(|run| run.iter().filter(|metric| metric.gate).all(is_exact))
}
