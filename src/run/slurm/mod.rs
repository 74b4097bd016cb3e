//! Benchmarks on Slurm.
//!
//! A benchmark is one batch job, which runs this same program on its first node ([`inside`]). The lifecycle there is the
//! usual one, so both sides share the nodes, and neither the queue nor a network file system comes between two runs.
//! The submitting side only [follows](follow) the job, which it can as well do later and from another process.

mod batch;
pub mod collect;
mod container;
mod copy;
pub mod dry_run;
mod ending;
mod executor;
mod follow;
pub mod inside;
mod order;
mod pulse;
mod submit;
mod suites;
mod suspension;
mod ticket;

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;

pub(super) use self::executor::InAllocation;
use self::{ending::End, follow::Follower, pulse::Pulse, ticket::Ticket};
use super::{
    Ran,
    failure::Outcome,
    job::{Job, JobId},
};
use crate::{
    clients::{
        console,
        slurm::{self, Cluster},
    },
    config::{benchmark::Benchmark, slurm::Slurm},
    model::{error::OrServiceError, result::BenchResult},
};

/// Slurm says why a job waits once its scheduler has had a look.
const FIRST_LOOKS: u32 = 6;

/// Submits `benchmark`, and unless the run is detached, follows it and fills in `result`.
pub(super) async fn run(job: &Job<'_>, benchmark: &Benchmark, told: &Slurm, result: &mut BenchResult) -> Outcome<Ran> {
    result.warnings.extend(benchmark.definition.container.as_deref().and_then(container::idle_keys));
    Ticket::all().iter().filter(|ticket| ticket.is_abandoned()).for_each(Ticket::discard);
    let ticket = submit::submit(job, benchmark, told, result).await?;
    let mut follower = Follower::new(job, &ticket)?;
    let end = if job.detach {
        match job.stop.run_until_cancelled(why_it_cannot_start(&ticket)).await {
            Some(None) => return Ok(Ran::Detached),
            refusal => refusal.flatten().map(End::CannotStart),
        }
    } else {
        let _pulse = Pulse::start(ticket.folder.pulse());
        follower.wait().await
    };
    let finished = follower.finish(end, result).await;
    ticket.discard();
    finished.map(|is_outside| Ran::Finished { is_outside })
}

async fn why_it_cannot_start(ticket: &Ticket) -> Option<String> {
    let cluster = ticket.cluster().ok()?;
    for _ in 0..FIRST_LOOKS {
        let state = follow::sight(&cluster, ticket).await.ok()?.filter(|state| state.is_pending())?;
        if let Some(reason) = state.reason {
            return ending::is_hopeless(&reason).then_some(reason);
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    None
}

/// Cancels what a run that was stopped had detached `since` it began. `collect` reports those as cancelled.
pub(super) async fn withdraw(job: &JobId, since: Timestamp) {
    for ticket in Ticket::all().iter().filter(|ticket| ticket.order.job == *job && ticket.submitted >= since) {
        if let Err(error) = async { ticket.cluster()?.cancel(ticket.id, &ticket.name).await }.await {
            console::warning(format!("Slurm job {} could not be cancelled: {error:#}", ticket.id));
        }
    }
}

/// Cancels the Slurm jobs that are named after `job`, and returns how many there were.
pub(super) async fn cancel(job: &JobId) -> Result<usize> {
    let tickets: Vec<_> = Ticket::all().into_iter().filter(|ticket| ticket.order.job == *job).collect();
    if tickets.is_empty() && !slurm::is_configured() {
        return Ok(0);
    }
    // A cluster may show each user only their own jobs.
    let mut users: Vec<_> = tickets.iter().map(|ticket| ticket.user.as_deref()).chain([None]).collect();
    users.sort_unstable();
    users.dedup();
    let mut cancelled = std::collections::HashSet::new();
    for user in users {
        let queue = match Cluster::as_user(user)?.queue().await.context("cannot list Slurm's jobs") {
            Err(error) if tickets.is_empty() => {
                console::warning(format!("{error:#}"));
                continue;
            }
            queue => queue.or_service_error()?,
        };
        for queued in queue.iter().filter(|queued| queued.name.ends_with(&batch::name_ending(job))) {
            if cancelled.insert(queued.id) {
                let owner = Cluster::as_user(Some(&queued.user)).unwrap_or_default();
                let done = owner.cancel(queued.id, &queued.name).await;
                done.with_context(|| format!("cannot cancel Slurm job {}", queued.id)).or_service_error()?;
            }
        }
    }
    // `collect` has still to report a detached one.
    tickets.iter().filter(|ticket| !ticket.order.is_detached).for_each(Ticket::discard);
    Ok(cancelled.len())
}

/// `word` as one word for a shell, whatever is in it.
fn quote(word: &str) -> String {
    let is_plain = word.chars().all(|letter| letter.is_ascii_alphanumeric() || "_./:@+-".contains(letter));
    if is_plain && !word.is_empty() { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
