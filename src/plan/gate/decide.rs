//! The gate's rules. No I/O.

use super::{Admission, CommentCommand, Decision, FORK_IN_TRUSTED_JOB, Trigger, command};
use crate::{
    clients::actions::{
        Actions,
        event::{Event, PullRequest},
    },
    config::gate::Gate,
};

/// A comment that starts with the gate's command.
pub struct Invocation<'a> {
    pub pull_request: u64,
    pub author: &'a str,
    comment: u64,
    arguments: &'a str,
}

/// Returns the command in an `issue_comment` event, or why there is none.
pub fn invocation_in<'a>(event: &'a Event, gate: &Gate) -> Result<Invocation<'a>, String> {
    let phrase = &gate.comment.as_ref().ok_or("the default branch sets no `gate.comment`")?.0;
    let issue = event.issue.as_ref().filter(|issue| issue.pull_request.is_some());
    let (issue, comment) = issue.zip(event.comment.as_ref()).ok_or("the comment is not on a pull request")?;
    // Others can edit a comment, and it would still carry its author's name.
    if event.action.as_deref() != Some("created") {
        return Err("only a new comment starts a run".to_owned());
    }
    let arguments = command::arguments(comment.body.as_deref().unwrap_or_default(), phrase)
        .ok_or_else(|| format!("the comment does not start with `{phrase}`"))?;
    let author = comment.user.as_ref().ok_or("the comment has no author")?;
    Ok(Invocation { pull_request: issue.number, author: &author.login, comment: comment.id, arguments })
}

/// Decides on a comment's command. `switched_off` says why `gate.enabled` is off, if it is.
pub fn on_command(
    invocation: &Invocation,
    may_write: bool,
    pull_request: PullRequest,
    repository: &str,
    switched_off: Option<String>,
) -> Admission {
    let command = match switched_off {
        _ if !may_write => Err("only someone with write access to this repository can start a run".to_owned()),
        _ if pull_request.is_from_fork(repository) => Err(format!(
            "{FORK_IN_TRUSTED_JOB}, or on a self-hosted runner. To measure it, review it and push it to a branch of this repository"
        )),
        _ if pull_request.state.as_deref() == Some("closed") => Err("the pull request is closed".to_owned()),
        Some(why) => Err(off(&why)),
        None => CommentCommand::parse(invocation.arguments),
    };
    let (decision, command) =
        command.map_or_else(|why| (Decision::Refused(why), CommentCommand::default()), |it| (Decision::Open, it));
    Admission {
        decision,
        trigger: Some(Trigger::Comment { id: invocation.comment, command }),
        pull_request: Some(pull_request),
    }
}

/// Decides on any event but a comment. `accepting` is the label that accepts regressions.
pub fn on_event(actions: &Actions, gate: &Gate, accepting: Option<&str>, switched_off: Option<String>) -> Admission {
    let Actions { event, repository, .. } = actions;
    let Some(pull_request) = &event.pull_request else {
        let follows_a_fork = event.workflow_run.as_ref().is_some_and(|run| run.is_from_fork(repository));
        let decision = if follows_a_fork { Decision::Held(FORK_IN_TRUSTED_JOB.to_owned()) } else { Decision::Open };
        return Admission { decision, ..Admission::default() };
    };
    let wanted = gate.label.as_ref().map(|label| label.0.as_str());
    let added = event.label.as_ref().filter(|_| event.action.as_deref() == Some("labeled")).map(|label| &label.name);
    let ours = added.filter(|added| wanted.is_some_and(|wanted| wanted.to_lowercase() == added.to_lowercase()));
    let is_fork = pull_request.is_from_fork(repository);
    let repeats = wanted.is_some() && accepting.is_some_and(|label| event.is_about(label));
    let trigger = ours.cloned().map(Trigger::Label).or(repeats.then_some(Trigger::AcceptingLabel));
    let decision = match (wanted.filter(|_| trigger.is_none()), switched_off) {
        (Some(label), _) if event.is_about_a_label() => {
            Decision::Idle(format!("only adding the label `{label}` starts a run"))
        }
        _ if is_fork && event.name != "pull_request" => Decision::Held(FORK_IN_TRUSTED_JOB.to_owned()),
        (_, Some(why)) => Decision::Held(off(&why)),
        (Some(label), _) => Decision::Held(format!("add the label `{label}` to run it")),
        _ if is_fork => Decision::HostedOnly,
        _ => Decision::Open,
    };
    Admission { decision, trigger, pull_request: Some(pull_request.clone()) }
}

fn off(why: &str) -> String {
    format!("runs on pull requests are switched off, as {why}")
}
