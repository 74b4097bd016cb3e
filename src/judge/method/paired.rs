//! `compare: paired`: the base and the head in turn, for as long as more pairs can help and the budget lasts.

use std::collections::HashSet;

use super::{Action, Judgement, Method, limits_only::LimitsOnly, state::State};
use crate::{
    judge::{
        evidence::{Base, Counterpart, Evidence},
        runs,
    },
    model::{metric::Metric, verdict},
};

pub struct Paired;

impl Method for Paired {
    fn next_action(&self, evidence: &Evidence) -> Action {
        match &evidence.base {
            Base::Unopened => Action::OpenBase,
            Base::Open(Counterpart::Absent) => LimitsOnly.next_action(evidence),
            Base::Open(counterpart) if evidence.pairs.count == 0 => first_pair(evidence, counterpart),
            Base::Open(_) if wants_prior(evidence) => Action::ReadHistory,
            Base::Open(_) if State::of(evidence).wants_pair() => Action::MeasurePair { runs: 1 },
            _ if evidence.pairs.count == 0 => LimitsOnly.next_action(evidence),
            _ => Action::Stop,
        }
    }

    fn cases_in_doubt(&self, evidence: &Evidence) -> Option<HashSet<String>> {
        (evidence.pairs.count > 0).then(|| State::of(evidence).awaited().map(Metric::case_label).collect())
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
        Judgement {
            metrics: evidence.pairs.tracks.values().map(|track| state.judge_with_interval(track)).collect(),
            method: Some(state.method()),
            gone: evidence.pairs.lost_metrics().map(Metric::title).collect(),
            warnings: Vec::from_iter(evidence.pairs.patchy_warning()),
            ..Judgement::default()
        }
    }
}

fn first_pair(evidence: &Evidence, counterpart: &Counterpart) -> Action {
    match (counterpart, LimitsOnly.next_action(evidence)) {
        // Both values are shown, and no more is spent on them.
        (Counterpart::Incomparable(_), Action::Stop) => Action::MeasureBase { runs: evidence.policy.repeat },
        (Counterpart::Incomparable(_), action) => action,
        // A run that was made out of turn is good enough only for exact metrics, or where no run can be spared.
        _ if is_exact(evidence) => Action::MeasureBase { runs: 1 },
        _ if counts_few_runs(evidence) && !evidence.head_runs.is_empty() => Action::MeasureBase { runs: 1 },
        _ => Action::MeasurePair { runs: 1 },
    }
}

/// Whether the budget is a count of runs, and too small for the tests that assume little.
pub fn counts_few_runs(evidence: &Evidence) -> bool {
    evidence.policy.budget.runs().is_some() && State::of(evidence).has_few_runs()
}

fn wants_prior(evidence: &Evidence) -> bool {
    evidence.policy.has_history
        && evidence.history.is_none()
        && State::of(evidence).method() == verdict::Method::FewRuns
}

/// Whether the head has run, and every metric that gates is exact.
pub fn is_exact(evidence: &Evidence) -> bool {
    let is_exact = |metric| evidence.policy.rules.is_exact(metric);
    evidence.head_runs.first().is_some_and(|run| run.iter().filter(|metric| metric.gate).all(is_exact))
}
