//! Finishes the results of jobs that were detached.

use std::{collections::HashSet, path::Path};

use anyhow::{Result, anyhow};
use secrecy::SecretString;
use tokio_util::sync::CancellationToken;

use super::{
    Finished,
    accepting::Accepting,
    baselines::{Baselines, StoredBaselines},
    existing_output,
    results_folder::ResultsFolder,
    ssh,
};
use crate::{
    clients::{actions::Actions, console, git::Git},
    config::project::Project,
    judge::Records,
    model::{
        error::service_error,
        failure::{Completed, Outcome},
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
        ssh::{Endpoint, session::Session},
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
        let (stop, mut is_incomplete) = (interrupt::listen(), false);
        let (mut finished, jobs) = (Finished::default(), self.jobs(&stop, &mut is_incomplete));
        finished.service_failed = is_incomplete;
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

        let login_node = self.login_node_of(job);
        let collected = match login_node {
            Some(endpoint) => {
                ssh::collect(endpoint, job, &folder.path, stop).map(|it| it.map(|completed| (completed, None)))
            }
            None => wait_for(job, &folder.path, stop).await,
        };
        let mut completed = match collected {
            Ok(None) => return Ok(unfinished.into()),
            Ok(Some((completed, None))) => completed,
            Ok(Some((completed, Some(lookup)))) => {
                Completed { result: self.look_up(lookup, &job.spec, completed.result), ..completed }
            }
            Err(failure) if failure.is_service_error => {
                unfinished.problems.extend(failure.problems);
                return Ok(folder.save(Completed { result: unfinished, is_service_error: true }));
            }
            Err(failure) => return Ok(folder.save(Completed::from(blank).with_failure(failure))),
        };
        let mut accepting = Accepting::new(Sources { git: self.git, actions: self.actions, token: self.token });
        accepting.apply(&job.spec.plan, &self.baselines(&job.spec), &mut completed.result).await;
        // The job's folder goes only once its result is safe.
        folder.write(&completed.result)?;
        login_node.map_or_else(|| job.discard(), |endpoint| ssh::discard(endpoint, job, stop));
        Ok(completed)
    }

    fn login_node_of(&self, job: &SubmittedJob) -> Option<Endpoint<'_>> {
        let runner = job.spec.result.via.as_ref().and(self.project.runners.get(&job.spec.result.runner))?;
        Some(Endpoint { settings: runner.login_node()?, root: self.git.folder() })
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
    /// The list `is_incomplete` if a login node could not be asked.
    fn jobs(&self, stop: &CancellationToken, is_incomplete: &mut bool) -> Vec<SubmittedJob> {
        let repository = super::repository(self.actions, self.git);
        let mut jobs = SubmittedJob::all();
        jobs.retain(|job| job.repository == repository && job.spec.result.via.is_none());
        for endpoint in ssh::login_nodes(self.project, self.git, self.actions, self.entry) {
            match Session::connect(endpoint, stop).and_then(|it| it.tickets(&ssh::repository(self.actions, self.git))) {
                Ok(tickets) => jobs.extend(tickets),
                Err(error) => {
                    console::warning(format!("{error:#}"));
                    *is_incomplete = true;
                }
            }
        }
        jobs.retain(|job| job.spec.is_detached);
        jobs.sort_by_key(|job| job.submitted);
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

/// Waits for `job`, and brings its files into `results`. Returns `None` if `stop` came first.
pub(super) async fn wait_for(
    job: &SubmittedJob,
    results: &Path,
    stop: &CancellationToken,
) -> Outcome<Option<(Completed, Option<PendingLookup>)>> {
    let follower = Follower::new(job, results)?;
    match follower.wait(stop).await {
        None => Ok(None),
        Some(End::Unreachable(why)) => Err(service_error(anyhow!(why)).into()),
        end => Ok(Some(follower.finish(end).await?)),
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
