//! Scripts in an allocation: on its first node or as each of its tasks, and in a container or not.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf, sync::atomic::Ordering};

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::{
    Allocation,
    cleanup::{Cleanup, Nodes},
    container::{self, ContainerLauncher},
    suites,
};
use crate::{
    clients::{actions, files, slurm},
    config::{container::Container, definition::Definition, suite::Name},
    model::failure::Outcome,
    run::{
        docker::entrypoint,
        environment,
        executor::{Executor, Folders, Script, ScriptEnd, Usage, command_line, quote},
        host::Host,
        log::Log,
        reach::Reach,
        script, stopwatch,
    },
};

pub struct InAllocation {
    host: Host,
    container: Option<(Container, ContainerLauncher)>,
    /// How `run` is started.
    launch: Launch,
    pub reach: Reach,
    record: PathBuf,
    /// Needed only after a `run` that broke off, since IOR otherwise removes its data itself.
    ior_cleanup: Option<Cleanup>,
}

#[derive(Clone, Copy, PartialEq)]
enum Launch {
    Once,
    EachTask,
    /// Outside the container, as it starts its own tasks in it.
    Suite,
}

impl InAllocation {
    pub async fn start(
        allocation: &Allocation,
        definition: &Definition,
        mut host: Host,
        folders: &Folders,
        stop: &CancellationToken,
    ) -> Outcome<Self> {
        let mut container = None;
        if let Some(wanted) = &definition.container {
            container = Some((wanted.0.clone(), ContainerLauncher::new(allocation, wanted, folders)?));
        }
        let srun = folders.scratch.join("srun");
        write_srun(&srun, container.as_ref().map(|(_, launcher)| launcher))?;
        host.env.push(("BENCH_SRUN".to_owned(), srun.to_string_lossy().into_owned()));
        let launch = match (&definition.suite, allocation.settings.each_task) {
            (Some(_), _) => Launch::Suite,
            (None, Some(true)) => Launch::EachTask,
            (None, _) => Launch::Once,
        };
        let mut this = Self {
            host,
            container,
            launch,
            reach: Reach::on_host(&folders.scratch),
            record: folders.scratch.join("usage"),
            ior_cleanup: ior_cleanup(allocation, definition, folders)?,
        };
        let Some((_, launcher)) = &this.container else { return Ok(this) };

        let log = Log::open(&folders.kept.join("container.log"))?;
        let fetch = this.outside("getting the image", launcher.fetch.clone());
        script::execute(&this.host, &fetch, &log, definition.timeout, stop, true).await?;
        let own = std::env::current_exe().map_err(anyhow::Error::from)?.to_string_lossy().into_owned();
        let probe = this.outside("probe", format!("{} {} --version", launcher.once, quote(&own)));
        let can_run = script::execute(&this.host, &probe, &log.quiet(), definition.timeout, stop, true).await.is_ok();
        this.reach = Reach { program: can_run.then_some(own), has_bash: false, ..this.reach };
        Ok(this)
    }

    fn outside(&self, name: &'static str, text: String) -> Script {
        self.passing_variables(Script { name, text, env: Vec::new(), is_measured: false })
    }

    /// Makes the script's variables win over the image's.
    fn passing_variables(&self, mut script: Script) -> Script {
        if let Some((container, launcher)) = &self.container {
            let output = self.host.env.iter().filter(|(name, _)| name == "BENCH_OUTPUT").cloned();
            script.env.insert(0, environment::git_trusts_checkout());
            script.env.extend(output.chain(environment::variables(&container.env)));
            script.env.extend(launcher.passing(&script.env));
        }
        script
    }

    /// Returns the command that runs `script`, timed from inside the container if `is_timed`.
    fn command(&self, script: &Script, is_timed: bool) -> String {
        let wrapper = self.container.as_ref().map(|(container, _)| entrypoint(container)).unwrap_or_default();
        let stopwatch =
            if is_timed { stopwatch::command(&self.reach, &self.record.to_string_lossy()) } else { Vec::new() };
        command_line(&[wrapper, stopwatch, self.reach.shell(script)].concat())
    }
}

