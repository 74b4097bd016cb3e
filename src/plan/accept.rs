//! Finds who accepted which regressions: in commit messages, and on the pull requests that brought the commits.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use secrecy::SecretString;

use super::range::Revisions;
use crate::{
    clients::{
        actions::{self, Actions, event::PullRequest},
        console,
        git::Git,
        github::{self, GitHub, OptionalReply},
    },
    config::{accept::Accept, project::Project, tree::Tree},
    history::commits::{self, Commit},
    model::{
        acceptance::{self, Acceptance, TRAILER, Via},
        notice::Notice,
        plan::Plan,
    },
};

/// Our own limit, since acceptances travel in the plan.
const MAX_ACCEPTANCES: usize = 200;

/// How many of a range's newest commits GitHub is asked about. Our own limit: a token has 1,000 requests an hour.
const MAX_COMMITS_LOOKED_UP: usize = 100;

/// Where acceptances are looked for.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub git: &'a Git,
    pub actions: Option<&'a Actions>,
    pub token: Option<&'a SecretString>,
}

#[derive(Debug, Clone, Default)]
pub struct Gathered {
    pub acceptances: Vec<Acceptance>,
    /// One for each line that has no effect.
    pub notices: Vec<Notice>,
    /// Why there may be more.
    pub failure: Option<String>,
}

/// The label that accepts, and how it stands on one pull request.
#[derive(Debug, Clone)]
pub struct Label {
    pub name: String,
    /// `None` if that could not be found out.
    pub is_on: Option<bool>,
    /// Who added it, if that is what started this run.
    by: String,
}

impl Label {
    /// Brings `acceptances` up to date with it.
    pub fn update(&self, acceptances: &mut Vec<Acceptance>) {
        if let Some(is_on) = self.is_on {
            acceptances.retain(|acceptance| !acceptance.is_own_label());
            acceptances.extend(is_on.then(|| Acceptance { by: self.by.clone(), ..Acceptance::label(&self.name) }));
        }
    }
}

impl Gathered {
    /// Adds the lines of a commit's message. `origin` says whose they are.
    fn read(&mut self, message: &str, origin: &Acceptance) {
        for line in acceptance::lines_in(message) {
            match line.parse() {
                Ok(Acceptance { names, up_to, .. }) => self.add(Acceptance { names, up_to, ..origin.clone() }),
                Err(why) => self.ignore(line, &why),
            }
        }
    }

    fn add(&mut self, new: Acceptance) {
        if self.acceptances.len() >= MAX_ACCEPTANCES {
            self.failure = Some(format!("only the newest {MAX_ACCEPTANCES} count"));
        } else if !self.acceptances.iter().any(|known| (&known.names, known.up_to) == (&new.names, new.up_to)) {
            self.acceptances.push(new);
        }
    }

    fn ignore(&mut self, line: &str, why: &str) {
        let notice = Notice::ignored(format!("{TRAILER} {line}").trim_end(), why);
        if self.notices.len() < MAX_ACCEPTANCES && !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }

    fn with(mut self, search: Result<()>) -> Self {
        self.failure = search.err().map(|error| format!("{error:#}")).or(self.failure);
        self
    }

    /// Returns the acceptances, and warns if there may be more.
    pub fn or_warn(self) -> Vec<Acceptance> {
        self.failure.inspect(|why| console::warning(format!("an accepted slowdown may have been missed: {why}")));
        self.acceptances
    }
}

fn commit_origin(id: &str, author: &str) -> Acceptance {
    Acceptance { by: author.to_owned(), via: Via::Commit, source: id.to_owned(), ..Acceptance::default() }
}

