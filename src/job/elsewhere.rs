//! Has a worker on another machine measure and judge one benchmark.

use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;

use super::{
    Request,
    baselines::{Baselines, StoredBaselines},
    checkouts::Checkouts,
};
use crate::{
    clients::console,
    config::{benchmark::Benchmark, slurm::Slurm},
    judge::Compare,
    model::{
        failure::{Completed, Outcome},
        plan::Plan,
        result::BenchResult,
    },
    remote::{
        slurm::{self, Submission, SubmittedJob, follow::Follower},
        spec::{CarriedHistory, JobSpec},
        task::Task,
        transport::Sources,
    },
    run::{
        Site,
        environment::{self, Variables},
        job_id::JobId,
        srun,
    },
};

/// What any worker is given besides the checkouts.
pub struct Briefing<'a> {
    pub spec: JobSpec,
    pub history: CarriedHistory,
    pub secrets: Variables,
    /// The commit to check out as the base.
    pub base: Option<&'a str>,
}

impl<'a> Briefing<'a> {
    pub fn of(
        benchmark: &Benchmark,
        mut blank: BenchResult,
        request: &Request,
        checkouts: &'a Checkouts,
        baselines: &StoredBaselines,
    ) -> Result<Self> {
        let definition = &benchmark.definition;
        let in_slurm = definition.container.as_deref().filter(|_| definition.slurm.is_some());
        blank.warnings.extend(in_slurm.and_then(srun::container::ignored_keys_warning));
        let base = checkouts.base_commit().filter(|_| definition.may_run_base());
        let secrets =
            [environment::secrets(&definition.secrets)?, secrets_of_base(benchmark, base, request, checkouts)].concat();
        let has_history = baselines.is_at_hand();
        let needs_history =
            definition.compare == Compare::History || has_history && definition.compare != Compare::None;
        let history = if needs_history && request.task.is_none() { baselines.snapshot(&blank) } else { Ok(None) };
        let harness = base.map(|_| checkouts.harness(benchmark).map_err(|error| format!("{error:#}")));
        Ok(Self {
            spec: JobSpec { has_history, harness, ..spec(benchmark, blank, &secrets, request) },
            history,
            secrets,
            base,
        })
    }
}

/// Submits `benchmark` to Slurm and follows it. Returns `None` if it was left for `collect`.
pub async fn measure(
    benchmark: &Benchmark,
    settings: &Slurm,
    briefing: Briefing<'_>,
    request: &Request<'_>,
    site: &Site,
    head: &Path,
) -> Outcome<Option<Completed>> {
    let Briefing { spec, history, secrets, base } = briefing;
    let is_head_stable = !request.detach && !head.starts_with(&site.scratch);
    let sources = Sources { git: request.git, head, is_head_stable, base: None, results: &site.results };
    let (inherited, repository) = (&site.inherited, super::repository(request.actions, request.git));
    submit_and_follow(
        Submission { benchmark, settings, sources, base, history, inherited, repository, spec, secrets },
        site,
    )
    .await
}

pub async fn submit_and_follow(submission: Submission<'_>, site: &Site) -> Outcome<Option<Completed>> {
    let stop = &site.cancellation.stop;
    let job = slurm::submit(submission, stop).await?;
    let follower = Follower::new(&job, &site.results)?;
    let end = if job.spec.is_detached {
        match stop.run_until_cancelled(follower.refusal()).await {
            Some(None) => return Ok(None),
            refusal => refusal.flatten(),
        }
    } else {
        follower.wait(stop).await
    };
    let finished = follower.finish(end).await;
    job.discard();
    Ok(Some(finished?.0))
}

/// Cancels what a job that was stopped had detached `since` it began.
pub async fn withdraw(job: &JobId, since: Timestamp) {
    slurm::cancel::detached_since(job, since).await;
}

/// Ends the jobs of the bisection `key` whose submitter was killed, and brings their logs into `results`.
pub async fn recover(key: &str, results: &Path) {
    let is_its = |job: &SubmittedJob| matches!(&job.spec.task, Some(Task::Bisect(task)) if task.key == key);
    for job in SubmittedJob::all().into_iter().filter(is_its) {
        if let Err(error) = async { Follower::new(&job, results)?.finish(None).await }.await {
            console::warning(format!("Slurm job {} could not be collected: {error:#}", job.id));
        }
        job.discard();
    }
}

fn spec(benchmark: &Benchmark, result: BenchResult, secrets: &Variables, request: &Request) -> JobSpec {
    let Plan { head, base, pull_request, overrides, acceptances, notices, check_size, .. } =
        request.resolved.plan.clone();
    JobSpec {
        release: env!("CARGO_PKG_VERSION").to_owned(),
        job: request.id.clone(),
        root: Default::default(),
        base: None,
        harness: None,
        base_branch: request.resolved.base_branch.clone(),
        plan: Plan { head, base, pull_request, overrides, acceptances, notices, check_size, ..Plan::default() },
        fetched: benchmark.fetched.as_ref().map(|source| source.text.clone()),
        digests: benchmark.digests().clone(),
        secrets: secrets.iter().map(|(name, _)| name.clone()).collect(),
        shape: None,
        result,
        has_history: false,
        is_detached: request.detach
            && benchmark.runner.ssh.as_ref().is_none_or(|_| benchmark.runner.login_node().is_some()),
        is_verbose: request.verbose,
        task: request.task.cloned(),
    }
}

/// The worker finds again, and reports, whatever is wrong with the base.
fn secrets_of_base(head: &Benchmark, base: Option<&str>, request: &Request, checkouts: &Checkouts) -> Variables {
    let read = |_| environment::secrets(&checkouts.base_definition(head).ok()??.benchmark.definition.secrets).ok();
    base.filter(|commit| request.git.ensure_commit(commit).is_ok()).and_then(read).unwrap_or_default()
}
