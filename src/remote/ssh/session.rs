//! Our end of one connection.

use std::{
    io::{BufRead, BufReader, Seek, Write},
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Stdio},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::{
    Endpoint,
    agent_key::AgentKey,
    bootstrap::Bootstrap,
    message::{Delivery, Order, Reply, Request},
    objects,
    wire::Wire,
};
use crate::{
    clients::{console, git::Git},
    model::{error::service_error, unit},
    remote::{slurm::SubmittedJob, transport},
    run::log::{Channel, Log},
};

/// What a job that we cancel gets to wind down and answer, of the seven seconds that we have left.
const WIND_DOWN_TIMEOUT: Duration = Duration::from_secs(6);

pub struct Session {
    wire: Wire,
    stop: CancellationToken,
    ssh: SshProcess,
}

/// Killed when it is dropped, and soon after a cancellation.
struct SshProcess {
    child: Arc<Mutex<Child>>,
    has_job: Arc<AtomicBool>,
    killer: JoinHandle<()>,
}

impl SshProcess {
    fn watch(child: Child, stop: &CancellationToken) -> Self {
        let (child, has_job) = (Arc::new(Mutex::new(child)), Arc::new(AtomicBool::new(false)));
        let (own, needs_time, stop) = (child.clone(), has_job.clone(), stop.clone());
        let killer = tokio::spawn(async move {
            stop.cancelled().await;
            if needs_time.load(Ordering::Relaxed) {
                tokio::time::sleep(WIND_DOWN_TIMEOUT).await;
            }
            let _ = own.lock().unwrap_or_else(PoisonError::into_inner).kill();
        });
        Self { child, has_job, killer }
    }
}

impl Drop for SshProcess {
    fn drop(&mut self) {
        self.killer.abort();
        let mut child = self.child.lock().unwrap_or_else(PoisonError::into_inner);
        let _ = child.kill().and_then(|()| child.wait());
    }
}

impl Session {
    pub fn connect(endpoint: Endpoint, stop: &CancellationToken) -> Result<Self> {
        Self::start(endpoint, stop).with_context(|| format!("cannot use {}", &*endpoint.settings.host))
    }

    fn start(endpoint: Endpoint, stop: &CancellationToken) -> Result<Self> {
        let key = endpoint.settings.key_env.as_deref().map(AgentKey::from_variable).transpose()?;
        let bootstrap = Bootstrap::of_this_program(&Git::new(endpoint.root))?;
        let words = Vec::from_iter(bootstrap.words.iter().map(String::as_str));
        let mut command = endpoint.command(&words, key.as_ref().map(|key| &*key.socket));
        // Out of the reach of Ctrl-C, since it has to carry the cancellation.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().context("cannot start `ssh`; install OpenSSH's client")?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let (((mut input, output), errors), ssh) =
            (pipes.context("`ssh` has no pipes")?, SshProcess::watch(child, stop));

        // Banners are of interest only if the login fails. What is said later is the agent's.
        let (early, said) = mpsc::channel();
        let lines = BufReader::new(errors)
            .split(b'\n')
            .map_while(Result::ok)
            .map(|line| String::from_utf8_lossy(&line).trim_end().to_owned());
        thread::spawn(move || lines.filter_map(|line| early.send(line).err()).for_each(|late| console::info(late.0)));
        let mut output = BufReader::new(output);
        if bootstrap.converse(&mut output, &mut input)? {
            return Ok(Self { wire: Wire::new(output, input), stop: stop.clone(), ssh });
        }
        let said = Vec::from_iter(std::iter::from_fn(|| said.recv_timeout(Duration::from_secs(1)).ok()).take(100));
        let last = said[said.len().saturating_sub(3)..].join(" ");
        let why = if last.is_empty() { "the connection was closed" } else { last.trim_end_matches('.') };
        let advice = endpoint.advice(&said.join("\n")).map(|advice| format!(". {advice}")).unwrap_or_default();
        Err(service_error(anyhow!("{why}{advice}")))
    }

    pub fn ask(&self, request: &Request) -> Result<Reply> {
        self.wire.send(request)?;
        accepted(self.wire.receive()?)
    }

    pub fn tickets(&self, repository: &str) -> Result<Vec<SubmittedJob>> {
        let Reply::Tickets(tickets) = self.ask(&Request::Tickets(repository.to_owned()))? else { bail!(OUT_OF_TURN) };
        Ok(tickets)
    }

    /// Sends what the far side lacks of the commits and trees `roots`.
    pub fn send_objects(&self, git: &Git, roots: &[String]) -> Result<()> {
        let wanted = objects::lacked(git, roots, |ids| match self.ask(&Request::Lacking(ids))? {
            Reply::Lacking(ids) => Ok(ids),
            _ => bail!(OUT_OF_TURN),
        })?;
        if wanted.is_empty() {
            return Ok(());
        }
        let (mut list, mut pack) = (tempfile::tempfile()?, tempfile::tempfile()?);
        writeln!(list, "{}", wanted.join("\n")).and_then(|()| list.rewind())?;
        let args = ["pack-objects", "--stdout", "--quiet", "--window=0"];
        crate::clients::git::stdout_of(&args, git.command(args).stdin(list).stdout(pack.try_clone()?).output())?;
        console::info(format!("Sending {}", unit::display(pack.stream_position()? as f64, "B")));
        pack.rewind()?;
        self.wire.send(&Request::Pack).and_then(|()| self.wire.send_stream(pack))?;
        accepted(self.wire.receive()?).map(drop)
    }

    /// Runs a job to its end, and passes on its log and our cancellation.
    pub fn run(&self, name: &str, order: Order, log: &Log) -> Result<()> {
        self.ssh.has_job.store(true, Ordering::Relaxed);
        self.wire.send(&Request::Start(name.to_owned(), order.into()))?;
        let mut is_stopping = false;
        loop {
            if self.stop.is_cancelled() && !std::mem::replace(&mut is_stopping, true) {
                self.wire.send(&Request::Stop)?;
            }
            match self.wire.poll(Duration::from_millis(100))?.map(accepted).transpose()? {
                Some(Reply::Log) => {
                    let mut piece = Vec::new();
                    self.wire.receive_stream(&mut piece)?;
                    log.write(Channel::Stdout, &piece);
                }
                Some(_) => return Ok(()),
                None => {}
            }
        }
    }

    /// Brings the files of the job `name`, as far as it got, into the benchmark's folder `to`.
    pub fn fetch(&self, name: &str, to: &Path) -> Result<Delivery> {
        let Reply::Results(delivery) = self.ask(&Request::Fetch(name.to_owned()))? else { bail!(OUT_OF_TURN) };
        let (mut archive, unpacked) = (tempfile::tempfile()?, tempfile::tempdir()?);
        self.wire.receive_stream(&mut archive)?;
        archive.rewind()?;
        tar::Archive::new(archive).unpack(unpacked.path()).context("cannot unpack the results")?;
        let mut folders =
            unpacked.path().read_dir()?.flatten().filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()));
        folders.next().map_or(Ok(()), |folder| transport::copy_results(&folder.path(), to, true))?;
        ensure!(folders.next().is_none(), OUT_OF_TURN);
        Ok(delivery)
    }
}

const OUT_OF_TURN: &str = "the remote machine did not answer what was asked";

fn accepted(reply: Reply) -> Result<Reply> {
    match reply {
        Reply::Failed(why) => bail!("on the remote machine: {why}"),
        reply => Ok(reply),
    }
}
