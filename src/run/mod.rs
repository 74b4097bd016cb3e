//! One lifecycle over the executors: from a plan's benchmarks to a results folder.

mod apart;
mod base;
pub mod cancel;
mod compare;
pub mod docker;
mod environment;
mod executor;
mod failure;
mod folder;
mod host;
pub mod interrupt;
pub mod job;
mod log;
mod machine;
mod past;
mod preflight;
mod progress;
mod question;
mod scratch;
mod script;
pub mod service;
mod shared;
mod side;
pub mod slurm;
pub mod stopwatch;

use std::{collections::HashSet, path::Path, time::Instant};

use anyhow::{Result, anyhow};
use jiff::Timestamp;

use self::{
    environment::Inherited,
    failure::Failure,
    folder::ResultsFolder,
    host::processes::{self, Children},
    job::{Job, JobId},
    scratch::Scratch,
};
use crate::{
    clients::{
        actions::{self, Actions},
        console,
        git::Git,
    },
    config::{benchmark::Benchmark, definition::Compare},
    formats::{self, Reading},
    model::{
        result::{self, BenchResult},
        verdict::Status,
    },
    plan::{self, ResolvedPlan},
};

/// What to run, and where its results go.
pub struct Request<'a> {
    pub id: JobId,
    pub git: &'a Git,
    pub actions: Option<&'a Actions>,
    pub token: Option<&'a str>,
    pub resolved: &'a ResolvedPlan,
    pub output: &'a Path,
    /// Slurm jobs are submitted, and left for `collect`.
    pub detach: bool,
}

#[derive(Debug, Default)]
pub struct Finished {
    pub results: Vec<BenchResult>,
    /// An outside service was to blame for a failure.
    pub service_failed: bool,
    /// How many benchmarks were left for `collect`.
    pub detached: usize,
}

enum Ran {
    /// Its result is filled in. An outside service may be to blame for a failure.
    Finished {
        is_outside: bool,
    },
    Detached,
}

/// Runs each benchmark in turn. One that fails does not stop the rest.
pub async fn benchmarks(request: Request<'_>) -> Result<Finished> {
    let folder = ResultsFolder::claim(request.output)?;
    let job = Job::start(request, &folder)?;
    let benchmarks = &job.resolved.benchmarks;
    // Written first, so that there is a result even if we are killed, and never an earlier run's.
    for benchmark in benchmarks {
        folder.clear(&benchmark.id)?;
        let problems = vec!["the run was ended before this benchmark finished".to_owned()];
        folder.write(&mut BenchResult { status: Status::Cancelled, problems, ..job.blank_result(benchmark) })?;
    }

    let began = Timestamp::now();
    processes::adopt_orphans();
    let (mut finished, mut prepared) = (Finished::default(), HashSet::new());
    for (index, benchmark) in benchmarks.iter().enumerate() {
        console::info(format!("[{}/{}] {}", index + 1, benchmarks.len(), benchmark.title()));
        let (mut result, started) = (job.blank_result(benchmark), Instant::now());
        finished.service_failed |= match run_one(&job, benchmark, &mut prepared, &mut result).await {
            Ok(Ran::Finished { is_outside }) => is_outside,
            Ok(Ran::Detached) => {
                folder.clear(&benchmark.id)?;
                finished.detached += 1;
                continue;
            }
            Err(failure) => compare::fail(*failure, &mut result),
        };
        // A Slurm job has timed itself, without the queue.
        if benchmark.definition.slurm.is_none() {
            result.seconds = started.elapsed().as_secs_f64();
        }
        if let Err(error) = folder.write(&mut result) {
            compare::fail(*Box::<Failure>::from(error), &mut result);
        }
        finished.results.push(result);
    }
    if finished.detached > 0 && job.stop.is_cancelled() {
        slurm::withdraw(&job.id, began).await;
    }
    Children::default().end_newer().await;
    // A later script may have removed an earlier one's, as `git clean` does.
    finished.results.iter_mut().filter(|result| !folder.has(&result.id)).try_for_each(|result| folder.write(result))?;
    Ok(finished)
}

async fn run_one<'a>(
    job: &Job<'_>,
    benchmark: &'a Benchmark,
    prepared: &mut HashSet<&'a str>,
    result: &mut BenchResult,
) -> failure::Outcome<Ran> {
    if job.stop.is_cancelled() {
        return Err(Failure::cancelled());
    }
    if !prepared.contains(&*benchmark.runner_name) {
        preflight::prepare(job, &benchmark.runner, &job.output.join(&benchmark.id).join("runner.log")).await?;
        prepared.insert(&benchmark.runner_name);
    }
    // Before any benchmark's `setup`, so that nothing that the head builds is shared with the base.
    if job.resolved.plan.base.is_some() {
        job.shared();
    }
    if let Some(settings) = &benchmark.definition.slurm {
        return slurm::run(job, benchmark, settings, result).await;
    }
    // What the runner's `setup` started serves the whole job.
    let before = Children::now();
    let ran = compare::run(job, benchmark, result).await;
    before.end_newer().await;
    Ok(Ran::Finished { is_outside: ran? })
}

