//! A suite's one comment on a pull request, kept up to date.

use anyhow::{Context, Result};
use secrecy::SecretString;

use super::{
    Publication,
    marker::{Author, Marker},
    preview,
    report_target::ReportTarget,
};
use crate::{
    clients::{
        actions::Actions,
        console,
        github::{self, GitHub, OptionalReply, issues::Post},
    },
    model::{error::OrServiceError, text},
    report::Report,
};

/// When a pull request gets a comment.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum CommentPolicy {
    /// Whenever a benchmark was due
    #[default]
    Always,
    /// When something failed, got worse, is in doubt or was not compared. An existing comment is still updated
    Attention,
    Never,
}

impl CommentPolicy {
    pub fn allows_new(self, report: &Report) -> bool {
        report.needs_attention() || (self == Self::Always && !report.results.is_empty())
    }
}

pub struct Comment<'a> {
    pub pull_request: u64,
    pub body: &'a str,
    /// Whether it is worth a new comment, as opposed to only replacing what is out of date.
    pub may_be_new: bool,
}

/// Posts or updates the comment. A token that may not is worth a warning, not a failure.
pub async fn publish(publication: &Publication<'_>, comment: &Comment<'_>) -> Result<()> {
    let number = comment.pull_request;
    if publication.dry_run {
        let what = if comment.may_be_new { "post or update" } else { "update, if there is one," };
        preview(format!("{what} the comment on pull request {number}"), comment.body);
        return Ok(());
    }
    let Some(github) = publication.github()? else {
        console::warning(format!("there is no token to comment on pull request {number} with; set GITHUB_TOKEN"));
        return Ok(());
    };
    let fails = Some(publication.report.fails(publication.report.fail_on));
    match upsert(&github, Marker { fails, ..publication.target.marker() }, comment).await {
        Err(error) if error.is_forbidden() => {
            console::warning(format!(
                "the token may not comment on pull request {number}, so the report is only in the summary. Give the job \
                 `pull-requests: write`; for forks and Dependabot, report from a `workflow_run` job ({error})"
            ));
            Ok(())
        }
        outcome => outcome.or_service_error().with_context(|| format!("cannot comment on pull request {number}")),
    }
}

/// Returns the address of a comment which says that the last run of the target's commit failed.
pub async fn of_failed_run(
    actions: Option<&Actions>,
    token: Option<&SecretString>,
    target: &ReportTarget,
) -> Result<Option<String>> {
    let (Some(actions), Some(token), Some(number)) = (actions, token, target.pull_request) else { return Ok(None) };
    let (github, ours) = (GitHub::new(actions, token)?, target.marker());
    let look = async { Ok(Author::of(&github).await?.posts_among(github.comments(number).await?, &ours)) };
    let posts: github::Result<_> = look.await;
    if let Some(error) = posts.as_ref().err().filter(|error| error.is_forbidden()) {
        console::warning(format!("cannot learn how the last run went; give the job `pull-requests: read` ({error})"));
        return Ok(None);
    }
    let has_failed = |(post, theirs): &(Post, Marker)| {
        // An older marker does not say, but the heading does.
        let is_red = || post.body.as_deref().is_some_and(|body| body.starts_with("### ❌"));
        theirs.commit == ours.commit && theirs.fails.unwrap_or_else(is_red)
    };
    let posts = posts.or_service_error().context("cannot learn how the last run of this commit went")?;
    Ok(posts.into_iter().find(has_failed).map(|(post, _)| post.html_url))
}

