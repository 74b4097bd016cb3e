//! Results in CloudWatch and DynamoDB.

pub mod cloudwatch;
pub mod dynamodb;

use crate::model::{plan::Plan, result::BenchResult};

/// What a store is given.
#[derive(Debug, Clone, Copy, Default)]
pub struct Batch<'a> {
    pub results: &'a [BenchResult],
    /// `owner/name`; empty outside Actions.
    pub repository: &'a str,
    /// It knows the type of each EC2 machine.
    pub plan: Option<&'a Plan>,
}

impl<'a> Batch<'a> {
    /// Returns the results that passed. The numbers of a run that did not pass are never recorded.
    fn passed(&self) -> impl Iterator<Item = &'a BenchResult> {
        self.results.iter().filter(|result| result.has_sound_metrics())
    }

    fn instance_type(&self, result: &'a BenchResult) -> Option<&'a str> {
        let rented = self.plan.and_then(|plan| {
            let entry = plan.matrix.include.iter().find(|entry| entry.benchmarks.contains(&result.id))?;
            plan.machines.iter().find(|rental| rental.entry == entry.id)
        });
        rented.map(|rental| rental.instance_type.as_str()).or(result.overrides.instance_type.as_deref())
    }
}
