//! Who may have a benchmark run, and where. No flag bypasses it.

use crate::{
    clients::actions::{self, Actions},
    config::benchmark::Benchmark,
};

/// Why the event's code may not run `benchmark`, if it may not. `self_hosted_here` is for a run in this very job.
pub fn refusal(actions: Option<&Actions>, benchmark: &Benchmark, self_hosted_here: bool) -> Option<&'static str> {
    let actions = actions?;
    if !actions.event.pull_request.as_ref()?.is_from_fork(&actions.repository) {
        return None;
    }
    if actions.event.name != "pull_request" {
        return Some("a fork's code never runs in a job that has this repository's secrets");
    }
    (self_hosted_here || !benchmark.runner.is_hosted()).then_some("a fork's code is never sent to a self-hosted runner")
}

pub fn is_self_hosted_here() -> bool {
    actions::variable("RUNNER_ENVIRONMENT").is_some_and(|kind| kind == "self-hosted")
}
