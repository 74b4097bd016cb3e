//! Marks the regressions of a finished result that someone accepted.

use std::collections::HashMap;

use super::baselines::Baselines;
use crate::{
    model::{
        acceptance::{self, Acceptance},
        metric::{Metric, Source},
        plan::Plan,
        result::BenchResult,
    },
    plan::accept::Sources,
};

pub struct Accepting<'a> {
    sources: Sources<'a>,
    /// What landed between two commits, which a job's benchmarks mostly share.
    landed: HashMap<[String; 2], Vec<Acceptance>>,
}

impl<'a> Accepting<'a> {
    pub fn new(sources: Sources<'a>) -> Self {
        Self { sources, landed: HashMap::new() }
    }

    /// Applies the plan's acceptances, and then those that landed since the benchmark was last recorded: a nightly, or a
    /// benchmark that an accepted push did not select, sees the slowdown only now.
    pub async fn apply(&mut self, plan: &Plan, baselines: &impl Baselines, result: &mut BenchResult) {
        acceptance::apply(&plan.acceptances, result);
        let is_older_than_the_change = |metric: &Metric| match metric.is_worse() {
            true => plan.base.is_none() || metric.baseline.as_ref().is_some_and(|base| base.from == Source::History),
            false => metric.standing.is_some(),
        };
        if !result.metrics.iter().any(|metric| !metric.accepted && is_older_than_the_change(metric)) {
            return;
        }
        // A pull request's own commits have not landed.
        let until = plan.base.as_ref().or(plan.head.as_ref().filter(|_| plan.pull_request.is_none()));
        let Some((since, until)) = last_recorded(baselines, result).zip(until).filter(|(since, until)| since != *until)
        else {
            return;
        };
        let range = [since, until.clone()];
        if !self.landed.contains_key(&range) {
            let gathered = self.sources.landed(&range[0], until, until).await;
            self.landed.insert(range.clone(), gathered.or_warn());
        }
        // What another change accepted without a size must not cover whatever this one adds.
        let may_cover = |acceptance: &Acceptance, metric: &Metric| {
            is_older_than_the_change(metric)
                && (plan.base.is_none() || !metric.is_worse() || acceptance.up_to.is_some())
        };
        acceptance::apply_where(&self.landed[&range], result, may_cover);
    }
}

fn last_recorded(baselines: &impl Baselines, result: &BenchResult) -> Option<String> {
    baselines.past(result).ok()??.newest_commit().map(str::to_owned)
}
