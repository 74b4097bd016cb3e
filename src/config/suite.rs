//! The `suite` key: a complete benchmark of a cluster, in place of `run`.

use std::num::{NonZeroU16, NonZeroU32};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    slurm::Word,
    values::{Size, Text},
};
use crate::model::{
    duration::HumanDuration,
    shorthand::{List, Short, Shorthand},
};

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Suite {
    /// Which suite.
    pub name: Name,
    /// The tool's name or path, if it is not the usual one. For `osu`, the folder of its programs.
    pub program: Option<Text>,
    /// Further arguments for the tool, one word an item.
    #[serde(default)]
    pub arguments: List<Text>,
    /// What starts MPI's tasks. By default `mpirun`, unless there is none, or a `container` or a `ucx-affinity`.
    pub launcher: Option<Launcher>,
    /// `srun --mpi`. By default `pmix`, if it works there.
    pub mpi: Option<Word>,
    /// Sets `NCCL_DEBUG=TRACE`.
    #[serde(default)]
    pub trace: bool,
    /// Has Open MPI use UCX, and NCCL InfiniBand. The other two `ucx` keys imply it.
    #[serde(default)]
    pub ucx: bool,
    /// Each node's `UCX_NET_DEVICES`, in the nodes' order: a list, or one text with `|` between them.
    #[serde(default)]
    pub ucx_affinity: List<Text>,
    /// `UCX_TLS`
    pub ucx_transport: Option<Text>,
    /// For `hpl`: the share of memory that the matrix fills. The default is 25%.
    pub memory: Option<Percent>,
    /// For `hpl`: NB. The default is 512.
    pub block_size: Option<NonZeroU32>,
    /// For `ior`: the folders to measure. The default is `workdir`.
    #[serde(default)]
    pub storage: List<Short<Storage>>,
    /// For `ior`: what each node writes, by default `10g`. For `nccl`: the largest message, by default `1g`.
    pub size: Option<Size>,
    /// For `ior`: the size of one transfer. The default is `2m`.
    pub transfer_size: Option<Size>,
    /// For `ior`: how often to write and read. The default is 5.
    pub iterations: Option<NonZeroU32>,
    /// For `network`: how long to send. The default is `10s`.
    pub duration: Option<HumanDuration>,
    /// For `network`: the server's port. By default, one that follows from the job's id.
    pub port: Option<NonZeroU16>,
}

impl Shorthand for Suite {
    const KEY: &'static str = "name";
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "SuiteName")]
pub enum Name {
    /// High-Performance Linpack on all nodes.
    #[default]
    Hpl,
    /// MPI's latency and bandwidth between two nodes, and all-to-all among all.
    Osu,
    /// Storage bandwidth from all nodes.
    Ior,
    /// All-reduce among all GPUs.
    Nccl,
    /// One node's connection to the internet.
    Speedtest,
    /// TCP throughput between two nodes.
    Network,
}

impl Name {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Hpl => "hpl",
            Self::Osu => "osu",
            Self::Ior => "ior",
            Self::Nccl => "nccl",
            Self::Speedtest => "speedtest",
            Self::Network => "network",
        }
    }

    pub fn uses_mpi(self) -> bool {
        !matches!(self, Self::Speedtest | Self::Network)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Launcher {
    /// Slurm's own.
    Srun,
    /// The MPI library's own.
    Mpirun,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Storage {
    /// A folder that exists on every node.
    pub path: Text,
    /// Each node has its own: POSIX with a file for each task, in place of collective MPI-IO on one file.
    #[serde(default)]
    pub local: bool,
}

impl Shorthand for Storage {
    const KEY: &'static str = "path";
}

/// A share of the whole, kept as a fraction.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Percent(pub f64);

impl TryFrom<String> for Percent {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let percent = text.trim().strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
        percent
            .filter(|percent| *percent > 0.0 && *percent <= 100.0)
            .map(|percent| Self(percent / 100.0))
            .ok_or_else(|| format!("`{text}` is not a share above 0% and up to 100%; write it like `25%`"))
    }
}

impl Suite {
    /// Checks that the keys fit together. The error has the first key that does not, and why.
    pub fn check(&self, has_container: bool) -> Result<(), (&'static str, String)> {
        let (name, mpi) = (self.name, self.name.uses_mpi());
        let keys = [
            ("launcher", self.launcher.is_some(), mpi),
            ("mpi", self.mpi.is_some(), mpi),
            ("trace", self.trace, mpi),
            ("ucx", self.ucx, mpi),
            ("ucx-affinity", !self.ucx_affinity.is_empty(), mpi),
            ("ucx-transport", self.ucx_transport.is_some(), mpi),
            ("memory", self.memory.is_some(), name == Name::Hpl),
            ("block-size", self.block_size.is_some(), name == Name::Hpl),
            ("storage", !self.storage.is_empty(), name == Name::Ior),
            ("size", self.size.is_some(), matches!(name, Name::Ior | Name::Nccl)),
            ("transfer-size", self.transfer_size.is_some(), name == Name::Ior),
            ("iterations", self.iterations.is_some(), name == Name::Ior),
            ("duration", self.duration.is_some(), name == Name::Network),
            ("port", self.port.is_some(), name == Name::Network),
        ];
        if let Some((key, ..)) = keys.into_iter().find(|(_, is_given, fits)| *is_given && !fits) {
            return Err((key, format!("`{key}` does not go with the `{}` suite; remove it", name.as_str())));
        }
        if self.launcher == Some(Launcher::Mpirun) && self.needs_srun(has_container) {
            let why = "only `srun` can start tasks with a `container`, `mpi` or `ucx-affinity`; remove `launcher`";
            return Err(("launcher", why.to_owned()));
        }
        let mut seen = std::collections::HashSet::new();
        match self.storage.iter().find(|storage| !seen.insert(&*storage.path)) {
            Some(twice) => Err(("storage", format!("`{}` is listed twice; keep one", twice.path))),
            None => Ok(()),
        }
    }

    pub fn needs_srun(&self, has_container: bool) -> bool {
        has_container || self.mpi.is_some() || !self.ucx_affinity.is_empty()
    }

    pub fn uses_ucx(&self) -> bool {
        self.ucx || self.ucx_transport.is_some() || !self.ucx_affinity.is_empty()
    }

    /// Returns `UCX_NET_DEVICES` for each node.
    pub fn ucx_devices(&self) -> Vec<&str> {
        self.ucx_affinity.iter().flat_map(|item| item.split('|')).map(str::trim).collect()
    }
}
