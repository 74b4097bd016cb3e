//! The name by which `cancel` finds what a job started.

use std::{fmt, path::Path};

use serde::{Deserialize, Serialize};

use crate::{
    clients::actions::{self, Actions},
    model::{plan::MatrixEntry, text},
};

/// The label on a job's containers; its value is the [`JobId`].
pub const LABEL: &str = "bench-action.job";

/// The same in every step of a job, and different in its siblings, which share a run and may share a host.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobId(String);

impl JobId {
    pub fn new(actions: Option<&Actions>, entry: Option<&MatrixEntry>, root: &Path) -> Self {
        let run = actions.map(|actions| (&actions.repository, actions.workflow));
        let job = match entry {
            Some(entry) => format!("{} {}", entry.id, entry.details),
            // A runner does one job at a time.
            None => format!("{:?} {}", ["GITHUB_JOB", "RUNNER_NAME"].map(actions::variable), root.display()),
        };
        Self(text::short_hash(serde_json::json!([run, job]).to_string(), 16))
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}
