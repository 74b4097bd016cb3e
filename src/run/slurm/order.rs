//! What the submitting side and the job tell each other, through files in a folder that both can see.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::suites::Shape;
use crate::{
    clients::files,
    config::{load, remote::Fetched, tree::Tree},
    model::{plan::Plan, result::BenchResult},
    plan::ResolvedPlan,
    run::{job::JobId, question::Question},
};

/// One benchmark to measure. It holds no credential.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Order {
    /// The release that wrote it.
    pub release: String,
    pub job: JobId,
    /// The head's checkout.
    pub root: PathBuf,
    /// Whether the job's folder has the base's checkout, or why that failed.
    pub base: Option<Result<(), String>>,
    pub base_branch: Option<String>,
    /// Only its commits, pull request and overrides.
    pub plan: Plan,
    /// The benchmark's file, if it came from a URL, which the nodes may not reach.
    pub fetched: Option<String>,
    /// The benchmark's, as it was planned.
    pub digests: BTreeMap<String, String>,
    /// The names of both sides' secrets, which are in the job's environment.
    pub secrets: Vec<String>,
    pub shape: Option<Shape>,
    /// What is known of the result beforehand.
    pub result: BenchResult,
    pub has_history: bool,
    pub is_detached: bool,
}

/// The job's last word.
#[derive(Debug, Serialize, Deserialize)]
pub struct Delivery {
    pub result: BenchResult,
    /// An outside service was to blame for a failure.
    pub is_outside: bool,
    /// What history has still to say about the result.
    pub unanswered: Option<Question>,
}

impl Order {
    /// The plan of this one benchmark, read again from the checkout.
    pub fn resolved(&self) -> Result<ResolvedPlan> {
        let config = &self.result.config;
        let mut fetched = Fetched::default();
        self.fetched.iter().for_each(|text| fetched.insert(config, text.as_bytes()));
        let tree = Tree::Folder(self.root.clone()).with(fetched);
        let loaded = load::load(&tree, std::slice::from_ref(config), &self.plan.overrides)
            .with_context(|| format!("cannot read {config} again for the job"))?;
        let benchmarks: Vec<_> = loaded.benchmarks.into_iter().filter(|found| found.id == self.result.id).collect();
        ensure!(
            benchmarks.first().is_some_and(|benchmark| benchmark.digests == self.digests),
            "{config} changed while the job was waiting; run it again, or use `--detach`, which takes a copy"
        );
        Ok(ResolvedPlan {
            plan: self.plan.clone(),
            project: loaded.project,
            benchmarks,
            base_branch: self.base_branch.clone(),
            head_is_a_commit: false,
        })
    }
}

/// One Slurm job's folder.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct JobFolder(pub PathBuf);

impl JobFolder {
    pub fn script(&self) -> PathBuf {
        self.0.join("job.sh")
    }

    /// Our own program, which the job runs.
    pub fn program(&self) -> PathBuf {
        self.0.join("bench-action")
    }

    pub fn order(&self) -> PathBuf {
        self.0.join("order.json")
    }

    /// The head's checkout, where it is copied. Its name is as long as the base's.
    pub fn head(&self) -> PathBuf {
        self.0.join("head")
    }

    pub fn base(&self) -> PathBuf {
        self.0.join("base")
    }

    /// It changes as long as someone waits for the job.
    pub fn pulse(&self) -> PathBuf {
        self.0.join("pulse")
    }

    /// A [`Question`] with a result to hold against history, and the same result afterwards.
    pub fn exchange(&self) -> [PathBuf; 2] {
        ["question.json", "answer.json"].map(|name| self.0.join(name))
    }

    /// All that the job prints, masked.
    pub fn log(&self) -> PathBuf {
        self.0.join("slurm.log")
    }

    /// The job's own results folder.
    pub fn results(&self) -> PathBuf {
        self.0.join("results")
    }

    pub fn delivery(&self) -> PathBuf {
        self.0.join("delivery.json")
    }

    /// NFS remembers for a while that a file was missing, unless its folder is opened again.
    pub fn refresh(&self) {
        let _ = fs::read_dir(&self.0).map(|mut entries| entries.next());
    }
}

pub fn write(path: &Path, message: &impl Serialize) -> Result<()> {
    files::write(path, serde_json::to_vec(message)?)
}

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let attempt = || anyhow::Ok(serde_json::from_slice(&fs::read(path)?)?);
    attempt().with_context(|| format!("cannot read {}", path.display()))
}
