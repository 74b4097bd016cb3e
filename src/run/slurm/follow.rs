//! Follows a job to its end from the submitting side, and makes a result of what it left.

use std::{
    fs::{self, File},
    io::{Read, Seek, SeekFrom},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use tokio::time::sleep;

use super::{
    copy,
    ending::{End, Patience, Sighting, Signs},
    order::{self, Delivery, JobFolder},
    ticket::Ticket,
};
use crate::{
    clients::{
        console,
        slurm::{self, Cluster},
    },
    judge::Rules,
    model::{duration::HumanDuration, result::BenchResult, verdict::Status},
    run::{
        compare,
        failure::{Failure, Outcome},
        job::Job,
        log::{Channel, Log},
        question::Question,
    },
};

const HEARTBEAT: Duration = Duration::from_secs(15);

/// How often the job's folder is looked at.
const GLANCE: Duration = Duration::from_millis(200);

/// The controller serves everyone, so it is asked less and less often, down to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// How long NFS may hide what a node wrote.
const LONGEST_DELAY: Duration = Duration::from_secs(65);

/// What a job that we cancel gets for its `teardown`, of the few seconds that we have left.
const WINDING_UP: Duration = Duration::from_secs(5);

pub struct Follower<'a> {
    job: &'a Job<'a>,
    ticket: &'a Ticket,
    /// `None` if they cannot be had, and nothing can be held against history.
    rules: Option<Rules>,
    cluster: Cluster,
    log: Log,
    /// How much of the job's log has been passed on.
    relayed: u64,
    patience: Patience,
}

impl<'a> Follower<'a> {
    pub fn new(job: &'a Job<'a>, ticket: &'a Ticket) -> Result<Self> {
        slurm::require("scontrol")?;
        Ok(Self {
            job,
            ticket,
            rules: job
                .resolved
                .benchmarks
                .iter()
                .find(|benchmark| benchmark.id == ticket.order.result.id)
                .and_then(|benchmark| benchmark.definition.rules().ok()),
            cluster: ticket.cluster()?,
            log: Log::open(&job.output.join(&ticket.order.result.id).join("slurm.log"))?,
            relayed: 0,
            patience: Patience::new(ticket.queue_limit, ticket.time_limit),
        })
    }

    /// How the job ended, or `None` if we were told to stop first.
    pub async fn wait(&mut self) -> Option<End> {
        let Self { job, ticket, rules, cluster, log, relayed, patience } = self;
        let latest = std::sync::Mutex::new(String::new());
        let attend = async {
            let mut beat = Instant::now();
            loop {
                relay(&ticket.folder, relayed, log);
                answer(job, &ticket.folder, rules.as_ref());
                if let (true, Ok(latest)) = (beat.elapsed() >= HEARTBEAT, latest.lock()) {
                    let age = HumanDuration::seconds(ticket.age().as_secs());
                    console::info(format!("Slurm job {} {latest}, {age} after it was submitted", ticket.id));
                    beat = Instant::now();
                }
                sleep(GLANCE).await;
            }
        };
        let poll = async {
            let mut pause = GLANCE;
            loop {
                let sighting = sight(cluster, ticket).await;
                let before = signs(&ticket.folder);
                if let Some(end) = patience.end(&sighting, before, ticket.age()) {
                    return end;
                }
                let words = describe(&sighting);
                if let Some(mut latest) = latest.lock().ok().filter(|latest| **latest != words) {
                    console::info(format!("Slurm job {} {words}", ticket.id));
                    *latest = words;
                }
                pause = match until(pause, || signs(&ticket.folder) != before).await {
                    true => GLANCE,
                    false => pause.mul_f32(1.5).min(LONGEST_PAUSE),
                };
            }
        };
        tokio::select! {
            end = poll => Some(end),
            () = attend => None,
            () = job.stop.cancelled() => None,
        }
    }

