//! Self-hosted runners, and the workflow runs that they serve.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{GitHub, OptionalReply, Result};

/// The only group that a repository's own runners can be in.
pub const DEFAULT_GROUP: u64 = 1;

/// Whom a runner belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    Repository,
    Organisation,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Runner {
    pub id: u64,
    pub name: String,
    status: String,
    labels: Vec<NamedId>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct NamedId {
    pub id: u64,
    pub name: String,
}

/// A runner that has not started yet, and the secret with which it can take one job.
#[derive(Deserialize)]
pub struct JitRunner {
    pub runner: Runner,
    pub encoded_jit_config: String,
}

/// A build of the runner's program.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Download {
    pub os: String,
    pub architecture: String,
    pub download_url: String,
    pub sha256_checksum: Option<String>,
    /// Enterprise Server asks for it. It lasts minutes.
    pub temp_download_token: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Run {
    /// When its first attempt began.
    pub created_at: Option<jiff::Timestamp>,
    status: Option<String>,
    run_attempt: Option<u32>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Job {
    pub status: String,
    pub labels: Vec<String>,
}

impl Runner {
    pub fn is_online(&self) -> bool {
        self.status == "online"
    }

    pub fn has_labels(&self, wanted: &[String]) -> bool {
        wanted.iter().all(|wanted| self.labels.iter().any(|label| label.name.eq_ignore_ascii_case(wanted)))
    }
}

impl Run {
    /// Returns whether `attempt` has ended or been followed by another. An earlier attempt's status does not count.
    pub fn is_done_with(&self, attempt: u32) -> bool {
        let latest = self.run_attempt.unwrap_or(attempt);
        latest > attempt || (latest == attempt && self.status.as_deref() == Some("completed"))
    }
}

impl GitHub {
    fn actions_route(&self, scope: Scope, tail: impl std::fmt::Display) -> String {
        match scope {
            Scope::Repository => self.route(format!("actions/{tail}")),
            Scope::Organisation => {
                format!("/orgs/{}/actions/{tail}", self.repository().split('/').next().unwrap_or_default())
            }
        }
    }

    pub async fn runners(&self, scope: Scope) -> Result<Vec<Runner>> {
        self.list_in(&self.actions_route(scope, "runners"), "runners").await
    }

    pub async fn runner_groups(&self) -> Result<Vec<NamedId>> {
        self.list_in(&self.actions_route(Scope::Organisation, "runner-groups"), "runner_groups").await
    }

    pub async fn runner_downloads(&self, scope: Scope) -> Result<Vec<Download>> {
        self.get(&self.actions_route(scope, "runners/downloads")).await
    }

    /// Registers a runner whose only label is its name. A name that is taken gives 409.
    pub async fn register_runner(&self, scope: Scope, group: u64, name: &str) -> Result<JitRunner> {
        let body = json!({"name": name, "runner_group_id": group, "labels": [name]});
        self.post(&self.actions_route(scope, "runners/generate-jitconfig"), &body).await
    }

    /// Removes a runner. One that GitHub believes to be running a job gives 422.
    pub async fn remove_runner(&self, scope: Scope, id: u64) -> Result<()> {
        self.delete(&self.actions_route(scope, format!("runners/{id}"))).await.optional().map(drop)
    }

    pub async fn run(&self, id: u64) -> Result<Run> {
        self.get(&self.route(format!("actions/runs/{id}"))).await
    }

    /// Lists the jobs of a run's latest attempt.
    pub async fn jobs(&self, run: u64) -> Result<Vec<Job>> {
        self.list_in(&self.route(format!("actions/runs/{run}/jobs")), "jobs").await
    }

    pub async fn cancel_run(&self, id: u64) -> Result<()> {
        self.post::<Value>(&self.route(format!("actions/runs/{id}/cancel")), &json!({})).await.map(drop)
    }
}
