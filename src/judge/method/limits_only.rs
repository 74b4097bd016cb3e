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
        let (all, metrics) = (&evidence.head_runs, runs::merge(&evidence.head_runs));
        let counts = metrics.iter().map(|metric| (metric, if all.len() > 1 { metric.samples.len() } else { 1 }));
        let patchy = counts.filter(|(metric, count)| metric.gate && *count < all.len());
        let warnings = Vec::from_iter(runs::patchy_warning(patchy, all.len(), "run"));
        Judgement { metrics, warnings, ..Judgement::default() }
    }
}
