//! The ways to compare. Each says what to measure next, and what the evidence comes to.

mod auto;
mod history;
mod limits_only;
mod paired;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    evidence::{Evidence, Measurement, Policy},
    records::Records,
    rules::Rules,
    runs::{self, Run},
};
use crate::model::{metric::Metric, verdict::Verdict};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Compare {
    /// Pairs if there is no service and ten pairs fit the budget; otherwise history.
    #[default]
    Auto,
    /// The base and the head in turn, on one machine.
    Paired,
    /// Recorded runs of the base branch.
    History,
    /// Nothing but `min` and `max`.
    None,
}

impl Compare {
    fn method(self) -> &'static dyn Method {
        match self {
            Self::Auto => &auto::Auto,
            Self::Paired => &paired::Paired,
            Self::History => &history::AgainstHistory,
            Self::None => &limits_only::LimitsOnly,
        }
    }
}

/// A way to compare. Both functions are pure, so that a simulation can drive the rule that users get.
trait Method {
    fn next_action(&self, evidence: &Evidence) -> Action;

    fn judge(&self, evidence: &Evidence) -> Judgement;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    ReadHistory,
    /// Check the base out, and run its `setup`.
    OpenBase,
    MeasureHead {
        runs: u32,
    },
    /// Measure the base alone, to stand beside the head's runs so far.
    MeasureBase {
        runs: u32,
    },
    /// Run each side once, in the order that a coin gives.
    MeasurePair,
    Stop,
}

/// What a comparison comes to.
#[derive(Debug, Clone, Default)]
pub struct Judgement {
    pub verdict: Option<Verdict>,
    pub metrics: Vec<Metric>,
    pub warnings: Vec<String>,
    /// The runs that count, on both sides.
    pub runs: u32,
}

/// Says what to do next, given the evidence and its cost so far.
pub fn next_action(evidence: &Evidence) -> Action {
    evidence.policy.compare.method().next_action(evidence)
}

/// Judges the evidence, and holds each value to its limits.
pub fn conclude(evidence: &Evidence) -> Judgement {
    let mut judgement = evidence.policy.compare.method().judge(evidence);
    evidence.policy.rules.check_bounds(&mut judgement.metrics);
    Judgement { verdict: runs::overall(&judgement.metrics), ..judgement }
}

/// Judges one run that cannot be repeated, so a suspect stays one.
pub fn conclude_once(rules: &Rules, run: Run, records: Option<Records>) -> Judgement {
    let policy = Policy { compare: Compare::History, rules: rules.clone(), repeat: 1, ..Policy::default() };
    let mut evidence = Evidence::new(policy);
    evidence.add_head(Measurement { runs: vec![run], ..Measurement::default() });
    evidence.add_history(records);
    conclude(&evidence)
}
