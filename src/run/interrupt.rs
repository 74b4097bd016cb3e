//! Signals. GitHub sends SIGINT to a cancelled step, and kills it soon after 7.5 seconds.

use std::{sync::Arc, time::Duration};

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::host::processes::{self, Children};
use crate::{
    clients::{console, system},
    model::error::Exit,
};

/// How long after the signal a `teardown` is ended too, leaving time to kill it and write the results.
const TEARDOWN_TIMEOUT: Duration = Duration::from_millis(4500);

/// How long after the signal we exit, whatever is still being waited for: just before GitHub would kill us.
const EXIT_TIMEOUT: Duration = Duration::from_millis(7000);

/// After the signal, a git of ours that takes longer than this is ended: `teardown` would be waiting for it.
const GIT_TIMEOUT: Duration = Duration::from_millis(400);

/// Starts to listen for each signal that ends us. Under `nohup`, SIGHUP is none.
pub fn ending_signals() -> impl Iterator<Item = (SignalKind, Signal)> {
    let hangup = (!system::ignores_hangup()).then(SignalKind::hangup);
    let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::quit()].into_iter().chain(hangup);
    kinds.filter_map(|kind| Some((kind, signal(kind).ok()?)))
}

/// Returns a token that SIGINT, SIGTERM, SIGHUP or SIGQUIT cancels.
pub fn listen() -> CancellationToken {
    let stop = CancellationToken::new();
    for (_, mut signals) in ending_signals() {
        let stop = stop.clone();
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
            tokio::time::sleep(EXIT_TIMEOUT).await;
            crate::history::temporary::remove_before_exit(processes::kill_descendants);
            console::error("cancelled before everything had stopped; `bench-action cancel` removes what is left");
            console::finish_in_haste();
            std::process::exit(Exit::Check as i32);
        });
    }
    stop
}

/// When a job's scripts are to stop.
#[derive(Clone)]
pub struct Cancellation {
    pub stop: CancellationToken,
    /// Follows `stop` late enough for a quick `teardown`.
    pub stop_teardown: CancellationToken,
    _on_job_end: Arc<DropGuard>,
}

impl Cancellation {
    pub fn on_signal() -> Self {
        let (stop, stop_teardown, job_end) = (listen(), CancellationToken::new(), CancellationToken::new());
        let cancellation = Self {
            stop: stop.clone(),
            stop_teardown: stop_teardown.clone(),
            _on_job_end: job_end.clone().drop_guard().into(),
        };
        tokio::spawn(async move {
            stop.cancelled().await;
            tokio::spawn(job_end.run_until_cancelled_owned(end_slow_gits()));
            tokio::time::sleep(TEARDOWN_TIMEOUT).await;
            stop_teardown.cancel();
        });
        cancellation
    }
}

async fn end_slow_gits() {
    loop {
        let gits = Children::gits();
        tokio::time::sleep(GIT_TIMEOUT).await;
        gits.end().await;
    }
}