async fn upsert(github: &GitHub, marker: Marker, comment: &Comment<'_>) -> github::Result<()> {
    let author = Author::of(github).await?;
    let marker = Marker { by: author.likely_name(), ..marker };
    let thread = Thread { github, comment, author, marker };
    let look = async || github.comments(comment.pull_request).await;
    let posts = thread.author.posts_among(look().await?, &thread.marker);
    // A selection may be reworded, so another suite's comment is taken over while it is about another commit.
    let is_left_over = |theirs: &Marker| theirs.commit != thread.marker.commit && theirs.run <= thread.marker.run;
    let own = posts.iter().find(|(_, theirs)| theirs.suite == thread.marker.suite);
    let own = own.or_else(|| posts.iter().find(|(_, theirs)| thread.may_be_ours(theirs)));
    if let Some((post, theirs)) = own.or_else(|| posts.iter().find(|(_, theirs)| is_left_over(theirs))) {
        // A post that GitHub finished late is a second one.
        let is_duplicate = |it: &Marker| it.is_duplicate_of(theirs) || it.is_duplicate_of(&thread.marker);
        let duplicates: Vec<_> = posts.iter().filter(|(other, it)| other.id != post.id && is_duplicate(it)).collect();
        let newest = duplicates.iter().filter(|(_, it)| it.run > theirs.run).max_by_key(|(_, it)| it.run);
        let (kept, of_kept) = newest.map_or((post, theirs), |(post, theirs)| (post, theirs));
        // One that was deleted just now is posted anew.
        if thread.replace(kept, of_kept).await.optional()?.is_some() {
            for other in duplicates.iter().map(|(other, _)| other).chain([post]).filter(|other| other.id != kept.id) {
                thread.delete(other).await;
            }
            return Ok(());
        }
    }
    if !comment.may_be_new {
        return Ok(());
    }
    let body = thread.marker.appended_to(comment.body);
    let send = async || github.add_comment(comment.pull_request, &body).await;
    thread.remove_duplicate(&thread.author.post_once(github, &body, send, look).await?).await
}

struct Thread<'a> {
    github: &'a GitHub,
    comment: &'a Comment<'a>,
    author: Author,
    marker: Marker,
}

impl Thread<'_> {
    fn may_be_ours(&self, theirs: &Marker) -> bool {
        theirs.suite.as_ref().zip(self.marker.suite.as_ref()).is_none_or(|(theirs, ours)| theirs == ours)
    }

    async fn replace(&self, post: &Post, theirs: &Marker) -> github::Result<()> {
        if self.is_outdated_by(theirs).await {
            let commit = text::short_commit(theirs.commit.as_deref().unwrap_or_default());
            console::info(format!("The comment is about a newer commit, {commit}, and stays as it is."));
            return Ok(());
        }
        self.write(post).await?;
        console::info(format!("Updated the comment: {}", post.html_url));
        Ok(())
    }

    async fn delete(&self, duplicate: &Post) {
        match self.github.delete_comment(duplicate.id).await {
            Ok(()) => console::info("Removed a second comment of this report."),
            Err(error) => console::warning(format!("cannot remove the second comment {}: {error}", duplicate.html_url)),
        }
    }

    async fn write(&self, post: &Post) -> github::Result<()> {
        let body = self.marker.signed_for(post).appended_to(self.comment.body);
        if post.body.as_deref().map(str::trim) != Some(&body) {
            self.github.edit_comment(post.id, &body).await?;
        }
        Ok(())
    }

    /// Returns whether the existing comment is about a newer commit than ours. The pull request's tip is the newest
    /// commit. Between two others, run ids tell: they grow, and a rerun keeps its own.
    async fn is_outdated_by(&self, theirs: &Marker) -> bool {
        if theirs.commit == self.marker.commit {
            return false;
        }
        match self.github.tip_of(self.comment.pull_request).await.ok() {
            tip @ Some(_) if tip == self.marker.commit => false,
            tip @ Some(_) if tip == theirs.commit => true,
            _ => theirs.run > self.marker.run,
        }
    }

    /// Removes our new comment if another run posted one first, as both may have found none.
    async fn remove_duplicate(&self, posted: &Post) -> github::Result<()> {
        self.write(posted).await?;
        // The comment is there whether or not this look succeeds.
        let posts = self.github.comments(self.comment.pull_request).await.unwrap_or_default();
        match self.author.posts_among(posts, &self.marker).iter().find(|(_, theirs)| self.may_be_ours(theirs)) {
            Some((first, theirs)) if first.id < posted.id => {
                self.replace(first, theirs).await?;
                self.github.delete_comment(posted.id).await
            }
            _ => {
                console::info(format!("Posted the comment: {}", posted.html_url));
                Ok(())
            }
        }
    }
}
