//! The check run, which a branch rule can require.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Publication, preview};
use crate::{
    clients::console,
    model::error::OrServiceError,
    report::{
        Report, coverage,
        findings::{self, Finding, Outcome},
        markdown::{self, Destination},
        messages::Message,
    },
};

/// GitHub takes no more in one request.
const MAX_ANNOTATIONS: usize = 50;

/// Creates it. A token that may not is worth a warning, not a failure.
pub async fn publish(publication: &Publication<'_>) -> Result<()> {
    let report = publication.report;
    if publication.dry_run {
        preview(format!("create a check run that concludes `{}`", conclusion(report)), "");
        return Ok(());
    }
    let (Some(github), Some(commit)) = (publication.github()?, report.commit()) else {
        console::warning("there is no check run, since that takes a workflow, its token and a commit");
        return Ok(());
    };
    let body = json!({
        "name": report.origin.title.as_deref().unwrap_or("Benchmarks"),
        "head_sha": commit,
        "status": "completed",
        "conclusion": conclusion(report),
        "output": {
            "title": format!("{:.250}", Message::of(report).subject()),
            "summary": markdown::report(report, Destination::Comment),
            "annotations": annotations(report),
        },
    });
    match github.post::<Value>(&github.route("check-runs"), &body).await {
        Err(error) if matches!(error.status(), Some(404)) || error.is_forbidden() => {
            console::warning(format!("the token may not create a check run; give the job `checks: write` ({error})"));
            Ok(())
        }
        created => created.map(drop).or_service_error().context("cannot create the check run"),
    }
}

fn conclusion(report: &Report) -> &'static str {
    if report.fails(report.fail_on) || report.origin.run_failed {
        "failure"
    } else if report.results.iter().any(coverage::has_a_comparison) && !report.origin.untrusted {
        "success"
    } else {
        "neutral"
    }
}

/// Marks the file of each failure, and then of each benchmark that was not compared.
fn annotations(report: &Report) -> Vec<Value> {
    let is_notable = |(index, it): &(usize, Finding)| {
        it.outcome == Outcome::Failed || *index == 0 && it.outcome == Outcome::Undecided
    };
    let notable = findings::of(report).into_iter().flat_map(|of_one| of_one.into_iter().enumerate().filter(is_notable));
    let mut findings =
        Vec::from_iter(notable.map(|(_, it)| it).filter(|it| !it.file.is_empty() && !it.file.contains("://")));
    findings.sort_by_key(|finding| finding.outcome);
    let annotation = |it: &Finding| {
        json!({
            "path": it.file,
            "start_line": 1,
            "end_line": 1,
            "annotation_level": if it.outcome == Outcome::Failed { "failure" } else { "warning" },
            "title": format!("{:.120}: {:.120}", it.benchmark, it.name),
            "message": it.message,
        })
    };
    findings.iter().take(MAX_ANNOTATIONS).map(annotation).collect()
}
