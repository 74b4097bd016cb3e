//! Does one job on the far side, and leaves how it ended in the job's folder. It is cancelled when its input closes.

use std::{io, path::Path, slice, sync::Arc};

use anyhow::{Context, Result};
use jiff::Timestamp;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde::{Deserialize, Serialize};

use crate::{
    clients::{actions, console, git::Git},
    config::{project::Project, tree::Tree},
    job::{
        baselines::CarriedBaselines, checkouts::Checkouts, collect, elsewhere, here, preflight,
        results_folder::ResultsFolder, worker,
    },
    model::{
        failure::{Completed, Outcome},
        result::BenchResult,
    },
    remote::{
        job_folder::JobFolder,
        slurm::{Submission, SubmittedJob},
        spec::{self, JobSpec},
        ssh::message::Delivery,
        transport::Sources,
    },
    run::{
        Backend,
        docker::Docker,
        host::{
            Host,
            processes::{self, Children},
        },
        interrupt::Cancellation,
        machine,
        scratch::Scratch,
    },
};

#[derive(Serialize, Deserialize)]
pub enum Errand {
    /// The folder has the rest.
    Measure {
        repository: String,
    },
    Collect(Box<SubmittedJob>),
}

/// `bench-action internal ssh-job FOLDER`
pub fn main(folder: &Path) -> Result<u8> {
    let folder = JobFolder(folder.to_owned());
    let results = ResultsFolder::claim(&folder.results())?;
    let completed = worker::block_on(work(&folder))??;
    let delivery =
        completed.map_or(Delivery::Detached, |completed| Delivery::Outcome(Box::new(results.save(completed).into())));
    spec::write(&folder.outcome(), &delivery).map(|()| 0)
}

/// Returns `None` if the job is still with Slurm.
async fn work(folder: &JobFolder) -> Result<Option<Completed>> {
    let cancellation = Cancellation::on_signal();
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        kill(Pid::this(), Signal::SIGTERM)
    });
    let (blank, outcome) = match spec::read(&folder.errand())? {
        Errand::Collect(job) => match collect::wait_for(&job, &folder.results(), &cancellation.stop).await {
            Err(failure) if failure.is_service_error => {
                console::info(failure.summary());
                return Ok(None);
            }
            collected => (job.spec.result, collected.map(|it| it.map(|(completed, _)| completed))),
        },
        Errand::Measure { repository } => {
            let spec: JobSpec = spec::read(&folder.spec())?;
            processes::adopt_orphans();
            let measured = measure(folder, &spec, repository, cancellation).await;
            Children::default().end_newer().await;
            (spec.result, measured)
        }
    };
    Ok(outcome.unwrap_or_else(|failure| Some(Completed::from(blank).with_failure(failure))))
}

async fn measure(
    folder: &JobFolder,
    spec: &JobSpec,
    repository: String,
    cancellation: Cancellation,
) -> Outcome<Option<Completed>> {
    let secrets = Vec::from_iter(spec.secrets.iter().filter_map(|name| Some((name.clone(), actions::variable(name)?))));
    secrets.iter().for_each(|(_, secret)| console::mask_locally(secret));
    let benchmark = spec.load_benchmark()?.filter(|benchmark| *benchmark.digests() == spec.digests);
    let benchmark = &benchmark.context("its files were not all sent; one that git ignores must be under `shared`")?;
    let (git, head) = (Git::new(&spec.root), &spec.root);
    let project = Project::load(&Tree::checkout(&git)).map_err(anyhow::Error::from)?;
    let docker = Arc::new(Docker::new(spec.job.clone(), repository.clone(), project));
    let scratch = Scratch::make_in(&folder.0, &spec.job)?;
    let site = worker::site(folder, spec, Backend::Local(docker.clone()), &scratch, cancellation);
    let inherited = &site.inherited;
    let host = Host {
        job: spec.job.clone(),
        workdir: head.clone(),
        inherited: inherited.clone(),
        env: Vec::new(),
        service: None,
    };
    preflight::prepare(benchmark, slice::from_ref(benchmark), &site, &docker, &host).await?;
    let history = spec::read(&folder.history())?;

    if let Some(settings) = &benchmark.definition.slurm {
        let sent = folder.base();
        let base = spec.plan.base.as_deref().filter(|_| spec.base == Some(Ok(())));
        let sources = Sources { git: &git, head, is_head_stable: false, base: Some(&sent), results: &site.results };
        let submission = Submission {
            benchmark,
            settings,
            spec: spec.clone(),
            sources,
            base,
            history,
            inherited,
            secrets,
            repository,
        };
        return elsewhere::submit_and_follow(submission, &site).await;
    }
    let checkouts = Checkouts::received(&git, spec, slice::from_ref(benchmark), folder.base());
    let baselines = CarriedBaselines { history, is_at_hand: spec.has_history };
    let blank = BenchResult { machine: machine::describe(), started: Timestamp::now(), ..spec.result.clone() };
    Ok(Some(here::measure(benchmark, blank, spec.task.as_ref(), &spec.plan, &site, &checkouts, &baselines).await))
}
