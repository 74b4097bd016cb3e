//! `compare: auto`: pairs where they fit the budget easily, and otherwise history first.

use std::collections::HashSet;

use super::{
    Action, Compare, Judgement, Method,
    history::{AgainstHistory, can_run_base},
    limits_only::LimitsOnly,
    paired::{self, Paired},
    state::{AMPLE_PAIRS, State},
};
use crate::{
    judge::{
        evidence::{Base, Counterpart, Evidence},
        runs,
        significance::{MIN_PAIRS_TO_ALARM, Significance},
    },
    model::{metric::Metric, verdict::Verdict},
};

pub struct Auto;

impl Method for Auto {
    fn next_action(&self, evidence: &Evidence) -> Action {
        if evidence.head_runs.is_empty() && evidence.policy.has_base && !evidence.policy.has_service {
            // This run gives the pace, and shows which metrics there are.
            return Action::MeasureHead { runs: 1 };
        }
        match Route::of(evidence) {
            Route::History => without_pairs(evidence).next_action(evidence),
            Route::Pairs if wants_other_cases(evidence) => Action::MeasurePair { runs: 1 },
            Route::Pairs if evidence.pairs.count > 0 || !is_head_too_slow(evidence) => Paired.next_action(evidence),
            // It may be this very change that makes the head too slow, and only the base can tell.
            Route::Pairs => match (&evidence.base, evidence.spending.pace_for(significance(evidence).gross_score)) {
                (Base::Open(Counterpart::Comparable { .. } | Counterpart::Borrowed), Some(limit))
                    if evidence.base_pace.is_none() =>
                {
                    Action::TimeBase { limit }
                }
                (Base::Open(Counterpart::Incomparable(_)), _) => Action::Stop,
                _ => Paired.next_action(evidence),
            },
        }
    }

    fn cases_in_doubt(&self, evidence: &Evidence) -> Option<HashSet<String>> {
        match (Route::of(evidence), Paired.cases_in_doubt(evidence)) {
            (Route::History, _) => without_pairs(evidence).cases_in_doubt(evidence),
            (Route::Pairs, None) if evidence.history.as_ref().is_none_or(|it| it.levels.is_empty()) => None,
            (Route::Pairs, awaited) => Some(awaited.into_iter().flatten().chain(uncleared_cases(evidence)).collect()),
        }
    }

    fn judge(&self, evidence: &Evidence) -> Judgement {
        match (Route::of(evidence), &evidence.base) {
            (Route::History, _) => without_pairs(evidence).judge(evidence),
            (Route::Pairs, Base::Open(Counterpart::Incomparable(why))) if evidence.pairs.count == 0 => {
                let mut judgement = LimitsOnly.judge(evidence);
                runs::mark_incomparable(&mut judgement.metrics, &[], why);
                judgement
            }
            (Route::Pairs, _) => {
                let mut judgement = Paired.judge(evidence);
                let unpaired = if evidence.pairs.count > 0 { unpaired_metrics(evidence) } else { Vec::new() };
                if !unpaired.is_empty() {
                    let place =
                        |metric: &Metric| evidence.policy.cases.iter().position(|it| *it == metric.case_label());
                    judgement.used_history = true;
                    judgement.metrics.extend(unpaired);
                    judgement.metrics.sort_by_cached_key(|metric| place(metric).unwrap_or(usize::MAX));
                }
                judgement
            }
        }
    }
}

/// Returns, as history judges them, the metrics of a sweep's cases that have been in no pair.
fn unpaired_metrics(evidence: &Evidence) -> Vec<Metric> {
    let is_unpaired = |metric: &Metric| evidence.pairs.count_for(metric) == 0;
    if evidence.policy.cases.is_empty() || !evidence.head_runs.iter().flatten().any(is_unpaired) {
        return Vec::new();
    }
    without_pairs(evidence).judge(evidence).metrics.into_iter().filter(is_unpaired).collect()
}

/// Returns the labels of those cases, if history has left a doubt about them.
fn uncleared_cases(evidence: &Evidence) -> impl Iterator<Item = String> {
    let is_in_doubt =
        |metric: &Metric| metric.gate && metric.better.is_some() && metric.verdict != Some(Verdict::Unchanged);
    unpaired_metrics(evidence).into_iter().filter(is_in_doubt).map(|metric| metric.case_label())
}

