//! The head and the base on this machine, as revisions to compare.

use anyhow::Context;
use async_trait::async_trait;

use super::checkouts::Checkouts;
use crate::{
    clients::console,
    compare::Revision,
    config::benchmark::Benchmark,
    judge::{Counterpart, Measurement, Rules},
    model::{failure::Outcome, text, verdict::Status},
    run::{Runs, Side, Site},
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
}

pub struct Base<'a> {
    head: &'a Benchmark,
    rules: Rules,
    site: &'a Site,
    checkouts: &'a Checkouts<'a>,
    /// Set once it has been checked out, to `None` if the base has no such benchmark.
    side: Option<Outcome<Option<Side<'a>>>>,
    warnings: Vec<String>,
}

impl<'a> Base<'a> {
    /// Checks the base out now if `head` is one to be paired with it, and otherwise only if it is opened.
    pub fn new(head: &'a Benchmark, rules: &Rules, site: &'a Site, checkouts: &'a Checkouts<'a>) -> Self {
        let mut base = Self { head, rules: rules.clone(), site, checkouts, side: None, warnings: Vec::new() };
        if checkouts.base_commit().is_some() && head.definition.may_pair() {
            base.side = Some(base.check_out());
        }
        base
    }

    fn check_out(&self) -> Outcome<Option<Side<'a>>> {
        let found = self.checkouts.base(self.head)?;
        let side = |(checkout, benchmark)| Side::new(self.site, benchmark, checkout, self.rules.clone());
        Ok(found.map(side).transpose()?)
    }

    /// Closes it, and returns all its warnings.
    pub async fn close(mut self) -> Vec<String> {
        let Some(Ok(Some(side))) = self.side else { return self.warnings };
        let closed = side.close(Status::Passed).await;
        self.warnings.extend(closed.warnings.iter().map(|warning| format!("on the base, {warning}")));
        self.warnings.extend(closed.cleanup.err().map(|error| format!("the base was not cleaned up: {error:#}")));
        self.warnings
    }
}

#[async_trait(?Send)]
impl Revision for Base<'_> {
    async fn open(&mut self) -> Outcome<Counterpart> {
        let side = self.side.take().unwrap_or_else(|| self.check_out());
        let Some(side) = self.side.insert(side).as_mut().map_err(|failure| failure.clone())? else {
            return Ok(Counterpart::Absent);
        };
        console::info(format!(
            "Comparing with {}",
            text::short_commit(self.checkouts.base_commit().unwrap_or_default())
        ));
        side.open().await?;
        if self.head.definition.serves_from_setup() {
            self.warnings.push("`setup` starts something in the background. If it is a server, the head's may answer for the base too; make it a `service`".to_owned());
        }
        Ok(match self.head.workload_changes(side.benchmark()) {
            changed if changed.is_empty() => Counterpart::SAME,
            changed => Counterpart::Incomparable(format!("the workload changed: {}", text::quoted_list(changed))),
        })
    }

    async fn measure(&mut self, runs: Runs) -> Outcome<Option<Measurement>> {
        let side = self.side.iter_mut().flatten().flatten().next();
        side.context("the base is not open")?.measure(runs).await
    }
}
