//! How long a job waits after another has pushed first. No I/O.
//!
//! This is binary exponential backoff with full jitter, whose slot is the time that the lost attempt took. Only one job
//! can win in a slot, however fast the server is.

use std::time::Duration;

/// Our choice: wide enough that a matrix which finishes together thins out in a few rounds.
const FIRST_WINDOW_SLOTS: u32 = 16;
/// Our choice: an attempt that took longer was slowed by the crowd itself.
const MAX_FIRST_WINDOW: Duration = Duration::from_secs(25);
const MAX_DOUBLINGS: u32 = 2;

/// Returns the longest wait after the `lost`th lost race. The wait itself is drawn evenly from zero to that.
pub(super) fn window(attempt: Duration, lost: u32) -> Duration {
    (attempt * FIRST_WINDOW_SLOTS).min(MAX_FIRST_WINDOW) * 2_u32.pow(lost.saturating_sub(1).min(MAX_DOUBLINGS))
}

#[cfg(test)]
mod tests {
    use std::{cmp::Reverse, collections::BinaryHeap};

    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    /// Returns how many pushes `jobs` make that start at once. A push wins if no other has since its attempt began.
    fn pushes(jobs: usize, attempt: Duration, seed: u64) -> usize {
        let mut random = StdRng::seed_from_u64(seed);
        let mut waiting = BinaryHeap::from(vec![Reverse((Duration::ZERO, 0)); jobs]);
        let (mut pushes, mut last_win) = (0, Duration::ZERO);
        while let Some(Reverse((began, lost))) = waiting.pop() {
            pushes += 1;
            if began >= last_win {
                last_win = began + attempt;
            } else {
                let wait = window(attempt, lost + 1).mul_f64(random.random());
                waiting.push(Reverse((began + attempt + wait, lost + 1)));
            }
        }
        pushes
    }

    #[test]
    fn forty_jobs_make_at_most_160_pushes_on_a_fast_server_or_a_slow_one() {
        for millis in [50, 500, 2000] {
            let most = (0..100).map(|seed| pushes(40, Duration::from_millis(millis), seed)).max();
            assert!(most <= Some(160), "{most:?} pushes at {millis} ms an attempt");
        }
    }
}
