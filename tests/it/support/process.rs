//! A run in the background, and the processes that it leaves.

use std::process::{Child, Command, Stdio};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use super::{Repo, wait_until};

pub struct Background(Child);

impl Background {
    /// Starts `command`, and waits until its benchmark has written the file `started`.
    pub fn until(command: &mut Command, repo: &Repo, started: &str) -> Self {
        let mut running = Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        wait_until("the benchmark starts", || {
            assert_eq!(running.0.try_wait().unwrap(), None, "the run ended early");
            std::fs::read(repo.root.join(started)).is_ok_and(|contents| !contents.is_empty())
        });
        running
    }

    /// Sends `signal`, and returns the exit code.
    pub fn end_with(&mut self, signal: Signal) -> Option<i32> {
        kill(Pid::from_raw(self.0.id() as i32), signal).unwrap();
        self.wait()
    }

    pub fn wait(&mut self) -> Option<i32> {
        self.0.wait().unwrap().code()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if matches!(self.0.try_wait(), Ok(None)) {
            self.end_with(Signal::SIGTERM);
        }
    }
}

/// How many of the processes whose ids are in `pids` still run.
pub fn alive(pids: &str) -> usize {
    let mut system = sysinfo::System::new().unwrap();
    system.refresh_processes(sysinfo::ProcessesToUpdate::All, true);
    assert!(!pids.trim().is_empty());
    let processes = pids.split_whitespace().filter_map(|pid| system.process(pid.parse().unwrap()));
    processes.filter(|process| process.status() != sysinfo::ProcessStatus::Zombie).count()
}
