//! The jobs of a workflow run, and how they ended.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::{GitHub, Result};
use crate::clients::actions;

/// What GitHub notes on a job that it ends at `timeout-minutes`. The job's conclusion is `cancelled` like any other's.
const TIMEOUT_ANNOTATION: &str = "has exceeded the maximum execution time";

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct WorkflowJob {
    pub name: String,
    /// Absent while it runs.
    conclusion: Option<String>,
    runner_name: Option<String>,
    started_at: Option<Timestamp>,
    completed_at: Option<Timestamp>,
    check_run_url: String,
}

#[derive(Deserialize)]
struct Annotation {
    message: Option<String>,
}

impl WorkflowJob {
    pub fn was_ended(&self) -> bool {
        matches!(self.conclusion.as_deref(), Some("cancelled" | "timed_out"))
    }

    /// Returns whether it is the job that we are a step of.
    pub fn is_on_this_runner(&self) -> bool {
        self.conclusion.is_none() && self.runner_name.is_some() && self.runner_name == actions::variable("RUNNER_NAME")
    }

    pub fn duration(&self) -> Option<SignedDuration> {
        Some(self.completed_at.unwrap_or_else(Timestamp::now).duration_since(self.started_at?))
    }
}

impl GitHub {
    /// Lists the latest attempt of each job. A private repository's token needs `actions: read`.
    pub async fn jobs_of(&self, run: u64) -> Result<Vec<WorkflowJob>> {
        self.list_in(&self.route(format!("actions/runs/{run}/jobs")), "jobs").await
    }

    /// A private repository's token needs `checks: read`.
    pub async fn has_timed_out(&self, job: &WorkflowJob) -> Result<bool> {
        if job.conclusion.as_deref() == Some("timed_out") {
            return Ok(true);
        }
        let Some(Ok(id)) = job.check_run_url.rsplit('/').next().map(str::parse::<u64>) else { return Ok(false) };
        let annotations: Vec<Annotation> = self.list(&self.route(format!("check-runs/{id}/annotations"))).await?;
        Ok(annotations.iter().filter_map(|it| it.message.as_ref()).any(|text| text.contains(TIMEOUT_ANNOTATION)))
    }
}