#[async_trait::async_trait]
impl Executor for InAllocation {
    async fn execute(&self, script: &Script, log: &Log, stop: &CancellationToken) -> Result<ScriptEnd> {
        let launch = if script.is_measured { self.launch } else { Launch::Once };
        let text = match (launch, &self.container) {
            (Launch::Suite, _) | (Launch::Once, None) => script.text.clone(),
            (Launch::EachTask, _) => {
                format!("exec \"$BENCH_SRUN\" --kill-on-bad-exit=1 {}", self.command(script, false))
            }
            (Launch::Once, Some((_, launcher))) => {
                format!("exec {} {}", launcher.once, self.command(script, script.is_measured))
            }
        };
        let end = self.host.execute(&self.passing_variables(Script { text, ..script.clone() }), log, stop).await;
        if let Some(cleanup) = self.ior_cleanup.as_ref().filter(|_| script.is_measured) {
            cleanup.is_needed.store(!matches!(end, Ok(ScriptEnd::Exited(0, _))), Ordering::Relaxed);
        }
        let end = end?;
        match (launch, end) {
            (Launch::Once, ScriptEnd::Exited(code, _)) if script.is_measured && self.container.is_some() => {
                stopwatch::end_of(code, &self.record)
            }
            // The tasks are not our children, so the processor time and memory that we saw are their launcher's.
            (Launch::EachTask | Launch::Suite, ScriptEnd::Exited(code, Usage { seconds, .. })) => {
                Ok(ScriptEnd::Exited(code, Usage { seconds, ..Usage::default() }))
            }
            _ => Ok(end),
        }
    }
}

/// Returns what removes the data of the `ior` suite, if `definition` is that.
fn ior_cleanup(allocation: &Allocation, definition: &Definition, folders: &Folders) -> Result<Option<Cleanup>> {
    let Some(suite) = definition.suite.as_ref().filter(|suite| suite.name == Name::Ior) else { return Ok(None) };
    let storage = suites::storage(suite);
    let mut script = "rm -f --".to_owned();
    let name = format!("bench-ior-{}", actions::variable("SLURM_JOB_ID").unwrap_or_default());
    for folder in &storage {
        let mut path = folders.workdir.join(&*folder.path).join(&name);
        if let Some(container) = &definition.container {
            path = container::node_path(container, folders, &path)?;
        }
        // With a file for each task, IOR adds the task's number.
        script += &format!(" {0} {0}.*", quote(&path.to_string_lossy()));
    }
    let has_others = allocation.shape.is_some_and(|shape| shape.nodes > 1);
    let nodes = if has_others && storage.iter().any(|folder| folder.local) { Nodes::All } else { Nodes::This };
    let cleanup = Cleanup::new(format!("IOR's data ({name}*)"), &script, nodes, &allocation.settings);
    cleanup.is_needed.store(false, Ordering::Relaxed);
    Ok(Some(cleanup))
}

/// Writes the script for which `BENCH_SRUN [--FLAG…] COMMAND…` is `srun`, with the tasks in the container if there is one.
fn write_srun(path: &std::path::Path, launcher: Option<&ContainerLauncher>) -> Result<()> {
    let srun = quote(&slurm::require("srun")?.to_string_lossy());
    let entering = launcher.map_or("", |launcher| &launcher.for_srun);
    let script = format!(
        "#!/usr/bin/env bash\nflags=()\nwhile [[ $1 == --* ]]; do flags+=(\"$1\") && shift; done\nexec {srun} \"${{flags[@]}}\" {entering} \"$@\"\n"
    );
    files::write(path, script)?;
    Ok(fs::set_permissions(path, fs::Permissions::from_mode(0o755))?)
}
