//! What a worker is told, and what it answers.
//!
//! A later release may collect a job, so serialised names stay and a new field needs a default.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::task::Task;
use crate::{
    clients::files,
    config::{benchmark::Benchmark, load, remote::Fetched, tree::Tree},
    history::Snapshot,
    model::{failure::Completed, plan::Plan, result::BenchResult},
    run::{job_id::JobId, srun::suites::Shape},
};

/// One benchmark to measure. It holds no credential.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct JobSpec {
    /// The release that wrote it.
    pub release: String,
    pub job: JobId,
    /// The head's checkout.
    pub root: PathBuf,
    /// Whether the job's folder has the base's checkout, or why that failed.
    pub base: Option<Result<(), String>>,
    /// The files that the base gets from the head, or why they could not be listed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub harness: Option<Result<Vec<String>, String>>,
    pub base_branch: Option<String>,
    /// Only its commits, pull request and overrides.
    pub plan: Plan,
    /// The benchmark's file, if it came from a URL, which the worker may not reach.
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
    #[serde(default)]
    pub is_verbose: bool,
    /// What is to be done in place of a comparison.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<Task>,
}

impl JobSpec {
    /// Reads the benchmark again from the job's checkout.
    pub fn load_benchmark(&self) -> Result<Option<Benchmark>> {
        let config = &self.result.config;
        let mut fetched = Fetched::default();
        self.fetched.iter().for_each(|text| fetched.insert(config, text.as_bytes()));
        let tree = Tree::Folder(self.root.clone()).with(fetched);
        let loaded = load::load(&tree, std::slice::from_ref(config), &self.plan.overrides)
            .with_context(|| format!("cannot read {config} again for the job"))?;
        Ok(loaded.benchmarks.into_iter().find(|found| found.id == self.result.id))
    }
}

/// The records that a job takes along, since it has no token to read them with: none if there is no branch to compare
/// with, or why they could not be read.
pub type CarriedHistory = Result<Option<Snapshot>, String>;

/// What a worker leaves when it ends.
#[derive(Debug, Serialize, Deserialize)]
pub struct JobOutcome {
    pub result: BenchResult,
    #[serde(rename = "is_outside")]
    pub is_service_error: bool,
    /// Only from a worker of the first release, which carried no history.
    #[serde(rename = "unanswered")]
    pub pending_lookup: Option<PendingLookup>,
}

/// What history has still to add to a result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum PendingLookup {
    /// The verdict.
    Screen { base_failed: bool },
    /// Only the recorded values to show.
    Trends,
}

impl From<Completed> for JobOutcome {
    fn from(Completed { result, is_service_error }: Completed) -> Self {
        Self { result, is_service_error, pending_lookup: None }
    }
}

pub fn write(path: &Path, message: &impl Serialize) -> Result<()> {
    files::write(path, serde_json::to_vec(message)?)
}

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let attempt = || anyhow::Ok(serde_json::from_slice(&fs::read(path)?)?);
    attempt().with_context(|| format!("cannot read {}", path.display()))
}
