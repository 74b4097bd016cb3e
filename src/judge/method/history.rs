//! `compare: history`: one measurement against the recorded ones, and two more if it is suspect.

use super::{Action, Judgement, Method, limits_only::LimitsOnly};
use crate::{
    judge::{
        evidence::{Base, Evidence, History},
        records::Records,
        runs,
    },
    model::verdict::Verdict,
};

/// A suspect is measured this often in all.
const MEASUREMENTS_TO_CONFIRM: u32 = 3;

pub struct AgainstHistory;

impl Method for AgainstHistory {
    fn next_action(&self, evidence: &Evidence) -> Action {
        match (LimitsOnly.next_action(evidence), &evidence.history) {
            (Action::Stop, History::Unread) => Action::ReadHistory,
            (Action::Stop, _) if runs::overall(&self.judge(evidence).metrics) == Some(Verdict::Suspect) => {
                Action::MeasureHead { runs: evidence.policy.repeat }
            }
            (Action::Stop, _) if (2..MEASUREMENTS_TO_CONFIRM).contains(&measurements(evidence)) => {
                Action::MeasureHead { runs: evidence.policy.repeat }
            }
            (action, _) => action,
        }
    }

    fn judge(&self, evidence: &Evidence) -> Judgement {
        let (rules, repeat) = (&evidence.policy.rules, evidence.policy.repeat as usize);
        let mut metrics = runs::merge(&evidence.head_runs.chunks(repeat).map(runs::merge).collect::<Vec<_>>());
        let mut warnings = Vec::new();
        match &evidence.history {
            // A benchmark whose base failed is not new for want of records.
            History::Read(Records::Empty) if evidence.base == Base::Failed => {}
            History::Read(records) => {
                records.judge(&mut metrics, |metrics, past| match measurements(evidence) {
                    MEASUREMENTS_TO_CONFIRM.. => rules.confirm(metrics, past),
                    _ => rules.screen(metrics, past),
                });
                warnings.extend(records.lost_metrics(&metrics));
            }
            History::Unread | History::Unavailable => {}
        }
        Judgement { metrics, warnings, runs: evidence.head_runs.len() as u32, verdict: None }
    }
}

fn measurements(evidence: &Evidence) -> u32 {
    evidence.head_runs.len() as u32 / evidence.policy.repeat
}
