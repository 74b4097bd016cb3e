//! Work on old commits, which a job does in place of comparing its head with its base.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    config::benchmark::Benchmark,
    judge::bisection::{CommitGraph, Observation},
    model::budget::Budget,
};

/// The head's checkout has every commit that it names, so a worker needs nothing more.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Task {
    Bisect(Box<BisectTask>),
    /// One measurement of this commit, with no verdict.
    Measure(String),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BisectTask {
    /// The same for each attempt at one question.
    pub key: String,
    pub graph: CommitGraph,
    /// The title of the metric to follow, where history has named one.
    pub metric: Option<String>,
    pub budget: Budget,
    /// Those of earlier attempts.
    pub observations: Vec<Observation>,
}

impl Task {
    /// Returns how much longer than one measurement of `benchmark` it may take.
    pub fn extra_time(&self, benchmark: &Benchmark) -> Duration {
        let once = benchmark.max_duration(false);
        match self {
            Self::Measure(_) => Duration::ZERO,
            // A build and a pair may start as the budget ends.
            Self::Bisect(task) => match task.budget {
                Budget::Time(time) => time.0.saturating_add(once),
                Budget::Runs(runs) => once.saturating_mul(runs),
            },
        }
    }
}
