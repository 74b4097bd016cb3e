//! The core that a duet shares.

use std::{
    ffi::OsString,
    os::unix::process::CommandExt,
    process::Command,
    sync::mpsc::{self, RecvTimeoutError},
    time::Duration,
};

use anyhow::{Context, Result};

pub use self::system::current;
use self::system::pin_this_thread;

/// How often the sides get to change places. Shorter turns were no steadier, by measurement.
const BEAT: Duration = Duration::from_micros(450);

/// Replaces this process with `command`, which may run only on `core`.
pub fn run_pinned(core: usize, command: &[OsString]) -> Result<u8> {
    let (program, arguments) = command.split_first().context("there is no command to run")?;
    pin_this_thread(core)?;
    Err(Command::new(program).args(arguments).exec()).with_context(|| format!("cannot start {}", program.display()))
}

/// Wakes on a core again and again, until it is dropped, so that the scheduler chooses anew each time.
///
/// Left alone, it switches only at its tick, every 1 to 10 ms, and a short benchmark gets one turn more or less by luck.
pub struct Metronome {
    _stop: mpsc::Sender<()>,
}

impl Metronome {
    pub fn start(core: usize) -> Self {
        let (_stop, stopped) = mpsc::channel();
        std::thread::spawn(move || {
            if pin_this_thread(core).is_ok() {
                while stopped.recv_timeout(BEAT) == Err(RecvTimeoutError::Timeout) {}
            }
        });
        Self { _stop }
    }
}

#[cfg(target_os = "linux")]
mod system {
    use anyhow::{Context, Result};
    use nix::{sched, unistd::Pid};

    /// Returns the core that we are on, which is one that we may use, and that the scheduler found free enough.
    pub fn current() -> Result<usize> {
        Ok(sched::sched_getcpu()?)
    }

    pub fn pin_this_thread(core: usize) -> Result<()> {
        let mut cores = sched::CpuSet::new();
        cores.set(core)?;
        sched::sched_setaffinity(Pid::from_raw(0), &cores).with_context(|| format!("cannot keep to core {core}"))
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use anyhow::{Result, bail};

    pub fn current() -> Result<usize> {
        bail!("only Linux can keep a process to one core")
    }

    pub fn pin_this_thread(_: usize) -> Result<()> {
        current().map(drop)
    }
}
