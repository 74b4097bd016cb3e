//! What the benchmarks need of their machines. Only what some file asks for is looked at.

use std::{
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use bollard::models::HostConfig;
use futures_util::future::{LocalBoxFuture, join_all};
use indexmap::{IndexMap, IndexSet};

use super::Check;
use crate::{
    clients::{
        actions,
        docker::Engine,
        slurm::{self, Cluster},
    },
    config::{
        benchmark::Benchmark,
        measure::Measure,
        profile::{Profiler, Tool},
        slurm::Slurm,
    },
    job::{placement::Placement, preflight},
    model::text,
    remote::ssh::Endpoint,
    run::{docker::devices, instructions::hardware},
};

/// All are asked at once, and the noise is still to be measured.
const TIMEOUT: Duration = Duration::from_secs(15);

const VALGRIND: &str = "install it, as with `apt-get install valgrind`";

pub async fn check(benchmarks: &[Benchmark], root: &Path) -> Vec<Check> {
    let mut probes = IndexMap::<String, (LocalBoxFuture<Result<String>>, &str)>::new();
    let mut add = |name: String, advice, probe| _ = probes.entry(name).or_insert((probe, advice));
    for benchmark in benchmarks {
        let (definition, runner) = (&benchmark.definition, &benchmark.runner_name);
        match Placement::of(benchmark) {
            Placement::Ssh(settings) => {
                let endpoint = Endpoint { settings, root };
                add(
                    format!("ssh: {runner}"),
                    "check its `ssh` keys",
                    Box::pin(async move { endpoint.probe(definition.slurm.is_some()).await }),
                );
                continue;
            }
            Placement::Slurm(settings) => {
                let name = settings.partition.as_ref().map_or("slurm".to_owned(), |it| format!("slurm: {}", it.0));
                add(name, "check that `sinfo` works here", Box::pin(partition(settings)));
                continue;
            }
            Placement::Here => {}
        }
        for container in definition.containers() {
            add("engine".to_owned(), "start Docker, or set `DOCKER_HOST`", Box::pin(engine()));
            if !container.devices.is_empty() {
                let attach = async {
                    devices::attach(&mut HostConfig::default(), &container.devices).map(|()| "they are here".to_owned())
                };
                add(format!("devices: {}", benchmark.title()), "check the driver", Box::pin(attach));
            }
        }
        // A runner's `setup` may install anything, and a container has its own.
        if benchmark.runner.setup.is_none() && !benchmark.runner.requires.is_empty() {
            let find = async {
                preflight::check_programs(root, &benchmark.runner.requires).map(|()| "they are here".to_owned())
            };
            add(format!("programs: {runner}"), "", Box::pin(find));
        }
        if definition.container.is_none() {
            let profiles = |tool| benchmark.cases.iter().any(|case| case.profile == Some(Profiler::BuiltIn(tool)));
            if profiles(Tool::Perf) {
                let advice = "install perf, and run `sysctl kernel.perf_event_paranoid=2`";
                add("perf".to_owned(), advice, Box::pin(works("perf", &["record", "-ecpu-clock:u", "-o-", "true"])));
            }
            if profiles(Tool::Callgrind) || definition.measure == Measure::Instructions && !hardware::is_available() {
                add("valgrind".to_owned(), VALGRIND, Box::pin(works("valgrind", &["--version"])));
            }
        }
    }
    let in_time = async |(name, (probe, advice)): (String, (LocalBoxFuture<Result<String>>, &str))| {
        let outcome = tokio::time::timeout(TIMEOUT, probe).await;
        Check::of(name, outcome.unwrap_or_else(|_| Err(anyhow!("there was no answer in {} s", TIMEOUT.as_secs()))))
            .or_advise(advice)
    };
    let mut checks = join_all(probes.into_iter().map(in_time)).await;
    checks.extend(secrets(benchmarks));
    checks
}

async fn engine() -> Result<String> {
    let version = Engine::connect().await?.api.version().await?;
    Ok(format!("version {}", version.version.unwrap_or_default()))
}

async fn partition(settings: &Slurm) -> Result<String> {
    ["sbatch", "scontrol", "scancel"].into_iter().try_for_each(|program| slurm::require(program).map(drop))?;
    let nodes = Cluster::default().partition(settings.partition.as_ref().map(|name| &*name.0)).await?.nodes;
    ensure!(!nodes.is_empty(), "no node can take a job; check `slurm.partition` against `sinfo`");
    Ok(format!("{} can take jobs", text::count(nodes.len(), "node")))
}

async fn works(program: &str, arguments: &[&str]) -> Result<String> {
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let status =
        tokio::process::Command::from(command).kill_on_drop(true).status().await.context("it is not installed")?;
    ensure!(status.success(), "it is installed, and does not work");
    Ok("it works".to_owned())
}

fn secrets(benchmarks: &[Benchmark]) -> Option<Check> {
    let names =
        IndexSet::<&str>::from_iter(benchmarks.iter().flat_map(|it| &it.definition.secrets).map(|name| &**name));
    let unset = Vec::from_iter(names.iter().filter(|name| actions::variable(name).is_none()));
    let outcome = match unset.is_empty() {
        true => Ok("all are set".to_owned()),
        false => Err(anyhow!("not set: {}; export each, or give it to the step under `env`", text::quoted_list(unset))),
    };
    (!names.is_empty()).then(|| Check::of("secrets", outcome))
}
