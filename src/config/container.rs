//! The `container` key of a benchmark or a service.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::values::{AbsolutePath, Env, Size, Text};
use crate::model::{
    shorthand::{List, Shorthand},
    text,
};

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Container {
    /// The image, by tag or digest.
    pub image: String,
    /// When to pull the image.
    #[serde(default)]
    pub pull: Pull,
    /// Environment variables for this container alone.
    #[serde(default)]
    pub env: Env,
    /// `SOURCE:TARGET` or `SOURCE:TARGET:ro`. A relative source is in the repository.
    #[serde(default)]
    pub mounts: List<Mount>,
    /// Folders in the container whose contents outlive the job, such as a model cache.
    #[serde(default)]
    pub caches: List<AbsolutePath>,
    /// `uid`, `uid:gid` or a name. By default, the image's.
    pub user: Option<Text>,
    /// `host`, `bridge`, `none` or a network's name.
    pub network: Option<String>,
    /// The size of `/dev/shm`.
    pub shm: Option<Size>,
    /// A program that each script's shell is started through. By default the image's entrypoint is passed over.
    pub entrypoint: Option<List<String>>,
    /// `nvidia`, `nvidia:2` (a count), `nvidia:device=0,1`, `rocm`, `neuron`, `tpu`, `auto`, CDI names or paths in `/dev`.
    #[serde(default)]
    pub devices: List<Device>,
    /// Gives it every capability and device.
    #[serde(default)]
    pub privileged: bool,
    /// The IPC namespace, such as `host`.
    pub ipc: Option<String>,
    /// Limits by name, each `N`, `SOFT:HARD` or `unlimited`.
    #[serde(default)]
    pub ulimits: IndexMap<String, Ulimit>,
    /// Capabilities to add, such as `SYS_PTRACE`.
    #[serde(default, alias = "cap-add")]
    pub capabilities: List<String>,
}

impl Container {
    /// Checks that it names an image. The error is the way out.
    pub fn check_image(&self) -> Result<(), &'static str> {
        if self.image.trim().is_empty() {
            Err("name an image, or remove `container` to run on the host")
        } else {
            Ok(())
        }
    }
}

impl Shorthand for Container {
    const KEY: &'static str = "image";
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Pull {
    /// Only if the engine lacks it.
    #[default]
    Missing,
    /// Every time, for a tag that moves.
    Always,
    /// Never: it is built here.
    Never,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Mount {
    pub source: String,
    pub target: String,
    pub read_only: bool,
}

impl TryFrom<String> for Mount {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.split(':').collect::<Vec<_>>()[..] {
            [source, target, ref mode @ ..]
                if !source.is_empty() && target.starts_with('/') && matches!(mode, [] | ["ro" | "rw"]) =>
            {
                if !source.starts_with('/') {
                    super::values::RepoPath::try_from(source.to_owned())?;
                }
                Ok(Self { source: source.to_owned(), target: target.to_owned(), read_only: mode == ["ro"] })
            }
            _ => Err(format!("`{text}` is not a mount; write it like `models:/opt/models` or `/data:/data:ro`")),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub enum Device {
    Auto,
    Nvidia(Gpus),
    Rocm,
    Neuron,
    Tpu,
    Cdi(String),
    Path(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Gpus {
    All,
    Count(u16),
    Ids(Vec<String>),
}

impl TryFrom<String> for Device {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if let Some(which) = text.strip_prefix("nvidia:") {
            return Ok(Self::Nvidia(match (which, which.parse()) {
                ("all", _) => Gpus::All,
                (_, Ok(count @ 1..)) => Gpus::Count(count),
                ("" | "device=", _) | (_, Ok(0)) => {
                    return Err(format!("`{text}` asks for no GPU; write `nvidia:device=0` for the first one"));
                }
                _ => Gpus::Ids(which.trim_start_matches("device=").split(',').map(|id| id.trim().to_owned()).collect()),
            }));
        }
        Ok(match text.as_str() {
            "auto" => Self::Auto,
            "nvidia" => Self::Nvidia(Gpus::All),
            "rocm" => Self::Rocm,
            "neuron" => Self::Neuron,
            "tpu" => Self::Tpu,
            path if path.starts_with("/dev/") => Self::Path(text),
            name if name.split_once('=').is_some_and(|(kind, _)| kind.contains('/')) => Self::Cdi(text),
            _ => {
                return Err(format!(
                    "`{text}` is not a kind of device, a CDI name or a path in `/dev`; {}",
                    text::suggest(&text, ["auto", "nvidia", "rocm", "neuron", "tpu"])
                ));
            }
        })
    }
}

/// Soft and hard limits, where -1 is none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "Text")]
#[schemars(with = "Text")]
pub struct Ulimit {
    pub soft: i64,
    pub hard: i64,
}

impl TryFrom<Text> for Ulimit {
    type Error = String;

    fn try_from(text: Text) -> Result<Self, String> {
        let limit = |word: &str| if word == "unlimited" { Some(-1) } else { word.parse().ok() };
        let (soft, hard) = text.split_once(':').unwrap_or((&text, &text));
        limit(soft)
            .zip(limit(hard))
            .map(|(soft, hard)| Self { soft, hard })
            .ok_or_else(|| format!("`{text}` is not a limit; write it like `65536`, `1024:4096` or `unlimited`"))
    }
}
