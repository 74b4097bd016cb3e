//! What a report is for: which commit, which pull request, and how far its results are trusted.

use anyhow::{Context, Result};

use super::marker::Marker;
use crate::{
    clients::{
        actions::{Actions, event::WorkflowRun},
        console,
        git::Git,
        github::GitHub,
    },
    model::{error::OrServiceError, plan::Plan, result::BenchResult, text},
    report::Origin,
};

/// The run, commit and pull request that a report is for.
#[derive(Debug, Clone, Default)]
pub struct ReportTarget {
    pub origin: Origin,
    /// Empty outside Actions.
    pub event: String,
    pub run: u64,
    pub attempt: u32,
    pub job: Option<String>,
    /// Which of the job's selections it reports on, if that is known.
    pub suite: Option<String>,
    pub pull_request: Option<u64>,
    /// The code is not this repository's, so its results are never recorded or mailed.
    pub foreign: bool,
    /// The commits that a result may be of, where no plan says. Empty if that cannot be known.
    pub commits: Vec<String>,
    /// The workflow runs that a result may be of: this one, and one that it follows. Empty outside Actions.
    pub runs: Vec<u64>,
}

impl ReportTarget {
    /// Makes the target for the results of this workflow run.
    pub fn of(actions: Option<&Actions>, git: &Git, plan: Option<&Plan>, title: Option<String>) -> Self {
        let planned_head = plan.and_then(|plan| plan.head.clone());
        let origin = Origin { title, time: jiff::Timestamp::now(), ..Origin::default() };
        let Some(actions) = actions else {
            return Self { origin: Origin { commit: planned_head, ..origin }, ..Self::default() };
        };
        let event = &actions.event;
        let foreign = event.pull_request.as_ref().is_some_and(|pull| pull.is_from_fork(&actions.repository));
        let planned = plan.and_then(|plan| plan.pull_request.as_ref()).filter(|_| !foreign);
        let pull = planned.map(|pull| (pull.number, &pull.head, &pull.branch));
        let pull = pull.or(event.pull_request.as_ref().map(|pull| (pull.number, &pull.head.sha, &pull.head.name)));
        let tip = pull.map(|(_, tip, _)| tip.clone());
        // These events are of the default branch, whatever was measured.
        let is_known = planned_head.is_none() && !matches!(event.name.as_str(), "issue_comment" | "workflow_run");
        let commits = is_known.then(|| [actions.sha.clone(), tip.clone(), git.commit("HEAD")]);
        let runs = [Some(actions.workflow.run), event.workflow_run.as_ref().map(|run| run.id)];
        Self {
            origin: Origin {
                commit: tip.or(planned_head),
                branch: pull.map(|(.., branch)| branch.as_str()).or(actions.branch()).map(str::to_owned),
                workflow: Some(actions.workflow_name.clone()),
                repository: Some(actions.repository.clone()),
                repository_url: Some(format!("{}/{}", actions.server_url, actions.repository)),
                run_url: Some(actions.run_url()),
                // Under `pull_request` a fork's job can write nothing but its own summary.
                untrusted: foreign && event.name != "pull_request",
                from_fork: foreign,
                ..origin
            },
            event: event.name.clone(),
            run: actions.workflow.run,
            attempt: actions.workflow.attempt,
            job: Some(actions.job.clone()),
            suite: None,
            pull_request: pull.map(|(number, ..)| number),
            foreign,
            commits: commits.into_iter().flatten().flatten().collect(),
            runs: runs.into_iter().flatten().filter(|run| *run != 0).collect(),
        }
    }

    /// Makes the target for the results of `run`, which untrusted code made. Every field comes from the event, and none
    /// from the results.
    pub fn relayed(actions: &Actions, git: &Git, run: &WorkflowRun, title: Option<String>) -> Self {
        let Self { origin, event, .. } = Self::of(Some(actions), git, None, title);
        let origin = Origin {
            commit: Some(run.head_sha.clone()),
            branch: run.head_branch.clone(),
            workflow: run.name.clone(),
            run_url: Some(format!("{}/{}/actions/runs/{}", actions.server_url, actions.repository, run.id)),
            untrusted: true,
            from_fork: run.is_from_fork(&actions.repository),
            run_failed: run.conclusion.as_deref().is_some_and(|conclusion| conclusion != "success"),
            ..origin
        };
        Self { origin, event, run: run.id, runs: vec![run.id], foreign: true, ..Self::default() }
    }

    /// Returns the origin of `results`. Where neither they nor a plan name a commit, it is the event's.
    pub fn origin_of(&self, results: &[BenchResult]) -> Origin {
        let measured = || results.iter().find_map(|result| result.commit.as_ref()).or(self.commits.first()).cloned();
        let suite = self.suite.clone().filter(|suite| !suite.is_empty() && !self.event.is_empty());
        Origin { commit: self.origin.commit.clone().or_else(measured), suite, ..self.origin.clone() }
    }

    /// Returns whether it is a push or a scheduled run, which is recorded and notified without being asked.
    pub fn is_routine(&self) -> bool {
        matches!(self.event.as_str(), "push" | "schedule")
    }

    pub(super) fn marker(&self) -> Marker {
        let Origin { workflow, title, commit, .. } = &self.origin;
        Marker {
            key: workflow.iter().chain(title).cloned().collect::<Vec<_>>().join("/"),
            job: self.job.clone(),
            suite: self.suite.clone(),
            commit: commit.clone(),
            run: self.run,
            ..Marker::default()
        }
    }
}

fn home_of(run: &WorkflowRun) -> &str {
    run.head_repository.as_ref().and_then(|repository| repository.full_name.as_deref()).unwrap_or_default()
}

/// Returns the run that a `workflow_run` event is about, unless it is known to have run only this repository's own
/// branches.
pub fn run_to_relay(actions: &Actions) -> Option<&WorkflowRun> {
    let run = actions.event.workflow_run.as_ref()?;
    let is_own = matches!(run.event.as_str(), "push" | "schedule" | "workflow_dispatch");
    (!is_own || !home_of(run).eq_ignore_ascii_case(&actions.repository)).then_some(run)
}

/// Finds the open pull request whose tip `run` measured. `claimed` only chooses among several that truly have it.
pub async fn pull_request_of(github: &GitHub, run: &WorkflowRun, claimed: Option<u64>) -> Result<Option<u64>> {
    let commit = text::short_commit(&run.head_sha);
    let numbers =
        github.pull_requests_at(home_of(run), run.head_branch.as_deref().unwrap_or_default(), &run.head_sha).await;
    let numbers = numbers.or_service_error().with_context(|| format!("cannot find the pull request of {commit}"))?;
    if numbers.is_empty() {
        console::info(format!("No open pull request has {commit} as its tip any more, so there is no comment."));
    }
    Ok(claimed.filter(|number| numbers.contains(number)).or(numbers.first().copied()))
}
