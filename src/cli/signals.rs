//! Signals to a command that has no benchmark to wind down.

use tokio::{runtime::Handle, signal::unix::SignalKind};

use crate::{
    clients::console,
    history::temporary,
    run::{
        host::processes::{self, Children},
        interrupt,
    },
};

/// From now on SIGINT, SIGTERM, SIGHUP or SIGQUIT ends our git, removes our temporary repositories and exits, whatever
/// the command is waiting for.
pub fn exit_at_once() {
    for (kind, mut signals) in interrupt::ending_signals() {
        tokio::spawn(async move {
            signals.recv().await;
            tokio::task::spawn_blocking(move || exit(kind));
        });
    }
}

fn exit(kind: SignalKind) {
    temporary::remove_before_exit(|| {
        // Asked first, so that git takes its lock files away.
        Handle::current().block_on(Children::default().end_newer());
        processes::kill_descendants();
    });
    console::finish_in_haste();
    std::process::exit(128 + kind.as_raw_value());
}
