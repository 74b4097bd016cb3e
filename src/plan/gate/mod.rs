//! Who may have a benchmark run, and where. No flag bypasses it.
//!
//! `admit` gathers the facts, and `decide` rules on them without I/O.

mod admit;
mod command;
mod decide;

pub use self::{admit::admit, command::CommentCommand};
use crate::{
    clients::actions::{self, event::PullRequest},
    config::benchmark::Benchmark,
};

pub const FORK_IN_TRUSTED_JOB: &str = "a fork's code never runs in a job that has this repository's secrets";
pub const FORK_ON_OWN_HARDWARE: &str = "a fork's code is never sent to a self-hosted runner";

/// What the gate makes of an event. Outside Actions, the default admits everything.
#[derive(Debug, Clone, Default)]
pub struct Admission {
    pub decision: Decision,
    /// What someone did to ask for this run.
    pub trigger: Option<Trigger>,
    /// The event's, or the one that was commented on.
    pub pull_request: Option<PullRequest>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Decision {
    #[default]
    Open,
    /// A fork's code, in a job without secrets: only GitHub's own runners may have it.
    HostedOnly,
    /// Files are validated, and what would have run is listed with this reason.
    Held(String),
    /// A command that is turned down before any file of the pull request is read.
    Refused(String),
    /// The event asked for no run.
    Idle(String),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Trigger {
    Label(String),
    /// The label that accepts regressions went on or off, so the last run is out of date.
    AcceptingLabel,
    Comment {
        id: u64,
        command: CommentCommand,
    },
}

impl Admission {
    /// Returns why `benchmark` may not run, if it may not. `self_hosted_here` is for a run in this very job.
    pub fn refusal(&self, benchmark: &Benchmark, self_hosted_here: bool) -> Option<&str> {
        self.refusal_on(self_hosted_here || !benchmark.runner.is_hosted())
    }

    /// Returns why the event's code may not run on a runner, if it may not.
    pub fn refusal_on(&self, self_hosted: bool) -> Option<&str> {
        match &self.decision {
            Decision::Open => None,
            Decision::HostedOnly => self_hosted.then_some(FORK_ON_OWN_HARDWARE),
            Decision::Held(why) | Decision::Refused(why) | Decision::Idle(why) => Some(why),
        }
    }

    pub fn command(&self) -> Option<&CommentCommand> {
        match &self.trigger {
            Some(Trigger::Comment { command, .. }) => Some(command),
            _ => None,
        }
    }
}

pub fn is_self_hosted_here() -> bool {
    actions::variable("RUNNER_ENVIRONMENT").is_some_and(|kind| kind == "self-hosted")
}
