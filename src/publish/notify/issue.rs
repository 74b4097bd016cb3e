//! One issue for each workflow, suite and branch: opened on a failure, updated while it lasts, closed on recovery.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{alert_state::AlertState, last_run::LastRun};
use crate::{
    clients::{
        console,
        github::{self, GitHub, issues::Post},
    },
    config::notify::{Issue, On},
    model::{error::OrServiceError, verdict::FailOn},
    publish::{
        Publication,
        marker::{Author, Marker},
        preview, suite,
    },
    report::messages::{CommitsSincePass, MAX_MARKER_ID_BYTES, Message, MessageDetails},
};

pub async fn sync(publication: &Publication<'_>, settings: &Issue, fail_on: FailOn, before: &LastRun) -> Result<()> {
    if publication.dry_run && publication.github()?.is_none() {
        let state = AlertState::of(publication.report, fail_on, &[]);
        match state.run_fails || settings.on == On::Always {
            true => preview(
                "open the issue, or update an open one",
                &Message { report: publication.report, news: state.news() }.issue_body(),
            ),
            false => preview("close the issue, if one is open", ""),
        }
        return Ok(());
    }
    let github = publication.github()?.context("that takes GitHub Actions and a token")?;
    let author = Author::of(&github).await.or_service_error()?;
    match (IssueUpdater { publication, settings, github: &github, author }).sync(fail_on, before).await {
        Err(error) if error.is_forbidden() => Err(error).or_service_error().context("give the job `issues: write`"),
        kept => kept.or_service_error(),
    }
}

struct IssueUpdater<'a> {
    publication: &'a Publication<'a>,
    settings: &'a Issue,
    github: &'a GitHub,
    author: Author,
}

