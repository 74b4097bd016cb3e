//! What git and GitHub let this checkout and its token do.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::Check;
use crate::{
    clients::{
        git::Git,
        github::{GitHub, runners::Scope},
    },
    config::{benchmark::Benchmark, history::History},
};

const GIT_TIMEOUT: Duration = Duration::from_secs(4);

pub fn git(git: &Git) -> Check {
    let version = git.check_version().and_then(|()| git.run(&["version"]));
    let in_repository =
        |version| git.commit("HEAD").map(|_| version).context("there is no commit here; run it in a repository");
    Check::of("git", version.and_then(in_repository))
}

/// A shallow clone is enough if the base can be fetched.
pub fn depth(git: &Git) -> Check {
    let outcome = match git.is_shallow() {
        false => Ok("it has all its history".to_owned()),
        true => match git.run_unattended(&["ls-remote", "origin", "HEAD"], GIT_TIMEOUT) {
            Ok(_) => Ok("it is shallow, and a base can be fetched".to_owned()),
            Err(_) => Err(anyhow!(
                "it is shallow, and `origin` does not answer; give it a token, or check out with `fetch-depth: 0`"
            )),
        },
    };
    Check::of("clone", outcome)
}

/// Asks whether the history branch could be pushed, and pushes nothing.
pub fn recording(git: &Git, history: &History) -> Option<Check> {
    let push =
        ["push", "--dry-run", "--force", "--no-verify", "origin", &format!("HEAD:refs/heads/{}", history.branch())];
    let attempt = || git.run_unattended(&push, GIT_TIMEOUT).map(|_| "history can be recorded".to_owned());
    let refusal = |_| anyhow!("history cannot be recorded; give the job that reports `contents: write`");
    history.repository.is_none().then(|| Check::of("token: history", attempt().map_err(refusal)))
}

/// A label takes the same permission as a comment. GitHub checks that first, and then refuses one without a name.
pub async fn commenting(github: &GitHub) -> Check {
    let outcome = match github.post::<Value>(&github.route("labels"), &json!({})).await {
        Err(error) if error.status() != Some(422) => {
            Err(anyhow!("it may not comment ({error}); give the job that reports `pull-requests: write`"))
        }
        _ => Ok("it may comment".to_owned()),
    };
    Check::of("token: comments", outcome)
}

/// A job whose labels nobody has waits for a day, and says nothing.
pub async fn labels(github: &GitHub, benchmarks: &[Benchmark]) -> Option<Check> {
    let runners = benchmarks.iter().map(|benchmark| &benchmark.runner).filter(|runner| runner.ec2.is_none());
    let wanted = IndexSet::<_>::from_iter(
        runners.map(|runner| &runner.labels.0).filter(|it| it.iter().any(|label| label == "self-hosted")),
    );
    if wanted.is_empty() { None } else { Some(Check::of("runner labels", unclaimed(github, wanted).await)) }
}

async fn unclaimed(github: &GitHub, wanted: IndexSet<&Vec<String>>) -> Result<String> {
    let (own, shared) = tokio::join!(github.runners(Scope::Repository), github.runners(Scope::Organisation));
    // A user's repository has no organisation.
    let is_complete = own.is_ok() && !shared.as_ref().is_err_and(|error| error.status() != Some(404));
    let runners = Vec::from_iter(own.into_iter().chain(shared).flatten());
    match wanted.into_iter().find(|labels| !runners.iter().any(|runner| runner.has_labels(labels))) {
        None => Ok("each has a runner".to_owned()),
        Some(_) if !is_complete => Ok("not checked; to list runners takes an administrator's token".to_owned()),
        Some(labels) => {
            bail!("no runner has the labels {}; register one, or change the runner's `labels`", labels.join(", "))
        }
    }
}
