//! Gives a job its folder, and hands it to Slurm.

use std::{
    ffi::OsString,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use super::{
    batch::{self, Batch, Occasion},
    copy,
    order::{self, JobFolder, Order},
    ticket::{self, Ticket},
};
use crate::{
    clients::{
        console, files,
        slurm::{self, Cluster},
    },
    config::{benchmark::Benchmark, slurm::Slurm},
    model::{plan::Plan, result::BenchResult},
    run::{
        base::BaseCheckout,
        environment,
        failure::{Failure, Outcome},
        job::Job,
    },
};

/// Where a job's folder is made.
pub fn parent(settings: &Slurm) -> Result<PathBuf> {
    settings.folder.as_ref().map_or_else(ticket::home, |folder| Ok(PathBuf::from(&folder.0)))
}

pub async fn submit(job: &Job<'_>, benchmark: &Benchmark, told: &Slurm, result: &BenchResult) -> Outcome<Ticket> {
    // A job that could be neither followed nor cancelled must not be submitted.
    ["sbatch", "scontrol", "scancel"].into_iter().try_for_each(|program| slurm::require(program).map(drop))?;
    let plan = &job.resolved.plan;
    let user = told.user.as_ref().map(|user| user.0.clone());
    let cluster = Cluster::as_user(user.as_deref())?;
    let mut secrets = environment::secrets(&benchmark.definition.secrets)?;
    let occasion = Occasion { has_base: plan.base.is_some(), is_detached: job.detach, is_dry: false };
    let batch = Batch::plan(&job.id, benchmark, told, occasion).await?;

    // Removed again unless Slurm takes the job.
    let made = make_folder(&parent(told)?, &batch.name, job.git.folder())?;
    let folder = JobFolder(made.path().to_owned());
    let is_ours = cluster.other_user().is_none();
    let is_in_place = is_ours
        && !job.detach
        && !job.root.starts_with(job.scratch.path())
        && (told.folder.is_none() || made.path().parent().is_some_and(|shared| job.root.starts_with(shared)));
    if !is_in_place {
        copy::checkout(&job.root, &folder.head(), &job.output, is_ours)?;
    }
    let mut check_out = |commit: &String| {
        let base = BaseCheckout::make(job.git, commit, folder.base())?;
        copy::borrow_objects(&base.root, &folder.head())?;
        // The job finds again, and reports, whatever is wrong with the base.
        if let Ok(Some(counterpart)) = base.definition_of(benchmark, &plan.overrides) {
            secrets.extend(environment::secrets(&counterpart.definition.secrets).unwrap_or_default());
        }
        anyhow::Ok(())
    };
    let base = plan.base.as_ref().filter(|_| benchmark.definition.may_pair());
    let order = Order {
        release: env!("CARGO_PKG_VERSION").to_owned(),
        job: job.id.clone(),
        root: if is_in_place { job.root.clone() } else { folder.head() },
        base: base.map(|commit| check_out(commit).map_err(|error| format!("{error:#}"))),
        base_branch: job.resolved.base_branch.clone(),
        plan: Plan {
            head: plan.head.clone(),
            base: plan.base.clone(),
            pull_request: plan.pull_request.clone(),
            overrides: plan.overrides.clone(),
            ..Plan::default()
        },
        fetched: benchmark.fetched.as_ref().map(|source| source.text.clone()),
        digests: benchmark.digests.clone(),
        secrets: secrets.iter().map(|(name, _)| name.clone()).collect(),
        shape: batch.shape,
        result: result.clone(),
        has_history: job.has_history_at_hand(),
        is_detached: job.detach,
    };
    order::write(&folder.order(), &order)?;
    files::write(&folder.script(), batch.script(&folder))?;
    if told.program.is_none() {
        let own = std::env::current_exe().context("cannot find this program")?;
        if !(is_ours && fs::hard_link(&own, folder.program()).is_ok()) {
            fs::copy(own, folder.program()).context("cannot copy this program for the job")?;
        }
    }
    cluster.other_user().map(|user| copy::share_with(user, &folder.0)).transpose()?;

    if job.stop.is_cancelled() {
        return Err(Failure::cancelled());
    }
    let mut variables = batch::variables(&job.inherited, cluster.other_user());
    variables.extend(secrets.into_iter().map(|(name, value)| (OsString::from(name), value.into())));
    let id = cluster.submit(&folder.script(), &variables).await.with_context(|| match &user {
        Some(user) => format!("Slurm did not take the job from `{user}`, who must be able to reach `slurm.folder`"),
        None => "Slurm did not take the job".to_owned(),
    })?;
    console::info(format!("Submitted Slurm job {id} ({})", batch.name));
    let ticket = Ticket {
        id,
        name: batch.name,
        user,
        folder,
        repository: ticket::repository(job.actions, job.git.folder()),
        submitted: Timestamp::now(),
        queue_limit: batch.queue_limit,
        time_limit: batch.time_limit,
        order,
    };
    if let Err(error) = ticket.keep() {
        cluster.cancel(id, &ticket.name).await?;
        return Err(error.into());
    }
    let _ = made.keep();
    Ok(ticket)
}

fn make_folder(parent: &Path, name: &str, checkout: &Path) -> Result<tempfile::TempDir> {
    let cannot = || format!("cannot make the job's folder in {}; choose another `slurm.folder`", parent.display());
    let parent = fs::create_dir_all(parent).and_then(|()| parent.canonicalize()).with_context(cannot)?;
    ensure!(
        !parent.starts_with(checkout.canonicalize()?),
        "the job's folder would be inside the checkout, at {}; choose a `slurm.folder` outside it",
        parent.display()
    );
    let private = Permissions::from_mode(0o700);
    tempfile::Builder::new().prefix(&format!("{name}-")).permissions(private).tempdir_in(&parent).with_context(cannot)
}
