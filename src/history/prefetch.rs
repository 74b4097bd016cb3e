//! Fetches the records of many benchmarks in as few round trips as those of one.

use anyhow::Result;

use super::{lookup::Query, scratch::Postponed, store::Store};
use crate::model::result::BenchResult;

impl Store {
    /// Fetches what [`Self::past`] needs for the results measured `here`, and [`Self::snapshot`] for those `elsewhere`.
    ///
    /// Each round takes every lookup as far as it gets without a fetch, and then fetches what they all lacked.
    pub fn prefetch(&self, here: &[BenchResult], elsewhere: &[BenchResult], query: Query) -> Result<()> {
        let here = here.iter().map(|result| (result, true));
        let mut pending: Vec<_> = here.chain(elsewhere.iter().map(|result| (result, false))).collect();
        while !pending.is_empty() {
            pending = self.scratch.batch(|| {
                let mut postponed = Vec::new();
                for (result, is_machine_known) in pending {
                    match self.gather(result, query, is_machine_known) {
                        Err(error) if error.is::<Postponed>() => postponed.push((result, is_machine_known)),
                        outcome => drop(outcome?),
                    }
                }
                Ok(postponed)
            })?;
        }
        Ok(())
    }
}
