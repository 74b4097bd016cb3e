//! One issue for each workflow and branch: opened on a failure, updated while it lasts, closed on recovery.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{memory::Memory, standing::Standing};
use crate::{
    clients::{
        console,
        github::{self, GitHub, issues::Post},
    },
    config::notify::{Issue, On},
    model::{error::OrServiceError, verdict::FailOn},
    publish::{
        Delivery,
        marker::{Author, Marker},
        preview,
    },
    report::messages::{Message, News, Since},
};

/// The marker's room for ids: what the issue's body leaves of GitHub's limit.
const MOST_MARKED_BYTES: usize = 15_000;

pub async fn keep(delivery: &Delivery<'_>, settings: &Issue, fail_on: FailOn, before: &Memory) -> Result<()> {
    if delivery.dry_run && delivery.github()?.is_none() {
        let standing = Standing::of(delivery.report, fail_on, &[]);
        match standing.run_fails || settings.on == On::Always {
            true => preview(
                "open the issue, or update an open one",
                &Message { report: delivery.report, news: standing.news() }.issue_body(),
            ),
            false => preview("close the issue, if one is open", ""),
        }
        return Ok(());
    }
    let github = delivery.github()?.context("that takes GitHub Actions and a token")?;
    let author = Author::of(&github).await.or_service_error()?;
    match (Keeper { delivery, settings, github: &github, author }).keep(fail_on, before).await {
        Err(error) if error.is_forbidden() => Err(error).or_service_error().context("give the job `issues: write`"),
        kept => kept.or_service_error(),
    }
}

struct Keeper<'a> {
    delivery: &'a Delivery<'a>,
    settings: &'a Issue,
    github: &'a GitHub,
    author: Author,
}

impl Keeper<'_> {
    async fn keep(&self, fail_on: FailOn, before: &Memory) -> github::Result<()> {
        let Delivery { report, occasion, .. } = self.delivery;
        let mut marker =
            Marker { by: self.author.likely_name(), commit: report.commit().map(str::to_owned), ..occasion.marker() };
        marker.key = format!("{}@{}", marker.key, occasion.origin.branch.as_deref().unwrap_or_default());
        let open = self.author.posts_among(self.github.open_issues().await?, &marker).into_iter().next();
        let theirs = open.as_ref().map(|(_, theirs)| theirs.clone()).unwrap_or_default();
        if theirs.run.max(before.run) > marker.run {
            console::info("A later run has reported already, so the issue stays as it is.");
            return Ok(());
        }

        let standing = Standing::of(report, fail_on, &theirs.failing);
        let stays_open = self.settings.on == On::Always;
        let is_due = match open {
            Some(_) => standing.changed || standing.is_worth_telling(self.settings.on) || standing.failing.is_empty(),
            None => standing.run_fails || stays_open,
        };
        if !is_due {
            return Ok(());
        }
        marker.last_good = before.last_good.clone().or(theirs.last_good).filter(|_| !standing.failing.is_empty());
        marker.failing = as_many_as_fit(&standing.failing);
        let news = News { since: self.since(&marker).await, standing: stays_open, ..standing.news() };
        let message = Message { report, news };
        match open {
            None => self.open(&message, &marker).await,
            Some((issue, _)) if standing.failing.is_empty() && !stays_open => self.close(&issue, &message).await,
            Some((issue, _)) => self.update(&issue, &message, &marker, standing.changed).await,
        }
    }

    async fn since(&self, marker: &Marker) -> Option<Since> {
        let (good, bad) = (marker.last_good.clone()?, marker.commit.as_ref()?);
        // After a force push the good commit may be gone, which is no reason to stay silent.
        let comparison = self.github.commits_between(&good, bad).await.ok();
        let count = comparison.as_ref().map(|comparison| comparison.total_commits);
        let commits = comparison.into_iter().flat_map(|comparison| comparison.commits);
        Some(Since::new(good, count, commits.map(|commit| (commit.sha, commit.commit.message)).collect()))
    }

    async fn open(&self, message: &Message<'_>, marker: &Marker) -> github::Result<()> {
        let (title, text) = (message.issue_title(), message.issue_body());
        if self.delivery.dry_run {
            preview(format!("open the issue \"{title}\""), &text);
            return Ok(());
        }
        let body = marker.below(&text);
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
            self.github.edit_issue(issue.number, &json!({"body": marker.signed_for(&issue).below(&text)})).await?;
        }
        console::info(format!("Opened the issue: {}", issue.html_url));
        Ok(())
    }

    async fn update(&self, issue: &Post, message: &Message<'_>, marker: &Marker, changed: bool) -> github::Result<()> {
        let text = message.issue_body();
        if self.delivery.dry_run {
            preview(format!("update issue {}", issue.number), &text);
            return Ok(());
        }
        self.github.edit_issue(issue.number, &json!({"body": marker.signed_for(issue).below(&text)})).await?;
        console::info(format!("Updated the issue: {}", issue.html_url));
        if changed { self.comment(issue, message).await } else { Ok(()) }
    }

    /// Closes the issue. The body stays as the last failure left it, for whoever comes looking later.
    async fn close(&self, issue: &Post, message: &Message<'_>) -> github::Result<()> {
        if self.delivery.dry_run {
            preview(format!("close issue {}", issue.number), &message.issue_comment());
            return Ok(());
        }
        self.github.edit_issue(issue.number, &json!({"state": "closed", "state_reason": "completed"})).await?;
        console::info(format!("Closed the issue: {}", issue.html_url));
        self.comment(issue, message).await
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
        bytes <= MOST_MARKED_BYTES
    };
    ids.iter().take_while(fits).cloned().collect()
}
