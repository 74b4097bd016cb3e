//! What has been spent of a budget, and how many more pairs it pays for.
//!
//! A time is counted at the base's pace. Otherwise a slowdown would use up the time that it takes to show it, and a
//! larger one could pass where a smaller one fails.

use std::time::Duration;

use crate::model::{budget::Budget, duration::HumanDuration};

/// Our own limit, which bounds the samples in a result. It resolves a 5% threshold through 25% noise.
pub const MAX_PAIRS: usize = 500;

/// A suspected regression is confirmed with up to this many times a budget of time.
const CONFIRMATION_FACTOR: u32 = 2;

/// By the clock, a slower head may take this many times what is counted. That covers any head up to twice as slow.
const MAX_OVERRUN: f64 = 1.5;

#[derive(Debug, Clone, Default)]
pub struct Spending {
    budget: Budget,
    /// Every measured run that was started, on either side.
    runs: u32,
    /// On pairs, by the clock.
    spent: Duration,
    last_pair: Duration,
    spent_on_base: Duration,
    /// What each of the base's runs says that a further one would take.
    base_paces: Vec<Duration>,
}

impl Spending {
    pub fn new(budget: Budget) -> Self {
        Self { budget, ..Self::default() }
    }

    pub fn count_runs(&mut self, runs: u32) {
        self.runs += runs;
    }

    /// Notes the time of an attempt at a pair. `base_pace` is `None` if it failed.
    pub fn spend(&mut self, took: Duration, on_base: Duration, base_pace: Option<Duration>) {
        self.spent += took;
        self.last_pair = took;
        self.spent_on_base += on_base;
        self.base_paces.extend(base_pace);
    }

    /// Returns the same account with the room that a suspected regression gets.
    pub fn for_confirmation(&self) -> Self {
        match self.time() {
            Some(time) => Self { budget: Budget::Time(HumanDuration(time * CONFIRMATION_FACTOR)), ..self.clone() },
            None => self.clone(),
        }
    }

    /// Returns how many pairs an untouched budget pays for, if each run takes `pace`.
    pub fn pairs_at(&self, pace: Duration) -> usize {
        match self.budget {
            Budget::Time(time) => pairs_in(time.0, pace),
            Budget::Runs(runs) => runs as usize / 2,
        }
    }

    /// Returns how many pairs an untouched budget pays for at the base's pace so far.
    pub fn pairs_in_all(&self) -> usize {
        self.pairs_at(self.base_pace()).min(MAX_PAIRS)
    }

    /// Returns the longest that a run may take if a budget of time is to pay for `pairs`.
    pub fn pace_for(&self, pairs: usize) -> Option<Duration> {
        Some(self.time()? / (2 * pairs as u32))
    }

    pub fn pairs_left(&self) -> usize {
        let left = match self.budget {
            Budget::Time(time) => pairs_in(time.0.saturating_sub(2 * self.spent_on_base), self.base_pace()),
            Budget::Runs(runs) => runs.saturating_sub(self.runs) as usize / 2,
        };
        left.min(MAX_PAIRS.saturating_sub(self.base_paces.len()))
    }

    /// Whether a budget that counts runs has room for so many more.
    pub fn has_room_for(&self, runs: u32) -> bool {
        self.budget.runs().is_none_or(|all| self.runs + runs <= all)
    }

    /// Whether one more pair would take the clock too far past the budget.
    pub fn would_overrun(&self) -> bool {
        self.time().is_some_and(|time| self.spent + self.last_pair > time.mul_f64(MAX_OVERRUN))
    }

    /// Whether one step that took so long was more than the whole budget.
    pub fn is_exceeded_by(&self, took: Duration) -> bool {
        self.time().is_some_and(|time| took > time)
    }

    /// Returns what is left, in whole seconds or runs, unless that is nothing.
    pub fn left(&self) -> Option<Budget> {
        match self.budget {
            Budget::Time(time) => {
                let seconds = time.0.saturating_sub(self.spent).as_secs();
                (seconds > 0).then_some(Budget::Time(HumanDuration::seconds(seconds)))
            }
            Budget::Runs(runs) => (runs > self.runs).then(|| Budget::Runs(runs - self.runs)),
        }
    }

    fn time(&self) -> Option<Duration> {
        match self.budget {
            Budget::Time(time) => Some(time.0),
            Budget::Runs(_) => None,
        }
    }

    fn base_pace(&self) -> Duration {
        // The first run may have filled caches.
        let paces = self.base_paces.get(1..).filter(|warm| !warm.is_empty()).unwrap_or(&self.base_paces);
        paces.iter().sum::<Duration>() / paces.len().max(1) as u32
    }
}

fn pairs_in(time: Duration, pace: Duration) -> usize {
    (time.as_nanos() / (2 * pace.as_nanos()).max(1)).try_into().unwrap_or(usize::MAX)
}
