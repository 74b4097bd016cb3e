//! Where a job gets the recorded runs that it compares with.

use std::{
    cell::{Cell, OnceCell, RefCell},
    rc::Rc,
};

use anyhow::{Result, anyhow};

use super::{Request, placement::Placement, template::ResultTemplate};
use crate::{
    clients::{actions::Actions, console, git::Git},
    config::history::History,
    history::{Definitions, Past, Query, Snapshot, Store},
    judge::{Compare, Records},
    model::{metric::Metric, result::BenchResult},
    remote::spec::CarriedHistory,
};

pub trait Baselines {
    /// Whether history is to be looked at unasked.
    fn is_at_hand(&self) -> bool;

    /// Returns `None` if there is no branch to compare with.
    fn past(&self, result: &BenchResult) -> Result<Option<Rc<Past>>>;

    /// Returns whether the past of `result` can be had with no prompt and no long wait.
    fn is_within_reach(&self, _result: &BenchResult) -> bool {
        true
    }

    /// Returns the recorded values of `metrics`. The error is a warning for `result`.
    fn records(&self, result: &BenchResult, metrics: &[Metric]) -> Result<Option<Records>, String> {
        match self.past(result) {
            Ok(past) => Ok(past.map(|past| past.records_for(metrics))),
            Err(error) => Err(format!("history could not be read, so nothing was compared with it: {error:#}")),
        }
    }

    /// Returns a judged `result` with its standing regressions, and the warnings about its baseline.
    fn annotate(&self, result: BenchResult, used_history: bool) -> BenchResult {
        let past = (result.has_sound_metrics() && self.is_within_reach(&result)).then(|| self.past(&result));
        match past {
            Some(Ok(Some(past))) => past.annotate(result, used_history),
            _ => result,
        }
    }
}

/// Our choice: after this many failures in a row, no further benchmark waits for the server.
const MAX_FAILED_READS: usize = 3;

/// A benchmark's id, and what was found for it.
type LastLookup = Option<(String, Result<Option<Rc<Past>>, String>)>;

