//! The `slurm` key of a benchmark or a runner.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

use super::values::{AbsolutePath, Text};
use crate::model::{duration::HumanDuration, shorthand::List};

/// What to ask of Slurm. A benchmark's keys replace its runner's, one by one.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Slurm {
    /// By default, the cluster's default partition.
    pub partition: Option<Word>,
    /// The account to charge.
    pub account: Option<Word>,
    /// The quality of service.
    pub qos: Option<Word>,
    /// How many nodes. By default one; a suite takes what it can use of the partition.
    pub nodes: Option<NonZeroU32>,
    /// Tasks on all nodes together.
    pub tasks: Option<NonZeroU32>,
    /// Tasks on each node.
    pub tasks_per_node: Option<NonZeroU32>,
    /// CPUs for each task.
    pub cpus_per_task: Option<NonZeroU32>,
    /// CPUs on each node, which its tasks share out.
    pub cpus_per_node: Option<NonZeroU32>,
    /// GPUs on each node. It may be 0.
    pub gpus_per_node: Option<u32>,
    /// The type of GPU, as the cluster names it.
    pub gpu_type: Option<Word>,
    /// Memory on each node in Slurm's units, such as `250G` or `250000MB`.
    pub memory_per_node: Option<Megabytes>,
    /// Shares its nodes with no other job. By default, only a suite asks for that.
    pub exclusive: Option<bool>,
    /// The user to submit as.
    pub user: Option<Word>,
    /// Further flags for `sbatch`, each like `--constraint=ib`.
    pub flags: Option<List<Flag>>,
    /// The longest wait for nodes. By default an hour, or a day with `--detach`.
    pub queue_timeout: Option<HumanDuration>,
    /// The job's time limit. By default, what its scripts may take, up to the partition's limit.
    pub time_limit: Option<HumanDuration>,
    /// A folder that the nodes share with this machine, outside the checkout. The checkout is copied there.
    pub folder: Option<AbsolutePath>,
    /// What starts a `container`. By default, Pyxis if `srun` has it, or else Apptainer.
    pub runtime: Option<Runtime>,
    /// Starts `run` once for each task, through `srun`, and not just once on the first node.
    pub each_task: Option<bool>,
    /// This release of bench-action built for the nodes, if they cannot run the one that submits.
    pub program: Option<AbsolutePath>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Runtime {
    /// NVIDIA's plugin for `srun`.
    Pyxis,
    /// Apptainer, or Singularity.
    Apptainer,
}

impl Slurm {
    /// Returns `self`, with what it leaves out taken from `below`.
    pub fn over(self, below: Self) -> Self {
        // Each pair says one thing in two ways, so one of `self` replaces both of `below`.
        let tasks = if self.tasks.or(self.tasks_per_node).is_some() { &self } else { &below };
        let cpus = if self.cpus_per_task.or(self.cpus_per_node).is_some() { &self } else { &below };
        Self {
            tasks: tasks.tasks,
            tasks_per_node: tasks.tasks_per_node,
            cpus_per_task: cpus.cpus_per_task,
            cpus_per_node: cpus.cpus_per_node,
            partition: self.partition.or(below.partition),
            account: self.account.or(below.account),
            qos: self.qos.or(below.qos),
            nodes: self.nodes.or(below.nodes),
            gpus_per_node: self.gpus_per_node.or(below.gpus_per_node),
            gpu_type: self.gpu_type.or(below.gpu_type),
            memory_per_node: self.memory_per_node.or(below.memory_per_node),
            exclusive: self.exclusive.or(below.exclusive),
            user: self.user.or(below.user),
            flags: self.flags.or(below.flags),
            queue_timeout: self.queue_timeout.or(below.queue_timeout),
            time_limit: self.time_limit.or(below.time_limit),
            folder: self.folder.or(below.folder),
            runtime: self.runtime.or(below.runtime),
            each_task: self.each_task.or(below.each_task),
            program: self.program.or(below.program),
        }
    }

    /// Returns what a suite sizes itself by. It is part of a suite's workload, so how it is made must never change.
    pub fn shape(&self) -> serde_json::Value {
        let counts = [self.nodes, self.tasks, self.tasks_per_node, self.cpus_per_task, self.cpus_per_node];
        serde_json::json!([counts, self.gpus_per_node, self.memory_per_node.map(|memory| memory.0)])
    }

