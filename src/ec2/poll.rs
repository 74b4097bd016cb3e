//! How often to poll. Every pause is a multiple of one interval.

use std::time::Duration;

use anyhow::{Result, anyhow};
use backon::{BackoffBuilder, ExponentialBuilder};

use crate::{clients::actions, model::duration::HumanDuration};

const VARIABLE: &str = "BENCH_EC2_POLL";

/// How often to poll for a machine whose runner is registered, and which EC2 does not list yet. Our choice: a minute at
/// the default interval.
pub const MAX_UNLISTED_POLLS: u32 = 12;

#[derive(Debug, Clone, Copy)]
pub struct PollInterval(Duration);

impl PollInterval {
    pub fn from_env() -> Result<Self> {
        let interval = actions::variable(VARIABLE).map_or(Ok(HumanDuration::seconds(5)), |text| text.parse());
        Ok(Self(interval.map_err(|mistake| anyhow!("{VARIABLE}: {mistake}"))?.0))
    }

    pub fn intervals(self, count: u32) -> Duration {
        self.0 * count
    }

    /// Sleeps for one interval, which is usually long enough for EC2's reads to show its writes.
    pub async fn pause(self) {
        tokio::time::sleep(self.0).await;
    }

    /// Returns the pauses between tries of a request that was throttled or lost.
    pub fn backoff(self) -> impl Iterator<Item = Duration> + Send + Sync + Unpin + use<> {
        let growing = ExponentialBuilder::new().with_min_delay(self.0 / 10).with_max_delay(self.0 * 2);
        growing.with_max_times(7).with_jitter().build()
    }
}
