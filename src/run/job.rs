//! What the benchmarks of one job share, and the name by which `cancel` finds what it started.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::{
    base::BaseCheckout, environment::Inherited, interrupt, scratch::Scratch, shared::Inventory,
    slurm::inside::Allocation,
};
use crate::{
    clients::{
        actions::{self, Actions},
        docker::Engine,
        git::Git,
    },
    history::{Past, Store},
    model::{plan::MatrixEntry, result::BenchResult, text},
    plan::ResolvedPlan,
};

/// The label on a job's containers; its value is the [`JobId`].
pub const LABEL: &str = "bench-action.job";

/// The same in every step of a job, and different in its siblings, which share a run and may share a host.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobId(String);

impl JobId {
    pub fn new(actions: Option<&Actions>, entry: Option<&MatrixEntry>, root: &Path) -> Self {
        let run = actions.map(|actions| (&actions.repository, actions.workflow));
        let job = match entry {
            Some(entry) => format!("{} {}", entry.id, entry.details),
            // A runner does one job at a time.
            None => format!("{:?} {}", ["GITHUB_JOB", "RUNNER_NAME"].map(actions::variable), root.display()),
        };
        Self(text::short_hash(serde_json::json!([run, job]).to_string(), 16))
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

pub struct Job<'a> {
    pub id: JobId,
    /// git in the user's repository.
    pub git: &'a Git,
    pub actions: Option<&'a Actions>,
    pub resolved: &'a ResolvedPlan,
    /// The head's checkout.
    pub root: PathBuf,
    /// The results folder.
    pub output: PathBuf,
    pub scratch: Scratch,
    pub inherited: Inherited,
    /// The fields that all its results have in common.
    pub blank: BenchResult,
    pub stop: CancellationToken,
    /// Follows `stop` by a few seconds.
    pub stop_teardown: CancellationToken,
    /// Slurm jobs are submitted, and left for `collect`.
    pub detach: bool,
    /// The Slurm job that this is running in.
    pub allocation: Option<&'a Allocation>,
    /// What the latest measurement was screened against.
    pub(super) screened: std::sync::Mutex<Option<Past>>,
    pub(super) store: std::sync::OnceLock<Result<Store>>,
    pub(super) engine: OnceCell<Engine>,
    pub(super) shared: std::sync::OnceLock<Inventory>,
    pub(super) base: std::sync::OnceLock<Result<BaseCheckout, String>>,
}

impl<'a> Job<'a> {
    /// A job in `git`'s folder, outside any workflow, whose scripts inherit nothing.
    pub fn new(id: JobId, git: &'a Git, resolved: &'a ResolvedPlan, scratch: Scratch, stop: CancellationToken) -> Self {
        Self {
            id,
            git,
            actions: None,
            resolved,
            root: git.folder().to_owned(),
            output: scratch.path().to_owned(),
            scratch,
            inherited: Inherited::default(),
            blank: BenchResult::default(),
            stop_teardown: interrupt::later(&stop),
            stop,
            detach: false,
            allocation: None,
            screened: Default::default(),
            store: Default::default(),
            engine: Default::default(),
            shared: Default::default(),
            base: Default::default(),
        }
    }

    pub async fn engine(&self) -> Result<&Engine> {
        let login = || self.resolved.project.image.as_ref().and_then(|image| image.login());
        self.engine.get_or_try_init(async || Ok(Engine { login: login(), ..Engine::connect().await? })).await
    }

    /// What the head has for the base, as it was on first use.
    pub fn shared(&self) -> &Inventory {
        let paired = self.resolved.benchmarks.iter().filter(|benchmark| benchmark.definition.may_pair());
        self.shared.get_or_init(|| Inventory::take(&self.git.at(&self.root), paired))
    }

    /// The base's checkout, made on first use. `None` without a base.
    pub fn base(&self) -> Option<Result<&BaseCheckout, &String>> {
        let commit = self.resolved.plan.base.as_ref()?;
        let check_out = || {
            BaseCheckout::make(self.git, commit, self.scratch.path().join("base")).map_err(|error| format!("{error:#}"))
        };
        Some(self.base.get_or_init(check_out).as_ref())
    }
}
