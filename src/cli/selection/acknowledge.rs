//! Answers whoever asked for a run: takes the label off or reacts, and says why if something will not run.

use anyhow::Result;

use crate::{
    cli::Context,
    clients::{
        console,
        github::{self, GitHub},
    },
    plan::{
        ResolvedPlan,
        gate::{Admission, Decision, FORK_IN_TRUSTED_JOB, FORK_ON_OWN_HARDWARE, Trigger},
    },
    report::escape,
};

/// Well inside GitHub's limit of 65,536 characters on a comment.
const MAX_ERROR_BYTES: usize = 10_000;

/// Acknowledges the label or comment that asked for the run. A failure is only a warning.
pub async fn request(context: &Context, admission: &Admission, resolved: &Result<ResolvedPlan>) {
    let (Some(actions), Some(trigger), Some(pull_request)) =
        (&context.actions, &admission.trigger, &admission.pull_request)
    else {
        return;
    };
    let Some(Ok(github)) = context.token.as_ref().map(|token| GitHub::new(actions, token)) else {
        return console::warning("there is no usable token to answer on the pull request with; set GITHUB_TOKEN");
    };
    let reply = reply(admission, resolved);
    match trigger {
        Trigger::Label(name) => {
            warn_of(&format!("take the label `{name}` off"), github.remove_label(pull_request.number, name).await);
        }
        Trigger::AcceptingLabel => {}
        Trigger::Comment { id, .. } => {
            let reaction = if reply.is_none() { "rocket" } else { "confused" };
            warn_of("react to the comment", github.react(*id, reaction).await);
        }
    }
    if let Some(reply) = reply {
        let body = format!("{reply}\n\n<sub>[Workflow run]({})</sub>", actions.run_url());
        warn_of("reply on the pull request", github.add_comment(pull_request.number, &body).await.map(drop));
    }
}

/// Returns the reply, if the asker would not otherwise learn something. A comment's run shows as no check, so even its
/// errors need one.
fn reply(admission: &Admission, resolved: &Result<ResolvedPlan>) -> Option<String> {
    let nothing_ran = |why: &str| Some(format!("No benchmark was started: {}.", prose(why)));
    let plan = match (resolved, &admission.decision) {
        (_, Decision::Refused(why)) => return nothing_ran(why),
        (_, Decision::Held(why)) if why == FORK_IN_TRUSTED_JOB => {
            return nothing_ran(&format!("{why}, or on a self-hosted runner"));
        }
        (_, Decision::Held(why)) => return nothing_ran(why),
        (Ok(resolved), _) => &resolved.plan,
        (Err(error), _) => {
            let text = console::masker().mask(&format!("{error:#}")).into_owned();
            let shown = escape::fenced(&text[..text.floor_char_boundary(MAX_ERROR_BYTES)]);
            return Some(format!("No benchmark was started:\n\n{shown}"));
        }
    };
    let mut held = plan.skipped.iter().filter(|skipped| !skipped.unaffected).map(|skipped| skipped.reason.as_str());
    if plan.benchmarks.is_empty() {
        return nothing_ran(held.next().unwrap_or("there is none to select"));
    }
    held.any(|reason| reason.ends_with(FORK_ON_OWN_HARDWARE))
        .then(|| format!("Only the benchmarks for GitHub's own runners were started: {FORK_ON_OWN_HARDWARE}."))
}

fn prose(text: &str) -> String {
    escape::markdown_prose(&console::masker().mask(text))
}

fn warn_of(what: &str, outcome: github::Result<()>) {
    match outcome {
        Ok(()) => {}
        Err(error) if error.is_forbidden() => console::warning(format!(
            "the token may not {what}; give the job `pull-requests: write`, which a fork's own run never gets ({error})"
        )),
        Err(error) => console::warning(format!("cannot {what}: {error}")),
    }
}
