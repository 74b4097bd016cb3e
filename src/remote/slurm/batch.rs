//! What is handed to `sbatch`: the script, and the job's variables.

use std::{ffi::OsString, path::Path, time::Duration};

use anyhow::{Result, ensure};
use nix::unistd::{Uid, User};

use crate::{
    clients::{
        console,
        slurm::{self, Cluster, Partition},
    },
    config::{benchmark::Benchmark, slurm::Slurm},
    model::duration::HumanDuration,
    remote::job_folder::JobFolder,
    run::{
        environment::Inherited,
        executor::quote,
        job_id::JobId,
        srun::suites::{self, Shape},
    },
};

/// Added to the time limit for what is no script: getting an image, copying artifacts.
const TIME_MARGIN: Duration = Duration::from_secs(10 * 60);

/// What a job needs of our environment to find programs, Slurm and environment modules.
/// Which modules are loaded is not among it: their variables stay behind, so `module load` must set them again.
const PASSED: [&str; 6] = ["PATH", "LD_LIBRARY_PATH", "LANG", "TZ", "SLURM_CONF", "SLURM_CONF_SERVER"];
const PASSED_PREFIXES: [&str; 6] =
    ["MODULEPATH", "MODULES", "LMOD_", "BASH_FUNC_module", "BASH_FUNC__module", "BASH_FUNC_ml%"];

/// What a node needs to pull an image. Programs differ in the case that they want a proxy's variables in.
const PROXY_VARIABLES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];
const PULL_PREFIXES: [&str; 5] = ["APPTAINER_", "SINGULARITY_", "ENROOT_", "SSL_CERT_", "CURL_CA_BUNDLE"];

/// One benchmark's request for nodes.
pub struct Batch {
    pub name: String,
    pub settings: Slurm,
    /// Only for a suite.
    pub shape: Option<Shape>,
    pub time_limit: HumanDuration,
    pub queue_limit: HumanDuration,
}

/// What is known of a run before its job is made.
#[derive(Debug, Clone, Copy, Default)]
pub struct Mode {
    pub has_base: bool,
    pub is_detached: bool,
    pub is_dry: bool,
    /// What a task takes beyond the benchmark's own time.
    pub extra_time: Duration,
}

/// Returns how the names of one job's Slurm jobs end.
pub fn name_suffix(job: &JobId) -> String {
    format!("-{job}")
}

impl Batch {
    pub async fn plan(job: &JobId, benchmark: &Benchmark, settings: &Slurm, mode: Mode) -> Result<Self> {
        let suite = benchmark.definition.suite.as_ref().map(|suite| suite.name);
        let is_fully_specified = suite.is_none_or(|suite| Shape::is_fully_specified(suite, settings));
        let partition = match mode.is_dry && is_fully_specified && !slurm::is_configured() {
            true => Ok(Partition::default()),
            false => Cluster::default().partition(settings.partition.as_ref().map(|name| &*name.0)).await,
        };
        let partition = match partition {
            Ok(partition) => {
                ensure!(
                    is_fully_specified || !partition.nodes.is_empty(),
                    "the partition has no node that can take a job; check `slurm.partition` against `sinfo`"
                );
                partition
            }
            // If Slurm is really out of reach, `sbatch` will say so.
            Err(_) if is_fully_specified => Partition::default(),
            Err(error) if mode.is_dry => {
                console::warning(format!("only what the file says of the cluster counts: {error:#}"));
                Partition::default()
            }
            Err(error) => return Err(error.context("cannot ask Slurm for the partition's shape")),
        };
        let shape = suite.map(|suite| Shape::of(suite, settings, &partition.nodes)).transpose()?;
        // Found now rather than after the queue.
        shape.map(|shape| suites::expand(benchmark.clone(), &shape)).transpose()?;
        let needed = benchmark.max_duration(mode.has_base).saturating_add(mode.extra_time).saturating_add(TIME_MARGIN);
        Ok(Self {
            name: format!("bench-{:.40}{}", benchmark.id, name_suffix(job)),
            settings: shape.map_or_else(|| settings.clone(), |shape| shape.asked_with(settings)),
            shape,
            // Beyond the partition's limit, a job would wait for ever.
            time_limit: settings
                .time_limit
                .unwrap_or(HumanDuration(needed.min(partition.time_limit.unwrap_or(needed)))),
            queue_limit: settings.queue_limit(mode.is_detached),
        })
    }

