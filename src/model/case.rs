//! One case of a benchmark: what it is called, and how it ended.

use serde::{Deserialize, Serialize};

use super::{
    vars::{self, Vars},
    verdict::Status,
};

/// Names a case among all of its benchmark's: `speed, clients=4`. Empty for the only case of a plain benchmark.
pub fn label(phase: Option<&str>, case: &Vars) -> String {
    match (phase, vars::label(case)) {
        (Some(phase), values) if values.is_empty() => phase.to_owned(),
        (Some(phase), values) => format!("{phase}, {values}"),
        (None, values) => values,
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CaseResult {
    pub phase: Option<String>,
    pub case: Vars,
    pub status: Status,
    /// The most tries that one of its runs took; 0 if it never started.
    pub attempts: u32,
    /// Why each try that failed did, also where a later one passed.
    pub problems: Vec<String>,
    /// Where its log and its files are, below the benchmark's folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
}

impl CaseResult {
    pub fn label(&self) -> String {
        label(self.phase.as_deref(), &self.case)
    }
}
