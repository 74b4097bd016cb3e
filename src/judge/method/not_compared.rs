//! Whether a comparison that was wanted did not happen, and why.

use super::{Compare, state::State};
use crate::{
    judge::evidence::{Base, Counterpart, Evidence},
    model::{
        metric::{Metric, Source},
        verdict::{NotCompared, Verdict},
    },
};

/// Takes the judged `metrics`, before any limit has been applied to them.
pub fn reason(evidence: &Evidence, metrics: &[Metric]) -> Option<NotCompared> {
    let Evidence { policy, base, pairs, history, .. } = evidence;
    let is_wanted = match policy.compare {
        Compare::Auto => policy.has_base || policy.has_history,
        Compare::Paired | Compare::Duet => policy.has_base,
        Compare::History => true,
        Compare::None => false,
    };
    if !is_wanted || *base == Base::Open(Counterpart::Absent) {
        return None;
    }
    let gating: Vec<_> = metrics.iter().filter(|metric| metric.gate && metric.better.is_some()).collect();
    let any_is = |verdict| gating.iter().any(|metric| metric.verdict == Some(verdict));
    let has_no_baseline = gating.iter().all(|metric| matches!(metric.verdict, None | Some(Verdict::New)));
    let is_in_doubt = gating.iter().any(|metric| {
        let is_paired = metric.baseline.as_ref().is_some_and(|baseline| baseline.from == Source::Paired);
        is_paired && matches!(metric.verdict, Some(Verdict::Inconclusive | Verdict::Suspect))
    });
    let has_levels = history.as_ref().is_some_and(|history| !history.levels.is_empty());
    // Pairs that only checked a suspicion of history were never meant to be many.
    let is_cut_short =
        is_in_doubt && !any_is(Verdict::Regressed) && !(has_levels && super::history::was_used(evidence));
    match base {
        _ if gating.is_empty() => Some(NotCompared::NothingGates),
        Base::Failed if has_no_baseline || is_cut_short => Some(NotCompared::BaseFailed),
        _ if any_is(Verdict::Incomparable) => Some(NotCompared::Incomparable),
        Base::TooSlow if has_no_baseline => Some(NotCompared::Budget),
        _ if is_cut_short && State::deciding(evidence).is_cut_short() => Some(NotCompared::Budget),
        _ if has_no_baseline
            && pairs.count == 0
            && *base != Base::Unavailable
            && !evidence.spending.has_room_for(2) =>
        {
            Some(NotCompared::Budget)
        }
        // The base ran, and has other metrics in place of these.
        _ if has_no_baseline && pairs.count > 0 => pairs.lost_metrics().next().map(|_| NotCompared::Incomparable),
        _ => has_no_baseline.then_some(NotCompared::NoRecord),
    }
}

/// Returns the way out, for a reason that no metric's note explains.
pub fn warning(reason: Option<NotCompared>, evidence: &Evidence) -> Option<String> {
    let budget = evidence.policy.budget;
    match reason? {
        NotCompared::NothingGates => Some(
            "no metric gates, so no change can fail the check; give one `gate: true` under `metrics`, and `better` if \
             its direction is not known"
                .to_owned(),
        ),
        NotCompared::Budget if evidence.pairs.count == 0 => Some(format!(
            "too few pairs fit the `budget` of {budget} and no run is recorded yet, so nothing was compared; raise it, \
             build in `setup` rather than in `run`, or record runs of the base branch"
        )),
        _ => None,
    }
}
