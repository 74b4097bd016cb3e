//! The files of one remote job. A later release may collect the job, so their names stay.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::clients::actions;

/// Returns where jobs' folders are made by default, which is also where submitted jobs are noted.
pub fn default_parent() -> Result<PathBuf> {
    let state = actions::variable("XDG_STATE_HOME").map(PathBuf::from).filter(|state| state.is_absolute());
    let state = state.or_else(|| Some(std::env::home_dir()?.join(".local/state"))).context("`HOME` is not set")?;
    Ok(state.join("bench-action/slurm"))
}

/// A path on the worker's machine.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct JobFolder(pub PathBuf);

impl JobFolder {
    /// What the scheduler starts.
    pub fn script(&self) -> PathBuf {
        self.0.join("job.sh")
    }

    /// Our own program, which the script runs.
    pub fn program(&self) -> PathBuf {
        self.0.join("bench-action")
    }

    /// The [`JobSpec`](super::spec::JobSpec).
    pub fn spec(&self) -> PathBuf {
        self.0.join("order.json")
    }

    /// The [`CarriedHistory`](super::spec::CarriedHistory).
    pub fn history(&self) -> PathBuf {
        self.0.join("history.json")
    }

    /// The head's checkout, where it is copied. Its name is as long as the base's.
    pub fn head(&self) -> PathBuf {
        self.0.join("head")
    }

    pub fn base(&self) -> PathBuf {
        self.0.join("base")
    }

    /// It changes as long as someone waits for the job.
    pub fn heartbeat(&self) -> PathBuf {
        self.0.join("pulse")
    }

    /// All that the job prints, masked.
    pub fn log(&self) -> PathBuf {
        self.0.join("slurm.log")
    }

    /// Over SSH: whose job it is, and a Slurm job to collect.
    pub fn errand(&self) -> PathBuf {
        self.0.join("errand.json")
    }

    /// The job's own results folder.
    pub fn results(&self) -> PathBuf {
        self.0.join("results")
    }

    /// The [`JobOutcome`](super::spec::JobOutcome), which the worker writes last.
    pub fn outcome(&self) -> PathBuf {
        self.0.join("delivery.json")
    }
}
