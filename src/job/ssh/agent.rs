//! The far end of a connection. It keeps the cache, and starts a worker that lives only as long as the connection.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Read, Seek, Write},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use tokio::runtime::Runtime;

use super::worker::Errand;
use crate::{
    clients::{console, files, git::Git},
    job::cancel,
    model::{text, verdict::Status},
    remote::{
        job_folder::JobFolder,
        slurm::SubmittedJob,
        spec::{self, JobSpec},
        ssh::{
            READY,
            cache::{self, Repository},
            message::{Delivery, Measurement, Order, Reply, Request},
            wire::{Lost, Wire},
        },
    },
    run::{environment::Variables, job_id::JobId, lock},
};

/// No `lock` of a benchmark can have this name.
const TURN: &str = "whole machine";

const MAX_POLL_INTERVAL: Duration = Duration::from_millis(250);

/// The most of the log that is passed on at once, so that a flood does not keep us from listening.
const MAX_LOG_PIECE_BYTES: u64 = 1 << 20;

struct Agent {
    cache: PathBuf,
    wire: Wire,
    runtime: Runtime,
    repository: Option<Repository>,
    cache_bytes: Option<u64>,
    turn: Option<File>,
    /// The lock on the folder of the job that was started.
    job: Option<File>,
}

/// `bench-action internal ssh-agent CACHE`
pub fn main(cache: &Path) -> Result<u8> {
    console::reserve_stdout();
    writeln!(io::stdout(), "{READY}{}", env!("CARGO_PKG_VERSION"))?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let wire = Wire::new(io::stdin(), io::stdout());
    let mut agent =
        Agent { cache: cache.to_owned(), wire, runtime, repository: None, cache_bytes: None, turn: None, job: None };
    while let Ok(request) = agent.wire.receive() {
        match agent.serve(request) {
            Err(error) if error.is::<Lost>() => break,
            Err(error) => _ = agent.wire.send(&Reply::Failed(format!("{error:#}"))),
            Ok(()) => {}
        }
    }
    // Still in our turn, so that it disturbs nobody's measurement. The job's results stay, as they may be fetched again.
    agent.repository = None;
    agent.cache_bytes.inspect(|bytes| cache::trim(cache, *bytes));
    agent.turn.map_or(Ok(0), |turn| Ok(turn.set_len(0).map(|()| 0)?))
}

impl Agent {
    fn serve(&mut self, request: Request) -> Result<()> {
        let reply = match request {
            Request::Open { repository, holder, cache_bytes } => {
                Git::new(&self.cache).check_version()?;
                self.turn = holder.map(|holder| self.take_turn(&holder)).transpose()?;
                self.repository =
                    Some(Repository::open(self.cache.join("repositories").join(text::short_hash(repository, 16)))?);
                self.cache_bytes = Some(cache_bytes);
                Reply::Done
            }
            Request::Lacking(ids) => Reply::Lacking(self.repository()?.lacking(&ids)?),
            Request::Pack => self.repository()?.receive_pack(&self.wire).map(|()| Reply::Done)?,
            Request::Start(name, order) => self.start(&self.folder(&name), *order).map(|()| Reply::Done)?,
            // It crossed the job's end.
            Request::Stop => return Ok(()),
            Request::Fetch(name) => return self.deliver(&self.folder(&name)),
            Request::Discard(name) => files::remove(&self.folder(&name).0).map(|()| Reply::Done)?,
            Request::Tickets(repository) => Reply::Tickets(
                SubmittedJob::all()
                    .into_iter()
                    .filter(|it| it.repository == repository && it.spec.result.via.is_some())
                    .collect(),
            ),
            Request::CancelSlurmJob(job) => self.runtime.block_on(job.cancel()).map(|()| Reply::Done)?,
            Request::DiscardSlurmJob(job) => {
                job.discard();
                Reply::Done
            }
        };
        self.wire.send(&reply)
    }

    fn repository(&self) -> Result<&Repository> {
        self.repository.as_ref().context("no repository is open")
    }

    fn folder(&self, name: &str) -> JobFolder {
        JobFolder(self.cache.join("jobs").join(text::short_hash(name, 16)))
    }

    /// Fails if the other end has gone, or no longer wants what we wait for.
    fn listen(&self, patience: Duration) -> Result<()> {
        self.wire.poll::<Request>(patience)?.map_or(Ok(()), |_| Err(Lost::Closed.into()))
    }

    fn take_turn(&self, holder: &str) -> Result<File> {
        let folder = std::env::temp_dir();
        let mut taking = std::pin::pin!(lock::on_file(&folder, TURN, holder));
        loop {
            match self.runtime.block_on(async { tokio::time::timeout(MAX_POLL_INTERVAL, &mut taking).await }) {
                Ok(taken) => return taken,
                Err(_) => self.listen(Duration::ZERO)?,
            }
        }
    }

