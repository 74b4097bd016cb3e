//! Tells a job that hit its `timeout-minutes` from one that was cancelled. GitHub signals both alike.

use std::{cmp::Reverse, collections::HashMap, time::Duration};

use secrecy::SecretString;

use crate::{
    clients::{
        actions::Actions,
        console,
        github::{self, GitHub, OptionalReply, RetryPolicy, jobs::WorkflowJob},
    },
    model::{
        plan::{MatrixEntry, Plan},
        result::BenchResult,
        verdict::Status,
    },
};

/// Each takes a request, of a thousand an hour. Our choice: the jobs that ran longest are asked about.
const MAX_JOBS_ASKED: usize = 50;

/// A cancelled step has seconds left, and its comment is still to come.
const TIMEOUT_IN_A_CANCELLED_JOB: Duration = Duration::from_millis(1500);

const MAY_HAVE_TIMED_OUT: &str = "its job was ended while the workflow went on, most likely at its `timeout-minutes`";

/// Where the report is made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReportedFrom {
    /// The step that measured, which any cancellation reaches too.
    SameStep,
    /// A step that a cancelled run skips, under `if: ${{ !cancelled() }}`.
    LaterStep,
}

/// Marks as `timed-out` the results whose jobs GitHub ended for their time. Returns whether there are cancelled results
/// that people should hear of although GitHub would not say.
pub async fn mark(
    actions: &Actions,
    token: &SecretString,
    from: ReportedFrom,
    plan: Option<&Plan>,
    results: &mut [BenchResult],
) -> bool {
    if !results.iter().any(was_cut_short) {
        return false;
    }
    let policy = match from {
        ReportedFrom::SameStep => RetryPolicy {
            timeout: TIMEOUT_IN_A_CANCELLED_JOB,
            max_total_wait: Duration::ZERO,
            ..RetryPolicy::default()
        },
        ReportedFrom::LaterStep => RetryPolicy::default(),
    };
    let Ok(github) = GitHub::with_retry_policy(actions, token, policy) else { return false };
    let followed = actions.event.workflow_run.as_ref().map(|run| run.id).filter(|_| from == ReportedFrom::LaterStep);
    // A server other than GitHub has no such routes.
    match ended_jobs(&github, followed.unwrap_or(actions.workflow.run), from).await.optional() {
        Ok(jobs) => {
            blame(&jobs.unwrap_or_default(), plan.map_or(&[], |plan| &plan.matrix.include), results);
            false
        }
        Err(_) if results.iter().all(|result| result.status != Status::Cancelled) => false,
        Err(_) if from == ReportedFrom::SameStep => false,
        Err(error) => {
            let help = if error.is_forbidden() { "; give the job `actions: read` and `checks: read`" } else { "" };
            console::warning(format!("cannot learn whether a job was cancelled or timed out{help} ({error})"));
            // Under `workflow_run`, a report is made however the run ended.
            let cancelled = results.iter_mut().filter(|it| it.status == Status::Cancelled && followed.is_none());
            cancelled.for_each(|result| result.problems.push(MAY_HAVE_TIMED_OUT.to_owned()));
            followed.is_none()
        }
    }
}

fn was_cut_short(result: &BenchResult) -> bool {
    result.status == Status::Cancelled || (result.status == Status::Missing && result.problems.is_empty())
}

struct EndedJob {
    name: String,
    has_timed_out: bool,
}

async fn ended_jobs(github: &GitHub, run: u64, from: ReportedFrom) -> github::Result<Vec<EndedJob>> {
    let mut jobs = github.jobs_of(run).await?;
    let most_asked = match from {
        ReportedFrom::SameStep => {
            jobs.retain(WorkflowJob::is_on_this_runner);
            1
        }
        ReportedFrom::LaterStep => {
            jobs.retain(|job| job.was_ended() || job.is_on_this_runner());
            MAX_JOBS_ASKED
        }
    };
    jobs.sort_by_cached_key(|job| Reverse(job.duration()));
    let mut ended = Vec::new();
    for job in jobs {
        let has_timed_out = ended.len() < most_asked && github.has_timed_out(&job).await?;
        ended.push(EndedJob { name: job.name, has_timed_out });
    }
    Ok(ended)
}

/// A result goes by the job that is named after its entry. Where there is none, a cancelled result is put down to any
/// job that timed out, and a missing one, which has many causes, to none.
fn blame(jobs: &[EndedJob], entries: &[MatrixEntry], results: &mut [BenchResult]) {
    let mut own_jobs = HashMap::new();
    for entry in entries {
        if let Some(job) = jobs.iter().find(|job| is_named_after(&job.name, entry)) {
            own_jobs.extend(entry.benchmarks.iter().map(|id| (id, job)));
        }
    }
    let any = jobs.iter().find(|job| job.has_timed_out);
    for result in results.iter_mut().filter(|result| was_cut_short(result)) {
        let job = own_jobs.get(&result.id).copied().or(any.filter(|_| result.status == Status::Cancelled));
        if let Some(EndedJob { name, has_timed_out: true }) = job {
            result.status = Status::TimedOut;
            result.problems = vec![format!("GitHub ended the job `{name}` at its `timeout-minutes`; give it longer")];
        }
    }
}

/// A job has its entry's name, after that of a workflow that calls it. By default it is `JOB (ID, …)`.
fn is_named_after(job: &str, entry: &MatrixEntry) -> bool {
    job == entry.name || job.ends_with(&format!(" / {}", entry.name)) || job.contains(&format!(" ({}, ", entry.id))
}
