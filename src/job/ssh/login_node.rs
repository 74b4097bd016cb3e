//! Slurm jobs that were submitted over SSH. Their tickets are on the login node, so any machine can find them.

use std::path::Path;

use anyhow::{Result, anyhow};
use tokio_util::sync::CancellationToken;

use super::{FarJob, failure, job_name};
use crate::{
    clients::{
        actions::{self, Actions},
        console,
        git::Git,
    },
    config::project::Project,
    model::{
        error::{OrServiceError, service_error},
        failure::{Completed, Outcome},
        plan::MatrixEntry,
    },
    remote::{
        slurm::SubmittedJob,
        ssh::{
            Endpoint,
            message::{Order, Request},
            session::Session,
        },
    },
    run::job_id::JobId,
};

/// Returns each of the project's, once, or only that of `entry`.
pub fn login_nodes<'a>(
    project: &'a Project,
    git: &'a Git,
    actions: Option<&Actions>,
    entry: Option<&MatrixEntry>,
) -> Vec<Endpoint<'a>> {
    let mut all = Vec::<Endpoint>::new();
    let runners = project.runners.iter().filter(|(name, _)| entry.is_none_or(|entry| entry.runner == **name));
    for settings in runners.filter_map(|(_, runner)| runner.login_node()) {
        if all.iter().all(|known| known.settings != settings) {
            all.push(Endpoint { settings, root: git.folder() });
        }
    }
    if !all.is_empty() && actions.is_some_and(|actions| may_be_a_forks(actions, entry)) {
        console::info("No login node is asked, since the checkout may be a fork's");
        all.clear();
    }
    all
}

/// ssh's configuration can run programs, so a fork's must not be used. A plan has let any `entry` through.
fn may_be_a_forks(Actions { event, repository, .. }: &Actions, entry: Option<&MatrixEntry>) -> bool {
    event.pull_request.as_ref().is_some_and(|it| it.is_from_fork(repository))
        || event.workflow_run.as_ref().is_some_and(|it| it.is_from_fork(repository))
        || event.name == "issue_comment" && entry.is_none()
}

/// Waits for `job`, and brings its files into `results`. Returns `None` if `stop` came first.
pub fn collect(
    endpoint: Endpoint,
    job: &SubmittedJob,
    results: &Path,
    stop: &CancellationToken,
) -> Outcome<Option<Completed>> {
    let session = Session::connect(endpoint, stop).map_err(|error| failure(error, endpoint, stop))?;
    let (name, folder) =
        (job_name(&job.repository, &job.folder.0.to_string_lossy()), results.join(&job.spec.result.id));
    match (FarJob { endpoint, name: &name, folder: &folder, stop }).complete(
        session,
        Order::Collect(job.clone().into()),
        |_| false,
    ) {
        Ok(None) | Err(_) if stop.is_cancelled() => Ok(None),
        Ok(None) => Err(service_error(anyhow!("its login node lost sight of it")).into()),
        collected => collected,
    }
}

pub fn discard(endpoint: Endpoint, job: &SubmittedJob, stop: &CancellationToken) {
    if let Err(error) =
        Session::connect(endpoint, stop).and_then(|it| it.ask(&Request::DiscardSlurmJob(job.clone().into())))
    {
        console::warning(format!("Slurm job {} may be collected once more: {error:#}", job.id));
    }
}

/// Cancels the Slurm jobs of `job`, and outside a workflow all that were submitted by hand from this branch.
pub fn cancel(
    project: &Project,
    git: &Git,
    actions: Option<&Actions>,
    entry: Option<&MatrixEntry>,
    job: &JobId,
) -> Result<usize> {
    // A step that lacks the key has submitted nothing.
    let has_key = |it: &Endpoint| {
        actions.is_none() || it.settings.key_env.as_deref().is_none_or(|name| actions::variable(name).is_some())
    };
    let is_by_hand = |it: &SubmittedJob| {
        actions.is_none()
            && entry.is_none()
            && it.spec.result.workflow.is_none()
            && it.spec.result.branch == git.branch()
    };
    let mut cancelled = 0;
    for endpoint in login_nodes(project, git, actions, entry).into_iter().filter(has_key) {
        let session = Session::connect(endpoint, &CancellationToken::new())?;
        for ticket in session.tickets(&super::repository(actions, git)).or_service_error()? {
            if ticket.spec.job == *job || is_by_hand(&ticket) {
                session.ask(&Request::CancelSlurmJob(ticket.into())).or_service_error()?;
                cancelled += 1;
            }
        }
    }
    Ok(cancelled)
}