impl IssueUpdater<'_> {
    async fn sync(&self, fail_on: FailOn, before: &LastRun) -> github::Result<()> {
        let Publication { report, target, .. } = self.publication;
        let mut marker =
            Marker { by: self.author.likely_name(), commit: report.commit().map(str::to_owned), ..target.marker() };
        marker.key = format!("{}@{}", marker.key, target.origin.branch.as_deref().unwrap_or_default());
        let issues = self.author.posts_among(self.github.open_issues().await?, &marker);
        let known: Vec<_> = issues.iter().map(|(_, it)| (it.suite.as_deref(), it.failing.as_slice())).collect();
        let open = suite::own_alert(marker.suite.as_deref(), report.results, &known).map(|place| issues[place].clone());
        let theirs = open.as_ref().map(|(_, theirs)| theirs.clone()).unwrap_or_default();
        marker.suite = marker.suite.or(theirs.suite.clone());
        if theirs.run.max(before.run) > marker.run {
            console::info("A later run has reported already, so the issue stays as it is.");
            return Ok(());
        }

        if let Some((kept, _)) = &open {
            // A post that GitHub finished late is a second one, which no recovery would close.
            for (other, _) in issues.iter().filter(|(other, it)| other.id != kept.id && it.is_duplicate_of(&theirs)) {
                self.close_duplicate(other, kept).await?;
            }
        }

        let state = AlertState::of(report, fail_on, &theirs.failing);
        let stays_open = self.settings.on == On::Always;
        let is_due = match open {
            Some(_) => state.changed || state.should_notify(self.settings.on) || state.failing.is_empty(),
            None => state.run_fails || stays_open,
        };
        if !is_due {
            return Ok(());
        }
        marker.last_good = before.last_good.clone().or(theirs.last_good).filter(|_| !state.failing.is_empty());
        marker.failing = as_many_as_fit(&state.failing);
        let news = MessageDetails { since: self.since(&marker).await, stays_open, ..state.news() };
        let message = Message { report, news };
        match open {
            None => self.open(&message, &marker).await,
            Some((issue, _)) if state.failing.is_empty() && !stays_open => self.close(&issue, &message).await,
            Some((issue, _)) => self.update(&issue, &message, &marker, state.changed).await,
        }
    }

    async fn since(&self, marker: &Marker) -> Option<CommitsSincePass> {
        let (good, bad) = (marker.last_good.clone()?, marker.commit.as_ref()?);
        // After a force push the good commit may be gone, which is no reason to stay silent.
        let comparison = self.github.commits_between(&good, bad).await.ok();
        let count = comparison.as_ref().map(|comparison| comparison.total_commits);
        let commits = comparison.into_iter().flat_map(|comparison| comparison.commits);
        Some(CommitsSincePass::new(good, count, commits.map(|commit| (commit.sha, commit.commit.message)).collect()))
    }

    async fn open(&self, message: &Message<'_>, marker: &Marker) -> github::Result<()> {
        let (title, text) = (message.issue_title(), message.issue_body());
        if self.publication.dry_run {
            preview(format!("open the issue \"{title}\""), &text);
            return Ok(());
        }
        let body = marker.appended_to(&text);
        let post = async |fields: &Value| {
            let send = async || self.github.add_issue(fields).await;
            self.author.post_once(self.github, &body, send, async || self.github.open_issues().await).await
        };
        let Issue { labels, assignees, .. } = self.settings;
        let issue = match post(&json!({"title": title, "body": body, "labels": labels, "assignees": assignees})).await {
            Err(error) if error.status() == Some(422) && labels.len() + assignees.len() > 0 => {
                console::warning(format!("the issue gets no labels or assignees, since they were refused ({error})"));
                post(&json!({"title": title, "body": body})).await?
            }
            posted => posted?,
        };
        if issue.author() != marker.by {
            self.github
                .edit_issue(issue.number, &json!({"body": marker.signed_for(&issue).appended_to(&text)}))
                .await?;
        }
        console::info(format!("Opened the issue: {}", issue.html_url));
        Ok(())
    }

    async fn update(&self, issue: &Post, message: &Message<'_>, marker: &Marker, changed: bool) -> github::Result<()> {
        let text = message.issue_body();
        if self.publication.dry_run {
            preview(format!("update issue {}", issue.number), &text);
            return Ok(());
        }
        self.github.edit_issue(issue.number, &json!({"body": marker.signed_for(issue).appended_to(&text)})).await?;
        console::info(format!("Updated the issue: {}", issue.html_url));
        if changed { self.comment(issue, message).await } else { Ok(()) }
    }

    /// Closes the issue. The body stays as the last failure left it, for whoever comes looking later.
    async fn close(&self, issue: &Post, message: &Message<'_>) -> github::Result<()> {
        if self.publication.dry_run {
            preview(format!("close issue {}", issue.number), &message.issue_comment());
            return Ok(());
        }
        self.github.edit_issue(issue.number, &json!({"state": "closed", "state_reason": "completed"})).await?;
        console::info(format!("Closed the issue: {}", issue.html_url));
        self.comment(issue, message).await
    }

    async fn close_duplicate(&self, issue: &Post, kept: &Post) -> github::Result<()> {
        if self.publication.dry_run {
            preview(format!("close issue {} as a duplicate of issue {}", issue.number, kept.number), "");
            return Ok(());
        }
        let body = format!("Duplicate of #{}\n\n{}", kept.number, issue.body.as_deref().unwrap_or_default());
        let fields = json!({"state": "closed", "state_reason": "not_planned", "body": body});
        self.github.edit_issue(issue.number, &fields).await?;
        console::info(format!("Closed a second issue of this report: {}", issue.html_url));
        Ok(())
    }

    async fn comment(&self, issue: &Post, message: &Message<'_>) -> github::Result<()> {
        let body = message.issue_comment();
        let send = async || self.github.add_comment(issue.number, &body).await;
        self.author
            .post_once(self.github, &body, send, async || self.github.comments(issue.number).await)
            .await
            .map(drop)
    }
}

fn as_many_as_fit(ids: &[String]) -> Vec<String> {
    let mut bytes = 0;
    let fits = |id: &&String| {
        bytes += id.len() + 3;
        bytes <= MAX_MARKER_ID_BYTES
    };
    ids.iter().take_while(fits).cloned().collect()
}
