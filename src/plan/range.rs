//! Which commit is measured and which it is compared with, from the flags or else the event.

use anyhow::{Context, Result, bail};

use crate::{
    clients::{
        actions::{Actions, event::PullRequest},
        git::{Git, commits::is_commit_id},
    },
    model::{plan::PullRequestRef, text},
};

/// The revision to measure.
#[derive(Debug, Clone, Default)]
pub struct Head {
    /// `None` outside a repository, or before its first commit.
    pub commit: Option<String>,
    /// It must be measured as committed, whatever the working tree holds.
    pub is_a_commit: bool,
    /// `--head` gave it.
    pub is_named: bool,
    /// Uncommitted changes count as part of it.
    pub is_working_tree: bool,
    pub pull_request: Option<PullRequestRef>,
}

/// The revision to compare with.
#[derive(Debug, Clone)]
pub struct Base {
    /// The merge base, or why there is none, in which case everything is selected.
    pub commit: Result<String, String>,
    /// The branch whose recorded runs are the baseline.
    pub branch: Option<String>,
}

/// Finds the head and the base.
pub struct Revisions<'a> {
    git: &'a Git,
    actions: Option<&'a Actions>,
    pub pull_request: Option<&'a PullRequest>,
}

impl<'a> Revisions<'a> {
    pub fn new(git: &'a Git, actions: Option<&'a Actions>) -> Self {
        Self { git, actions, pull_request: actions.and_then(|actions| actions.event.pull_request.as_ref()) }
    }

    pub fn head(&self, flag: Option<&str>) -> Result<Head> {
        let checked_out = self.git.commit("HEAD");
        let pull_request = self.pull_request;
        let commit = match (flag, pull_request, &checked_out) {
            (Some("HEAD"), _, Some(_)) => checked_out.clone(),
            (Some(revision), ..) => Some(self.resolve("--head", revision)?),
            (None, Some(pull_request), Some(current)) => Some(self.head_of(pull_request, current)?),
            _ => checked_out.clone(),
        };
        // A head that is named is that commit, not what has been made of it here.
        let is_named = flag.is_some();
        Ok(Head {
            is_a_commit: is_named && self.actions.is_none() || commit != checked_out,
            is_named,
            is_working_tree: flag.is_none() && self.actions.is_none(),
            commit,
            pull_request: pull_request.map(|pull| PullRequestRef {
                number: pull.number,
                head: pull.head.sha.clone(),
                branch: pull.head.name.clone(),
            }),
        })
    }

    /// Returns the pull request's commit to measure. Only `pull_request` checks a pull request out by itself; other
    /// events check out the default branch.
    fn head_of(&self, pull_request: &PullRequest, checked_out: &str) -> Result<String> {
        let tip = &pull_request.head.sha;
        let is_own_event = self
            .actions
            .is_some_and(|actions| actions.event.name == "pull_request" && actions.sha.as_deref() == Some(checked_out));
        if is_own_event || self.git.parents(checked_out)?.contains(tip) {
            return Ok(checked_out.to_owned());
        }
        self.resolve("the pull request's head", tip)
    }

    pub fn base(&self, flag: Option<&str>, head: &Head, notes: &mut Vec<String>) -> Result<Base> {
        let are_both_named = flag.is_some() && head.is_named;
        let own_branch = || own_branch(self.git, self.actions);
        let none = |why: &str| Ok(Base { commit: Err(why.to_owned()), branch: own_branch() });
        let event = self.actions.map(|actions| &actions.event);
        let is_change =
            |name: &str| matches!(name, "push" | "merge_group" | "workflow_dispatch") || self.pull_request.is_some();
        if flag.is_none() && !event.is_some_and(|event| is_change(&event.name)) {
            return none(&event.map_or_else(
                || "no base was named".to_owned(),
                |event| format!("a `{}` event runs everything", event.name),
            ));
        }
        let head = head.commit.as_deref().context(
            "there is no git commit here to compare; in a workflow, add `actions/checkout` before this step",
        )?;
        let default_branch = event.and_then(|event| event.default_branch());
        let on_default_branch = default_branch.is_none() || own_branch().as_deref() == default_branch;

        let (tip, branch) = match (flag, event) {
            (Some(revision), _) => {
                let tip = self.resolve("--base", revision)?;
                let branch = self
                    .branch_named(revision)
                    .or(default_branch.map(str::to_owned))
                    .or_else(|| self.default_branch_containing(&tip));
                (tip, branch.or_else(own_branch))
            }
            (None, _) if let Some(pull_request) = self.pull_request => {
                (self.base_of(pull_request, head)?, Some(pull_request.base.name.clone()))
            }
            (None, Some(event)) if let Some(group) = &event.merge_group => (
                self.resolve("the merge group's base", &group.base_sha)?,
                Some(group.base_ref.trim_start_matches("refs/heads/").to_owned()),
            ),
            _ if own_branch().is_none() => {
                return Ok(Base {
                    commit: Err("a tag runs everything".to_owned()),
                    branch: default_branch.map(str::to_owned),
                });
            }
            _ if let Some(before) = self.before_push()? => (before, own_branch()),
            _ if on_default_branch => return none("the default branch has no base to compare with"),
            _ => (
                self.resolve("the default branch", default_branch.unwrap_or_default())?,
                default_branch.map(str::to_owned),
            ),
        };
        // A dispatch that names its own branch as the base asks for a run, not for an empty diff.
        if tip == head && on_default_branch && event.is_some_and(|event| event.name == "workflow_dispatch") {
            return none("the default branch has no base to compare with");
        }
        let commit = self
            .git
            .merge_base(&tip, head)?
            .ok_or_else(|| format!("{} shares no history with this commit", text::short_commit(&tip)));
        if tip != head && commit.as_deref() == Ok(head) {
            // Whoever names two commits wants those two, and their merge base is the head itself.
            if are_both_named {
                return Ok(Base { commit: Ok(tip), branch });
            }
            let [tip, head] = [&*tip, head].map(text::short_commit);
            notes.push(format!(
                "{tip} descends from the head, so the base is their merge base, {head} itself. To measure {tip}, give both `--base` and `--head`."
            ));
        }
        Ok(Base { commit, branch })
    }

