//! Follows a job to its end from the submitting side, and brings back what it left.

use std::{
    cell::{Cell, RefCell},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

pub use super::end::End;
use super::{
    end::{self, Deadlines, Poll},
    submitted_job::SubmittedJob,
};
use crate::{
    clients::{console, slurm},
    model::{
        duration::HumanDuration,
        failure::{Completed, Failure},
        result::BenchResult,
        verdict::Status,
    },
    remote::{
        heartbeat,
        spec::{JobOutcome, PendingLookup},
        transport::{FolderState, Transport},
    },
    run::log::{Channel, Log},
};

/// How often the log says that the job is still there.
const STATUS_INTERVAL: Duration = Duration::from_secs(15);

/// How often the job's folder is looked at.
const FOLDER_POLL_INTERVAL: Duration = Duration::from_millis(200);

/// The controller serves everyone, so it is asked less and less often, down to this.
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(10);

/// How long NFS may hide what a node wrote: its default `acdirmax` of 60 seconds, and a margin.
const NFS_CACHE_TIMEOUT: Duration = Duration::from_secs(65);

/// What a job that we cancel gets for its `teardown`, of the few seconds that we have left.
const TEARDOWN_TIMEOUT: Duration = Duration::from_secs(5);

/// Slurm says why a job waits once its scheduler has had a look, so a new job is polled for three seconds.
const FIRST_POLLS: u32 = 6;
const FIRST_POLL_INTERVAL: Duration = Duration::from_millis(500);

pub struct Follower<'a> {
    job: &'a SubmittedJob,
    transport: Box<dyn Transport>,
    /// The benchmark's own folder among our results.
    results: PathBuf,
    log: Log,
    /// How much of the job's log has been passed on.
    relayed: Cell<u64>,
}

impl<'a> Follower<'a> {
    /// `results` is our results folder.
    pub fn new(job: &'a SubmittedJob, results: &Path) -> Result<Self> {
        slurm::require("scontrol")?;
        let results = results.join(&job.spec.result.id);
        let log = Log::open(&results.join("slurm.log"))?;
        Ok(Self { job, transport: job.transport()?, results, log, relayed: Cell::new(0) })
    }

    /// Returns why a job that has just been submitted can never start, if Slurm says so at once.
    pub async fn refusal(&self) -> Option<End> {
        for _ in 0..FIRST_POLLS {
            let state = self.poll().await.ok()?.filter(|state| state.is_pending())?;
            if state.reason.is_some() {
                return end::cannot_start(&state);
            }
            sleep(FIRST_POLL_INTERVAL).await;
        }
        None
    }

    /// Returns how the job ended, or `None` if `stop` came first.
    pub async fn wait(&self, stop: &CancellationToken) -> Option<End> {
        let status = RefCell::new(String::new());
        tokio::select! {
            end = self.poll_until_end(&status) => Some(end),
            () = self.keep_relaying(&status) => None,
            () = heartbeat::send(&*self.transport, &self.job.folder), if !self.job.spec.is_detached => None,
            () = stop.cancelled() => None,
        }
    }

    async fn poll_until_end(&self, status: &RefCell<String>) -> End {
        let (mut deadlines, mut interval) = (self.deadlines(), FOLDER_POLL_INTERVAL);
        loop {
            let poll = self.poll().await;
            let before = self.folder();
            if let Some(end) = deadlines.end(&poll, before, self.job.age()) {
                return end;
            }
            let words = describe(&poll);
            if status.replace(words.clone()) != words {
                console::info(format!("Slurm job {} {words}", self.job.id));
            }
            interval = match wait_until(interval, || self.folder() != before).await {
                true => FOLDER_POLL_INTERVAL,
                false => interval.mul_f32(1.5).min(MAX_POLL_INTERVAL),
            };
        }
    }

    async fn keep_relaying(&self, status: &RefCell<String>) {
        let mut last_status = Instant::now();
        loop {
            self.relay();
            if last_status.elapsed() >= STATUS_INTERVAL {
                let age = HumanDuration::seconds(self.job.age().as_secs());
                console::info(format!("Slurm job {} {}, {age} after it was submitted", self.job.id, status.borrow()));
                last_status = Instant::now();
            }
            sleep(FOLDER_POLL_INTERVAL).await;
        }
    }

