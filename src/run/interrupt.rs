//! Signals. GitHub sends SIGINT to a cancelled step, and kills it soon after 7.5 seconds.

use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::host::processes;
use crate::{
    clients::{console, system},
    model::error::Exit,
};

/// How long after the signal a `teardown` is ended too, leaving time to kill it and write the results.
const TEARDOWN_TIMEOUT: Duration = Duration::from_millis(4500);

/// How long after the signal we exit, whatever is still being waited for: just before GitHub would kill us.
const EXIT_TIMEOUT: Duration = Duration::from_millis(7000);

/// Returns a token that SIGINT, SIGTERM, SIGHUP or SIGQUIT cancels.
pub fn listen() -> CancellationToken {
    let stop = CancellationToken::new();
    let hangup = (!system::ignores_hangup()).then(SignalKind::hangup);
    let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::quit()].into_iter().chain(hangup);
    for mut signals in kinds.filter_map(|kind| signal(kind).ok()) {
        let stop = stop.clone();
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
            tokio::time::sleep(EXIT_TIMEOUT).await;
            processes::kill_descendants();
            console::error("cancelled before everything had stopped; `bench-action cancel` removes what is left");
            console::finish();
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
}

impl Cancellation {
    pub fn on_signal() -> Self {
        let cancellation = Self { stop: listen(), stop_teardown: CancellationToken::new() };
        let Self { stop, stop_teardown } = cancellation.clone();
        tokio::spawn(async move {
            stop.cancelled().await;
            tokio::time::sleep(TEARDOWN_TIMEOUT).await;
            stop_teardown.cancel();
        });
        cancellation
    }
}
