//! The head and the base on this machine, as revisions to compare.

use anyhow::Context;
use async_trait::async_trait;

use super::{cases, checkouts::Checkouts, counterpart::Found};
use crate::{
    clients::{console, files},
    compare::Revision,
    config::{benchmark::Benchmark, definition::Definition},
    judge::{Counterpart, Measurement, Rules},
    model::{
        failure::{Failure, Outcome},
        text,
        verdict::Status,
    },
    run::{Runs, Side, Site, duet::Part},
};

pub struct Head<'a>(pub Side<'a>);

#[async_trait(?Send)]
impl Revision for Head<'_> {
    async fn open(&mut self) -> Outcome<Counterpart> {
        self.0.open().await.map(|()| Counterpart::SAME)
    }

    async fn measure(&mut self, runs: Runs) -> Outcome<Option<Measurement>> {
        self.0.measure(runs).await
    }

    async fn play(&mut self, part: Part) -> Outcome<Measurement> {
        self.0.play(part).await
    }
}

pub struct Base<'a, 'c> {
    head: &'a Benchmark,
    rules: Rules,
    site: &'a Site,
    checkouts: &'a Checkouts<'c>,
    /// Set once it has been checked out, to `None` if the base cannot have such a benchmark.
    checked_out: Option<Outcome<Option<CheckedOut<'a>>>>,
    harness: Harness,
    is_open: bool,
    has_failed_to_open: bool,
    warnings: Vec<String>,
}

/// Whether the base works with the files of the head's `harness`.
#[derive(PartialEq)]
enum Harness {
    /// It has none of them.
    Absent,
    Untried,
    Works,
    /// With this problem.
    FailedOnce(String),
    Failed,
}

struct CheckedOut<'a> {
    side: Side<'a>,
    counterpart: Counterpart,
    /// They count once it is open.
    warnings: Vec<String>,
}

impl<'a, 'c> Base<'a, 'c> {
    /// Checks the base out now if `head` is one to be paired with it, and otherwise only if it is opened.
    pub fn new(head: &'a Benchmark, rules: &Rules, site: &'a Site, checkouts: &'a Checkouts<'c>) -> Self {
        let (rules, warnings) = (rules.clone(), Vec::new());
        let mut base = Self {
            head,
            rules,
            site,
            checkouts,
            checked_out: None,
            harness: Harness::Absent,
            is_open: false,
            has_failed_to_open: false,
            warnings,
        };
        if checkouts.base_commit().is_some() && head.definition.may_pair() {
            base.checked_out = Some(base.check_out());
        }
        base
    }

