//! The tags and names by which a repository knows its own machines and runners.
//!
//! Later releases must read what this one wrote, or they would leave its machines running.

use jiff::Timestamp;

use super::api::Instance;
use crate::{
    clients::github::runners::Scope,
    model::{result::Workflow, text},
};

pub const REPOSITORY: &str = "bench-action:repository";
pub const RUN: &str = "bench-action:run";
pub const RUNNER: &str = "bench-action:runner";
const ATTEMPT: &str = "bench-action:attempt";
const DEADLINE: &str = "bench-action:deadline";
const SCOPE: &str = "bench-action:scope";
const LEASE: &str = "bench-action:lease:";
pub const RELEASED: &str = "released";

/// Names and recognises one repository's machines and runners.
pub struct Tagger {
    /// In lower case, as GitHub ignores case and EC2 does not.
    pub repository: String,
    /// Stands for the repository where its name does not fit.
    short: String,
}

/// A machine that was launched for one job.
#[derive(Debug, Clone, PartialEq)]
pub struct LaunchTags {
    pub workflow: Workflow,
    pub runner: String,
    pub scope: Scope,
    pub deadline: Timestamp,
}

/// A run's claim on a parked machine.
#[derive(Debug, Clone, PartialEq)]
pub struct Lease {
    pub key: String,
    pub value: String,
    /// `None` if it is another repository's.
    pub holder: Option<Workflow>,
    /// `None` once it is released.
    pub until: Option<Timestamp>,
}

impl Lease {
    pub fn is_live(&self, now: Timestamp) -> bool {
        self.until.is_some_and(|until| until > now)
    }
}

impl Tagger {
    pub fn new(repository: &str) -> Self {
        let repository = repository.to_lowercase();
        Self { short: text::short_hash(&repository, 8), repository }
    }

    /// Returns the name, and only label, of an entry's runner. GitHub allows 64 characters.
    pub fn runner_name(&self, workflow: Workflow, entry: &str) -> String {
        format!("bench-{}-{}-{}-{}", self.short, workflow.run, workflow.attempt, text::short_hash(entry, 12))
    }

    /// Returns the run that a runner is for, if it is one of ours.
    pub fn run_of_runner(&self, name: &str) -> Option<Workflow> {
        let (workflow, entry) = name.strip_prefix(&format!("bench-{}-", self.short))?.rsplit_once('-')?;
        parse_workflow(workflow, '-').filter(|_| entry.len() == 12)
    }

    pub fn tags(&self, machine: &LaunchTags) -> Vec<(String, String)> {
        let scope = if machine.scope == Scope::Organisation { "organisation" } else { "repository" };
        [
            (REPOSITORY, self.repository.clone()),
            (RUN, machine.workflow.run.to_string()),
            (ATTEMPT, machine.workflow.attempt.to_string()),
            (RUNNER, machine.runner.clone()),
            (SCOPE, scope.to_owned()),
            (DEADLINE, format!("{:.0}", machine.deadline)),
        ]
        .map(|(key, value)| (key.to_owned(), value))
        .into()
    }

    /// Reads from its tags what we launched it for. Only a machine for which this is `Some` may be terminated.
    pub fn launched(&self, instance: &Instance) -> Option<LaunchTags> {
        let tag = |key: &str| instance.tags.get(key).map(String::as_str);
        // A machine that was launched by us and then kept as a parked one has both kinds of tag.
        if tag(REPOSITORY)? != self.repository || !self.leases(instance).is_empty() {
            return None;
        }
        Some(LaunchTags {
            workflow: Workflow {
                run: tag(RUN)?.parse().ok()?,
                attempt: tag(ATTEMPT).and_then(|attempt| attempt.parse().ok()).unwrap_or(1),
            },
            runner: tag(RUNNER).unwrap_or_default().to_owned(),
            scope: if tag(SCOPE) == Some("organisation") { Scope::Organisation } else { Scope::Repository },
            // Without a deadline that can be read, the end of its run decides.
            deadline: tag(DEADLINE).and_then(|deadline| deadline.parse().ok()).unwrap_or(Timestamp::MAX),
        })
    }

    /// Returns what the keys of this repository's leases start with.
    pub fn lease_prefix(&self) -> String {
        format!("{LEASE}{}:", self.short)
    }

    pub fn lease_key(&self, workflow: Workflow) -> String {
        format!("{}{}:{}", self.lease_prefix(), workflow.run, workflow.attempt)
    }

    /// Returns every repository's leases on it.
    pub fn leases(&self, instance: &Instance) -> Vec<Lease> {
        let ours = self.lease_prefix();
        let lease = |(key, value): (&String, &String)| Lease {
            key: key.clone(),
            value: value.clone(),
            holder: key.strip_prefix(&ours).and_then(|workflow| parse_workflow(workflow, ':')),
            until: value.parse().ok(),
        };
        instance.tags.iter().filter(|(key, _)| key.starts_with(LEASE)).map(lease).collect()
    }
}

fn parse_workflow(text: &str, separator: char) -> Option<Workflow> {
    let (run, attempt) = text.split_once(separator)?;
    Some(Workflow { run: run.parse().ok()?, attempt: attempt.parse().ok()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORKFLOW: Workflow = Workflow { run: u64::MAX, attempt: 50 };

    #[test]
    fn a_runners_name_fits_github_and_is_known_to_its_repository_alone() {
        let name = Tagger::new("Acme/Demo").runner_name(WORKFLOW, &"long".repeat(100));
        assert!(name.len() <= 64);
        assert_eq!(Tagger::new("acme/demo").run_of_runner(&name), Some(WORKFLOW));
        assert_eq!(Tagger::new("acme/demo2").run_of_runner(&name), None);
    }

    #[test]
    fn a_machine_with_a_lease_is_never_ours_to_terminate() {
        let tagger = Tagger::new("acme/demo");
        let launched = LaunchTags {
            workflow: WORKFLOW,
            runner: "r".into(),
            scope: Scope::Organisation,
            deadline: Timestamp::UNIX_EPOCH,
        };
        let mut instance = Instance { tags: tagger.tags(&launched).into_iter().collect(), ..Instance::default() };
        assert_eq!(tagger.launched(&instance), Some(launched));
        assert_eq!(Tagger::new("acme/other").launched(&instance), None);
        instance.tags.insert(Tagger::new("acme/other").lease_key(WORKFLOW), RELEASED.into());
        assert_eq!(tagger.launched(&instance), None);
    }
}
