//! Cancels the Slurm jobs of one of our jobs.

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::{batch, submitted_job::SubmittedJob};
use crate::{
    clients::{
        console,
        slurm::{self, Cluster},
    },
    model::error::OrServiceError,
    run::job_id::JobId,
};

/// Cancels what a run that was stopped had detached `since` it began. `collect` reports those as cancelled.
pub async fn detached_since(job: &JobId, since: Timestamp) {
    for submitted in
        SubmittedJob::all().iter().filter(|submitted| submitted.spec.job == *job && submitted.submitted >= since)
    {
        if let Err(error) = submitted.cancel().await {
            console::warning(format!("Slurm job {} could not be cancelled: {error:#}", submitted.id));
        }
    }
}

/// Cancels and forgets the Slurm jobs that `job` was following.
pub async fn attached(job: &JobId) -> Result<()> {
    for submitted in SubmittedJob::all().iter().filter(|it| it.spec.job == *job && !it.spec.is_detached) {
        submitted.cancel().await?;
        submitted.discard();
    }
    Ok(())
}

/// Cancels the Slurm jobs that are named after `job`, and returns how many there were.
pub async fn all_of(job: &JobId) -> Result<usize> {
    let known: Vec<_> = SubmittedJob::all().into_iter().filter(|submitted| submitted.spec.job == *job).collect();
    if known.is_empty() && !slurm::is_configured() {
        return Ok(0);
    }
    // A cluster may show each user only their own jobs.
    let mut users: Vec<_> = known.iter().map(|submitted| submitted.user.as_deref()).chain([None]).collect();
    users.sort_unstable();
    users.dedup();
    let mut cancelled = std::collections::HashSet::new();
    for user in users {
        let queue = match Cluster::as_user(user)?.queue().await.context("cannot list Slurm's jobs") {
            Err(error) if known.is_empty() => {
                console::warning(format!("{error:#}"));
                continue;
            }
            queue => queue.or_service_error()?,
        };
        for queued in queue.iter().filter(|queued| queued.name.ends_with(&batch::name_suffix(job))) {
            if cancelled.insert(queued.id) {
                let owner = Cluster::as_user(Some(&queued.user)).unwrap_or_default();
                let done = owner.cancel(queued.id, &queued.name).await;
                done.with_context(|| format!("cannot cancel Slurm job {}", queued.id)).or_service_error()?;
            }
        }
    }
    // `collect` has still to report a detached one.
    known.iter().filter(|submitted| !submitted.spec.is_detached).for_each(SubmittedJob::discard);
    Ok(cancelled.len())
}
