//! A small process of our own stands between us and each script on the host.
//!
//! It is the subreaper of all that the script starts, so no daemon can hide from it. It keeps the clock, which nothing
//! that we do can then delay. And it ends the script's processes once its link to us closes, even if we were killed.

use std::{
    io::{self, BufRead, Write},
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
    path::PathBuf,
    process::{Command, Stdio},
    sync::{Arc, Once, OnceLock},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use nix::{
    sys::signal::{SigSet, Signal},
    unistd::Pid,
};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio_util::sync::CancellationToken;

use super::{
    child::{self, Child},
    processes,
};
use crate::run::{environment::Variables, executor::Usage};

/// What to run. It is sent over the link, so that the script's variables have no effect on the supervisor.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub env: Variables,
    pub is_measured: bool,
    /// What it leaves in the background stays for as long as the link does.
    pub keeps_background: bool,
    /// The time between SIGTERM and SIGKILL when it is stopped.
    pub stop_timeout: Duration,
}

/// The exit code and the usage, or why it did not start.
type Report = Result<(i32, Usage), String>;

/// Our end of a supervisor.
pub struct Supervisor {
    process: tokio::process::Child,
    link: BufReader<tokio::net::UnixStream>,
}

impl Supervisor {
    /// Returns the command to give to [`Self::start`], once it has the script's folder, outputs and inherited variables.
    pub fn command() -> Result<tokio::process::Command> {
        // This path still works after a script has rebuilt or removed our program.
        let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let mut command = tokio::process::Command::new(program);
        command.arg0("bench-supervisor").args(["internal", "supervise"]).process_group(0);
        Ok(command)
    }

    pub async fn start(mut command: tokio::process::Command, order: &Order) -> Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let process = command.stdin(OwnedFd::from(theirs)).spawn()?;
        drop(command);
        ours.set_nonblocking(true)?;
        let mut link = BufReader::new(tokio::net::UnixStream::from_std(ours)?);
        link.write_all(format!("{}\n", serde_json::to_string(order)?).as_bytes()).await?;
        Ok(Self { process, link })
    }

    /// Waits until the script has exited.
    pub async fn wait(&mut self) -> Result<(i32, Usage)> {
        let mut line = String::new();
        self.link.read_line(&mut line).await?;
        let report: Report = serde_json::from_str(&line).ok().context("its supervisor was killed")?;
        report.map_err(|why| anyhow!(why))
    }

    /// Waits until what the script left has been ended.
    pub async fn finish(mut self) {
        let _ = self.process.wait().await;
    }

    /// Ends all of the script's processes. Once `hurry` is cancelled, they get no more than the usual time.
    pub async fn stop(mut self, hurry: &CancellationToken) {
        drop(self.link);
        if let (None, Some(pid)) = (hurry.run_until_cancelled(self.process.wait()).await, self.process.id()) {
            processes::end_children_of(Pid::from_raw(pid as i32)).await;
            let _ = self.process.wait().await;
        }
    }

    /// Lets it go on for as long as any of the script's processes does.
    pub fn detach(mut self) {
        tokio::spawn(async move {
            let _link = self.link;
            let _ = self.process.wait().await;
        });
    }
}

/// `bench-action internal supervise`, with the link as its standard input.
pub fn main() -> Result<u8> {
    // Such a signal is meant for the script. We go once that has.
    let signals = SigSet::from_iter([Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP, Signal::SIGQUIT]);
    signals.thread_block()?;
    #[cfg(target_os = "linux")]
    std::thread::spawn(move || pass_on_from_script(&signals));
    processes::adopt_orphans();
    let mut link = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let order: Order = serde_json::from_str(&io::stdin().lock().lines().next().context("no script was given")??)?;
    let mut command = Command::new(&order.program);
    command.args(&order.arguments).envs(order.env).stdin(Stdio::null());

    let (session, ending) = (Arc::new(OnceLock::new()), Arc::new(Once::new()));
    let end_all = {
        let session = session.clone();
        move |grace| {
            ending.call_once(|| processes::end_script(*session.wait(), grace));
            child::reap();
        }
    };
    std::thread::spawn({
        let end_all = end_all.clone();
        move || {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            end_all(order.stop_timeout);
            std::process::exit(0);
        }
    });

    let exit = Child::spawn(command, order.is_measured).and_then(|child| {
        session.get_or_init(|| child.pid);
        child.wait()
    });
    let report: Report = exit.map_err(|error| error.to_string());
    // Nobody may be listening, and the rest must still be seen to.
    let _ = link.write_all(format!("{}\n", serde_json::to_string(&report)?).as_bytes());
    if order.keeps_background {
        child::wait_for_all();
    } else if session.get().copied().is_some_and(child::has_lasting_leftovers) {
        end_all(processes::TERM_GRACE_PERIOD);
    }
    Ok(0)
}

/// A script that signals its parent means to cancel the run.
#[cfg(target_os = "linux")]
fn pass_on_from_script(signals: &SigSet) -> nix::Result<()> {
    use nix::sys::signalfd::{SfdFlags, SignalFd};

    let (incoming, parent) = (SignalFd::with_flags(signals, SfdFlags::SFD_CLOEXEC)?, Pid::parent());
    while let Some(signal) = incoming.read_signal()? {
        if processes::is_ours(signal.ssi_pid) == Some(true) && Pid::parent() == parent {
            nix::sys::signal::kill(parent, Signal::try_from(signal.ssi_signo as i32)?)?;
        }
    }
    Ok(())
}
