//! What is known of a result before anything is measured.

use jiff::Timestamp;

use super::{Request, placement::Placement};
use crate::{
    config::benchmark::Benchmark,
    model::result::{self, BenchResult, Machine},
    plan,
    run::machine,
};

/// The fields that all of a job's results have in common.
pub struct ResultTemplate(BenchResult);

impl ResultTemplate {
    pub fn new(request: &Request, is_dirty: bool) -> Self {
        let plan = &request.resolved.plan;
        let own_branch = || plan::own_branch(request.git, request.actions);
        Self(BenchResult {
            version: result::VERSION,
            commit: plan.head.clone(),
            branch: plan.pull_request.as_ref().map(|pull_request| pull_request.branch.clone()).or_else(own_branch),
            dirty: is_dirty,
            base: plan.base.clone(),
            overrides: plan.overrides.clone(),
            machine: machine::describe(),
            workflow: request.actions.map(|actions| actions.workflow),
            ..BenchResult::default()
        })
    }

    /// Returns `benchmark`'s result, starting now, with no measurement in it.
    pub fn result(&self, benchmark: &Benchmark) -> BenchResult {
        let is_here = Placement::of(benchmark) == Placement::Here;
        BenchResult {
            id: benchmark.id.clone(),
            name: benchmark.name.clone(),
            config: benchmark.config.clone(),
            vars: benchmark.vars.clone(),
            identity: benchmark.identity().map(<[_]>::to_vec),
            attached: benchmark.attached(),
            workload: benchmark.workload(),
            case_workloads: benchmark.case_workloads(),
            info: benchmark.definition.info.clone(),
            executor: benchmark.definition.executor().to_owned(),
            // Only a worker can describe another machine.
            machine: if is_here { self.0.machine.clone() } else { Machine::default() },
            runner: benchmark.runner_name.clone(),
            started: Timestamp::now(),
            ..self.0.clone()
        }
    }
}
