//! Finishes the results of jobs that were detached.

use std::{collections::HashSet, path::Path};

use anyhow::Result;
use secrecy::SecretString;
use tokio_util::sync::CancellationToken;

use super::{
    Finished,
    accepting::Accepting,
    baselines::{Baselines, StoredBaselines},
    existing_output,
    results_folder::ResultsFolder,
};
use crate::{
    clients::{actions::Actions, console, git::Git},
    config::project::Project,
    judge::Records,
    model::{
        failure::Completed,
        plan::{MatrixEntry, Plan, PlannedBenchmark},
        result::BenchResult,
        text,
        verdict::Status,
    },
    plan::accept::Sources,
    remote::{
        slurm::{
            SubmittedJob,
            follow::{End, Follower},
        },
        spec::{JobSpec, PendingLookup},
    },
    run::interrupt,
};

pub struct Collection<'a> {
    pub git: &'a Git,
    pub actions: Option<&'a Actions>,
    pub token: Option<&'a SecretString>,
    pub project: &'a Project,
    pub output: &'a Path,
    /// Only this entry's benchmarks, as this workflow run detached them.
    pub entry: Option<&'a MatrixEntry>,
    /// The jobs of every run and branch.
    pub all: bool,
}

impl Collection<'_> {
    /// Waits for each job in turn. Being stopped, or losing sight of Slurm, leaves jobs as they are, to be collected later.
    /// The plan is that of the results, if they are of one commit.
    pub async fn finish(&self) -> Result<(Finished, Option<Plan>)> {
        let folder = ResultsFolder::claim(self.output)?;
        let stop = interrupt::listen();
        let (mut finished, jobs) = (Finished::default(), self.jobs());
        for job in &jobs {
            finished.push(self.collect(job, &folder, &stop).await?);
        }
        finished.views = self.project.views.to_vec();
        let plan = plan_of(&jobs);
        finished.notices = plan.as_ref().map(|plan| plan.notices.clone()).unwrap_or_default();
        Ok((finished, plan))
    }

    async fn collect(&self, job: &SubmittedJob, folder: &ResultsFolder, stop: &CancellationToken) -> Result<Completed> {
        let blank = job.spec.result.clone();
        console::info(format!("Collecting {} from Slurm job {}", blank.title(), job.id));
        folder.clear(&blank.id)?;
        let problems = vec![format!("Slurm job {} had not ended; `collect` it again", job.id)];
        let mut unfinished = BenchResult { status: Status::Cancelled, problems, ..blank.clone() };
        folder.write(&unfinished)?;

        let follower = Follower::new(job, &folder.path)?;
        let end = match follower.wait(stop).await {
            None => return Ok(unfinished.into()),
            Some(End::Unreachable(why)) => {
                unfinished.problems.push(why);
                return Ok(folder.save(Completed { result: unfinished, is_service_error: true }));
            }
            end => end,
        };
        let mut completed = match follower.finish(end).await {
            Ok((completed, None)) => completed,
            Ok((completed, Some(lookup))) => {
                Completed { result: self.look_up(lookup, &job.spec, completed.result), ..completed }
            }
            Err(error) => return Ok(folder.save(Completed::from(blank).with_failure(error))),
        };
        let mut accepting = Accepting::new(Sources { git: self.git, actions: self.actions, token: self.token });
        accepting.apply(&job.spec.plan, &self.baselines(&job.spec), &mut completed.result).await;
        // The job's folder goes only once its result is safe.
        folder.write(&completed.result)?;
        job.discard();
        Ok(completed)
    }

    fn baselines<'a>(&'a self, spec: &'a JobSpec) -> StoredBaselines<'a> {
        let (branch, base) = (spec.base_branch.as_deref(), spec.plan.base.as_deref());
        StoredBaselines::new(self.git, self.actions, &self.project.history, branch, base)
    }

    /// Adds what history has to say to the result of a job that carried none.
    fn look_up(&self, lookup: PendingLookup, spec: &JobSpec, mut result: BenchResult) -> BenchResult {
        // The job's copy lends the benchmark's limits, but does not get to say where our token goes.
        let rules = spec.load_benchmark().ok().flatten().and_then(|benchmark| benchmark.definition.rules().ok());
        let baselines = self.baselines(spec);
        let records = || baselines.records(&result, &result.metrics).ok().flatten();
        match lookup {
            _ if !result.has_sound_metrics() => result,
            PendingLookup::Trends => {
                self.actions.and_then(|_| records()).inspect(|records| records.add_trends(&mut result.metrics));
                result
            }
            // A benchmark whose base failed is not new for want of records.
            PendingLookup::Screen { base_failed: true } if matches!(records(), Some(Records::Empty)) => result,
            PendingLookup::Screen { .. } => {
                let run = result.metrics.clone();
                existing_output::against_history(result, run, &rules.unwrap_or_default(), Some(&baselines))
            }
        }
    }

    /// Returns the newest job of each benchmark: of this workflow run if it has any, or else of this branch's newest commit that has.
    fn jobs(&self) -> Vec<SubmittedJob> {
        let repository = super::repository(self.actions, self.git);
        let mut jobs = SubmittedJob::all();
        jobs.retain(|job| job.spec.is_detached && job.repository == repository);
        let waiting = jobs.len();
        if let Some(actions) = self.actions.filter(|_| !self.all) {
            let is_this_run =
                |job: &SubmittedJob| job.spec.result.workflow.is_some_and(|its| its.run == actions.workflow.run);
            if self.entry.is_some() || jobs.iter().any(is_this_run) {
                jobs.retain(is_this_run);
            } else {
                jobs.retain(|job| {
                    job.spec.plan.pull_request.is_none() && job.spec.result.branch.as_deref() == actions.branch()
                });
                // A report is on one commit, and would drop the results of any other.
                let newest = jobs.last().map(|job| job.spec.plan.head.clone());
                jobs.retain(|job| Some(&job.spec.plan.head) == newest.as_ref());
            }
        }
        jobs.retain(|job| self.entry.is_none_or(|entry| entry.benchmarks.contains(&job.spec.result.id)));
        let mut seen = HashSet::new();
        jobs.reverse();
        jobs.retain(|job| seen.insert(job.spec.result.id.clone()));
        jobs.reverse();
        if waiting > jobs.len() && self.entry.is_none() {
            let others = text::count(waiting - jobs.len(), "detached job");
            console::info(format!("Leaving {others} of other or earlier runs, for `collect --all`"));
        }
        jobs
    }
}

fn plan_of(jobs: &[SubmittedJob]) -> Option<Plan> {
    let plan = &jobs.last()?.spec.plan;
    let planned = |job: &SubmittedJob| {
        let BenchResult { id, name, config, runner, vars, .. } = job.spec.result.clone();
        PlannedBenchmark { id, name, config, runner, vars, reason: "it was detached".to_owned(), problem: None }
    };
    let is_one_commit = jobs.iter().all(|job| job.spec.plan.head == plan.head);
    is_one_commit.then(|| Plan { benchmarks: jobs.iter().map(planned).collect(), collected: true, ..plan.clone() })
}