    /// Returns the longest wait for nodes. A workflow's job idles through it unless the run is detached.
    pub fn queue_limit(&self, is_detached: bool) -> HumanDuration {
        self.queue_timeout.unwrap_or(HumanDuration::minutes(if is_detached { 24 * 60 } else { 60 }))
    }

    /// Returns the tasks on the fullest of `nodes` nodes, if it says.
    pub fn tasks_on_each(&self, nodes: u32) -> Option<u32> {
        self.tasks_per_node.map(u32::from).or(self.tasks.map(|tasks| tasks.get().div_ceil(nodes)))
    }
}

/// A name that Slurm knows.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "Text")]
pub struct Word(pub String);

impl TryFrom<String> for Word {
    type Error = String;

    fn try_from(word: String) -> Result<Self, String> {
        let is_plain = word.chars().all(|letter| letter.is_alphanumeric() || "_.,:/@+-".contains(letter));
        if is_plain && !word.is_empty() && !word.starts_with('-') {
            return Ok(Self(word));
        }
        Err(format!("`{}` is not a name; use letters, digits and `_.,:/@+-`", word.escape_debug()))
    }
}

/// The flags without which a job could not be followed or found, and those that have a key, with the way out.
const RESERVED: [(&[&str], &str); 6] = [
    (&["--time", "--time-min"], "set `time-limit`"),
    (&["--deadline"], "set `queue-timeout`"),
    (&["--export", "--export-file", "--get-user-env"], "use `env` and `secrets`"),
    (&["--uid", "--gid"], "set `user`"),
    (&["--container-image"], "set `container`"),
    (
        &[
            "--job-name",
            "--output",
            "--error",
            "--chdir",
            "--wrap",
            "--array",
            "--wait",
            "--requeue",
            "--quiet",
            "--test-only",
            "--clusters",
        ],
        "remove it",
    ),
];

/// One long flag of `sbatch`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Flag(pub String);

impl TryFrom<String> for Flag {
    type Error = String;

    fn try_from(flag: String) -> Result<Self, String> {
        let name = flag.split('=').next().unwrap_or_default();
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        if !name.strip_prefix("--").is_some_and(is_name) || flag.contains(char::is_control) {
            return Err(format!("`{}` is not one long flag; write each like `--constraint=ib`", flag.escape_debug()));
        }
        match RESERVED.iter().find(|(names, _)| names.contains(&name)) {
            Some((_, help)) => Err(format!("`{name}` cannot be given here; {help}")),
            None => Ok(Self(flag)),
        }
    }
}

/// Memory as Slurm counts it: `1G`, `1GB` and `1024M` are the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Megabytes(pub u64);

impl TryFrom<String> for Megabytes {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let spelled = text.trim().to_uppercase();
        let spelled = spelled.trim_end_matches('B').trim_end_matches('I');
        let scaled = |(unit, scale): (char, f64)| Some(spelled.strip_suffix(unit)?.trim().parse::<f64>().ok()? * scale);
        [('M', 1.0), ('G', 1024.0), ('T', 1024.0 * 1024.0)]
            .into_iter()
            .find_map(scaled)
            .filter(|megabytes| (1.0..1e12).contains(megabytes))
            .map(|megabytes| Self(megabytes as u64))
            .ok_or_else(|| format!("`{text}` is not an amount of memory; write it like `250G` or `250000MB`"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_keeps_its_unit() {
        for (text, megabytes) in [("250G", 256_000), ("250000MB", 250_000), ("128460m", 128_460), ("1.5 TiB", 3 << 19)]
        {
            assert_eq!(Megabytes::try_from(text.to_owned()), Ok(Megabytes(megabytes)), "{text}");
        }
        for text in ["250", "0G", "-1G", "infG", "lots"] {
            assert!(Megabytes::try_from(text.to_owned()).is_err(), "{text}");
        }
    }

    #[test]
    fn a_benchmarks_cpus_replace_its_runners_however_each_counts_them() {
        let runner = Slurm { cpus_per_task: NonZeroU32::new(4), nodes: NonZeroU32::new(2), ..Slurm::default() };
        let own = Slurm { cpus_per_node: NonZeroU32::new(64), ..Slurm::default() };
        assert_eq!(own.clone().over(runner), Slurm { nodes: NonZeroU32::new(2), ..own });
    }
}