    pub fn script(&self, folder: &JobFolder) -> String {
        let directives: String =
            self.flags(folder).iter().map(|flag| format!("#SBATCH {}\n", directive(flag))).collect();
        let program = self.settings.program.as_ref().map_or_else(|| folder.program(), |path| path.0.clone().into());
        let [program, folder] = [&program, &folder.0].map(|path| quote(&path.to_string_lossy()));
        // The user who submitted must be able to read and remove what the job's user writes.
        let umask = if self.settings.user.is_some() { "umask 007\n" } else { "" };
        let cpus = self.cpus_per_task().map(|cpus| format!(" SRUN_CPUS_PER_TASK={cpus}")).unwrap_or_default();
        let start = format!("{program} --version >/dev/null || exit 126\nexec {program} internal slurm-job {folder}");
        // Debian's `sh` drops exported functions, and `module` is one.
        format!("#!/usr/bin/env bash\n{directives}\n{umask}export SLURM_EXPORT_ENV=ALL{cpus}\n{start}\n")
    }

    /// Returns the setting, or else each task's share of a node.
    fn cpus_per_task(&self) -> Option<u32> {
        let settings = &self.settings;
        let tasks = settings.tasks_on_each(settings.nodes.map_or(1, u32::from)).unwrap_or(1);
        settings.cpus_per_task.map(u32::from).or(settings.cpus_per_node.map(|cpus| (cpus.get() / tasks).max(1)))
    }

    fn flags(&self, folder: &JobFolder) -> Vec<String> {
        fn valued(name: &str, value: Option<impl std::fmt::Display>) -> Option<String> {
            value.map(|value| format!("--{name}={value}"))
        }
        let settings = &self.settings;
        let minutes = |span: HumanDuration| span.0.as_secs().div_ceil(60).max(1);
        let is_exclusive = settings.exclusive == Some(true);
        let gpu_type = settings.gpu_type.as_ref().map(|kind| format!("{}:", kind.0)).unwrap_or_default();
        // 0 is all of a node's.
        let all_memory = (is_exclusive && self.shape.is_some()).then(|| "0".to_owned());
        let flags = [
            valued("job-name", Some(&self.name)),
            valued("partition", settings.partition.as_ref().map(|name| &name.0)),
            valued("account", settings.account.as_ref().map(|name| &name.0)),
            valued("qos", settings.qos.as_ref().map(|name| &name.0)),
            valued("nodes", settings.nodes),
            valued("ntasks", settings.tasks),
            valued("ntasks-per-node", settings.tasks_per_node),
            valued("cpus-per-task", self.cpus_per_task()),
            valued(
                "gpus-per-node",
                settings.gpus_per_node.filter(|gpus| *gpus > 0).map(|gpus| format!("{gpu_type}{gpus}")),
            ),
            valued("mem", settings.memory_per_node.map(|memory| format!("{}M", memory.0)).or(all_memory)),
            is_exclusive.then(|| "--exclusive".to_owned()),
            valued("time", Some(minutes(self.time_limit))),
            // Slurm drops a job that can no longer end by then, which limits the wait even if nobody is watching.
            Some(format!("--deadline=now+{}minutes", minutes(self.queue_limit) + minutes(self.time_limit) + 1)),
            valued("chdir", Some(folder.0.display())),
            valued("output", Path::file_name(&folder.log()).map(|name| name.display())),
            Some("--no-requeue".to_owned()),
        ];
        let own = settings.flags.iter().flatten().map(|flag| flag.0.clone());
        flags.into_iter().flatten().chain(own).collect()
    }
}

/// Quotes `flag` as one word of an `#SBATCH` line. No flag has a line break: the settings refuse them.
fn directive(flag: &str) -> String {
    match flag.split_once('=') {
        Some((name, value)) if value.contains(|letter: char| letter.is_whitespace() || r#""'\#"#.contains(letter)) => {
            format!("{name}=\"{}\"", value.replace('\\', r"\\").replace('"', "\\\""))
        }
        _ => flag.to_owned(),
    }
}

/// Returns what the job starts with, besides its secrets.
pub fn variables(inherited: &Inherited, other_user: Option<&User>) -> Vec<(OsString, OsString)> {
    let is_passed = |(name, _): &&(OsString, OsString)| {
        let name = &*name.to_string_lossy();
        PASSED.contains(&name)
            || PROXY_VARIABLES.iter().any(|proxy| name.eq_ignore_ascii_case(proxy))
            || PASSED_PREFIXES.iter().chain(&PULL_PREFIXES).any(|prefix| name.starts_with(prefix))
    };
    let mut variables: Vec<_> = inherited.0.iter().filter(is_passed).cloned().collect();
    let home = other_user.map(|user| user.dir.clone()).or_else(std::env::home_dir);
    variables.extend(home.map(|home| ("HOME".into(), home.into())));
    if let Some(user) = other_user.cloned().or_else(|| User::from_uid(Uid::effective()).ok().flatten()) {
        variables.extend(["USER", "LOGNAME"].map(|name| (name.into(), (&user.name).into())));
    }
    variables
}
