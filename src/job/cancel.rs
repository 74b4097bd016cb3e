//! Ends, from another process, everything that one job started.

use std::time::{Duration, Instant};

use anyhow::Result;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::{
    clients::{
        console,
        docker::{self, Engine},
    },
    history::temporary,
    model::text,
    remote::slurm,
    run::{
        docker::restore_ownership,
        host::processes,
        job_id::{JobId, LABEL},
        journal::{Note, Undo},
        scratch::{OtherScratch, Owner},
    },
};

/// A run that is asked to stop exits within seven seconds.
const STOP_TIMEOUT: Duration = Duration::from_secs(8);

pub async fn cancel(job: &JobId) -> Result<()> {
    temporary::remove_abandoned();
    let leftovers = OtherScratch::all_of(job);
    // A machine without an engine has no containers to remove.
    let engine = Engine::connect().await.ok();
    let mut runs = 0;
    for owner in leftovers.iter().filter_map(OtherScratch::owner) {
        runs += 1;
        match (owner, &engine) {
            // Asked first, so that it runs `teardown` and writes its results.
            (Owner::Process(pid), _) => drop(kill(Pid::from_raw(pid), Signal::SIGTERM)),
            (Owner::Elsewhere(container), Some(engine)) if docker::in_action_container() => {
                drop(engine.api.stop_container(&container, None).await)
            }
            (Owner::Elsewhere(_), _) => {}
        }
    }
    let started = Instant::now();
    while leftovers.iter().any(|leftover| leftover.owner().is_some()) && started.elapsed() < STOP_TIMEOUT {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }

    // Its failure must not keep the rest running.
    let cancelled = slurm::cancel::all_of(job).await;
    let (ended, removed) = clean_up(job, leftovers, engine.as_ref()).await?;
    let cancelled = cancelled?;
    if cancelled > 0 {
        console::info(format!("Cancelled {}.", text::count(cancelled, "Slurm job")));
    }
    console::info(match runs + ended + removed {
        0 if cancelled > 0 => return Ok(()),
        0 => "Nothing of this job was left running.".to_owned(),
        _ => format!(
            "Stopped {}, {} and {}.",
            text::count(runs, "run"),
            text::count(ended, "stray program"),
            text::count(removed, "container")
        ),
    });
    Ok(())
}

/// Does for earlier runs of `job` that were killed what `cancel` would have, unless another is still going.
pub(super) async fn clean_up_after_killed_runs(job: &JobId) {
    let leftovers = OtherScratch::all_of(job);
    if !leftovers.is_empty() && leftovers.iter().all(OtherScratch::is_abandoned) {
        console::info("Cleaning up after an earlier run that was killed");
        if let Err(error) = clean_up(job, leftovers, Engine::connect().await.ok().as_ref()).await {
            console::warning(format!("{error:#}"));
        }
    }
}

/// Ends what a worker of `job` that was killed has left on this machine.
pub(super) async fn clean_up_after_worker(job: &JobId) -> Result<()> {
    let cancelled = slurm::cancel::attached(job).await;
    clean_up(job, Vec::new(), Engine::connect().await.ok().as_ref()).await.and(cancelled)
}

/// Returns how many processes it ended, and how many containers it removed.
async fn clean_up(job: &JobId, leftovers: Vec<OtherScratch>, engine: Option<&Engine>) -> Result<(usize, usize)> {
    let ended = processes::end_job(job).await;
    let removed = match engine {
        Some(engine) => engine.remove_labelled(LABEL, &job.to_string()).await?,
        None => 0,
    };
    if let Some(engine) = engine.filter(|_| removed > 0) {
        engine
            .remove_labelled_volumes(LABEL, &job.to_string())
            .await
            .unwrap_or_else(|it| console::warning(format!("{it:#}")));
    }
    for leftover in leftovers {
        let notes = leftover.journal().pending();
        let mut outcomes = Vec::new();
        for note in &notes {
            if let (Undo::Ownership { image, folders }, Some(engine)) = (&note.what, engine) {
                outcomes.push(restore_ownership(engine, job, image, folders).await);
            }
        }
        outcomes.extend(notes.into_iter().filter(|note| !note.is_overtaken()).map(Note::undo));
        outcomes.push(leftover.remove());
        outcomes.into_iter().filter_map(Result::err).for_each(|error| console::warning(format!("{error:#}")));
    }
    Ok((ended, removed))
}
