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
    model::text,
    remote::slurm,
    run::{
        host::processes,
        job_id::{JobId, LABEL},
        scratch::{OtherScratch, Owner},
    },
};

/// A run that is asked to stop exits within seven seconds.
const STOP_TIMEOUT: Duration = Duration::from_secs(8);

pub async fn cancel(job: &JobId) -> Result<()> {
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
    let ended = processes::end_job(job).await;
    let removed = match &engine {
        Some(engine) => engine.remove_labelled(LABEL, &job.to_string()).await?,
        None => 0,
    };
    leftovers.into_iter().for_each(OtherScratch::remove);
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
