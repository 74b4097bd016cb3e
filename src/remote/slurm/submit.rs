//! Gives a job its folder, and hands it to Slurm.

use std::{ffi::OsString, path::Path};

use anyhow::{Context, Result};
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::{
    batch::{self, Batch},
    submitted_job::SubmittedJob,
};
use crate::{
    clients::{console, slurm},
    config::{benchmark::Benchmark, slurm::Slurm},
    model::failure::{Failure, Outcome},
    remote::{
        job_folder::JobFolder,
        spec::{CarriedHistory, JobSpec},
        transport::{self, Sources, Transport},
    },
    run::environment::{Inherited, Variables},
};

/// All that goes into one Slurm job.
pub struct Submission<'a> {
    pub benchmark: &'a Benchmark,
    pub settings: &'a Slurm,
    /// Its `root`, `base` and `shape` are filled in on the way.
    pub spec: JobSpec,
    pub sources: Sources<'a>,
    /// The commit to check out as the base.
    pub base: Option<&'a str>,
    pub history: CarriedHistory,
    pub inherited: &'a Inherited,
    pub secrets: Variables,
    /// See [`SubmittedJob::repository`].
    pub repository: String,
}

pub async fn submit(submission: Submission<'_>, stop: &CancellationToken) -> Outcome<SubmittedJob> {
    // A job that could be neither followed nor cancelled must not be submitted.
    ["sbatch", "scontrol", "scancel"].into_iter().try_for_each(|program| slurm::require(program).map(drop))?;
    SubmittedJob::all().iter().filter(|job| job.is_abandoned()).for_each(SubmittedJob::discard);
    let Submission { benchmark, settings, spec, sources, .. } = &submission;
    let transport = transport::connect(submission.user())?;
    let extra_time = spec.task.as_ref().map(|task| task.extra_time(benchmark)).unwrap_or_default();
    let mode =
        batch::Mode { has_base: spec.plan.base.is_some(), is_detached: spec.is_detached, is_dry: false, extra_time };
    let batch = Batch::plan(&spec.job, benchmark, settings, mode).await?;

    let folder = transport.make_folder(submission.parent(), &batch.name, sources)?;
    let submitted = submission.hand_in(&*transport, batch, &folder, stop).await;
    if submitted.is_err() {
        let _ = transport.remove(&folder);
    }
    submitted
}

impl Submission<'_> {
    fn user(&self) -> Option<&str> {
        self.settings.user.as_ref().map(|user| &*user.0)
    }

    fn parent(&self) -> Option<&Path> {
        self.settings.folder.as_ref().map(|folder| Path::new(&folder.0))
    }

    async fn hand_in(
        &self,
        transport: &dyn Transport,
        batch: Batch,
        folder: &JobFolder,
        stop: &CancellationToken,
    ) -> Outcome<SubmittedJob> {
        let spec = self.send(transport, &batch, folder)?;
        if stop.is_cancelled() {
            return Err(Failure::cancelled());
        }
        let cluster = transport.cluster();
        let mut variables = batch::variables(self.inherited, cluster.other_user());
        variables.extend(self.secrets.iter().map(|(name, value)| (OsString::from(name), value.into())));
        let id = cluster.submit(&folder.script(), &variables).await.with_context(|| match self.user() {
            Some(user) => format!("Slurm did not take the job from `{user}`, who must be able to reach `slurm.folder`"),
            None => "Slurm did not take the job".to_owned(),
        })?;
        console::info(format!("Submitted Slurm job {id} ({})", batch.name));
        let job = SubmittedJob {
            id,
            name: batch.name,
            user: self.user().map(str::to_owned),
            folder: folder.clone(),
            repository: self.repository.clone(),
            submitted: Timestamp::now(),
            queue_limit: batch.queue_limit,
            time_limit: batch.time_limit,
            spec,
        };
        if let Err(error) = job.save() {
            cluster.cancel(id, &job.name).await?;
            return Err(error.into());
        }
        Ok(job)
    }

    /// Fills the job's folder, and returns the spec as the worker will read it.
    fn send(&self, transport: &dyn Transport, batch: &Batch, folder: &JobFolder) -> Result<JobSpec> {
        let root = transport.send_head(folder, self.parent(), &self.sources)?;
        let send_base =
            |commit| transport.send_base(folder, commit, &self.sources).map_err(|error| format!("{error:#}"));
        let spec = JobSpec {
            root,
            base: self.base.map(send_base).or_else(|| self.spec.base.clone()),
            shape: batch.shape,
            ..self.spec.clone()
        };
        transport.write(&folder.spec(), &serde_json::to_vec(&spec)?)?;
        transport.write(&folder.history(), &serde_json::to_vec(&self.history)?)?;
        transport.write(&folder.script(), batch.script(folder).as_bytes())?;
        if self.settings.program.is_none() {
            transport.send_program(folder)?;
        }
        transport.hand_over(folder)?;
        Ok(spec)
    }
}
