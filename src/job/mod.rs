//! Takes each benchmark of a job from its plan to its `result.json`, here or elsewhere.

mod accepting;
pub mod backfill;
mod base_checkout;
mod baselines;
pub mod bisect;
pub mod cancel;
mod cases;
mod checkouts;
pub mod collect;
mod counterpart;
pub mod diff;
pub mod doctor;
pub mod dry_run;
mod elsewhere;
pub mod estimate;
pub mod existing_output;
mod harness;
mod head_checkout;
mod here;
mod old_commit;
mod placement;
mod preflight;
mod profile;
mod progress;
mod results_folder;
mod revisions;
mod shared;
mod snapshot;
pub mod ssh;
mod template;
pub mod worker;

use std::{
    collections::{HashMap, HashSet},
    path::Path,
    sync::Arc,
};

use anyhow::Result;
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};

use self::{
    accepting::Accepting, baselines::StoredBaselines, checkouts::Checkouts, elsewhere::Briefing, placement::Placement,
    results_folder::ResultsFolder, template::ResultTemplate,
};
use crate::{
    clients::{
        actions::{self, Actions},
        console,
        git::Git,
    },
    config::{benchmark::Benchmark, load, tree::Tree},
    model::{
        failure::{Completed, Failure, Outcome},
        notice::Notice,
        plan::Overrides,
        result::BenchResult,
        verdict::Status,
        view::View,
    },
    plan::{ResolvedPlan, accept::Sources},
    remote::task::Task,
    run::{
        Backend, Site,
        docker::Docker,
        environment::Inherited,
        host::{
            Host,
            processes::{self, Children},
        },
        interrupt::Cancellation,
        job_id::JobId,
        scratch::Scratch,
    },
};

/// What to run, and where its results go.
pub struct Request<'a> {
    pub id: JobId,
    /// git in the user's repository.
    pub git: &'a Git,
    pub actions: Option<&'a Actions>,
    pub token: Option<&'a SecretString>,
    pub resolved: &'a ResolvedPlan,
    pub output: &'a Path,
    /// Remote jobs are submitted, and left for `collect`.
    pub detach: bool,
    /// Every run's output goes to the console.
    pub verbose: bool,
    /// What the results folder has of this very run is not measured again.
    pub resume: bool,
    /// What is to be done with each benchmark in place of a comparison.
    pub task: Option<&'a Task>,
}

#[derive(Debug, Default)]
pub struct Finished {
    pub results: Vec<BenchResult>,
    /// An outside service was to blame for a failure.
    pub service_failed: bool,
    /// The ids of those that failed for want of their SSH connection, which says nothing of the change.
    pub unreached: Vec<String>,
    /// How many benchmarks were left for `collect`.
    pub detached: usize,
    /// What is to be shown with the results.
    pub notices: Vec<Notice>,
    /// The project's.
    pub views: Vec<View>,
}

impl<'a> Request<'a> {
    fn accepting(&self) -> Accepting<'a> {
        Accepting::new(Sources { git: self.git, actions: self.actions, token: self.token })
    }
}

impl Finished {
    fn push(&mut self, completed: Completed) {
        self.service_failed |= completed.is_service_error;
        if completed.is_service_error && completed.result.via.is_some() {
            self.unreached.push(completed.result.id.clone());
        }
        self.results.push(completed.result);
    }
}

/// Runs each benchmark in turn. One that fails does not stop the rest.
pub async fn run(request: Request<'_>) -> Result<Finished> {
    let folder = ResultsFolder::claim(request.output)?;
    cancel::clean_up_after_killed_runs(&request.id).await;
    let scratch = Scratch::make(&request.id, request.git.folder())?;
    let mut job = Job::start(&request, &folder, &scratch)?;
    let (template, benchmarks) =
        (ResultTemplate::new(&request, job.checkouts.is_dirty()), &request.resolved.benchmarks);
    let mut done = HashMap::new();
    for benchmark in benchmarks {
        done.extend(begin(&folder, template.result(benchmark), request.resume)?.map(|result| (&benchmark.id, result)));
    }

    let began = Timestamp::now();
    processes::adopt_orphans();
    let (mut finished, mut accepting) = (Finished::default(), request.accepting());
    for (index, benchmark) in benchmarks.iter().enumerate() {
        console::info(format!("[{}/{}] {}", index + 1, benchmarks.len(), benchmark.title()));
        if let Some(result) = done.remove(&benchmark.id) {
            console::info("It has been measured already");
            finished.push(result.into());
            continue;
        }
        let blank = template.result(benchmark);
        folder.reserve_room();
        match job.run_one(benchmark, blank.clone()).await {
            Ok(Some(mut completed)) => {
                accepting.apply(&request.resolved.plan, &job.baselines, &mut completed.result).await;
                finished.push(folder.save(completed));
            }
            Err(failure) => finished.push(folder.save(Completed::from(blank).with_failure(failure))),
            Ok(None) => {
                folder.clear(&benchmark.id)?;
                finished.detached += 1;
            }
        }
    }
    if finished.detached > 0 && job.site.cancellation.stop.is_cancelled() {
        elsewhere::withdraw(&request.id, began).await;
    }
    Children::default().end_newer().await;
    // A later script may have removed an earlier one's, as `git clean` does.
    finished.results.iter().filter(|result| !folder.has(&result.id)).try_for_each(|result| folder.write(result))?;
    Ok(finished)
}

