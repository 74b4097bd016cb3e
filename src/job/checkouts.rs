//! The checkouts that a job measures: the head's, and the base's once it is needed.

use std::{
    cell::{Cell, OnceCell, RefCell},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};

use super::{
    Request,
    base_checkout::{self, BaseCheckout, Origin},
    counterpart::{Definitions, Found, Sides},
    harness,
    head_checkout::HeadKeeper,
    shared::SharedFiles,
    snapshot::Stamp,
};
use crate::{
    clients::git::{Git, checkout::ObjectFiles},
    config::{benchmark::Benchmark, tree::Tree},
    model::{plan::Plan, text},
    plan::ResolvedPlan,
    remote::spec::JobSpec,
    run::{Checkout, Role},
};

pub struct Checkouts<'a> {
    git: &'a Git,
    plan: &'a Plan,
    benchmarks: &'a [Benchmark],
    head: PathBuf,
    is_dirty: bool,
    head_definitions: OnceCell<Definitions>,
    /// Only in a job of several benchmarks.
    keeper: Option<HeadKeeper>,
    base: RefCell<BaseCheckout<'a>>,
    /// The base has been opened since the checkouts were last restored.
    has_base_run: Cell<bool>,
    shared: OnceCell<SharedFiles>,
    /// The files that differ between the sides, if a benchmark has a `harness`.
    changed: Result<Vec<String>, String>,
}

impl<'a> Checkouts<'a> {
    /// A head that is not the one checked out, as for a comment's run, gets a checkout of its own in `scratch`.
    pub fn make(request: &Request<'a>, scratch: &Path, results: &Path) -> Result<Self> {
        let (git, ResolvedPlan { plan, project, benchmarks, head_is_a_commit, .. }) = (request.git, request.resolved);
        let is_dirty = git.is_dirty();
        let is_elsewhere = |head: &&str| *head_is_a_commit && (is_dirty || git.commit("HEAD").as_deref() != Some(head));
        let named = plan.head.as_deref().filter(|head| !benchmarks.is_empty() && is_elsewhere(head));
        let head = if named.is_some() { scratch.join("head") } else { git.folder().canonicalize()? };
        if let Some(commit) = named {
            git.check_out_into(commit, &head, ObjectFiles::Linked)?;
            let shared = SharedFiles::list(git, benchmarks);
            benchmarks.iter().try_for_each(|benchmark| shared.copy(benchmark, &head))?;
        }
        let has_harness = |it: &Benchmark| it.definition.may_run_base() && !it.definition.harness.is_empty();
        let changed = match plan.base.as_deref().filter(|_| benchmarks.iter().any(has_harness)) {
            Some(base) => harness::changed_files(git, base, named, &head, project),
            None => Ok(Vec::new()),
        };
        let (is_reused, may_be_in_use) = (benchmarks.len() > 1, named.is_none() && request.actions.is_none());
        let keeper = || HeadKeeper::new(git.at(&head), scratch, results.to_owned(), may_be_in_use);
        let base = BaseCheckout::new(git, plan, scratch.join("base"), Origin::Repository, is_reused);
        Ok(Self {
            is_dirty: is_dirty && named.is_none(),
            keeper: is_reused.then(keeper),
            changed: changed.map_err(|error| format!("cannot tell what changed in the `harness`: {error:#}")),
            ..Self::at(git, plan, benchmarks, head.clone(), base)
        })
    }

    /// Takes the checkouts that came with a remote job.
    pub fn received(git: &'a Git, spec: &'a JobSpec, benchmarks: &'a [Benchmark], base: PathBuf) -> Self {
        let sent = spec.base.clone().unwrap_or_else(|| Err("it was not sent with the job".to_owned()));
        let base = BaseCheckout::new(git, &spec.plan, base, Origin::Sent(sent), false);
        let changed = spec.harness.clone().unwrap_or(Ok(Vec::new()));
        let received = Self { changed, ..Self::at(git, &spec.plan, benchmarks, git.folder().to_owned(), base) };
        received.list_shared_files();
        received
    }

    fn at(git: &'a Git, plan: &'a Plan, benchmarks: &'a [Benchmark], head: PathBuf, base: BaseCheckout<'a>) -> Self {
        Self {
            git,
            plan,
            benchmarks,
            head,
            is_dirty: false,
            head_definitions: OnceCell::new(),
            keeper: None,
            base: base.into(),
            has_base_run: false.into(),
            shared: OnceCell::new(),
            changed: Ok(Vec::new()),
        }
    }

    pub fn head(&self) -> Checkout {
        Checkout { role: Role::Head, root: self.head.clone(), commit: self.plan.head.clone() }
    }

