//! Gathers what the gate rules on: its settings, and what an event's payload leaves out.

use anyhow::{Context, Result, ensure};
use secrecy::SecretString;

use super::{Admission, Decision, decide};
use crate::{
    clients::{
        actions::{self, Actions, event::PullRequest},
        git::Git,
        github::GitHub,
    },
    config::{gate::Gate, project::Project, tree::Tree},
    model::{error::OrServiceError, text},
    plan::{accept::Sources, range::Revisions},
};

pub async fn admit(git: &Git, actions: Option<&Actions>, token: Option<&SecretString>) -> Result<Admission> {
    let Some(actions) = actions else { return Ok(Admission::default()) };
    let gate = match (actions.event.name.as_str(), &actions.event.pull_request) {
        ("issue_comment" | "pull_request_target", _) => of_workflow(git, actions)?,
        (_, Some(pull_request)) => of_pull_request(git, actions, pull_request),
        _ => Gate::default(),
    };
    let switched_off = gate.enabled.as_ref().and_then(|switch| switch.why_off(actions::variable));
    if actions.event.name != "issue_comment" {
        let pull_request = actions.event.pull_request.as_ref().filter(|_| actions.event.is_about_a_label());
        let accepting = pull_request.and_then(|it| Sources { git, actions: Some(actions), token }.label_for(it));
        return Ok(decide::on_event(actions, &gate, accepting.as_deref(), switched_off));
    }
    let invocation = match decide::invocation_in(&actions.event, &gate) {
        Ok(invocation) => invocation,
        Err(why) => return Ok(Admission { decision: Decision::Idle(why), ..Admission::default() }),
    };
    let token = token.context("a comment's run takes a token, to ask who may start it; set GITHUB_TOKEN")?;
    let github = GitHub::new(actions, token)?;
    let may_write = github.may_write(invocation.author).await.or_service_error();
    let may_write = may_write.with_context(|| format!("cannot tell whether {} may start a run", invocation.author))?;
    let pull_request = github.pull_request(invocation.pull_request).await.or_service_error();
    let pull_request =
        pull_request.with_context(|| format!("cannot look up pull request {}", invocation.pull_request))?;
    Ok(decide::on_command(&invocation, may_write, pull_request, &actions.repository, switched_off))
}

/// Reads the settings at the default branch's commit that the workflow itself comes from, whatever is checked out.
fn of_workflow(git: &Git, actions: &Actions) -> Result<Gate> {
    let commit = actions.sha.as_deref().context("GITHUB_SHA is not set, so the gate's settings cannot be found")?;
    ensure!(
        git.ensure_commit(commit)?,
        "the gate's settings are read from {}, which is not here; add `actions/checkout` before this step",
        text::short_commit(commit)
    );
    Ok(Project::part(&Tree::commit(git, commit)?, "gate")?)
}

/// Reads the base's settings, which the pull request can only tighten.
fn of_pull_request(git: &Git, actions: &Actions, pull_request: &PullRequest) -> Gate {
    // Its own mistakes stop the run later, when they are shown with all the others.
    let proposed = Project::part(&Tree::checkout(git), "gate").unwrap_or_default();
    // A base that cannot be read must not stop the change that fixes it. This event's workflow is the pull request's anyway.
    let at_base = || {
        let base = Revisions::new(git, Some(actions)).base_of(pull_request, &git.commit("HEAD")?).ok()?;
        Project::part::<Gate>(&Tree::commit(git, &base).ok()?, "gate").ok()
    };
    at_base().unwrap_or_default().tightened_by(proposed)
}