    /// Ends the job if need be, and fills in `result`. Returns whether an outside service was to blame for a failure.
    pub async fn finish(mut self, end: Option<End>, result: &mut BenchResult) -> Outcome<bool> {
        let Ticket { id, folder, .. } = self.ticket;
        let is_over = matches!(end, Some(End::Final(_) | End::Forgotten | End::Delivered));
        let cancelled = if is_over { Ok(()) } else { self.cluster.cancel(*id, &self.ticket.name).await };
        // A job that exits with 0 or 1 has delivered, whether or not we can see that yet.
        let wait = match &end {
            Some(End::Final(state)) if state.name == "COMPLETED" => LONGEST_DELAY,
            Some(End::Final(state)) if state.exit_code == 1 && signs(folder).has_started => LONGEST_DELAY,
            Some(End::Final(state)) if state.name == "FAILED" => WINDING_UP,
            _ if signs(folder).has_started => WINDING_UP,
            _ => Duration::ZERO,
        };
        until(wait, || signs(folder).has_delivered).await;
        while relay(folder, &mut self.relayed, &self.log) {}
        self.log.finish()?;

        let delivery = signs(folder).has_delivered.then(|| order::read::<Delivery>(&folder.delivery())).transpose()?;
        let own = &self.ticket.order.result.id;
        copy::results(&folder.results().join(own), &self.job.output.join(own), delivery.is_some())?;
        let blame = self.blame(end.as_ref(), delivery.as_ref().map(|delivery| delivery.result.status));
        let mut is_outside = match (blame, delivery) {
            (None, Some(delivery)) => self.accept(delivery, result),
            (blame, delivery) => {
                // What a job measured while Slurm was ending it is not to be trusted.
                if let Some(Delivery { result: cut_short, .. }) = delivery {
                    (result.machine, result.seconds) = (cut_short.machine, cut_short.seconds);
                }
                compare::fail(*blame.unwrap_or_else(Failure::cancelled).with_tail(self.log.tail()), result)
            }
        };
        if let Err(error) = cancelled.with_context(|| format!("Slurm job {id} could not be cancelled")) {
            is_outside |= compare::fail(*Box::<Failure>::from(error), result);
        }
        Ok(is_outside)
    }

    fn blame(&self, end: Option<&End>, delivered: Option<Status>) -> Option<Box<Failure>> {
        let Ticket { id, folder, .. } = self.ticket;
        match end {
            None => Some(Failure::cancelled()),
            // Slurm makes the log before anything else.
            Some(End::Final(state)) if matches!(&*state.name, "FAILED" | "COMPLETED") && !signs(folder).has_started => {
                let problem = format!(
                    "Slurm job {id} ended without writing to {}, so the nodes cannot see that folder; set `slurm.folder` to one that they share with this machine",
                    folder.0.parent().unwrap_or(&folder.0).display()
                );
                Some(Failure::new(Status::Failed, problem))
            }
            Some(end) => self.patience.blame(*id, end, delivered),
        }
    }

    fn accept(&self, delivery: Delivery, result: &mut BenchResult) -> bool {
        *result = delivery.result;
        if let Some((question, rules)) =
            delivery.unanswered.zip(self.rules.as_ref()).filter(|_| result.status == Status::Passed)
        {
            let mut metrics = std::mem::take(&mut result.metrics);
            self.job.look_up(question, rules, &mut metrics, result);
            compare::conclude(rules, metrics, result);
        }
        delivery.is_outside
    }
}

pub async fn sight(cluster: &Cluster, ticket: &Ticket) -> Sighting {
    cluster.state(ticket.id, &ticket.name).await.map_err(|error| format!("{error:#}"))
}

fn describe(sighting: &Sighting) -> String {
    match sighting {
        Ok(Some(state)) => {
            let reason = state.reason.as_ref().map(|reason| format!(" ({reason})"));
            let detail = reason.or(state.nodes.as_ref().map(|nodes| format!(" on {nodes}")));
            format!("is {}{}", state.name, detail.unwrap_or_default())
        }
        Ok(None) => "is unknown to Slurm".to_owned(),
        Err(why) => format!("is out of sight ({why})"),
    }
}

fn signs(folder: &JobFolder) -> Signs {
    folder.refresh();
    Signs { has_started: folder.log().exists(), has_delivered: folder.delivery().exists() }
}

/// Whether `happened` within `limit`.
pub async fn until(limit: Duration, happened: impl Fn() -> bool) -> bool {
    let started = Instant::now();
    while !happened() {
        if started.elapsed() >= limit {
            return false;
        }
        sleep(GLANCE).await;
    }
    true
}

/// Passes on a piece of what the job has printed since, if there is any. Over NFS, only opening a file shows its growth.
fn relay(folder: &JobFolder, relayed: &mut u64, log: &Log) -> bool {
    let mut piece = Vec::new();
    let _ = File::open(folder.log()).and_then(|mut file| {
        file.seek(SeekFrom::Start(*relayed))?;
        file.take(4 << 20).read_to_end(&mut piece)
    });
    log.write(Channel::Stdout, &piece);
    *relayed += piece.len() as u64;
    !piece.is_empty()
}

/// Reads history for the job, which has no token to do so. What goes unanswered here comes back with its result.
fn answer(job: &Job<'_>, folder: &JobFolder, rules: Option<&Rules>) {
    let [asked, answered] = folder.exchange();
    if let (Some(rules), Ok((question, mut result))) = (rules, order::read::<(Question, BenchResult)>(&asked)) {
        let mut metrics = std::mem::take(&mut result.metrics);
        job.look_up(question, rules, &mut metrics, &mut result);
        let _ = order::write(&answered, &BenchResult { metrics, ..result });
        let _ = fs::remove_file(asked);
    }
}