    /// Returns git in the head's checkout, which on a worker may be another user's.
    pub fn head_git(&self) -> Git {
        self.git.at(&self.head).with_setting("safe.directory", "*")
    }

    /// Whether the head's tracked files differ from its commit.
    pub fn is_dirty(&self) -> bool {
        self.is_dirty
    }

    pub fn base_commit(&self) -> Option<&str> {
        self.plan.base.as_deref()
    }

    /// Takes the head's checkout as it is now for the one that each benchmark starts from.
    pub fn take_snapshot(&mut self) {
        self.keeper.iter_mut().for_each(HeadKeeper::take_snapshot);
    }

    /// Undoes what earlier benchmarks did to the checkouts. Returns a warning if the head is no longer what it was.
    pub fn restore_for(&mut self, next: &Benchmark) -> Option<String> {
        let (keeper, base) = (self.keeper.as_mut()?, self.base.get_mut());
        let warning = keeper.restore(self.has_base_run.take());
        base.restore();
        if self.plan.base.is_some() && next.definition.may_pair() {
            base.remove_leftovers(&self.head);
            keeper.set_leftovers_aside(base.root());
        }
        warning
    }

    /// Notes which of the head's files the base is to get. Only the first call counts.
    pub fn list_shared_files(&self) -> &SharedFiles {
        let has_base = |benchmark: &&Benchmark| self.plan.base.is_some() && benchmark.definition.may_run_base();
        self.shared.get_or_init(|| SharedFiles::list(&self.git.at(&self.head), self.benchmarks.iter().filter(has_base)))
    }

    /// Lists the files of `benchmark`'s harness that differ between the sides.
    pub fn harness(&self, benchmark: &Benchmark) -> Result<Vec<String>> {
        if benchmark.definition.harness.is_empty() {
            return Ok(Vec::new());
        }
        Ok(harness::of(benchmark, self.changed.as_ref().map_err(|why| anyhow!("{why}"))?))
    }

    /// Returns the definition with which a base that has the files `base` runs `head`.
    fn counterpart(&self, base: &Definitions, head: &Benchmark) -> Result<Option<Found>> {
        let overrides = &self.plan.overrides;
        let of_head = || Definitions::of_head(Tree::checkout(&self.git.at(&self.head)), self.benchmarks, overrides);
        Sides { base, head: self.head_definitions.get_or_init(of_head), overrides }.counterpart(head)
    }

    /// Returns the definition with which the base would run `head`, without checking it out.
    pub fn base_definition(&self, head: &Benchmark) -> Result<Option<Found>> {
        self.counterpart(&self.base.borrow().definitions()?, head)
    }

    /// Gets the base's checkout ready for `head`, with the head's files `harness`, and returns it with its definition.
    pub fn base(&self, head: &Benchmark, harness: &[String]) -> Result<Option<(Checkout, Found)>> {
        let mut base = self.base.borrow_mut();
        let Some(found) = self.counterpart(base.prepare(harness, &self.head)?, head)? else { return Ok(None) };
        self.list_shared_files().copy(head, base.root())?;
        let has_containers = found.benchmark.definition.containers().next().is_some();
        base_checkout::set_owner(base.root(), has_containers.then_some(&self.head))
            .context("cannot give the base the head's owner")?;
        Ok(Some((Checkout { role: Role::Base, root: base.root().to_owned(), commit: self.plan.base.clone() }, found)))
    }

    /// Returns a warning if an earlier benchmark changed, on one side alone, a file that `benchmark` shares.
    pub fn check_shared_files(&self, benchmark: &Benchmark) -> Option<String> {
        let diverged = self.list_shared_files().diverged(benchmark, self.base.borrow().root());
        (!diverged.is_empty()).then(|| {
            format!(
                "the sides may differ by {} of `shared`, which an earlier benchmark changed",
                text::first_few(&diverged)
            )
        })
    }

    /// Notes that the base has run. Returns a warning if it still lacks what earlier benchmarks left in the head.
    pub fn base_has_run(&self) -> Option<String> {
        self.has_base_run.set(true);
        let has = |root: &Path, name: &str| Stamp::of(&root.join(name)).is_some();
        let is_one_sided = |name: &&String| has(&self.head, name) && !has(self.base.borrow().root(), name);
        let one_sided: Vec<_> = self.keeper.as_ref()?.one_sided.iter().filter(is_one_sided).collect();
        (!one_sided.is_empty()).then(|| {
            format!(
                "the sides differ by {}, which an earlier benchmark left in the head's checkout",
                text::first_few(&one_sided)
            )
        })
    }
}
