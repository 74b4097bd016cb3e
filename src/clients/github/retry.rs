//! When to ask GitHub again, and when to give up.

use std::time::Duration;

use super::Failure;

/// Our choice: enough for a brief outage, without holding up the job in a long one.
const MAX_RETRIES: u32 = 3;

/// What GitHub asks for when a rate limit names no time.
const DEFAULT_RATE_LIMIT_WAIT: Duration = Duration::from_secs(60);

/// Timeouts and pauses for calls to GitHub. The defaults are our choice.
#[derive(Debug, Clone, Copy)]
pub struct RetryPolicy {
    /// For one request.
    pub timeout: Duration,
    /// Before the first retry; each later pause is three times the last.
    pub first_pause: Duration,
    /// For all the pauses of one call. A rate limit that ends later fails at once.
    pub max_total_wait: Duration,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(30),
            first_pause: Duration::from_millis(300),
            max_total_wait: Duration::from_secs(180),
        }
    }
}

impl RetryPolicy {
    pub(super) fn retries(self, idempotent: bool) -> Retries {
        Retries { retry_policy: self, idempotent, made: 0 }
    }
}

pub(super) struct Retries {
    retry_policy: RetryPolicy,
    /// Doing it twice is the same as doing it once.
    idempotent: bool,
    made: u32,
}

impl Retries {
    /// Returns how long to wait before trying again, or `None` to give up.
    pub(super) fn pause_after(&mut self, failure: &Failure) -> Option<Duration> {
        let backoff = self.retry_policy.first_pause * 3_u32.pow(self.made);
        let pause = match failure {
            Failure::RateLimited { wait, .. } => wait.unwrap_or(DEFAULT_RATE_LIMIT_WAIT * 2_u32.pow(self.made)),
            Failure::Unreachable(_) => backoff,
            Failure::NoReply(_) | Failure::Status { status: 500.., .. } if self.idempotent => backoff,
            _ => return None,
        };
        self.made += 1;
        self.retry_policy.max_total_wait = self.retry_policy.max_total_wait.checked_sub(pause)?;
        (self.made <= MAX_RETRIES).then_some(pause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pauses(idempotent: bool, failure: Failure) -> Vec<f64> {
        let mut retries = RetryPolicy::default().retries(idempotent);
        std::iter::from_fn(|| retries.pause_after(&failure)).map(|pause| pause.as_secs_f64()).collect()
    }

    #[test]
    fn a_post_is_repeated_only_when_it_surely_did_nothing() {
        let gateway = || Failure::Status { status: 502, message: String::new() };
        assert_eq!(pauses(true, gateway()).len(), 3);
        assert_eq!(pauses(false, gateway()).len(), 0);
        assert_eq!(pauses(false, Failure::NoReply(String::new())).len(), 0);
        assert_eq!(pauses(false, Failure::Unreachable(String::new())).len(), 3);
    }

    #[test]
    fn a_rate_limit_is_waited_out_only_if_it_ends_soon() {
        let limited = |wait: Option<u64>| Failure::RateLimited { status: 429, wait: wait.map(Duration::from_secs) };
        assert_eq!(pauses(false, limited(Some(5))), [5.0; 3]);
        assert_eq!(pauses(false, limited(None)), [60.0, 120.0]);
        assert!(pauses(true, limited(Some(3000))).is_empty());
    }
}
