//! `compare: none`: one measurement of the head, held only to its limits.

use super::{Action, Judgement, Method};
use crate::judge::{evidence::Evidence, runs};

pub struct LimitsOnly;

impl Method for LimitsOnly {
    fn next_action(&self, evidence: &Evidence) -> Action {
        match evidence.policy.repeat.saturating_sub(evidence.head_runs.len() as u32) {
            0 => Action::Stop,
            runs => Action::MeasureHead { runs },
        }
    }

    fn judge(&self, evidence: &Evidence) -> Judgement {
        let runs = evidence.head_runs.len() as u32;
        Judgement { metrics: runs::merge(&evidence.head_runs), runs, ..Judgement::default() }
    }
}
