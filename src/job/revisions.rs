//! The head and the base on this machine, as revisions to compare.

use anyhow::{Context, Result};
use async_trait::async_trait;

use super::checkouts::Checkouts;
use crate::{
    clients::console,
    compare::Revision,
    config::benchmark::Benchmark,
    judge::{Counterpart, Measurement, Rules},
    model::{
        failure::{Failure, Outcome},
        text,
        verdict::Status,
    },
    run::{Side, Site},
};

pub struct Head<'a>(pub Side<'a>);

#[async_trait(?Send)]
impl Revision for Head<'_> {
    async fn open(&mut self) -> Outcome<Counterpart> {
        self.0.open().await.map(|()| Counterpart::SAME)
    }

    async fn measure(&mut self, runs: u32) -> Outcome<Measurement> {
        self.0.measure(runs).await
    }
}

pub struct Base<'a> {
    head: &'a Benchmark,
    commit: &'a str,
    /// `None` if the base has no such benchmark.
    side: Outcome<Option<Side<'a>>>,
    warnings: Vec<String>,
}

impl<'a> Base<'a> {
    /// Checks the base out, if `head` is one to be paired with it.
    pub fn new(head: &'a Benchmark, rules: &Rules, site: &'a Site, checkouts: &'a Checkouts) -> Self {
        let commit = checkouts.base_commit().filter(|_| head.definition.may_pair());
        let side = || -> Result<_> {
            let found = checkouts.base(head)?;
            found.map(|(checkout, benchmark)| Side::new(site, benchmark, checkout, rules.clone())).transpose()
        };
        let side = if commit.is_some() { side().map_err(Box::<Failure>::from) } else { Ok(None) };
        Self { head, commit: commit.unwrap_or_default(), side, warnings: Vec::new() }
    }

    /// Closes it, and returns all its warnings.
    pub async fn close(mut self) -> Vec<String> {
        let Ok(Some(side)) = self.side else { return self.warnings };
        let closed = side.close(Status::Passed).await;
        self.warnings.extend(closed.warnings.iter().map(|warning| format!("on the base, {warning}")));
        self.warnings.extend(closed.cleanup.err().map(|error| format!("the base was not cleaned up: {error:#}")));
        self.warnings
    }
}

#[async_trait(?Send)]
impl Revision for Base<'_> {
    async fn open(&mut self) -> Outcome<Counterpart> {
        let Some(side) = self.side.as_mut().map_err(|failure| failure.clone())? else { return Ok(Counterpart::Absent) };
        console::info(format!("Comparing with {}", text::short_commit(self.commit)));
        side.open().await?;
        if self.head.definition.serves_from_setup() {
            self.warnings.push("`setup` starts something in the background. If it is a server, the head's may answer for the base too; make it a `service`".to_owned());
        }
        Ok(match self.head.workload_changes(side.benchmark()) {
            changed if changed.is_empty() => Counterpart::SAME,
            changed => Counterpart::Incomparable(format!("the workload changed: {}", text::quoted_list(changed))),
        })
    }

    async fn measure(&mut self, runs: u32) -> Outcome<Measurement> {
        self.side.as_mut().ok().and_then(Option::as_mut).context("the base is not open")?.measure(runs).await
    }
}