    /// Ends the job if need be, and returns its result, with what history has still to add to that.
    pub async fn finish(self, end: Option<End>) -> Result<(Completed, Option<PendingLookup>)> {
        let SubmittedJob { id, name, folder, spec, .. } = self.job;
        let is_over = matches!(end, Some(End::Final(_) | End::Forgotten | End::Delivered));
        let cancelled = if is_over { Ok(()) } else { self.transport.cluster().cancel(*id, name).await };
        wait_until(self.outcome_timeout(end.as_ref()), || self.folder().has_outcome).await;
        while self.relay() {}
        self.log.finish()?;

        let outcome = self.transport.fetch(folder, &spec.result.id, &self.results)?;
        let failure = self.failure(end.as_ref(), outcome.as_ref().map(|outcome| outcome.result.status));
        let (completed, pending_lookup) = match (failure, outcome) {
            (None, Some(JobOutcome { result, is_service_error, pending_lookup })) => {
                (Completed { result, is_service_error }, pending_lookup)
            }
            (failure, outcome) => {
                // What a job measured while Slurm was ending it is not to be trusted.
                let BenchResult { machine, seconds, .. } = outcome.map_or_else(|| spec.result.clone(), |it| it.result);
                let failure = failure.unwrap_or_else(Failure::cancelled).with_tail(self.log.tail());
                (Completed::from(BenchResult { machine, seconds, ..spec.result.clone() }).with_failure(failure), None)
            }
        };
        let cancelled = cancelled.with_context(|| format!("Slurm job {id} could not be cancelled"));
        Ok((completed.and(cancelled), pending_lookup))
    }

    /// A job that exits with 0 or 1 has written its outcome, whether or not we can see that yet.
    fn outcome_timeout(&self, end: Option<&End>) -> Duration {
        match end {
            Some(End::Final(state)) if state.name == "COMPLETED" => NFS_CACHE_TIMEOUT,
            Some(End::Final(state)) if state.exit_code == 1 && self.folder().has_started => NFS_CACHE_TIMEOUT,
            Some(End::Final(state)) if state.name == "FAILED" => TEARDOWN_TIMEOUT,
            _ if self.folder().has_started => TEARDOWN_TIMEOUT,
            _ => Duration::ZERO,
        }
    }

    /// Returns the failure that overrules the job's own result, whose status is `reported`.
    fn failure(&self, end: Option<&End>, reported: Option<Status>) -> Option<Box<Failure>> {
        let SubmittedJob { id, folder, .. } = self.job;
        match end {
            None => Some(Failure::cancelled()),
            // Slurm makes the log before anything else.
            Some(End::Final(state)) if matches!(&*state.name, "FAILED" | "COMPLETED") && !self.folder().has_started => {
                let problem = format!(
                    "Slurm job {id} ended without writing to {}, so the nodes cannot see that folder; set `slurm.folder` to one that they share with this machine",
                    folder.0.parent().unwrap_or(&folder.0).display()
                );
                Some(Failure::new(Status::Failed, problem))
            }
            Some(end) => self.deadlines().failure(*id, end, reported),
        }
    }

    fn deadlines(&self) -> Deadlines {
        Deadlines::new(self.job.queue_limit, self.job.time_limit)
    }

    async fn poll(&self) -> Poll {
        self.transport.cluster().state(self.job.id, &self.job.name).await.map_err(|error| format!("{error:#}"))
    }

    fn folder(&self) -> FolderState {
        self.transport.state(&self.job.folder)
    }

    /// Passes on a piece of what the job has printed since, and returns whether there was any.
    fn relay(&self) -> bool {
        let piece = self.transport.read_log(&self.job.folder, self.relayed.get());
        self.log.write(Channel::Stdout, &piece);
        self.relayed.update(|offset| offset + piece.len() as u64);
        !piece.is_empty()
    }
}

fn describe(poll: &Poll) -> String {
    match poll {
        Ok(Some(state)) => {
            let reason = state.reason.as_ref().map(|reason| format!(" ({reason})"));
            let detail = reason.or(state.nodes.as_ref().map(|nodes| format!(" on {nodes}")));
            format!("is {}{}", state.name, detail.unwrap_or_default())
        }
        Ok(None) => "is unknown to Slurm".to_owned(),
        Err(why) => format!("is out of sight ({why})"),
    }
}

/// Returns whether `condition` came true within `timeout`.
async fn wait_until(timeout: Duration, condition: impl Fn() -> bool) -> bool {
    let started = Instant::now();
    while !condition() {
        if started.elapsed() >= timeout {
            return false;
        }
        sleep(FOLDER_POLL_INTERVAL).await;
    }
    true
}
