//! Where a job gets the recorded runs that it compares with.

use std::cell::OnceCell;

use anyhow::{Result, anyhow};

use super::Request;
use crate::{
    clients::{actions::Actions, git::Git},
    config::history::History,
    history::{Past, Snapshot, Store},
    judge::Records,
    model::{metric::Metric, result::BenchResult},
    remote::spec::CarriedHistory,
};

pub trait Baselines {
    /// Whether history is to be looked at unasked.
    fn is_at_hand(&self) -> bool;

    /// Returns `None` if there is no branch to compare with.
    fn past(&self, result: &BenchResult) -> Result<Option<Past>>;

    /// Returns the recorded values of `metrics`. The error is a warning for `result`.
    fn records(&self, result: &BenchResult, metrics: &[Metric]) -> Result<Option<Records>, String> {
        match self.past(result) {
            Ok(past) => Ok(past.map(|past| past.records_for(metrics))),
            Err(error) => Err(format!("history could not be read, so nothing was compared with it: {error:#}")),
        }
    }
}

/// The history branch. It is opened once, so that a job's benchmarks share the fetches.
pub struct StoredBaselines<'a> {
    git: &'a Git,
    actions: Option<&'a Actions>,
    settings: &'a History,
    branch: Option<&'a str>,
    base: Option<&'a str>,
    store: OnceCell<Result<Store>>,
}

impl<'a> StoredBaselines<'a> {
    /// Takes the runs that were recorded on `branch`, up to the commit `base`.
    pub fn new(
        git: &'a Git,
        actions: Option<&'a Actions>,
        settings: &'a History,
        branch: Option<&'a str>,
        base: Option<&'a str>,
    ) -> Self {
        Self { git, actions, settings, branch: branch.or(settings.baseline()), base, store: OnceCell::new() }
    }

    pub fn of(request: &Request<'a>) -> Self {
        let Request { git, actions, resolved, .. } = *request;
        let (branch, base) = (resolved.base_branch.as_deref(), resolved.plan.base.as_deref());
        Self::new(git, actions, &resolved.project.history, branch, base)
    }

    /// Returns what a job on another machine takes along.
    pub fn snapshot(&self, result: &BenchResult) -> CarriedHistory {
        let read = |branch| self.store()?.snapshot(result, branch, self.base);
        self.branch.map(read).transpose().map_err(|error| format!("{error:#}"))
    }

    fn store(&self) -> Result<&Store> {
        let open = || Store::open(self.git, self.settings, self.actions.map(|actions| actions.server_url.as_str()));
        self.store.get_or_init(open).as_ref().map_err(|error| anyhow!("{error:#}"))
    }
}

impl Baselines for StoredBaselines<'_> {
    /// A plain run on a laptop does not go to the network.
    fn is_at_hand(&self) -> bool {
        let is_in = |place: &&str| self.git.commit(&format!("refs/{place}/{}", self.settings.branch())).is_some();
        self.actions.is_some() || self.base.is_some() || ["heads", "remotes/origin"].iter().any(is_in)
    }

    fn past(&self, result: &BenchResult) -> Result<Option<Past>> {
        self.branch.map(|branch| self.store()?.past(result, branch, self.base)).transpose()
    }
}

/// The records that came with a remote job.
pub struct CarriedBaselines {
    pub history: Result<Option<Snapshot>, String>,
    pub is_at_hand: bool,
}

impl Baselines for CarriedBaselines {
    fn is_at_hand(&self) -> bool {
        self.is_at_hand
    }

    fn past(&self, result: &BenchResult) -> Result<Option<Past>> {
        let snapshot = self.history.as_ref().map_err(|why| anyhow!("{why}"))?;
        Ok(snapshot.as_ref().map(|snapshot| snapshot.past(result)))
    }
}
