//! How many more pairs a budget pays for.
//!
//! It is counted at the base's pace. Otherwise a slowdown would use up the time that it takes to show it, and a larger
//! one could pass where a smaller one fails.

use std::time::Duration;

/// Our own limit, which bounds the samples in a result. It resolves a 5% threshold through 25% noise.
const MAX_PAIRS: usize = 500;

/// A suspected regression is confirmed with up to this many times the budget.
const CONFIRMATION_FACTOR: u32 = 2;

/// By the clock, a slower head may take this many times what is counted. That covers any head up to twice as slow.
const MAX_OVERRUN: f64 = 1.5;

#[derive(Debug, Clone, Default)]
pub struct Budget {
    total: Duration,
    /// By the clock.
    spent: Duration,
    last_pair: Duration,
    spent_on_base: Duration,
    /// What each of the base's runs says that a further one would take.
    base_paces: Vec<Duration>,
}

impl Budget {
    pub fn new(total: Duration) -> Self {
        Self { total, ..Self::default() }
    }

    /// Notes an attempt at a pair. `base_pace` is `None` if it failed.
    pub fn spend(&mut self, took: Duration, on_base: Duration, base_pace: Option<Duration>) {
        self.spent += took;
        self.last_pair = took;
        self.spent_on_base += on_base;
        self.base_paces.extend(base_pace);
    }

    /// Returns the same account with the room that a suspected regression gets.
    pub fn for_confirmation(&self) -> Self {
        Self { total: self.total * CONFIRMATION_FACTOR, ..self.clone() }
    }

    /// Returns how many pairs an untouched budget pays for, if each run takes `pace`.
    pub fn pairs_at(&self, pace: Duration) -> usize {
        pairs_in(self.total, pace)
    }

    /// Returns the longest that a run may take if the budget is to pay for `pairs`.
    pub fn pace_for(&self, pairs: usize) -> Duration {
        self.total / (2 * pairs as u32)
    }

    pub fn pairs_left(&self) -> usize {
        // The first run may have filled caches.
        let paces = self.base_paces.get(1..).filter(|warm| !warm.is_empty()).unwrap_or(&self.base_paces);
        let pace = paces.iter().sum::<Duration>() / paces.len().max(1) as u32;
        let left = pairs_in(self.total.saturating_sub(2 * self.spent_on_base), pace);
        left.min(MAX_PAIRS.saturating_sub(self.base_paces.len()))
    }

    /// Whether one more pair would take the clock too far past the budget.
    pub fn would_overrun(&self) -> bool {
        self.spent + self.last_pair > self.total.mul_f64(MAX_OVERRUN)
    }

    pub fn time_left(&self) -> Duration {
        self.total.saturating_sub(self.spent)
    }
}

fn pairs_in(time: Duration, pace: Duration) -> usize {
    (time.as_nanos() / (2 * pace.as_nanos()).max(1)).try_into().unwrap_or(usize::MAX)
}
