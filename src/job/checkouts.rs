//! The checkouts that a job measures: the head's, and the base's once it is needed.

use std::{
    cell::OnceCell,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};

use super::{counterpart::Definitions, shared::SharedFiles};
use crate::{
    clients::git::Git,
    config::{benchmark::Benchmark, tree::Tree},
    model::{plan::Plan, text},
    plan::ResolvedPlan,
    run::{Checkout, Role},
};

pub struct Checkouts<'a> {
    git: &'a Git,
    plan: &'a Plan,
    benchmarks: &'a [Benchmark],
    head: PathBuf,
    is_dirty: bool,
    base: PathBuf,
    /// Set once the base has been checked out, or that has failed.
    base_definitions: OnceCell<Result<Definitions, String>>,
    shared: OnceCell<SharedFiles>,
}

impl<'a> Checkouts<'a> {
    /// A head that is not the one checked out, as for a comment's run, gets a checkout of its own in `scratch`.
    pub fn make(git: &'a Git, resolved: &'a ResolvedPlan, scratch: &Path) -> Result<Self> {
        let ResolvedPlan { plan, benchmarks, .. } = resolved;
        let is_dirty = git.is_dirty();
        let is_elsewhere =
            |head: &&String| resolved.head_is_a_commit && (is_dirty || git.commit("HEAD").as_ref() != Some(head));
        let Some(commit) = plan.head.as_ref().filter(|head| !benchmarks.is_empty() && is_elsewhere(head)) else {
            let in_place = Self::at(git, plan, benchmarks, git.folder().canonicalize()?, scratch.join("base"));
            return Ok(Self { is_dirty, ..in_place });
        };
        let head = scratch.join("head");
        git.check_out_into(commit, &head)?;
        let shared = SharedFiles::list(git, benchmarks);
        benchmarks.iter().try_for_each(|benchmark| shared.copy(benchmark, &head))?;
        Ok(Self::at(git, plan, benchmarks, head, scratch.join("base")))
    }

    /// Takes the checkouts that came with a remote job. `sent` tells whether the base's could be made.
    pub fn received(
        git: &'a Git,
        plan: &'a Plan,
        benchmarks: &'a [Benchmark],
        base: PathBuf,
        sent: Option<Result<(), String>>,
    ) -> Self {
        let sent = sent.unwrap_or_else(|| Err("it was not sent with the job".to_owned()));
        let definitions = sent.map(|()| Definitions::new(Tree::checkout(&Git::new(&base))));
        Self { base_definitions: definitions.into(), ..Self::at(git, plan, benchmarks, git.folder().to_owned(), base) }
    }

    fn at(git: &'a Git, plan: &'a Plan, benchmarks: &'a [Benchmark], head: PathBuf, base: PathBuf) -> Self {
        let (base_definitions, shared) = Default::default();
        Self { git, plan, benchmarks, head, is_dirty: false, base, base_definitions, shared }
    }

    pub fn head(&self) -> Checkout {
        Checkout { role: Role::Head, root: self.head.clone(), commit: self.plan.head.clone() }
    }

    /// Whether the head's tracked files differ from its commit.
    pub fn is_dirty(&self) -> bool {
        self.is_dirty
    }

    pub fn base_commit(&self) -> Option<&str> {
        self.plan.base.as_deref()
    }

    /// Notes which of the head's files the base is to get. Only the first call counts.
    pub fn list_shared_files(&self) -> &SharedFiles {
        let has_base = |benchmark: &&Benchmark| self.plan.base.is_some() && benchmark.definition.may_run_base();
        self.shared.get_or_init(|| SharedFiles::list(&self.git.at(&self.head), self.benchmarks.iter().filter(has_base)))
    }

    /// Gets the base's checkout ready for `head`, and returns it with its own definition, unless it has none.
    pub fn base(&self, head: &Benchmark) -> Result<Option<(Checkout, Benchmark)>> {
        let commit = self.base_commit().context("there is no base")?;
        let check_out = || {
            self.git
                .check_out_into(commit, &self.base)
                .map(|()| Definitions::new(Tree::checkout_in(&self.base, self.git, commit)))
                .map_err(|error| format!("cannot check out {}: {error:#}", text::short_commit(commit)))
        };
        let definitions = self.base_definitions.get_or_init(check_out).as_ref().map_err(|why| anyhow!("{why}"))?;
        self.list_shared_files().copy(head, &self.base)?;
        let checkout = Checkout { role: Role::Base, root: self.base.clone(), commit: Some(commit.to_owned()) };
        Ok(definitions.counterpart(head, &self.plan.overrides)?.map(|benchmark| (checkout, benchmark)))
    }
}
