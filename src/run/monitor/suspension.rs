//! Notices that Slurm suspended the job, as it does to make way for another. Clocks run on meanwhile.

use std::path::Path;

use anyhow::Result;
use futures_util::FutureExt;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::{Monitor, Observation};

/// Listens for the SIGTSTP that Slurm sends shortly before it stops a job's processes.
#[derive(Default)]
pub struct Suspension(Option<Signal>);

impl Monitor for Suspension {
    fn start(&mut self, _: &Path) -> Result<()> {
        self.0 = Some(signal(SignalKind::from_raw(libc::SIGTSTP))?);
        Ok(())
    }

    fn stop(&mut self) -> Observation {
        let was_suspended = self.0.take().is_some_and(|mut signals| signals.recv().now_or_never().is_some());
        let problem = "Slurm suspended the job for a while, which would count as time taken; \
            run it again, or use a `slurm.partition` or `slurm.qos` that is not preempted";
        Observation { problems: Vec::from_iter(was_suspended.then(|| problem.to_owned())), ..Observation::default() }
    }
}