    /// Like [`Self::base`], but failing to find the event's base is only a note: benchmarks that were named can run
    /// without one.
    pub fn base_if_any(&self, flag: Option<&str>, head: &Head, notes: &mut Vec<String>) -> Result<Base> {
        match self.base(flag, head, notes) {
            Err(error) if flag.is_none() => {
                notes.push(format!("There is no base to compare with: {error:#}"));
                Ok(Base { commit: Err(error.to_string()), branch: None })
            }
            base => base,
        }
    }

    /// Returns the pull request's base. The first parent of GitHub's merge commit is fresher than the event's
    /// `base.sha`.
    pub fn base_of(&self, pull_request: &PullRequest, head: &str) -> Result<String> {
        let base = match &self.git.parents(head)?[..] {
            [first, second] if *second == pull_request.head.sha => first.clone(),
            _ => pull_request.base.sha.clone(),
        };
        self.resolve("the pull request's base", &base)
    }

    /// Returns the branch's tip before a push, unless the branch is new or a force push has lost it.
    fn before_push(&self) -> Result<Option<String>> {
        let event = self.actions.map(|actions| &actions.event).filter(|event| event.name == "push");
        let Some(before) =
            event.and_then(|event| event.before.as_ref()).filter(|before| before.bytes().any(|digit| digit != b'0'))
        else {
            return Ok(None);
        };
        Ok(self.git.ensure_commit(before)?.then(|| before.clone()))
    }

    fn branch_named(&self, revision: &str) -> Option<String> {
        let name = short_name(revision);
        let is_here = |prefix: &str| self.git.commit(&format!("refs/{prefix}/{name}")).is_some();
        let is_name = !name.contains(['~', '^', '@']) && name != "HEAD" && !is_commit_id(name);
        (is_name && (is_here("heads") || is_here("remotes/origin") || self.git.commit(revision).is_none()))
            .then(|| name.to_owned())
    }

    /// Returns the default branch, if `commit` is on it.
    fn default_branch_containing(&self, commit: &str) -> Option<String> {
        let remote_default = self.git.run(&["symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD"]).ok();
        let has_it = |branch: &&str| self.git.run(&["merge-base", "--is-ancestor", commit, branch]).is_ok();
        remote_default
            .as_deref()
            .into_iter()
            .chain(["main", "master"])
            .find(has_it)
            .map(|branch| short_name(branch).to_owned())
    }

    /// Returns the commit that `revision` names, fetched if need be.
    pub fn resolve(&self, what: &str, revision: &str) -> Result<String> {
        let name = short_name(revision);
        let local = || self.git.commit(revision).or_else(|| self.git.commit(&format!("origin/{name}")));
        let commit = match local() {
            _ if is_commit_id(revision) => Some(revision.to_lowercase()),
            Some(commit) => return Ok(commit),
            None if let Some(parent) = self.hidden_parent(revision)? => Some(parent),
            None => self.git.remote_tip(name)?,
        };
        match commit {
            Some(commit) if self.git.ensure_commit(&commit)? => Ok(commit),
            _ => {
                bail!(
                    "{what} is `{revision}`, which is no commit, branch or tag here or on origin; check its spelling, and in a shallow clone give a full id or a name"
                )
            }
        }
    }

    /// Resolves `HEAD~1` and the like in a checkout of one commit.
    fn hidden_parent(&self, revision: &str) -> Result<Option<String>> {
        let child = ["~1", "^1", "~", "^"].iter().find_map(|step| self.git.commit(revision.strip_suffix(step)?));
        Ok(child.map(|child| self.git.parents(&child)).transpose()?.and_then(|parents| parents.into_iter().next()))
    }
}

/// Returns the current branch. In a workflow the checkout may be detached, so the event is asked.
pub fn own_branch(git: &Git, actions: Option<&Actions>) -> Option<String> {
    actions.map_or_else(|| git.branch(), |actions| actions.branch().map(str::to_owned))
}

fn short_name(revision: &str) -> &str {
    ["refs/heads/", "refs/remotes/origin/", "origin/"]
        .iter()
        .find_map(|prefix| revision.strip_prefix(prefix))
        .unwrap_or(revision)
}
