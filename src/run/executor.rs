//! The interface of whatever executes scripts, and what it is given.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::{environment::Variables, log::Log};
use crate::{clients::files, judge::CpuUse, model::text};

/// A longer script is read from a file. Linux allows an argument 128 KiB, and each wrapper's quoting adds to it.
const MAX_INLINE_BYTES: usize = 16 << 10;

#[async_trait::async_trait]
pub trait Executor: Send + Sync {
    /// Runs `script` until it exits or `stop` is cancelled, which ends all that it started.
    ///
    /// For a service, it cancels `stop` itself as soon as that has exited, and ends its workers afterwards.
    async fn execute(&self, script: &Script, log: &Log, stop: &CancellationToken) -> Result<ScriptEnd>;

    /// Whether something other than the running service `script` surely listens on the loopback's `port`.
    async fn has_stranger_on(&self, _port: u16, _script: &Script) -> bool {
        false
    }
}

/// How a service is stopped.
#[derive(Debug, Clone)]
pub struct Shutdown {
    /// Between SIGTERM and SIGKILL.
    pub timeout: Duration,
    /// Cancelled with the job, which has no time for a long wait.
    pub hurry: CancellationToken,
}

#[derive(Debug, Clone)]
pub struct Script {
    /// Its key in the benchmark file, by which the shell's messages call it.
    pub name: &'static str,
    pub text: String,
    pub env: Variables,
    /// What it leaves running is ended with it, so as not to disturb the next measurement.
    pub is_measured: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ScriptEnd {
    /// With the shell's convention of 128 plus the number of a fatal signal.
    Exited(i32, Usage),
    Stopped,
}

/// What a script and the processes that it waited for used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub seconds: f64,
    pub cpu_seconds: Option<f64>,
    /// Ready to run, with no CPU to run on.
    pub cpu_wait_seconds: Option<f64>,
    /// Of the largest single process.
    pub peak_bytes: Option<u64>,
}

/// One side's folders, as we see them.
#[derive(Debug, Clone)]
pub struct Folders {
    /// The checkout.
    pub root: PathBuf,
    /// Where scripts start.
    pub workdir: PathBuf,
    /// `BENCH_OUTPUT`
    pub output: PathBuf,
    /// Where its logs and artifacts are kept.
    pub kept: PathBuf,
    /// Its own, and thrown away.
    pub scratch: PathBuf,
}

impl Script {
    /// Returns the arguments that make bash run it.
    pub fn bash_arguments(&self) -> [&str; 6] {
        ["-e", "-o", "pipefail", "-c", &self.text, self.name]
    }

    /// Returns it, or if it is long one that reads it from a file in `folder`, which its executor sees as `seen_as`.
    pub fn within_limits(&self, folder: &Path, seen_as: &Path) -> Result<Self> {
        if self.text.len() <= MAX_INLINE_BYTES {
            return Ok(self.clone());
        }
        let name = format!("script-{}", text::short_hash(&self.text, 16));
        if !folder.join(&name).exists() {
            files::write(&folder.join(&name), &self.text)?;
        }
        Ok(Self { text: format!(". {}", quote(&seen_as.join(name).to_string_lossy())), ..self.clone() })
    }
}

impl Usage {
    pub fn cpu_use(self) -> Option<CpuUse> {
        let running = self.cpu_seconds.filter(|running| *running > 0.0 && self.seconds > 0.0)?;
        Some(CpuUse { elapsed: self.seconds, running, waiting: self.cpu_wait_seconds })
    }
}

impl Folders {
    /// Resolves a path as scripts would from `workdir`, provided that it stays in the checkout.
    pub fn resolve(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        files::resolve_inside(&self.root, &self.workdir.strip_prefix(&self.root)?.join(path))
    }

    /// Resolves the source of a relative mount, and makes that folder if it is missing.
    pub fn mount_source(&self, source: &str) -> Result<PathBuf> {
        let path = self.resolve(source)?;
        if !path.exists() {
            fs::create_dir_all(&path).with_context(|| format!("cannot make the folder `{source}` to mount"))?;
        }
        Ok(path)
    }
}

/// Returns the text that makes a shell run `words` as they are.
pub fn command_line(words: &[String]) -> String {
    words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}

/// Quotes `word` as one word for a shell, whatever is in it. A NUL, which no argument can hold, ends it.
pub fn quote(word: &str) -> String {
    shlex::try_quote(word.split('\0').next().unwrap_or_default()).unwrap_or_default().into_owned()
}
