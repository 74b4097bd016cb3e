//! A child in a session of its own, timed as closely as the system allows. For a process that has no other children.
#![allow(unsafe_code, reason = "neither `wait4` nor `pre_exec` has a safe wrapper")]

use std::{
    io,
    os::unix::process::CommandExt,
    process::Command,
    time::{Duration, Instant},
};

use nix::{
    sys::{
        signal::{SigSet, killpg},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
    unistd::Pid,
};

use super::run_queue::Sampler;
use crate::{clients::system, run::executor::Usage};

/// How long a `tee` or the like gets to finish after its script has.
const BACKGROUND_GRACE_PERIOD: Duration = Duration::from_millis(500);

pub struct Child {
    pub pid: Pid,
    started: Instant,
    run_queue: Option<Sampler>,
}

impl Child {
    /// Only a child that `is_measured` has its wait for a CPU sampled.
    pub fn spawn(mut command: Command, is_measured: bool) -> io::Result<Self> {
        // This also makes the standard library fork. With `vfork`, the child's peak memory would start at ours.
        // SAFETY: `setsid` and `pthread_sigmask` are async-signal-safe, and the closure allocates nothing.
        unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().and_then(|_| SigSet::empty().thread_set_mask())?)) };
        let run_queue = is_measured.then(Sampler::start);
        let started = Instant::now();
        let pid = Pid::from_raw(command.spawn()?.id() as i32);
        if let Some(sampler) = &run_queue {
            sampler.follow(pid);
        }
        Ok(Self { pid, started, run_queue })
    }

    /// Blocks until it exits. Orphans that end meanwhile are reaped.
    pub fn wait(self) -> io::Result<(i32, Usage)> {
        let pid = self.pid.as_raw();
        // It is not reaped yet, so that its time in the run queue can still be read.
        while let Some(orphan) = Some(next_to_exit()?).filter(|exited| *exited != self.pid) {
            waitpid(orphan, None)?;
        }
        let seconds = self.started.elapsed().as_secs_f64();
        let wait_for_each_second = self.run_queue.and_then(Sampler::finish);

        let mut status = 0;
        // SAFETY: `rusage` is plain numbers, for which zero is valid.
        let mut used: libc::rusage = unsafe { std::mem::zeroed() };
        // SAFETY: both pointers are to live locals of the right types.
        until_uninterrupted(|| unsafe { libc::wait4(pid, &mut status, 0, &mut used) })?;
        let in_seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        let cpu_seconds = in_seconds(used.ru_utime) + in_seconds(used.ru_stime);
        let usage = Usage {
            seconds,
            cpu_seconds: Some(cpu_seconds),
            cpu_wait_seconds: wait_for_each_second.map(|wait| wait * cpu_seconds),
            peak_bytes: Some(system::peak_bytes(used.ru_maxrss)),
        };
        Ok((if libc::WIFSIGNALED(status) { 128 + libc::WTERMSIG(status) } else { libc::WEXITSTATUS(status) }, usage))
    }
}

fn until_uninterrupted(mut call: impl FnMut() -> libc::c_int) -> io::Result<()> {
    while call() < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok(())
}

/// Blocks until any child has exited, and leaves it unreaped.
fn next_to_exit() -> io::Result<Pid> {
    // SAFETY: `siginfo_t` is plain data, for which zero is valid.
    let mut exited: libc::siginfo_t = unsafe { std::mem::zeroed() };
    // SAFETY: the pointer is to a live `siginfo_t`.
    until_uninterrupted(|| unsafe { libc::waitid(libc::P_ALL, 0, &mut exited, libc::WEXITED | libc::WNOWAIT) })?;
    // SAFETY: a `waitid` that succeeds sets this field.
    Ok(Pid::from_raw(unsafe { exited.si_pid() }))
}

/// Returns whether a child that has exited left something in the background, once that has had a moment to finish.
pub fn has_lasting_leftovers(child: Pid) -> bool {
    let started = Instant::now();
    while reap() || killpg(child, None).is_ok() {
        if started.elapsed() > BACKGROUND_GRACE_PERIOD {
            return true;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    false
}

/// Reaps the children that have exited, and returns whether any other is left.
pub fn reap() -> bool {
    std::iter::from_fn(|| waitpid(None, Some(WaitPidFlag::WNOHANG)).ok()).any(|status| status == WaitStatus::StillAlive)
}

/// Reaps orphans until none is left.
pub fn wait_for_all() {
    while waitpid(None, None).is_ok() {}
}
