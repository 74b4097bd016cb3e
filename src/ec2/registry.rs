//! Our runners, as GitHub knows them.

use anyhow::{Context, Result, anyhow};
use tokio::sync::OnceCell;

use super::poll::PollInterval;
use crate::{
    clients::{
        console,
        github::{
            self, GitHub,
            runners::{DEFAULT_GROUP, Download, JitRunner, Runner, Scope},
        },
    },
    config::ec2::Ec2,
    model::{error::service_error, result::Workflow, text},
};

const TOKEN_HELP: &str = "`github.token` cannot manage runners; give the input `token` a GitHub App's token or a personal access token that may write the repository's Administration, or for a `runner-group` the organisation's Self-hosted runners";

/// GitHub takes a while to see that the machine of a busy runner is gone. Our choice: a minute at the default interval.
const MAX_REMOVE_ATTEMPTS: u32 = 12;

/// Our choice: each lost reply or taken name costs one.
const MAX_REGISTER_ATTEMPTS: u32 = 4;

/// Registers, lists and removes our runners on GitHub.
pub struct RunnerRegistry {
    github: Option<GitHub>,
    downloads: OnceCell<Vec<Download>>,
    poll: PollInterval,
}

pub fn scope_of(settings: &Ec2) -> Scope {
    if settings.runner_group.is_some() { Scope::Organisation } else { Scope::Repository }
}

/// Classifies a failure: a token that lacks a permission is a usage error, and anything else a service error.
fn explain(error: github::Error) -> anyhow::Error {
    match error.is_forbidden() || matches!(error.status(), Some(401 | 404)) {
        true => anyhow!("{error}. {TOKEN_HELP}"),
        false => service_error(error),
    }
}

impl RunnerRegistry {
    pub fn new(github: Option<GitHub>, poll: PollInterval) -> Self {
        Self { github, downloads: OnceCell::new(), poll }
    }

    pub fn github(&self) -> Result<&GitHub> {
        self.github.as_ref().with_context(|| format!("there is no token for GitHub. {TOKEN_HELP}"))
    }

    pub async fn runners(&self, scope: Scope) -> Result<Vec<Runner>> {
        self.github()?.runners(scope).await.map_err(explain)
    }

    /// Returns the id of the group that a runner goes into.
    pub async fn group(&self, settings: &Ec2) -> Result<u64> {
        let Some(wanted) = settings.runner_group.as_deref() else { return Ok(DEFAULT_GROUP) };
        if let Ok(id) = wanted.parse() {
            return Ok(id);
        }
        let groups = self.github()?.runner_groups().await.map_err(explain)?;
        groups.iter().find(|group| group.name.eq_ignore_ascii_case(wanted)).map(|group| group.id).with_context(|| {
            let names = groups.iter().map(|group| group.name.as_str());
            format!("the organisation has no runner group `{wanted}`; {}", text::suggest(wanted, names))
        })
    }

    /// Returns the builds that GitHub offers. An image that has a runner needs none, so a failure only warns.
    pub async fn downloads(&self, scope: Scope) -> &[Download] {
        let fetch = async || {
            let Some(github) = &self.github else { return Vec::new() };
            let downloads = match github.runner_downloads(Scope::Repository).await {
                Err(_) if scope == Scope::Organisation => github.runner_downloads(scope).await,
                downloads => downloads,
            };
            let downloads = downloads.unwrap_or_else(|error| {
                console::warning(format!("only an image that has a runner will come online: {error}"));
                Vec::new()
            });
            downloads.iter().filter_map(|download| download.temp_download_token.as_deref()).for_each(console::mask);
            downloads
        };
        self.downloads.get_or_init(fetch).await
    }

    /// Registers a runner, in place of any of that name whose secret never reached us.
    pub async fn register(&self, scope: Scope, group: u64, name: &str) -> Result<JitRunner> {
        let mut tries = 0;
        loop {
            tries += 1;
            match self.github()?.register_runner(scope, group, name).await {
                Ok(registered) => {
                    console::mask(&registered.encoded_jit_config);
                    return Ok(registered);
                }
                Err(error)
                    if tries < MAX_REGISTER_ATTEMPTS && (error.may_have_happened() || error.status() == Some(409)) =>
                {
                    self.poll.pause().await;
                    self.remove_named(scope, name).await?;
                }
                Err(error) => return Err(explain(error)),
            }
        }
    }

    pub async fn remove_named(&self, scope: Scope, name: &str) -> Result<()> {
        match self.runners(scope).await?.iter().find(|runner| runner.name == name) {
            Some(runner) => self.remove(scope, runner).await,
            None => Ok(()),
        }
    }

    pub async fn remove(&self, scope: Scope, runner: &Runner) -> Result<()> {
        for _ in 0..MAX_REMOVE_ATTEMPTS {
            match self.github()?.remove_runner(scope, runner.id).await {
                Err(error) if error.status() == Some(422) => self.poll.pause().await,
                removed => {
                    return removed
                        .map(|()| console::info(format!("Removed the runner {}", runner.name)))
                        .map_err(explain);
                }
            }
        }
        console::warning(format!(
            "GitHub still takes the runner {} for busy. It costs nothing, and `runner sweep` will remove it",
            runner.name
        ));
        Ok(())
    }

    /// Returns whether that attempt of that run is over. A run that the token cannot see is an error, never "over".
    pub async fn is_over(&self, workflow: Workflow) -> Result<bool> {
        let github = self.github.as_ref().context("there is no token for GitHub")?;
        Ok(github.run(workflow.run).await.map_err(service_error)?.is_done_with(workflow.attempt))
    }
}
