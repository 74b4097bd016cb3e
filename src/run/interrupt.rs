//! Signals. GitHub sends SIGINT, and kills the step soon after 7.5 seconds.

use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::host::processes;
use crate::{
    clients::{console, system},
    model::error::Exit,
};

/// What a process gets between being asked to end and being killed.
pub const GRACE: Duration = Duration::from_millis(1500);

/// When a `teardown` that is still running is ended too.
const TEARDOWN_ENDS: Duration = Duration::from_millis(4500);

/// When we leave, whatever is still being waited for.
const LAST_MOMENT: Duration = Duration::from_millis(7000);

/// A token that SIGINT, SIGTERM, SIGHUP or SIGQUIT cancels.
pub fn listen() -> CancellationToken {
    let stop = CancellationToken::new();
    let hangup = (!system::ignores_hangup()).then(SignalKind::hangup);
    let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::quit()].into_iter().chain(hangup);
    for mut signals in kinds.filter_map(|kind| signal(kind).ok()) {
        let stop = stop.clone();
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
            tokio::time::sleep(LAST_MOMENT).await;
            processes::kill_descendants();
            console::error("cancelled before everything had stopped; `bench-action cancel` removes what is left");
            console::finish();
            std::process::exit(Exit::Check as i32);
        });
    }
    stop
}

/// A token that follows `stop` late enough for a quick `teardown`.
pub fn later(stop: &CancellationToken) -> CancellationToken {
    let late = CancellationToken::new();
    let tokens = (stop.clone(), late.clone());
    tokio::spawn(async move {
        tokens.0.cancelled().await;
        tokio::time::sleep(TEARDOWN_ENDS).await;
        tokens.1.cancel();
    });
    late
}
