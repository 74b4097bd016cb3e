//! Finds and ends the processes that scripts started, however they tried to get away.
//!
//! On Linux, a subreaper adopts every orphan. A mark in the environment is for where there is none: on macOS, and once
//! a script's supervisor has been killed.

use std::{
    collections::HashSet,
    io::{self, Write},
    time::{Duration, Instant},
};

use nix::{
    sys::{
        signal::{Signal, kill},
        wait::{WaitPidFlag, waitpid},
    },
    unistd::Pid,
};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use crate::run::job_id::JobId;

/// The variable that holds `JOB/SCRIPT` in every process of a script.
pub const MARKER_VARIABLE: &str = "BENCH_JOB";

/// The time between SIGTERM and SIGKILL. Several must fit in the 7.5 seconds that GitHub gives a cancelled step.
pub const TERM_GRACE_PERIOD: Duration = Duration::from_millis(1500);

/// A killed process can take this long to give back a GPU's memory.
const KILL_TIMEOUT: Duration = Duration::from_secs(30);

struct Process {
    pid: Pid,
    parent: Option<Pid>,
    session: Option<Pid>,
    mark: Option<String>,
    name: String,
    is_dead: bool,
}

/// Makes orphans our children rather than init's.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_child_subreaper(true);
}

fn all() -> Vec<Process> {
    let Ok(mut system) = System::new() else { return Vec::new() };
    system.refresh_processes_specifics(
        ProcessesToUpdate::All,
        true,
        ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always),
    );
    let pid = |pid: sysinfo::Pid| Pid::from_raw(pid.as_u32() as i32);
    let describe = |process: &sysinfo::Process| Process {
        pid: pid(process.pid()),
        parent: process.parent().map(pid),
        session: process.session_id().map(pid),
        mark: process
            .environ()
            .iter()
            .find_map(|variable| Some(variable.to_str()?.strip_prefix(MARKER_VARIABLE)?.strip_prefix('=')?.to_owned())),
        name: process.name().to_string_lossy().into_owned(),
        is_dead: process.status() == ProcessStatus::Zombie,
    };
    system.processes().values().map(describe).filter(|process| process.pid != Pid::this()).collect()
}

/// Returns the living processes that `is_root` picks, with all their descendants.
fn trees(is_root: &impl Fn(&Process) -> bool) -> HashSet<Pid> {
    let (roots, mut rest): (Vec<_>, Vec<_>) = all().into_iter().filter(|process| !process.is_dead).partition(is_root);
    let mut found: HashSet<_> = roots.iter().map(|process| process.pid).collect();
    loop {
        let before = rest.len();
        rest.retain(|process| {
            !(process.parent.is_some_and(|parent| found.contains(&parent)) && found.insert(process.pid))
        });
        if rest.len() == before {
            return found;
        }
    }
}

/// Asks them to end, and kills those that have not within `grace`. Returns how many there were.
fn end(is_root: impl Fn(&Process) -> bool, grace: Duration) -> usize {
    let first = trees(&is_root);
    first.iter().for_each(|pid| _ = kill(*pid, Signal::SIGTERM));
    let (started, mut alive) = (Instant::now(), first.clone());
    while !alive.is_empty() && started.elapsed() < grace + KILL_TIMEOUT {
        std::thread::sleep(Duration::from_millis(25));
        alive = trees(&|process| alive.contains(&process.pid) || is_root(process));
        if started.elapsed() > grace {
            // One that we may not signal, such as a child of sudo, is not worth waiting for.
            alive.retain(|pid| kill(*pid, Signal::SIGKILL).is_ok());
        }
    }
    first.len()
}

async fn end_in_background(is_root: impl Fn(&Process) -> bool + Send + 'static) -> usize {
    tokio::task::spawn_blocking(|| end(is_root, TERM_GRACE_PERIOD)).await.unwrap_or_default()
}

/// Ends the script whose subreaper this process is. What cannot be ended is named in the script's own output.
pub fn end_script(session: Pid, grace: Duration) {
    let is_root = |process: &Process| is_our_child(process) || process.session == Some(session);
    end(is_root, grace);
    for pid in trees(&is_root) {
        let _ = writeln!(io::stderr(), "bench-action: cannot end process {pid}; end it in `teardown`");
    }
}

/// Ends the processes whose mark starts with `prefix`.
pub async fn end_marked(prefix: String) -> usize {
    end_in_background(move |process| process.mark.as_ref().is_some_and(|mark| mark.starts_with(&prefix))).await
}

pub async fn end_children_of(parent: Pid) {
    end_in_background(move |process| process.parent == Some(parent)).await;
}

/// Returns whether `pid` is one of our descendants. That cannot be told of one that has ended, is out of our sight, or
/// was started by a container engine or by Slurm.
pub fn is_ours(pid: u32) -> Option<bool> {
    const STARTERS: [&str; 4] = ["containerd-shim", "conmon", "dockerd", "slurmstepd"];
    let mut pid = pid;
    while pid > 1 && pid != std::process::id() {
        let (name, parent) = name_and_parent(pid)?;
        if STARTERS.iter().any(|starter| name.starts_with(starter)) {
            return None;
        }
        pid = parent;
    }
    Some(pid == std::process::id())
}

/// Reads one process's entry on Linux, which is far quicker than listing them all.
pub fn name_and_parent(pid: u32) -> Option<(String, u32)> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let (name, rest) = status.split_once('(')?.1.rsplit_once(')')?;
    let [state, parent, ..] = rest.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    (state != "Z").then_some((name.to_owned(), parent.parse().ok()?))
}

/// Returns each of our descendants, with its program's name.
pub fn descendants() -> Vec<(Pid, String)> {
    let ours = trees(&is_our_child);
    all().into_iter().filter(|process| ours.contains(&process.pid)).map(|process| (process.pid, process.name)).collect()
}

/// Ends every script of a job, from any process.
pub async fn end_job(job: &JobId) -> usize {
    end_marked(format!("{job}/")).await
}

fn is_our_child(process: &Process) -> bool {
    process.parent == Some(Pid::this())
}

/// Our children at one moment.
#[derive(Clone, Default)]
pub struct Children(HashSet<Pid>);

impl Children {
    pub fn now() -> Self {
        Self(all().into_iter().filter(is_our_child).map(|process| process.pid).collect())
    }

    /// Those that are git. A script's own is its supervisor's, and not among them.
    pub fn gits() -> Self {
        Self(all().into_iter().filter(|it| it.name == "git" && is_our_child(it)).map(|process| process.pid).collect())
    }

    /// Ends those that have come since.
    pub async fn end_newer(self) {
        let is_newer = move |process: &Process| is_our_child(process) && !self.0.contains(&process.pid);
        end_in_background(is_newer.clone()).await;
        all().into_iter().filter(is_newer).for_each(|process| _ = waitpid(process.pid, Some(WaitPidFlag::WNOHANG)));
    }

    /// Ends those that are still there.
    pub async fn end(self) {
        end_in_background(move |process| is_our_child(process) && self.0.contains(&process.pid)).await;
    }
}

pub fn kill_descendants() {
    trees(&is_our_child).into_iter().for_each(|pid| _ = kill(pid, Signal::SIGKILL));
}