    fn check_out(&mut self) -> Outcome<Option<CheckedOut<'a>>> {
        let harness = if self.harness == Harness::Failed { Vec::new() } else { self.checkouts.harness(self.head)? };
        if !harness.is_empty() && self.harness == Harness::Absent {
            self.harness = Harness::Untried;
        }
        let Some((checkout, Found { benchmark, is_borrowed })) = self.checkouts.base(self.head, &harness)? else {
            return Ok(None);
        };
        let cases::MatchedCases { cases, counterpart, mut warnings } = cases::match_cases(self.head, &benchmark);
        warnings.extend(self.checkouts.check_shared_files(self.head));
        if is_borrowed {
            warnings.push("the base has no definition of this benchmark, so it was tried with the head's".to_owned());
        }
        if self.head.definition.serves_from_setup() {
            warnings.push("`setup` starts something in the background. If it is a server, the head's may answer for the base too; make it a `service`".to_owned());
        }
        let Definition { compare, measure, .. } = *self.head.definition;
        let definition = Box::new(Definition { compare, measure, ..*benchmark.definition });
        let side = Side::new(self.site, Benchmark { cases, definition, ..benchmark }, checkout, self.rules.clone())?;
        let side = side.resumable();
        let is_comparable = matches!(counterpart, Counterpart::Comparable { .. });
        let counterpart = if is_borrowed && is_comparable { Counterpart::Borrowed } else { counterpart };
        Ok(Some(CheckedOut { side, counterpart, warnings }))
    }

    fn checked_out(&mut self) -> Outcome<&mut CheckedOut<'a>> {
        let checked_out = self.checked_out.as_mut().context("the base is not open")?;
        Ok(checked_out.as_mut().map_err(|failure| failure.clone())?.as_mut().context("the base lacks it")?)
    }

    /// Returns `failure`, unless the head's harness may be its cause. Then it opens the base anew: once more with that
    /// harness, in case the failure was a flake, and after that with its own.
    async fn reopen(&mut self, mut failure: Box<Failure>) -> Outcome<()> {
        while matches!(self.harness, Harness::Untried | Harness::FailedOnce(_)) && failure.status != Status::Cancelled {
            self.close_side().await;
            if self.harness == Harness::Untried && failure.status != Status::TimedOut {
                self.harness = Harness::FailedOnce(failure.summary());
            } else {
                self.give_up_harness(&failure);
            }
            self.checked_out = Some(self.check_out());
            match self.checked_out()?.side.open().await {
                Ok(()) => return Ok(()),
                Err(next) => failure = next,
            }
            // A side whose `setup` failed must never be measured.
            self.close_side().await;
            self.checked_out = Some(Err(failure.clone()));
        }
        Err(failure)
    }

    fn give_up_harness(&mut self, failure: &Failure) {
        self.harness = Harness::Failed;
        let kept = self.site.results.join(&self.head.id);
        let _ = files::remove(&kept.join("base-harness"));
        let _ = std::fs::rename(kept.join("base"), kept.join("base-harness"));
        self.warnings.push(format!(
            "the base does not work with the head's `harness`, so it uses its own: {}. The logs of that are in `{}/base-harness`",
            failure.summary(),
            self.head.id
        ));
        console::info("The base does not work with the head's harness; trying its own");
    }

    fn pointing_to_logs(&self, mut failure: Box<Failure>) -> Box<Failure> {
        let has_logs = self.site.results.join(&self.head.id).join("base").exists();
        if let Some(last) = failure.problems.last_mut().filter(|_| has_logs && failure.status != Status::Cancelled) {
            *last += &format!(". Its logs are in `{}/base`", self.head.id);
        }
        failure
    }

    async fn close_side(&mut self) {
        let Some(Ok(Some(CheckedOut { side, .. }))) = self.checked_out.take() else { return };
        let closed = side.close(Status::Passed).await;
        self.warnings.extend(closed.warnings.iter().map(|warning| format!("on the base, {warning}")));
        let failed_cases = closed.failed_cases.into_iter().flat_map(|failure| failure.problems);
        self.warnings.extend(failed_cases.map(|problem| format!("on the base, {problem}")));
        self.warnings.extend(closed.cleanup.err().map(|error| format!("the base was not cleaned up: {error:#}")));
    }

    /// Returns its side, which it opens if the verdict did not need it.
    pub async fn side(&mut self) -> Outcome<&mut Side<'a>> {
        if !self.is_open {
            self.open().await?;
        }
        Ok(&mut self.checked_out()?.side)
    }

    /// Closes it, and returns all its warnings.
    pub async fn close(mut self) -> Vec<String> {
        self.close_side().await;
        if self.is_open {
            self.warnings.extend(self.checkouts.base_has_run());
        }
        self.warnings
    }
}

#[async_trait(?Send)]
impl Revision for Base<'_, '_> {
    async fn open(&mut self) -> Outcome<Counterpart> {
        if self.checked_out.is_none() {
            self.checked_out = Some(self.check_out());
        }
        if let Some(Ok(None)) = self.checked_out {
            return Ok(Counterpart::Absent);
        }
        let counterpart = self.checked_out()?.counterpart.clone();
        let commit = text::short_commit(self.checkouts.base_commit().unwrap_or_default());
        console::info(format!("Comparing with {commit}"));
        let opened = match self.checked_out()?.side.open().await {
            Err(failure) => self.reopen(failure).await,
            opened => opened,
        };
        match opened {
            Ok(()) => {
                let warnings = std::mem::take(&mut self.checked_out()?.warnings);
                self.warnings.extend(warnings);
                self.is_open = true;
                Ok(counterpart)
            }
            Err(failure) => {
                // Another attempt starts from a new side.
                self.close_side().await;
                let has_failed_before = std::mem::replace(&mut self.has_failed_to_open, true);
                // An outside service's failure says nothing of the base.
                let is_own_fault = failure.status == Status::Failed && !failure.is_service_error;
                match counterpart {
                    Counterpart::Borrowed if has_failed_before && is_own_fault => Ok(Counterpart::Absent),
                    _ => Err(self.pointing_to_logs(failure)),
                }
            }
        }
    }

    async fn measure(&mut self, runs: Runs) -> Outcome<Option<Measurement>> {
        loop {
            match self.checked_out()?.side.measure(runs.clone()).await {
                Ok(measurement) => {
                    if let Harness::FailedOnce(problem) = &self.harness {
                        self.warnings.push(format!("the base failed once, and was tried again: {problem}"));
                    }
                    if self.harness != Harness::Failed {
                        self.harness = Harness::Works;
                    }
                    return Ok(measurement);
                }
                Err(failure) => self.reopen(failure).await.map_err(|failure| self.pointing_to_logs(failure))?,
            }
        }
    }

    async fn play(&mut self, part: Part) -> Outcome<Measurement> {
        self.checked_out()?.side.play(part).await
    }
}