    fn start(&mut self, folder: &JobFolder, order: Order) -> Result<()> {
        let lock = cache::open_lock(&folder.0)?;
        while let Err(TryLockError::WouldBlock) = lock.try_lock() {
            self.listen(MAX_POLL_INTERVAL)?;
        }
        self.job = Some(lock);
        let resume = matches!(&order, Order::Measure(measurement) if measurement.resume);
        if resume && matches!(delivery(folder), Delivery::Outcome(outcome) if outcome.result.status == Status::Passed) {
            console::info("It has been measured already");
            return Ok(());
        }
        files::remove(&folder.outcome())?;
        if !resume {
            files::remove(&folder.results())?;
        }
        match order {
            Order::Collect(job) => {
                spec::write(&folder.errand(), &Errand::Collect(job))?;
                self.run_worker(folder, &Variables::new(), None)
            }
            Order::Measure(measurement) => {
                let (job, secrets) = (measurement.spec.job.clone(), measurement.secrets.clone());
                let ran =
                    self.prepare(folder, *measurement).and_then(|()| self.run_worker(folder, &secrets, Some(&job)));
                let repository = self.repository()?;
                [folder.head(), folder.base()].iter().for_each(|checkout| repository.keep(checkout));
                ran
            }
        }
    }

    fn prepare(&self, folder: &JobFolder, measurement: Measurement) -> Result<()> {
        let Measurement { spec, history, repository, head, base, commits, .. } = measurement;
        let cache = self.repository()?;
        cache.check_out(&head, &commits, &folder.head()).context("cannot check out the head")?;
        let check_out = |base| cache.check_out(&base, &commits, &folder.base()).map_err(|error| format!("{error:#}"));
        spec::write(
            &folder.spec(),
            &JobSpec { root: folder.head(), base: base.map(|base| base.and_then(check_out)), ..spec },
        )?;
        spec::write(&folder.history(), &history)?;
        spec::write(&folder.errand(), &Errand::Measure { repository })
    }

    /// Returns only once the worker has ended, and nothing of `job` is running.
    fn run_worker(&self, folder: &JobFolder, secrets: &Variables, job: Option<&JobId>) -> Result<()> {
        let log = File::create(folder.log())?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["internal", "ssh-job"]).arg(&folder.0).envs(secrets.iter().cloned()).process_group(0);
        let mut worker = command
            .stdin(Stdio::piped())
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
            .context("cannot start the worker")?;
        let followed = File::open(folder.log()).map_err(Into::into).and_then(|log| self.follow(&mut worker, &log));
        // This closes its input, which cancels it.
        worker.wait()?;
        if let Some(job) = job.filter(|_| !folder.outcome().exists()) {
            self.runtime.block_on(cancel::clean_up_after_worker(job))?;
        }
        followed
    }

    fn follow(&self, worker: &mut Child, log: &File) -> Result<()> {
        let started = Instant::now();
        loop {
            let (has_ended, mut piece) = (worker.try_wait()?.is_some(), Vec::new());
            let patience = if log.take(MAX_LOG_PIECE_BYTES).read_to_end(&mut piece)? > 0 {
                self.wire.send(&Reply::Log).and_then(|()| self.wire.send_stream(&piece[..]))?;
                Duration::ZERO
            } else if has_ended {
                return Ok(());
            } else {
                (Duration::from_millis(5) + started.elapsed() / 20).min(MAX_POLL_INTERVAL)
            };
            if self.wire.poll::<Request>(patience)?.is_some() {
                worker.stdin = None;
            }
        }
    }

    fn deliver(&self, folder: &JobFolder) -> Result<()> {
        // Read first, since the files are complete only once it is there.
        let delivery = delivery(folder);
        let mut builder = tar::Builder::new(tempfile::tempfile_in(&self.cache)?);
        builder.follow_symlinks(false);
        for benchmark in fs::read_dir(folder.results()).into_iter().flatten().flatten().filter(|it| it.path().is_dir())
        {
            builder.append_dir_all(benchmark.file_name(), benchmark.path()).context("cannot gather the results")?;
        }
        let mut archive = builder.into_inner()?;
        archive.rewind()?;
        self.wire.send(&Reply::Results(delivery)).and_then(|()| self.wire.send_stream(archive))
    }
}

fn delivery(folder: &JobFolder) -> Delivery {
    spec::read(&folder.outcome()).unwrap_or(Delivery::Nothing)
}
