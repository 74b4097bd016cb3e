//! Scripts on this machine.

pub mod child;
pub mod processes;
mod run_queue;

use std::{
    io::{self, PipeReader, Read},
    os::fd::AsFd,
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use self::child::Child;
use super::{
    environment::{Inherited, Variables},
    executor::{Executor, Script, ScriptEnd},
    job_id::JobId,
    log::{Channel, Log},
};

/// Linux lets a pipe hold at most this much by default (`pipe-max-size`), so whatever follows it came from a process in the background.
const MAX_PIPE_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Host {
    pub job: JobId,
    pub workdir: PathBuf,
    pub inherited: Inherited,
    /// Added to the inherited variables; a script's own win over both.
    pub env: Variables,
}

#[async_trait::async_trait]
impl Executor for Host {
    async fn execute(&self, script: &Script, log: &Log, stop: &CancellationToken) -> Result<ScriptEnd> {
        let mark = format!("{}/{:016x}", self.job, rand::random::<u64>());
        let exited = CancellationToken::new();
        let (stdout, stdout_drained) = pump(Channel::Stdout, log, &exited)?;
        let (stderr, stderr_drained) = pump(Channel::Stderr, log, &exited)?;
        // From our own PATH, whatever a benchmark's `env` makes of it.
        let mut command =
            Command::new(which::which("bash").context("there is no bash on the PATH to run scripts with")?);
        command
            .args(script.bash_arguments())
            .current_dir(&self.workdir)
            .stdin(Stdio::null())
            .stdout(stdout)
            .stderr(stderr);
        command
            .env_clear()
            .envs(self.inherited.0.iter().cloned())
            .envs(self.env.iter().chain(&script.env).cloned())
            .env(processes::MARKER_VARIABLE, &mark);

        // One thread starts it and waits, so that no scheduling of ours is in the time.
        let (started, pid) = oneshot::channel();
        let is_measured = script.is_measured;
        let mut finished = tokio::task::spawn_blocking(move || {
            let child = Child::spawn(command, is_measured)?;
            let pid = child.pid;
            let _ = started.send(pid);
            child.wait().inspect(|_| {
                if is_measured {
                    child::end_leftovers(pid)
                }
            })
        });
        let pid = pid.await.ok();
        let finished = stop.run_until_cancelled(&mut finished).await.transpose()?;
        if let Some(pid) = pid.filter(|_| is_measured || finished.is_none()) {
            processes::end_script(pid, &mark).await;
        }
        let end = finished
            .transpose()
            .map(|exit| exit.map_or(ScriptEnd::Stopped, |(code, usage)| ScriptEnd::Exited(code, usage)));
        exited.cancel();
        let _ = tokio::join!(stdout_drained, stderr_drained);
        end.with_context(|| format!("cannot start bash in {}", self.workdir.display()))
    }
}

/// Makes a pipe into `log`. The receiver closes once all that the script wrote has been passed on,
/// which may be long before the pipe does: a server started in the background holds it open.
fn pump(channel: Channel, log: &Log, exited: &CancellationToken) -> Result<(Stdio, oneshot::Receiver<()>)> {
    let (mut reader, writer) = io::pipe()?;
    let (drained, on_drained) = oneshot::channel();
    let (log, exited) = (log.clone(), exited.clone());
    std::thread::spawn(move || {
        let (mut buffer, mut drained, mut since_exit) = (vec![0; 1 << 16], Some(drained), 0);
        loop {
            let is_late = drained.is_some() && exited.is_cancelled();
            if is_late && (since_exit > MAX_PIPE_BYTES || !is_readable(&reader, PollTimeout::ZERO)) {
                drained = None;
            }
            if drained.is_some() && !is_readable(&reader, PollTimeout::from(100u8)) {
                continue;
            }
            match reader.read(&mut buffer) {
                Ok(length @ 1..) => {
                    log.write(channel, &buffer[..length]);
                    since_exit += if is_late { length } else { 0 };
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => return,
            }
        }
    });
    Ok((writer.into(), on_drained))
}

fn is_readable(reader: &PipeReader, timeout: PollTimeout) -> bool {
    poll(&mut [PollFd::new(reader.as_fd(), PollFlags::POLLIN)], timeout).is_ok_and(|ready| ready > 0)
}
