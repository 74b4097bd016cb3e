//! What a runner asks for before a job: pruning, its own `setup`, programs and free disk.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::{
    clients::console,
    config::{benchmark::Benchmark, runner::SETUP_TIMEOUT, values::Size},
    model::{failure::Outcome, text, unit},
    run::{Site, docker::Docker, executor::Script, host::Host, log::Log, progress::Progress, script},
};

/// Gets the runner of `first` ready for `all` the job's benchmarks. `host` is in the head's checkout.
pub async fn prepare(first: &Benchmark, all: &[Benchmark], site: &Site, docker: &Docker, host: &Host) -> Outcome<()> {
    let (runner, root) = (&first.runner, &host.workdir);
    if runner.prune_images {
        let freed = docker.engine().await?.prune_images().await?;
        console::info(format!("Pruned {} of unused images", unit::display(freed as f64, "B")));
    }
    if let Some(wanted) = runner.free_disk {
        check_disk(wanted, all, docker, root).await?;
    }
    if let Some(setup) = &runner.setup {
        let _progress = Progress::start("the runner's setup".to_owned());
        let script =
            Script { name: "the runner's setup", text: setup.to_string(), env: Vec::new(), is_measured: false };
        let script = script.within_limits(&site.scratch, &site.scratch)?;
        let log = Log::open(&site.results.join(&first.id).join("runner.log"))?;
        script::execute(host, &script, &log, SETUP_TIMEOUT, &site.cancellation.stop, true).await?;
    }
    Ok(check_programs(root, &runner.requires)?)
}

pub(super) fn check_programs(root: &Path, programs: &[String]) -> Result<()> {
    let is_missing = |name: &&String| which::which_in(name, std::env::var_os("PATH"), root).is_err();
    let missing: Vec<_> = programs.iter().filter(is_missing).collect();
    ensure!(
        missing.is_empty(),
        "the runner requires {}, not found on the PATH; install that on the machine or in the runner's `setup`",
        text::quoted_list(&missing)
    );
    Ok(())
}

/// Checks the disk that has the workspace, and the one where the engine keeps images if we can see that.
async fn check_disk(wanted: Size, benchmarks: &[Benchmark], docker: &Docker, root: &Path) -> Result<()> {
    let uses_docker =
        benchmarks.iter().any(|it| it.definition.slurm.is_none() && it.definition.containers().next().is_some());
    let images = if uses_docker {
        docker.engine().await?.api.info().await.ok().and_then(|engine| engine.docker_root_dir)
    } else {
        None
    };
    for folder in [root].into_iter().chain(images.as_deref().map(Path::new).filter(|folder| folder.exists())) {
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
