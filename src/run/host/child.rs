//! A child in a session of its own, timed as closely as the system allows.
#![allow(unsafe_code, reason = "neither `wait4` nor `pre_exec` has a safe wrapper")]

use std::{
    io,
    os::unix::process::CommandExt,
    process::Command,
    time::{Duration, Instant},
};

use nix::{
    sys::{
        signal::{Signal, killpg},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
    unistd::Pid,
};

use crate::{clients::system, run::executor::Usage};

/// How long a `tee` or the like gets to finish after its script has.
const BACKGROUND_GRACE_PERIOD: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, Copy)]
pub struct Child {
    pub pid: Pid,
    started: Instant,
}

impl Child {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        // This also makes the standard library fork. With `vfork`, the child's peak memory would start at ours.
        // SAFETY: `setsid` is async-signal-safe, and the closure allocates nothing.
        unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
        let started = Instant::now();
        Ok(Self { pid: Pid::from_raw(command.spawn()?.id() as i32), started })
    }

    /// Blocks until it exits.
    pub fn wait(self) -> io::Result<(i32, Usage)> {
        let mut status = 0;
        // SAFETY: `rusage` is plain numbers, for which zero is valid.
        let mut used: libc::rusage = unsafe { std::mem::zeroed() };
        // SAFETY: both pointers are to live locals of the right types.
        while unsafe { libc::wait4(self.pid.as_raw(), &mut status, 0, &mut used) } < 0 {
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
        let seconds = self.started.elapsed().as_secs_f64();
        let in_seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        let usage = Usage {
            seconds,
            cpu_seconds: Some(in_seconds(used.ru_utime) + in_seconds(used.ru_stime)),
            peak_bytes: Some(system::peak_bytes(used.ru_maxrss)),
        };
        Ok((if libc::WIFSIGNALED(status) { 128 + libc::WTERMSIG(status) } else { libc::WEXITSTATUS(status) }, usage))
    }

    /// After [`wait`](Self::wait): kills what it left in the background, once that has had a moment to finish.
    pub fn end_leftovers(self) {
        let started = Instant::now();
        while self.has_leftovers() && started.elapsed() < 2 * BACKGROUND_GRACE_PERIOD {
            if started.elapsed() > BACKGROUND_GRACE_PERIOD {
                let _ = killpg(self.pid, Signal::SIGKILL);
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    fn has_leftovers(self) -> bool {
        let group = Pid::from_raw(-self.pid.as_raw());
        while waitpid(group, Some(WaitPidFlag::WNOHANG)).is_ok_and(|status| status != WaitStatus::StillAlive) {}
        killpg(self.pid, None).is_ok()
    }
}
