//! `compare: auto`: pairs where they fit the budget, and otherwise history.

use super::{
    Action, Judgement, Method,
    history::AgainstHistory,
    limits_only::LimitsOnly,
    paired::{self, Paired},
};
use crate::{
    judge::{
        evidence::{Base, Evidence},
        runs,
    },
    model::{duration::HumanDuration, verdict::Verdict},
};

const PAIRS_TO_FIT: u32 = 10;

pub struct Auto;

impl Method for Auto {
    fn next_action(&self, evidence: &Evidence) -> Action {
        if evidence.base == Base::Unopened && evidence.head_runs.is_empty() {
            return Action::MeasureHead { runs: 1 };
        }
        choose(evidence).next_action(evidence)
    }

    fn judge(&self, evidence: &Evidence) -> Judgement {
        let mut judgement = choose(evidence).judge(evidence);
        if evidence.base == Base::Unopened && runs::overall(&judgement.metrics) == Some(Verdict::New) {
            let budget = HumanDuration(evidence.policy.budget);
            judgement.warnings.push(format!("{PAIRS_TO_FIT} pairs do not fit the `budget` of {budget} and no run is recorded yet, so nothing was compared; raise it, or record runs of the base branch"));
        }
        judgement
    }
}

fn choose(evidence: &Evidence) -> &'static dyn Method {
    let pairs_fit = || paired::is_exact(evidence) || evidence.head_pace * 2 * PAIRS_TO_FIT <= evidence.policy.budget;
    match evidence.base {
        Base::Open(_) => &Paired,
        Base::Unopened if pairs_fit() => &Paired,
        _ if evidence.policy.has_history => &AgainstHistory,
        _ => &LimitsOnly,
    }
}
