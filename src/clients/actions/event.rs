//! The parts of an event's payload that we read. Everything is optional, since events differ.

use serde::{Deserialize, de::IgnoredAny};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Event {
    /// `GITHUB_EVENT_NAME`.
    #[serde(skip)]
    pub name: String,
    pub action: Option<String>,
    /// Whoever caused it.
    pub sender: Option<Account>,
    pub repository: Option<Repository>,
    pub pull_request: Option<PullRequest>,
    /// The label that was added or removed.
    pub label: Option<Label>,
    /// What was commented on.
    pub issue: Option<Issue>,
    pub comment: Option<Comment>,
    pub merge_group: Option<MergeGroup>,
    pub workflow_run: Option<WorkflowRun>,
    /// The ref's tip before a push.
    pub before: Option<String>,
    /// A push deleted the ref.
    pub deleted: Option<bool>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Repository {
    pub full_name: Option<String>,
    pub default_branch: Option<String>,
}

/// A pull request, as both events and the REST API give it.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct PullRequest {
    pub number: u64,
    /// `open` or `closed`.
    pub state: Option<String>,
    pub merged_at: Option<String>,
    /// Gitea may give `null`.
    pub labels: Option<Vec<Label>>,
    pub head: Branch,
    pub base: Branch,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Branch {
    #[serde(rename = "ref")]
    pub name: String,
    pub sha: String,
    /// Absent once a fork is deleted.
    pub repo: Option<Repository>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Label {
    pub name: String,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Issue {
    pub number: u64,
    /// Present if it is a pull request. It holds only links.
    pub pull_request: Option<IgnoredAny>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Comment {
    pub id: u64,
    pub body: Option<String>,
    pub user: Option<Account>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Account {
    pub login: String,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct MergeGroup {
    pub base_sha: String,
    pub base_ref: String,
    pub head_sha: String,
    pub head_ref: String,
}

/// The finished run that started a `workflow_run` event.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct WorkflowRun {
    pub id: u64,
    /// Its workflow's name.
    pub name: Option<String>,
    /// The event that started it.
    pub event: String,
    pub conclusion: Option<String>,
    pub head_sha: String,
    pub head_branch: Option<String>,
    pub head_repository: Option<Repository>,
}

impl Label {
    fn is(&self, name: &str) -> bool {
        self.name.to_lowercase() == name.to_lowercase()
    }
}

impl Event {
    pub fn is_about_a_label(&self) -> bool {
        matches!(self.action.as_deref(), Some("labeled" | "unlabeled"))
    }

    /// Returns whether it is the adding or removing of `label`.
    pub fn is_about(&self, label: &str) -> bool {
        self.is_about_a_label() && self.label.as_ref().is_some_and(|own| own.is(label))
    }

    pub fn default_branch(&self) -> Option<&str> {
        self.repository.as_ref()?.default_branch.as_deref()
    }
}

impl WorkflowRun {
    /// Returns whether its code came from anywhere but `repository`. An unknown origin counts as a fork.
    pub fn is_from_fork(&self, repository: &str) -> bool {
        let home = self.head_repository.as_ref().and_then(|home| home.full_name.as_deref());
        !home.is_some_and(|name| name.eq_ignore_ascii_case(repository))
    }
}

impl PullRequest {
    pub fn has_label(&self, name: &str) -> bool {
        self.labels.iter().flatten().any(|label| label.is(name))
    }

    /// Returns whether its code comes from anywhere but `repository`. An unknown origin counts as a fork.
    pub fn is_from_fork(&self, repository: &str) -> bool {
        fn home(branch: &Branch) -> Option<&str> {
            branch.repo.as_ref()?.full_name.as_deref()
        }
        !home(&self.head).is_some_and(|name| name.eq_ignore_ascii_case(home(&self.base).unwrap_or(repository)))
    }
}
