//! Notices that Slurm suspended the job, as it does to make way for another. Clocks run on meanwhile.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::{
    model::{result::BenchResult, verdict::Status},
    run::{compare, failure::Failure},
};

pub struct Suspension(CancellationToken);

impl Suspension {
    /// Slurm sends SIGTSTP shortly before it stops a job's processes.
    pub fn watch() -> Self {
        let seen = CancellationToken::new();
        if let Ok(mut signals) = signal(SignalKind::from_raw(libc::SIGTSTP)) {
            let seen = seen.clone();
            tokio::spawn(async move {
                signals.recv().await;
                seen.cancel();
            });
        }
        Self(seen)
    }

    /// Throws away what was measured, if the job was suspended.
    pub fn spoil(&self, result: &mut BenchResult) {
        if self.0.is_cancelled() {
            result.metrics.clear();
            let problem = "Slurm suspended the job for a while, which would count as time taken; \
                run it again, or use a `slurm.partition` or `slurm.qos` that is not preempted";
            compare::fail(*Failure::new(Status::Invalid, problem), result);
        }
    }
}
