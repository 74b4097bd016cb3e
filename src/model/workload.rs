//! What one case of a benchmark measures, as hashes that say whether two runs of it can be compared.

use serde::{Deserialize, Serialize};

use super::vars::{self, Vars};

/// Records keep these hashes, so how they are made must never change.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Workload {
    /// A hash of the case's resolved `run` and `results`, and of any `suite`, `search` and `reset`.
    pub command: String,
    /// A hash of its rendered `series`, and of `suite`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub series: Option<String>,
}

impl Workload {
    /// Returns whether it can be compared with `earlier`. A `series` that is set for the first time carries on whatever
    /// the case was.
    pub fn continues(&self, earlier: &Self) -> bool {
        match (&self.series, &earlier.series) {
            (Some(own), Some(earlier)) => own == earlier,
            (Some(_), None) => true,
            (None, _) => self.command == earlier.command,
        }
    }

    /// Returns whether it has the command or the `series` of `earlier`.
    pub fn is_same_work(&self, earlier: &Self) -> bool {
        self.continues(earlier) && !self.is_reworded_with_new_series(earlier)
    }

    /// Returns whether only a new `series` says that it does the work of `earlier`, which deserves a warning.
    pub fn is_reworded_with_new_series(&self, earlier: &Self) -> bool {
        self.series.is_some() && earlier.series.is_none() && self.command != earlier.command
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CaseWorkload {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    #[serde(default, skip_serializing_if = "Vars::is_empty")]
    pub case: Vars,
    #[serde(flatten)]
    pub workload: Workload,
}

impl CaseWorkload {
    /// Returns whether it is the case that has these values in this phase.
    pub fn is(&self, phase: &Option<String>, case: &Vars) -> bool {
        self.phase == *phase && vars::same(&self.case, case)
    }
}

/// Earlier records that a run carries on, which lie under another name or workload.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Continued {
    /// Their benchmark's folder on the history branch.
    pub folder: String,
    /// Their `workload`, unless a case's command has changed since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<String>,
}
