//! How a measurement used the processors.

use std::ops::Add;

use indexmap::IndexMap;

use crate::model::result::Conditions;

/// By the label of each case.
pub type CpuUses = IndexMap<String, CpuUse>;

/// In seconds, summed over a script's threads and processes.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct CpuUse {
    /// By the clock.
    pub elapsed: f64,
    pub running: f64,
    /// Ready to run, with no CPU to run on. Not every system tells.
    pub waiting: Option<f64>,
}

impl CpuUse {
    /// Returns how many CPUs it had, on average.
    pub fn share(self) -> f64 {
        self.running / self.elapsed
    }

    /// Returns how many CPUs it could have used, on average. Unlike its share, other load hardly changes that.
    pub fn parallelism(self) -> f64 {
        (self.running + self.waiting.unwrap_or(0.0)) / self.elapsed
    }

    /// Returns the conditions of one of the `runs` that this is the sum of.
    pub fn conditions(self, runs: usize) -> Option<Conditions> {
        let waiting = self.waiting.filter(|waiting| waiting + self.running > 0.0)?;
        let (cpu_wait_seconds, cpu_wait_share) = (waiting / runs.max(1) as f64, waiting / (waiting + self.running));
        Some(Conditions {
            cpu_wait_seconds: Some(cpu_wait_seconds),
            cpu_wait_share: Some(cpu_wait_share),
            ..Conditions::default()
        })
    }
}

impl Add for CpuUse {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let waiting = self.waiting.zip(other.waiting).map(|(own, other)| own + other);
        Self { elapsed: self.elapsed + other.elapsed, running: self.running + other.running, waiting }
    }
}
