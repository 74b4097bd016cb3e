//! Scripts in a container that stays up from `setup` to `teardown`.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use bollard::models::{ContainerCreateBody, ExecConfig};
use tokio_util::sync::CancellationToken;

use super::{Containers, SCRATCH, assignments};
use crate::{
    clients::docker::images::Image,
    config::container::Container,
    run::{
        environment,
        executor::{Executor, Script, ScriptEnd, Usage},
        host::processes::TERM_GRACE_PERIOD,
        log::Log,
        reach::Reach,
        stopwatch,
    },
};

/// A first process that reaps orphans, and that outlives `kill -1`.
pub const IDLE: [&str; 3] = ["sh", "-c", "while :; do sleep 86400; done 2>/dev/null"];

/// Lets what a script starts in the background outlive it: `sh -c OUTLIVE outlive NAME COMMAND…`
const OUTLIVE: &str = include_str!("outlive.sh");

const PROGRAM: &str = "bench-action";
const RECORD: &str = "usage";

pub struct InContainer {
    containers: Containers,
    name: String,
    container: Container,
    pub reach: Reach,
}

/// Returns the words that the `entrypoint` of `container` puts before a script's command.
pub fn entrypoint(container: &Container) -> Vec<String> {
    let mut wrapper: Vec<_> = container.entrypoint.iter().flatten().filter(|word| !word.is_empty()).cloned().collect();
    // An entrypoint that is only a shell is people's way to get past the image's own.
    let is_shell = |word: &String| matches!(word.rsplit('/').next(), Some("sh" | "bash" | "ash" | "dash" | "-c"));
    if wrapper.iter().all(is_shell) {
        wrapper.clear();
    }
    wrapper
}

impl InContainer {
    pub async fn start(containers: &Containers, container: &Container, image: &Image) -> Result<Self> {
        let body = ContainerCreateBody {
            entrypoint: Some(IDLE.map(str::to_owned).to_vec()),
            ..containers.body(container, image)?
        };
        let name = containers.start(body).await.map_err(|error| match format!("{error:#}").contains("\"sh\"") {
            true => anyhow::anyhow!(
                "the image `{}` has no `sh` to run scripts with; use one that has a shell",
                container.image
            ),
            false => error,
        })?;
        containers.note_shell(image);
        let mut this = Self {
            containers: containers.clone(),
            name,
            container: container.clone(),
            reach: Reach { scratch: SCRATCH.into(), ..Reach::default() },
        };
        let copy = containers.folders.scratch.join(PROGRAM);
        let is_copied = std::env::current_exe()
            .is_ok_and(|program| fs::hard_link(&program, &copy).is_ok() || fs::copy(&program, &copy).is_ok());
        let program = format!("{SCRATCH}/{PROGRAM}");
        let can_run = is_copied && this.shell(&format!("{program} --version"), None).await? == 0;
        this.reach.program = can_run.then_some(program);
        this.reach.has_bash = this.shell("command -v bash", None).await? == 0;
        Ok(this)
    }

    async fn shell(&self, text: &str, user: Option<&str>) -> Result<i64> {
        let command = ExecConfig {
            cmd: Some(["sh", "-c", text].map(str::to_owned).to_vec()),
            user: user.map(str::to_owned),
            ..ExecConfig::default()
        };
        self.containers.engine.exec(&self.name, command, |_, _| ()).await
    }

    fn command(&self, script: &Script) -> Vec<String> {
        let around = match script.is_measured {
            true => stopwatch::command(&self.reach, &format!("{SCRATCH}/{RECORD}")),
            false => ["sh", "-c", OUTLIVE, "outlive", &format!("bench-{:016x}", rand::random::<u64>())]
                .map(str::to_owned)
                .to_vec(),
        };
        [entrypoint(&self.container), around, self.reach.shell(script)].concat()
    }

    fn record(&self) -> PathBuf {
        self.containers.folders.scratch.join(RECORD)
    }
}

#[async_trait::async_trait]
impl Executor for InContainer {
    async fn execute(&self, script: &Script, log: &Log, stop: &CancellationToken) -> Result<ScriptEnd> {
        let mut env = [script.env.clone(), environment::variables(&self.container.env)].concat();
        // For the shell's stopwatch, which is no subreaper.
        env.extend(self.reach.program.is_none().then(|| ("BENCH_OWN_CONTAINER".to_owned(), "1".to_owned())));
        let command = ExecConfig {
            cmd: Some(self.command(script)),
            env: Some(assignments(&env).collect()),
            working_dir: Some(self.containers.workdir()),
            ..ExecConfig::default()
        };
        let mut running = std::pin::pin!(
            self.containers.engine.exec(&self.name, command, |channel, bytes| log.write(channel, bytes))
        );
        let Some(code) = stop.run_until_cancelled(&mut running).await else {
            // The container itself stays, for `teardown`. If the engine is gone, removing it will say so.
            let _ = tokio::time::timeout(TERM_GRACE_PERIOD, async {
                tokio::join!(self.shell("kill -TERM -1", Some("0")), running)
            })
            .await;
            let _ = tokio::time::timeout(TERM_GRACE_PERIOD, self.shell("kill -KILL -1", Some("0"))).await;
            stopwatch::take(&self.record());
            return Ok(ScriptEnd::Stopped);
        };
        let code = i32::try_from(code?).context("the engine gave an impossible exit code")?;
        if script.is_measured {
            stopwatch::end_of(code, &self.record())
        } else {
            Ok(ScriptEnd::Exited(code, Usage::default()))
        }
    }
}