/// Gets a benchmark's folder ready. Returns its result if it is being resumed, and has nothing left to do.
fn begin(folder: &ResultsFolder, blank: BenchResult, resume: bool) -> Result<Option<BenchResult>> {
    match folder.read(&blank.id).filter(|_| resume) {
        Some(earlier) if earlier.fingerprint != blank.fingerprint => {
            console::info(format!(
                "{} starts afresh: its code, its definition or the machine has changed",
                blank.title()
            ));
            folder.clear(&blank.id)?;
        }
        Some(earlier) if earlier.status == Status::Passed => return Ok(Some(earlier)),
        Some(_) => {}
        None => folder.clear(&blank.id)?,
    }
    // Written first, so that there is a result even if we are killed, and never an earlier run's.
    let problems = vec!["the run was ended before this benchmark finished".to_owned()];
    folder.write(&BenchResult { status: Status::Cancelled, problems, ..blank }).map(|()| None)
}

/// The parts that a job's benchmarks share. Each file of this folder is handed only those that it needs.
struct Job<'a> {
    request: &'a Request<'a>,
    site: Site,
    docker: Arc<Docker>,
    checkouts: Checkouts<'a>,
    baselines: StoredBaselines<'a>,
    /// What a runner's `setup` inherits, which has no way to name a secret.
    inherited: Inherited,
    /// The runners whose `setup` and checks have passed.
    prepared: HashSet<&'a str>,
}

impl<'a> Job<'a> {
    fn start(request: &'a Request<'a>, folder: &ResultsFolder, scratch: &Scratch) -> Result<Self> {
        let Request { id, git, actions, token, resolved, .. } = request;
        let docker = Arc::new(Docker::new(id.clone(), repository(*actions, git), resolved.project.clone()));
        let inherited =
            Inherited::from_env(&resolved.project.credential_variables, token.map(ExposeSecret::expose_secret));
        let site = Site {
            job: id.clone(),
            backend: Backend::Local(docker.clone()),
            scratch: scratch.path().to_owned(),
            results: folder.path.clone(),
            inherited: inherited.clone().without(&secret_names(git, &resolved.benchmarks)),
            has_secrets: resolved.benchmarks.iter().any(|benchmark| !benchmark.definition.secrets.is_empty()),
            pull_request: resolved.plan.pull_request.as_ref().map(|pull_request| pull_request.number),
            is_verbose: request.verbose,
            cancellation: Cancellation::on_signal(),
        };
        mask_secrets(&resolved.benchmarks);
        let checkouts = Checkouts::make(request, scratch.path(), &folder.path)?;
        let baselines = StoredBaselines::of(request);
        Ok(Self { request, site, docker, checkouts, baselines, inherited, prepared: HashSet::new() })
    }

    /// Returns `None` for a benchmark that was left for `collect`.
    async fn run_one(&mut self, benchmark: &'a Benchmark, mut blank: BenchResult) -> Outcome<Option<Completed>> {
        if self.site.cancellation.stop.is_cancelled() {
            return Err(Failure::cancelled());
        }
        let Self { request, site, docker, checkouts, baselines, inherited, prepared } = self;
        if let Some(warning) = checkouts.restore_for(benchmark) {
            blank.warnings.push(warning);
            blank.dirty = true;
        }
        let placement = Placement::of(benchmark);
        // Over SSH, it is the far side that is prepared.
        if !prepared.contains(&*benchmark.runner_name) && !matches!(placement, Placement::Ssh(_)) {
            let (job, workdir, inherited) = (site.job.clone(), checkouts.head().root, inherited.clone());
            let host = Host { job, workdir, inherited, env: Vec::new(), service: None };
            preflight::prepare(benchmark, &request.resolved.benchmarks, site, docker, &host).await?;
            // What a runner's `setup` does to the checkout is for the whole job.
            if prepared.is_empty() || benchmark.runner.setup.is_some() {
                checkouts.take_snapshot();
            }
            prepared.insert(&benchmark.runner_name);
        }
        // Before any benchmark's `setup`, so that nothing that the head builds is shared with the base.
        checkouts.list_shared_files();
        match placement {
            Placement::Here => Ok(Some(
                here::measure(benchmark, blank, request.task, &request.resolved.plan, site, checkouts, baselines).await,
            )),
            Placement::Slurm(settings) => {
                let briefing = Briefing::of(benchmark, blank, request, checkouts, baselines)?;
                elsewhere::measure(benchmark, settings, briefing, request, site, &checkouts.head().root).await
            }
            Placement::Ssh(settings) => {
                let briefing = Briefing::of(benchmark, blank, request, checkouts, baselines)?;
                ssh::measure(benchmark, settings, briefing, request, site, &checkouts.head().root)
            }
        }
    }
}

/// Names whose caches and detached jobs they are: the repository's in a workflow, and elsewhere the checkout's.
fn repository(actions: Option<&Actions>, git: &Git) -> String {
    actions.map_or_else(|| git.folder().to_string_lossy().into_owned(), |actions| actions.repository.clone())
}

/// Returns the secrets of every benchmark in the repository: a workflow gives each job of its matrix the same ones.
fn secret_names(git: &Git, of_job: &[Benchmark]) -> HashSet<String> {
    let all = load::load_partial(&Tree::checkout(git), &[], &Overrides::default()).0.benchmarks;
    all.iter().chain(of_job).flat_map(|benchmark| &benchmark.definition.secrets).map(ToString::to_string).collect()
}

/// Masks every benchmark's secrets from the start, since the runner's `setup` or a file can pass one on to another.
fn mask_secrets(benchmarks: &[Benchmark]) {
    let names = benchmarks.iter().flat_map(|benchmark| &benchmark.definition.secrets);
    names.filter_map(|name| actions::variable(name)).for_each(|secret| console::mask_locally(&secret));
}
