//! What a report is for: which commit, which pull request, and how far its results may be believed.

use super::marker::Marker;
use crate::{
    clients::{actions::Actions, git::Git},
    model::plan::Plan,
    report::Origin,
};

#[derive(Debug, Clone, Default)]
pub struct Occasion {
    pub origin: Origin,
    /// Empty outside Actions.
    pub event: String,
    pub run: u64,
    pub attempt: u32,
    pub job: Option<String>,
    pub pull_request: Option<u64>,
    /// The commits that a result may be of, where no plan says. Empty if that cannot be known.
    pub commits: Vec<String>,
}

impl Occasion {
    pub fn of(actions: Option<&Actions>, git: &Git, plan: Option<&Plan>, title: Option<String>) -> Self {
        let planned_head = plan.and_then(|plan| plan.head.clone());
        let Some(actions) = actions else {
            return Self { origin: Origin { title, commit: planned_head, ..Origin::default() }, ..Self::default() };
        };
        let pull = plan.and_then(|plan| plan.pull_request.as_ref()).map(|pull| (pull.number, &pull.head, &pull.branch));
        let pull =
            pull.or(actions.event.pull_request.as_ref().map(|pull| (pull.number, &pull.head.sha, &pull.head.name)));
        let tip = pull.map(|(_, tip, _)| tip.clone());
        // A comment's event is of the default branch, whatever was measured.
        let is_known = planned_head.is_none() && actions.event.name != "issue_comment";
        let commits = is_known.then(|| [actions.sha.clone(), tip.clone(), git.commit("HEAD")]);
        Self {
            origin: Origin {
                title,
                commit: tip.or(planned_head),
                branch: pull.map(|(.., branch)| branch.as_str()).or(actions.branch()).map(str::to_owned),
                workflow: Some(actions.workflow_name.clone()),
                repository: Some(actions.repository.clone()),
                repository_url: Some(format!("{}/{}", actions.server_url, actions.repository)),
                run_url: Some(actions.run_url()),
                untrusted: false,
            },
            event: actions.event.name.clone(),
            run: actions.workflow.run,
            attempt: actions.workflow.attempt,
            job: Some(actions.job.clone()),
            pull_request: pull.map(|(number, ..)| number),
            commits: commits.into_iter().flatten().flatten().collect(),
        }
    }

    pub(super) fn marker(&self) -> Marker {
        let Origin { workflow, title, commit, .. } = &self.origin;
        Marker {
            key: workflow.iter().chain(title).cloned().collect::<Vec<_>>().join("/"),
            job: self.job.clone(),
            commit: commit.clone(),
            run: self.run,
            ..Marker::default()
        }
    }
}
