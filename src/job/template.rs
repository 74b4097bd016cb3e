//! What is known of a result before anything is measured.

use jiff::Timestamp;
use serde_json::json;

use super::{Request, placement::Placement};
use crate::{
    config::benchmark::Benchmark,
    model::{
        result::{self, BenchResult, Machine},
        text,
    },
    plan,
    run::machine,
};

/// The fields that all of a job's results have in common.
pub struct ResultTemplate {
    common: BenchResult,
    /// A hash of the head's uncommitted changes.
    edits: Option<String>,
}

impl ResultTemplate {
    pub fn new(request: &Request, is_dirty: bool) -> Self {
        let plan = &request.resolved.plan;
        let own_branch = || plan::own_branch(request.git, request.actions);
        let edits =
            is_dirty.then(|| text::sha256(request.git.bytes(&["diff", "--binary", "HEAD"]).unwrap_or_default()));
        let common = BenchResult {
            version: result::VERSION,
            commit: plan.head.clone(),
            branch: plan.pull_request.as_ref().map(|pull_request| pull_request.branch.clone()).or_else(own_branch),
            dirty: is_dirty,
            base: plan.base.clone(),
            overrides: plan.overrides.clone(),
            machine: machine::describe(),
            workflow: request.actions.map(|actions| actions.workflow),
            ..BenchResult::default()
        };
        Self { common, edits }
    }

    /// Returns `benchmark`'s result, starting now, with no measurement in it.
    pub fn result(&self, benchmark: &Benchmark) -> BenchResult {
        let is_here = Placement::of(benchmark) == Placement::Here;
        // Only a worker can describe another machine.
        let machine = if is_here { self.common.machine.clone() } else { Machine::default() };
        let BenchResult { commit, base, overrides, .. } = &self.common;
        let inputs = json!([commit, self.edits, base, overrides, benchmark.digests(), benchmark.runner_name, machine]);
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
            views: benchmark.definition.views.to_vec(),
            executor: benchmark.definition.executor().to_owned(),
            via: benchmark.runner.ssh.as_ref().map(|_| "ssh".to_owned()),
            fingerprint: text::short_hash(inputs.to_string(), 16),
            machine,
            runner: benchmark.runner_name.clone(),
            started: Timestamp::now(),
            ..self.common.clone()
        }
    }
}