/// Judges a tool's existing output as the measurement of the plan's only benchmark. It cannot be repeated, so a suspect stays one.
pub fn existing_output(request: Request<'_>, output: &[u8], reading: &Reading) -> Result<Finished> {
    let folder = ResultsFolder::claim(request.output)?;
    let job = Job::start(request, &folder)?;
    let mut finished = Finished::default();
    for benchmark in &job.resolved.benchmarks {
        let rules = benchmark.definition.rules().map_err(|mistake| anyhow!(mistake))?;
        folder.clear(&benchmark.id)?;
        let mut result = BenchResult { workload: String::new(), runs: 1, ..job.blank_result(benchmark) };
        let (mut metrics, mut problems) = match formats::read(output, reading) {
            Ok(parsed) => (parsed.metrics, parsed.problems),
            Err(error) => (Vec::new(), vec![format!("{error:#}")]),
        };
        if problems.is_empty() {
            problems = rules.apply(&mut metrics);
        }
        if problems.is_empty() {
            let is_compared = benchmark.definition.compare != Compare::None && job.has_history_at_hand();
            if let Some(past) = is_compared.then(|| job.past(&mut result)).flatten() {
                past.screen(&rules, &mut metrics);
                result.warnings.extend(past.lost_metrics(&metrics));
            }
            compare::conclude(&rules, metrics, &mut result);
        } else {
            compare::fail(*Failure::invalid(problems, metrics), &mut result);
        }
        folder.write(&mut result)?;
        finished.results.push(result);
    }
    Ok(finished)
}

impl<'a> Job<'a> {
    fn start(request: Request<'a>, folder: &ResultsFolder) -> Result<Self> {
        let Request { id, git, actions, token, resolved, detach, .. } = request;
        let (plan, stop, scratch) = (&resolved.plan, interrupt::listen(), Scratch::make(&id, git.folder())?);
        // A head that is not the one checked out, as for a comment's run, gets a checkout of its own.
        let is_dirty = git.is_dirty();
        let is_elsewhere =
            |head: &&String| resolved.head_is_a_commit && (is_dirty || git.commit("HEAD").as_ref() != Some(head));
        let elsewhere = plan.head.as_ref().filter(|head| !resolved.benchmarks.is_empty() && is_elsewhere(head));
        let root = if elsewhere.is_some() { scratch.path().join("head") } else { git.folder().canonicalize()? };
        elsewhere.map(|head| git.check_out_into(head, &root)).transpose()?;
        if elsewhere.is_some() {
            let shared = shared::Inventory::take(git, &resolved.benchmarks);
            resolved.benchmarks.iter().try_for_each(|benchmark| shared.share(benchmark, &root))?;
        }
        // From the start, since a script on the host can print a secret that only a later benchmark names.
        resolved
            .benchmarks
            .iter()
            .flat_map(|benchmark| &benchmark.definition.secrets)
            .filter_map(|name| actions::variable(name))
            .for_each(|secret| console::mask_here(&secret));
        let own_branch = || plan::own_branch(git, actions);
        let blank = BenchResult {
            version: result::VERSION,
            commit: plan.head.clone(),
            branch: plan.pull_request.as_ref().map(|pull_request| pull_request.branch.clone()).or_else(own_branch),
            dirty: elsewhere.is_none() && is_dirty,
            base: plan.base.clone(),
            overrides: plan.overrides.clone(),
            machine: machine::describe(),
            workflow: actions.map(|actions| actions.workflow),
            ..BenchResult::default()
        };
        let inherited = Inherited::from_env(&resolved.project.credential_variables, token);
        let output = folder.path.clone();
        Ok(Self { actions, root, output, inherited, blank, detach, ..Self::new(id, git, resolved, scratch, stop) })
    }

    fn blank_result(&self, benchmark: &Benchmark) -> BenchResult {
        BenchResult {
            id: benchmark.id.clone(),
            name: benchmark.name.clone(),
            config: benchmark.config.clone(),
            vars: benchmark.vars.clone(),
            workload: benchmark.workload(),
            info: benchmark.definition.info.clone(),
            executor: benchmark.definition.executor().to_owned(),
            // Only a Slurm job can describe its nodes.
            machine: if benchmark.definition.slurm.is_some() { Default::default() } else { self.blank.machine.clone() },
            runner: benchmark.runner_name.clone(),
            started: Timestamp::now(),
            ..self.blank.clone()
        }
    }
}