impl Sources<'_> {
    /// Signs the values of `--accept` with whoever started this run.
    pub fn of_flags(&self, flags: &[Acceptance]) -> Vec<Acceptance> {
        let by = || match self.actions {
            Some(_) => actions::variable("GITHUB_ACTOR"),
            None => self.git.run(&["config", "user.name"]).ok(),
        };
        flags.iter().map(|flag| Acceptance { by: by().unwrap_or_default(), ..flag.clone() }).collect()
    }

    /// Finds what accepts the regressions of `plan`'s change, which is `pull_request` if there is one.
    pub async fn of_change(&self, plan: &Plan, pull_request: Option<&PullRequest>) -> Gathered {
        let mut gathered = match (plan.base.as_ref().zip(plan.head.as_ref()), pull_request) {
            (Some((base, head)), _) if base == head => Gathered::default(),
            (Some((base, head)), Some(pull_request)) => self.of_pull_request(pull_request, base, head),
            (Some((base, head)), None) => self.landed(base, head, base).await,
            (None, _) => Gathered::default(),
        };
        self.update_label(pull_request, &mut gathered.acceptances).await;
        gathered
    }

    /// Brings `acceptances` up to date with the labels of `pull_request`.
    pub async fn update_label(&self, pull_request: Option<&PullRequest>, acceptances: &mut Vec<Acceptance>) {
        if let Some(pull_request) = pull_request
            && let Some(label) = self.label_on(pull_request).await
        {
            label.update(acceptances);
        }
    }

    /// Reads the lines in a pull request's commits. A fork's count only once merged.
    pub fn of_pull_request(&self, pull_request: &PullRequest, base: &str, head: &str) -> Gathered {
        let mut gathered = Gathered::default();
        let is_fork = self.actions.is_some_and(|actions| pull_request.is_from_fork(&actions.repository));
        let search = commits::between(self.git, base, head).map(|commits| {
            for Commit { id, author, message, .. } in &commits {
                match is_fork {
                    true => acceptance::lines_in(message)
                        .for_each(|line| gathered.ignore(line, "a fork's lines count only once merged")),
                    false => gathered.read(message, &commit_origin(id, author)),
                }
            }
        });
        gathered.with(search)
    }

    /// Finds what came with the commits after `since`, up to `until`. The label is that of the commit `settings`.
    pub async fn landed(&self, since: &str, until: &str, settings: &str) -> Gathered {
        let mut gathered = Gathered::default();
        let search = async {
            let commits = commits::between(self.git, since, until)?;
            commits.iter().for_each(|it| gathered.read(&it.message, &commit_origin(&it.id, &it.author)));
            let Some(github) = self.github()? else { return Ok(()) };
            let pull_requests = self.pull_requests_of(&github, &commits, until).await?;
            let label = pull_requests
                .iter()
                .any(|it| it.labels.iter().flatten().next().is_some())
                .then(|| self.label_at(settings))
                .flatten();
            for pull_request in &pull_requests {
                let number = Some(pull_request.number);
                // A squash may have dropped its commits' lines.
                if !commits.iter().any(|commit| commit.id == pull_request.head.sha) {
                    let own = github.commits_between(since, &pull_request.head.sha).await.optional()?;
                    for commit in own.iter().flat_map(|own| own.commits.iter().rev()) {
                        let origin = commit_origin(&commit.sha, commit.commit.author());
                        gathered.read(&commit.commit.message, &Acceptance { pull_request: number, ..origin });
                    }
                }
                if let Some(label) = label.as_ref().filter(|label| pull_request.has_label(label)) {
                    gathered.add(Acceptance { pull_request: number, ..Acceptance::label(label) });
                }
            }
            Ok(())
        };
        let search = search.await;
        gathered.with(search)
    }

    /// Returns the pull requests that brought `commits`: merged, in the merge queue, or our own with `tip` as its tip.
    async fn pull_requests_of(&self, github: &GitHub, commits: &[Commit], tip: &str) -> Result<Vec<PullRequest>> {
        let mut found = Vec::new();
        let explained = |error: github::Error| match error.is_forbidden() {
            true => anyhow::Error::new(error).context("give the job `pull-requests: read`"),
            false => error.into(),
        };
        if let Some(number) = self.actions.and_then(Actions::queued_pull_request) {
            found.extend(github.pull_request(number).await.optional().map_err(explained)?);
        }
        let by_id: HashMap<_, _> = commits.iter().map(|commit| (commit.id.as_str(), commit)).collect();
        let main_line = std::iter::successors(by_id.get(tip), |commit| by_id.get(commit.first_parent.as_deref()?));
        let main_line: Vec<_> = main_line.take(MAX_COMMITS_LOOKED_UP).collect();
        for commit in main_line {
            let is_own_tip = |it: &PullRequest| it.head.sha == tip && !it.is_from_fork(github.repository());
            let pull_requests = github.pull_requests_with(&commit.id).await.map_err(explained)?;
            found.extend(pull_requests.into_iter().filter(|it| it.merged_at.is_some() || is_own_tip(it)));
        }
        let mut numbers = HashSet::new();
        found.retain(|pull_request| numbers.insert(pull_request.number));
        Ok(found)
    }

    /// Asks how the accepting label stands now, since a re-run replays the old event. `None` if the base names none.
    pub async fn label_on(&self, pull_request: &PullRequest) -> Option<Label> {
        let (actions, name) = (self.actions?, self.label_for(pull_request)?);
        let is_on = match self.pull_request(pull_request.number).await {
            Some(now) => Some(now.has_label(&name)),
            None => (actions.workflow.attempt == 1 && pull_request.has_label(&name)).then_some(true),
        };
        let event = &actions.event;
        let by = event.sender.as_ref().filter(|_| event.action.as_deref() == Some("labeled") && event.is_about(&name));
        Some(Label { by: by.map(|sender| sender.login.clone()).unwrap_or_default(), name, is_on })
    }

    /// Returns the pull request as it is now. A failure is a warning.
    pub async fn pull_request(&self, number: u64) -> Option<PullRequest> {
        let ask = async { anyhow::Ok(Some(self.github()?.context("there is no token")?.pull_request(number).await?)) };
        ask.await.unwrap_or_else(|error| {
            console::warning(format!(
                "cannot ask for the labels of pull request {number}, which takes `pull-requests: read`: {error:#}"
            ));
            None
        })
    }

    /// Returns the accepting label as the pull request's base has it.
    pub fn label_for(&self, pull_request: &PullRequest) -> Option<String> {
        self.label_at(&Revisions::new(self.git, self.actions).base_of(pull_request, &self.git.commit("HEAD")?).ok()?)
    }

    fn label_at(&self, commit: &str) -> Option<String> {
        self.git.ensure_commit(commit).ok().filter(|is_here| *is_here)?;
        Some(Project::part::<Accept>(&Tree::commit(self.git, commit).ok()?, "accept").ok()?.label?.0)
    }

    fn github(&self) -> Result<Option<GitHub>> {
        self.actions.zip(self.token).map(|(actions, token)| GitHub::new(actions, token)).transpose()
    }
}
