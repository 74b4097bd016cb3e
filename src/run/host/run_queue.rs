//! How long a script's threads waited for a CPU, from Linux's `schedstat`.
//!
//! A thread's figures vanish with it and are not added to its parent's, so they are sampled. What the samples miss is
//! taken to have waited as much, for its processor time, as what they saw.

use std::{
    collections::HashMap,
    fs,
    path::PathBuf,
    sync::mpsc::{self, RecvTimeoutError},
    thread::JoinHandle,
    time::Duration,
};

use nix::unistd::{Pid, getsid};

/// Samples start this far apart and draw apart to the other, so that a long run is hardly disturbed.
const FIRST_INTERVAL: Duration = Duration::from_millis(20);
const MAX_INTERVAL: Duration = Duration::from_secs(2);

/// Each thread's nanoseconds running and waiting, as last seen.
type Threads = HashMap<PathBuf, [f64; 2]>;

pub struct Sampler {
    /// Takes the session once it has started, and is dropped once it has ended.
    session: mpsc::Sender<Pid>,
    thread: JoinHandle<Threads>,
}

impl Sampler {
    /// Gets ready, so that none of its own start is in a script's time.
    pub fn start() -> Self {
        let (session, messages) = mpsc::channel();
        let thread = std::thread::spawn(move || {
            let (mut threads, mut interval) = (Threads::new(), FIRST_INTERVAL);
            let Ok(session) = messages.recv() else { return threads };
            while messages.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                sample(session, &mut threads);
                interval = interval.mul_f64(1.5).min(MAX_INTERVAL);
            }
            sample(session, &mut threads);
            threads
        });
        Self { session, thread }
    }

    pub fn follow(&self, session: Pid) {
        let _ = self.session.send(session);
    }

    /// Returns the time spent waiting for each second spent running. Call it before the session's leader is reaped.
    pub fn finish(self) -> Option<f64> {
        drop(self.session);
        let threads = self.thread.join().ok()?;
        let [running, waiting] = [0, 1].map(|which| threads.values().map(|times| times[which]).sum::<f64>());
        (running > 0.0).then(|| waiting / running)
    }
}

fn sample(session: Pid, threads: &mut Threads) {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let pids = entries("/proc".into()).filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Pid::from_raw);
    let members = pids.filter(|pid| getsid(Some(*pid)) == Ok(session));
    for thread in members.flat_map(|pid| entries(format!("/proc/{pid}/task").into())) {
        let text = fs::read_to_string(thread.path().join("schedstat")).unwrap_or_default();
        if let [running, waiting, ..] =
            text.split_whitespace().filter_map(|word| word.parse().ok()).collect::<Vec<_>>()[..]
        {
            threads.insert(thread.path(), [running, waiting]);
        }
    }
}
