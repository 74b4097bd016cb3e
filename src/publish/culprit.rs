//! Tells the open issue of a regression what a bisection found.

use anyhow::{Context, Result};

use super::marker::{Author, Marker};
use crate::{
    clients::{
        console,
        github::{self, GitHub},
    },
    model::error::OrServiceError,
    report::bisection::{BisectionReport, Links},
};

/// Returns the number of the pull request that merged the culprit. The report is worth having without it.
pub async fn pull_request(github: &GitHub, report: &BisectionReport<'_>) -> Option<u64> {
    let landed =
        report.conclusion.culprit().map(|culprit| report.conclusion.merges.first().map_or(culprit, |it| it))?;
    let pulls = github.pull_requests_with(landed).await;
    let pulls = pulls.inspect_err(|error| console::warning(format!("cannot find the culprit's pull request: {error}")));
    pulls.ok()?.into_iter().find(|pull| pull.merged_at.is_some()).map(|pull| pull.number)
}

/// Comments on each open issue of `branch` in which the benchmark `id` fails. Its body would be rewritten each night.
pub async fn comment(
    github: &GitHub,
    report: &BisectionReport<'_>,
    links: &Links,
    id: &str,
    branch: &str,
) -> Result<()> {
    let posted = post(github, report, links, id, branch).await;
    let help = if posted.as_ref().is_err_and(|it| it.is_forbidden()) { "; give the job `issues: write`" } else { "" };
    posted.or_service_error().with_context(|| format!("cannot tell the issue{help}"))
}

async fn post(
    github: &GitHub,
    report: &BisectionReport<'_>,
    links: &Links,
    id: &str,
    branch: &str,
) -> github::Result<()> {
    let author = Author::of(github).await?;
    let key = format!("bisect/{id}/{}..{}", report.good, report.bad);
    let marker = Marker { key, by: author.likely_name(), ..Marker::default() };
    let body = marker.appended_to(&console::masker().mask(&report.markdown(links)));

    let mut issues = author.posts(github.open_issues().await?);
    issues.retain(|(_, it)| it.key.ends_with(&format!("@{branch}")) && it.failing.iter().any(|failing| failing == id));
    for (issue, _) in &issues {
        let comments = async || github.comments(issue.number).await;
        match author.posts_among(comments().await?, &marker).first() {
            Some((earlier, _)) => github.edit_comment(earlier.id, &body).await?,
            None => {
                author
                    .post_once(github, &body, async || github.add_comment(issue.number, &body).await, comments)
                    .await?
            }
        };
        console::info(format!("Told the issue: {}", issue.html_url));
    }
    Ok(())
}
