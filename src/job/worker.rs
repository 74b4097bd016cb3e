//! The far end of a remote job: measures its benchmark as [`here`] does, and leaves the outcome in the job's folder.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;

use super::{baselines::CarriedBaselines, checkouts::Checkouts, here, results_folder::ResultsFolder};
use crate::{
    clients::{actions, console, git::Git, http},
    model::{
        failure::Completed,
        result::{BenchResult, Machine},
        verdict::Status,
    },
    remote::{
        heartbeat,
        job_folder::JobFolder,
        spec::{self, JobOutcome, JobSpec},
    },
    run::{
        Backend, Site, environment::Inherited, host::processes, interrupt::Cancellation, machine, scratch::Scratch,
        srun::Allocation,
    },
};

/// `bench-action internal slurm-job FOLDER`. Returns the job's exit code.
pub fn main(folder: &Path) -> Result<u8> {
    let folder = JobFolder(folder.to_owned());
    let spec: JobSpec = spec::read(&folder.spec())?;
    let own = env!("CARGO_PKG_VERSION");
    ensure!(spec.release == own, "`slurm.program` is release {own}, and the job is from {}", spec.release);
    let nodes = actions::variable("SLURM_JOB_NUM_NODES").and_then(|nodes| nodes.parse().ok());
    let machine = Machine { nodes, ..machine::describe() };
    let blank = BenchResult { machine, started: Timestamp::now(), ..spec.result.clone() };
    let measured = block_on(measure(&folder, &spec, blank.clone()))?;
    let completed = measured.unwrap_or_else(|error| Completed::from(blank).with_failure(error));
    // This masks it, for a `collect` that does not know the secrets.
    let completed = ResultsFolder::claim(&folder.results())?.save(completed);
    let has_failed = completed.result.status != Status::Passed;
    spec::write(&folder.outcome(), &JobOutcome::from(completed))?;
    Ok(has_failed.into())
}

async fn measure(folder: &JobFolder, spec: &JobSpec, blank: BenchResult) -> Result<Completed> {
    let cancellation = Cancellation::on_signal();
    spec.secrets.iter().filter_map(|name| actions::variable(name)).for_each(|secret| console::mask_locally(&secret));
    let config = &spec.result.config;
    ensure!(
        spec.root.join(if spec.fetched.is_some() { "." } else { config }).exists(),
        "the nodes cannot see the checkout at {}; set `slurm.folder` to a folder that they share, and it is copied there",
        spec.root.display()
    );
    let benchmarks = Vec::from_iter(spec.load_benchmark()?.filter(|benchmark| *benchmark.digests() == spec.digests));
    let [benchmark] = &benchmarks[..] else {
        bail!("{config} changed while the job was waiting; run it again, or use `--detach`, which takes a copy");
    };
    if !spec.is_detached {
        let (file, stop) = (folder.heartbeat(), cancellation.stop.clone());
        tokio::spawn(async move {
            heartbeat::lost(&file).await;
            console::info("Whoever submitted this job is gone, so it ends");
            stop.cancel();
        });
    }

    let scratch = Scratch::make_in(&folder.0, &spec.job)?;
    let settings = benchmark.definition.slurm.clone().unwrap_or_default();
    let backend = Backend::Srun(Box::new(Allocation { folder: folder.0.clone(), settings, shape: spec.shape }));
    let site = site(folder, spec, backend, &scratch, cancellation);
    let git = Git::new(&spec.root);
    let checkouts = Checkouts::received(&git, spec, &benchmarks, folder.base());
    let baselines = CarriedBaselines { history: spec::read(&folder.history())?, is_at_hand: spec.has_history };
    processes::adopt_orphans();
    Ok(here::measure(benchmark, blank, spec.task.as_ref(), &spec.plan, &site, &checkouts, &baselines).await)
}

/// Does a worker's `work`, and waits for nothing that it leaves in the background.
pub(super) fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    http::install_tls();
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let output = runtime.block_on(work);
    runtime.shutdown_background();
    Ok(output)
}

pub(super) fn site(
    folder: &JobFolder,
    spec: &JobSpec,
    backend: Backend,
    scratch: &Scratch,
    cancellation: Cancellation,
) -> Site {
    Site {
        job: spec.job.clone(),
        backend,
        scratch: scratch.path().to_owned(),
        results: folder.results(),
        inherited: Inherited::from_env(&spec.secrets, None),
        has_secrets: !spec.secrets.is_empty(),
        pull_request: spec.plan.pull_request.as_ref().map(|pull_request| pull_request.number),
        is_verbose: spec.is_verbose,
        cancellation,
    }
}