/// Whether a case that history left in doubt has yet to be paired, as others have been.
fn wants_other_cases(evidence: &Evidence) -> bool {
    evidence.pairs.count > 0
        && uncleared_cases(evidence).next().is_some()
        && can_run_base(evidence)
        && evidence.spending.pairs_left() > 0
        && !State::of(evidence).is_red()
}

/// Where the verdict is to come from, as the evidence stands.
enum Route {
    Pairs,
    History,
}

impl Route {
    fn of(evidence: &Evidence) -> Self {
        let has_levels = evidence.history.as_ref().map(|history| !history.levels.is_empty());
        match &evidence.base {
            Base::Unavailable | Base::TooSlow => Self::History,
            _ if evidence.policy.has_service && evidence.policy.budget.runs().is_none() => Self::History,
            Base::Failed if evidence.pairs.count == 0 => Self::History,
            // The pairs so far are kept unless they leave a doubt that history can end.
            Base::Failed if has_levels == Some(false) || !evidence.policy.has_history => Self::Pairs,
            Base::Failed if is_settled(&Paired.judge(evidence).metrics) => Self::Pairs,
            Base::Failed => Self::History,
            _ if !starts_with_history(evidence) => Self::Pairs,
            _ if paired::counts_few_runs(evidence) => Self::with_few_runs(evidence),
            _ if without_pairs(evidence).next_action(evidence) != Action::Stop => Self::History,
            _ if has_levels != Some(true) => Self::Pairs,
            _ if is_settled(&AgainstHistory.judge(evidence).metrics) => Self::History,
            _ if pairs_that_fit(evidence) >= MIN_PAIRS_TO_ALARM => Self::Pairs,
            _ => Self::History,
        }
    }

    /// History may clear the head's first measurement. Anything else goes straight to pairs, of which that is a half.
    fn with_few_runs(evidence: &Evidence) -> Self {
        if evidence.pairs.count > 0 {
            return Self::Pairs;
        }
        let is_screened = LimitsOnly.next_action(evidence) == Action::Stop
            && (evidence.history.is_some() || !evidence.policy.has_history);
        let is_cleared = || {
            let metrics = without_pairs(evidence).judge(evidence).metrics;
            let mut judged = metrics.iter().filter(|metric| metric.gate && metric.better.is_some());
            judged.all(|metric| metric.verdict == Some(Verdict::Unchanged))
        };
        if is_screened && evidence.spending.has_room_for(1) && !is_cleared() { Self::Pairs } else { Self::History }
    }
}

/// Whether `compare: auto` asks history before it pairs.
pub fn starts_with_history(evidence: &Evidence) -> bool {
    let is_ample = || pairs_that_fit(evidence) >= AMPLE_PAIRS.max(significance(evidence).separated_pairs);
    let policy = &evidence.policy;
    policy.compare == Compare::Auto && (policy.has_service || !paired::is_exact(evidence) && !is_ample())
}

fn without_pairs(evidence: &Evidence) -> &'static dyn Method {
    if evidence.policy.has_history { &AgainstHistory } else { &LimitsOnly }
}

/// Whether the check is red, or no metric that gates is in doubt.
fn is_settled(metrics: &[Metric]) -> bool {
    !matches!(runs::overall(metrics), Some(Verdict::Inconclusive | Verdict::Suspect))
}

/// Whether the budget, at the head's pace, has no room for even the quickest verdict.
fn is_head_too_slow(evidence: &Evidence) -> bool {
    !paired::is_exact(evidence) && pairs_that_fit(evidence) < significance(evidence).gross_score
}

fn pairs_that_fit(evidence: &Evidence) -> usize {
    evidence.spending.pairs_at(evidence.head_pace)
}

fn significance(evidence: &Evidence) -> Significance {
    let gating = evidence.head_runs.first().into_iter().flatten().filter(|metric| metric.gate).count();
    Significance::alarm(evidence.policy.check_size, gating)
}
