//! What a runner asks for before a job: pruning, its own `setup`, programs and free disk.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{
    executor::Script,
    failure::Outcome,
    host::{self, Host},
    job::Job,
    log::Log,
    progress::Progress,
    script,
};
use crate::{
    clients::console,
    config::{
        runner::{Runner, SETUP_TIMEOUT},
        values::Size,
    },
    model::{text, unit},
};

pub async fn prepare(job: &Job<'_>, runner: &Runner, log: &Path) -> Outcome<()> {
    if runner.prune_images {
        let freed = job.engine().await?.prune_images().await?;
        console::info(format!("Pruned {} of unused images", unit::display(freed as f64, "B")));
    }
    if let Some(wanted) = runner.free_disk {
        check_disk(job, wanted).await?;
    }
    if let Some(setup) = &runner.setup {
        let _progress = Progress::start("the runner's setup".to_owned());
        let host =
            Host { job: job.id.clone(), workdir: job.root.clone(), inherited: job.inherited.clone(), env: Vec::new() };
        let script =
            Script { name: "the runner's setup", text: setup.to_string(), env: Vec::new(), is_measured: false };
        script::execute(&host, &script, &Log::open(log)?, SETUP_TIMEOUT, &job.stop, true).await?;
    }
    Ok(check_programs(&job.root, &runner.requires)?)
}

fn check_programs(root: &Path, programs: &[String]) -> Result<()> {
    let exists = |name: &str| {
        if name.contains('/') { host::is_program(&root.join(name)) } else { host::find_program(name).is_some() }
    };
    let missing: Vec<_> = programs.iter().filter(|name| !exists(name)).collect();
    ensure!(
        missing.is_empty(),
        "the runner requires {}, not found on the PATH; install that on the machine or in the runner's `setup`",
        text::quoted_list(&missing)
    );
    Ok(())
}

/// Where the workspace is, and where the engine keeps images if we can see that.
async fn check_disk(job: &Job<'_>, wanted: Size) -> Result<()> {
    let mut definitions = job.resolved.benchmarks.iter().map(|benchmark| &benchmark.definition);
    let uses_docker =
        definitions.any(|definition| definition.slurm.is_none() && definition.containers().next().is_some());
    let images = if uses_docker {
        job.engine().await?.api.info().await.ok().and_then(|engine| engine.docker_root_dir)
    } else {
        None
    };
    for folder in
        [job.root.as_path()].into_iter().chain(images.as_deref().map(Path::new).filter(|folder| folder.exists()))
    {
        let disk = nix::sys::statvfs::statvfs(folder)
            .with_context(|| format!("cannot tell the free space in {}", folder.display()))?;
        let free = disk.blocks_available() as f64 * disk.fragment_size() as f64;
        let [has, needs] = [free, wanted.0 as f64].map(|bytes| unit::display(bytes, "B"));
        ensure!(
            free >= wanted.0 as f64,
            "the runner needs {needs} of free disk, and {} has {has}; free some, or set `prune-images`",
            folder.display()
        );
    }
    Ok(())
}