/// The history branch. It is opened once, so that a job's benchmarks share the fetches.
pub struct StoredBaselines<'a> {
    git: &'a Git,
    actions: Option<&'a Actions>,
    settings: &'a History,
    branch: Option<&'a str>,
    base: Option<&'a str>,
    definitions: Option<Definitions<'a>>,
    /// The job whose benchmarks' records are still to be fetched.
    unfetched: Cell<Option<&'a Request<'a>>>,
    /// None of them runs on this machine.
    is_for_any_machine: bool,
    /// Why the reads since the last good one failed.
    failures: RefCell<Vec<String>>,
    store: OnceCell<Result<Store>>,
    exists: OnceCell<bool>,
    last: RefCell<LastLookup>,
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
        let (unfetched, failures, store, exists, last) = Default::default();
        let branch = branch.or(settings.baseline());
        Self {
            git,
            actions,
            settings,
            branch,
            base,
            definitions: None,
            is_for_any_machine: false,
            unfetched,
            failures,
            store,
            exists,
            last,
        }
    }

    pub fn of(request: &'a Request<'a>) -> Self {
        let Request { git, actions, resolved, .. } = *request;
        let (plan, branch) = (&resolved.plan, resolved.base_branch.as_deref());
        let commit = plan.head.as_deref().filter(|_| resolved.head_is_a_commit);
        let definitions = Some(Definitions::new(git, commit, &plan.overrides, &resolved.benchmarks));
        let unfetched = Cell::new(Some(request).filter(|_| resolved.benchmarks.len() > 1));
        Self {
            definitions,
            unfetched,
            ..Self::new(git, actions, &resolved.project.history, branch, plan.base.as_deref())
        }
    }

    pub fn for_any_machine(request: &'a Request<'a>) -> Self {
        Self { is_for_any_machine: true, ..Self::of(request) }
    }

    /// Returns what a job on another machine takes along.
    pub fn snapshot(&self, result: &BenchResult) -> CarriedHistory {
        let read = || {
            let snapshot = self.read(|store| store.snapshot(result, self.query()))?;
            anyhow::Ok((self.branch.is_some() || !snapshot.past(result).is_empty()).then_some(snapshot))
        };
        if self.has_nowhere_to_look() { Ok(None) } else { read().map_err(|error| format!("{error:#}")) }
    }

    fn look_up(&self, result: &BenchResult) -> Result<Option<Rc<Past>>> {
        if self.has_nowhere_to_look() {
            return Ok(None);
        }
        let past = self.read(|store| store.past(result, self.query()))?;
        Ok((self.branch.is_some() || !past.is_empty()).then(|| past.into()))
    }

    /// Reads from the store. The first read fetches for all of the job's benchmarks.
    fn read<T>(&self, read: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        let mut failures = self.failures.borrow_mut();
        if let Some(why) = failures.get(MAX_FAILED_READS - 1) {
            return Err(anyhow!("{why}"));
        }
        let outcome = self.store().and_then(|store| self.prefetch(store).and_then(|()| read(store)));
        match &outcome {
            Ok(_) => failures.clear(),
            Err(error) => failures.push(format!("{error:#}")),
        }
        outcome
    }

    /// Is tried once. After a failure, each benchmark fetches what it still lacks.
    fn prefetch(&self, store: &Store) -> Result<()> {
        let Some(request) = self.unfetched.take() else { return Ok(()) };
        let (template, mut here, mut elsewhere) = (ResultTemplate::new(request, false), Vec::new(), Vec::new());
        for benchmark in request
            .resolved
            .benchmarks
            .iter()
            .filter(|it| self.is_for_any_machine || it.definition.compare != Compare::None)
        {
            let is_here = !self.is_for_any_machine && Placement::of(benchmark) == Placement::Here;
            let results = if is_here { &mut here } else { &mut elsewhere };
            results.push(template.result(benchmark));
        }
        store.prefetch(&here, &elsewhere, self.query())
    }

    /// Off any branch, only a commit's ancestors can lead to records.
    fn has_nowhere_to_look(&self) -> bool {
        self.branch.is_none() && self.git.commit("HEAD").is_none()
    }

    fn query(&self) -> Query<'_, 'a> {
        Query { branch: self.branch, base: self.base, definitions: self.definitions.as_ref() }
    }

    fn store(&self) -> Result<&Store> {
        let open = || Store::open(self.git, self.settings, self.actions.map(|actions| actions.server_url.as_str()));
        self.store.get_or_init(open).as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    fn is_in_checkout(&self, place: &str) -> bool {
        self.git.commit(&format!("refs/{place}/{}", self.settings.branch())).is_some()
    }

    /// Finds out once whether anything was recorded, in a way that suits a laptop with no network.
    fn exists(&self) -> bool {
        *self.exists.get_or_init(|| {
            if self.settings.repository.is_none() && self.git.remote().is_none() {
                return self.is_in_checkout("heads");
            }
            let answer = self.store().and_then(Store::exists);
            answer.unwrap_or_else(|error| {
                let why = format!("{error:#}");
                console::info(format!("Recorded history is left out: {}", why.lines().next().unwrap_or_default()));
                false
            })
        })
    }
}

impl Baselines for StoredBaselines<'_> {
    fn is_at_hand(&self) -> bool {
        self.actions.is_some()
            || self.base.is_some()
            || ["heads", "remotes/origin"].iter().any(|place| self.is_in_checkout(place))
            || self.exists()
    }

    fn past(&self, result: &BenchResult) -> Result<Option<Rc<Past>>> {
        let mut last = self.last.borrow_mut();
        last.take_if(|(id, _)| *id != result.id);
        let look_up = || (result.id.clone(), self.look_up(result).map_err(|error| format!("{error:#}")));
        last.get_or_insert_with(look_up).1.clone().map_err(|why| anyhow!(why))
    }

    fn is_within_reach(&self, result: &BenchResult) -> bool {
        self.actions.is_some() || self.last.borrow().as_ref().is_some_and(|(id, _)| *id == result.id) || self.exists()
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

    fn past(&self, result: &BenchResult) -> Result<Option<Rc<Past>>> {
        let snapshot = self.history.as_ref().map_err(|why| anyhow!("{why}"))?;
        Ok(snapshot.as_ref().map(|snapshot| snapshot.past(result).into()))
    }
}
