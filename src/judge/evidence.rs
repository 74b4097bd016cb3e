//! All that a comparison has found out so far, and what that cost.

use std::time::Duration;

use super::{
    method::Compare,
    paired::Pairs,
    records::Records,
    rules::Rules,
    runs::{self, Run},
};
use crate::model::{metric::Metric, vars::Vars};

/// What is fixed before a comparison starts.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    pub compare: Compare,
    pub rules: Rules,
    pub budget: Duration,
    /// How many runs make one measurement outside pairs.
    pub repeat: u32,
    /// There is a base that could be measured on this machine.
    pub has_base: bool,
    /// `compare: auto` may look at history.
    pub has_history: bool,
    /// Metrics that pairs have judged are shown with their recorded values.
    pub shows_trends: bool,
}

/// Some runs of one revision in a row.
#[derive(Debug, Clone, Default)]
pub struct Measurement {
    pub runs: Vec<Run>,
    /// How long one of them took, without starting services and warming up.
    pub pace: Duration,
}

/// How a revision's benchmark stands to the head's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Counterpart {
    /// It measures the same work, but for the cases that are listed, each with the reason.
    Comparable { except: Vec<(Vars, String)> },
    /// The revision has no definition of it, and is tried with the head's. If that fails, it is absent.
    Borrowed,
    /// It measures other work, for this reason.
    Incomparable(String),
    /// The revision has no such benchmark.
    Absent,
}

impl Counterpart {
    pub const SAME: Self = Self::Comparable { except: Vec::new() };
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Base {
    Unavailable,
    Unopened,
    Open(Counterpart),
    Failed,
}

#[derive(Debug, Clone)]
pub(super) enum History {
    Unread,
    Unavailable,
    Read(Records),
}

#[derive(Debug, Clone)]
pub struct Evidence {
    pub(super) policy: Policy,
    pub(super) base: Base,
    pub(super) history: History,
    /// The head's runs outside pairs.
    pub(super) head_runs: Vec<Run>,
    pub(super) head_pace: Duration,
    /// The base's runs outside pairs.
    pub(super) base_runs: Vec<Run>,
    pub(super) pairs: Pairs,
    pub(super) time_in_pairs: Duration,
}

impl Evidence {
    pub fn new(policy: Policy) -> Self {
        Self {
            base: if policy.has_base { Base::Unopened } else { Base::Unavailable },
            history: History::Unread,
            head_runs: Vec::new(),
            head_pace: Duration::ZERO,
            base_runs: Vec::new(),
            pairs: Pairs::new(&policy.rules),
            time_in_pairs: Duration::ZERO,
            policy,
        }
    }

    pub fn base_opened(&mut self, counterpart: Counterpart) {
        self.base = Base::Open(counterpart);
    }

    pub fn base_failed(&mut self) {
        self.base = Base::Failed;
    }

    /// `None` if there is no history to read.
    pub fn add_history(&mut self, records: Option<Records>) {
        self.history = records.map_or(History::Unavailable, History::Read);
    }

    pub fn add_head(&mut self, measurement: Measurement) {
        self.head_pace = measurement.pace;
        self.head_runs.extend(measurement.runs);
    }

    pub fn add_base(&mut self, measurement: Measurement) {
        self.base_runs.extend(measurement.runs);
        self.pairs.push(&runs::merge(&self.base_runs), &runs::merge(&self.head_runs));
    }

    pub fn add_pair(&mut self, base: Measurement, head: Measurement, took: Duration) {
        self.pairs.push(&base.runs.concat(), &head.runs.concat());
        self.time_in_pairs += took;
    }

    /// Returns the head's metrics as first measured.
    pub fn head_metrics(&self) -> Vec<Metric> {
        self.head_runs.first().cloned().unwrap_or_else(|| self.pairs.head_metrics())
    }
}
