//! Scripts on this machine.

pub mod child;
pub mod listeners;
pub mod processes;
mod run_queue;
pub mod supervisor;

use std::{
    io::{self, PipeReader, Read},
    os::fd::AsFd,
    path::PathBuf,
    process::Stdio,
};

use anyhow::{Context, Result};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use self::supervisor::{Order, Supervisor};
use super::{
    environment::{Inherited, Variables},
    executor::{Executor, Script, ScriptEnd, Shutdown},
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
    /// Present if its scripts are services, whose workers are ended with them.
    pub service: Option<Shutdown>,
}

#[async_trait::async_trait]
impl Executor for Host {
    async fn execute(&self, script: &Script, log: &Log, stop: &CancellationToken) -> Result<ScriptEnd> {
        let mark = format!("{}/{:016x}", self.job, rand::random::<u64>());
        let exited = CancellationToken::new();
        let (stdout, stdout_drained) = pump(Channel::Stdout, log, &exited)?;
        let (stderr, stderr_drained) = pump(Channel::Stderr, log, &exited)?;
        let order = Order {
            // From our own PATH, whatever a benchmark's `env` makes of it.
            program: which::which("bash").context("there is no bash on the PATH to run scripts with")?,
            arguments: script.bash_arguments().map(str::to_owned).to_vec(),
            env: [self.env.clone(), script.env.clone()].concat(),
            is_measured: script.is_measured,
            keeps_background: !script.is_measured && self.service.is_none(),
            stop_timeout: self.service.as_ref().map_or(processes::TERM_GRACE_PERIOD, |service| service.timeout),
        };
        let mut command = Supervisor::command()?;
        command.current_dir(&self.workdir).stdout(stdout).stderr(stderr);
        command.env_clear().envs(self.inherited.0.iter().cloned()).env(processes::MARKER_VARIABLE, &mark);
        let cannot_run = || format!("cannot run `{}` in {}", script.name, self.workdir.display());
        let mut supervisor = Supervisor::start(command, &order).await.with_context(cannot_run)?;

        let exit = stop.run_until_cancelled(supervisor.wait()).await.transpose();
        match (&exit, &self.service) {
            (Ok(Some(_)), _) if order.keeps_background => supervisor.detach(),
            (Ok(Some(_)), Some(_)) => {
                stop.cancel();
                supervisor.finish().await;
            }
            (Ok(Some(_)), None) => supervisor.finish().await,
            (_, service) => supervisor.stop(&service.as_ref().map(|it| it.hurry.clone()).unwrap_or_default()).await,
        }
        if exit.is_err() || cfg!(not(target_os = "linux")) && !order.keeps_background {
            processes::end_marked(mark).await;
        }
        exited.cancel();
        let _ = tokio::join!(stdout_drained, stderr_drained);
        Ok(exit.with_context(cannot_run)?.map_or(ScriptEnd::Stopped, |(code, usage)| ScriptEnd::Exited(code, usage)))
    }

    async fn has_stranger_on(&self, port: u16, script: &Script) -> bool {
        listeners::has_stranger_on_host(port, &script.text)
    }
}

/// Makes a pipe into `log`. The receiver closes once all that the script wrote has been passed on,
/// which may be long before the pipe does: a server started in the background holds it open.
fn pump(channel: Channel, log: &Log, exited: &CancellationToken) -> Result<(Stdio, oneshot::Receiver<()>)> {
    let (mut reader, writer) = io::pipe()?;
    // So that a script is not kept waiting whenever we are late to read.
    #[cfg(target_os = "linux")]
    let _ = nix::fcntl::fcntl(&reader, nix::fcntl::FcntlArg::F_SETPIPE_SZ(MAX_PIPE_BYTES as i32));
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
