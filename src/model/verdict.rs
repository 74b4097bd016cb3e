//! What became of a run, what its numbers mean, and which of that fails the check.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How a run ended, best first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    #[default]
    Passed,
    Cancelled,
    /// Planned, and never came back. Only a report gives it.
    Missing,
    /// It finished, but its numbers cannot be trusted.
    Invalid,
    TimedOut,
    Failed,
    /// From a later release. Never taken for a pass.
    #[serde(other)]
    Unknown,
}

/// What a comparison found. Of several, the greatest speaks for all.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    New,
    Unchanged,
    Improved,
    Incomparable,
    Inconclusive,
    Suspect,
    Regressed,
    OutOfBounds,
}

/// Why a comparison that was wanted did not happen.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NotCompared {
    BaseFailed,
    Incomparable,
    NothingGates,
    NoRecord,
    Budget,
    /// From a later release.
    #[serde(other)]
    Unknown,
}

impl fmt::Display for NotCompared {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::BaseFailed => "the base failed",
            Self::Incomparable => "the workload, the hardware or a unit differs",
            Self::NothingGates => "no metric gates",
            Self::NoRecord => "it has no usable record",
            Self::Budget => "the budget could decide nothing",
            Self::Unknown => "the reason is unknown to this release",
        })
    }
}

/// What gives exit code 1. Each level includes those before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum FailOn {
    Never,
    /// Any status but `passed`, and `out-of-bounds`
    Failure,
    /// Also `regressed`
    #[default]
    Regression,
    /// Also `suspect`
    Suspect,
}

impl FailOn {
    pub fn fails(self, status: Status, verdict: Option<Verdict>) -> bool {
        self >= match (status, verdict) {
            (Status::Passed, Some(Verdict::Regressed)) => Self::Regression,
            (Status::Passed, Some(Verdict::Suspect)) => Self::Suspect,
            (Status::Passed, verdict) if verdict != Some(Verdict::OutOfBounds) => return false,
            _ => Self::Failure,
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_level_includes_those_before_it() {
        let levels = [FailOn::Never, FailOn::Failure, FailOn::Regression, FailOn::Suspect];
        for (status, verdict, fails) in [
            (Status::Invalid, None, [false, true, true, true]),
            (Status::Passed, Some(Verdict::OutOfBounds), [false, true, true, true]),
            (Status::Passed, Some(Verdict::Regressed), [false, false, true, true]),
            (Status::Passed, Some(Verdict::Suspect), [false, false, false, true]),
            (Status::Passed, Some(Verdict::Inconclusive), [false; 4]),
        ] {
            assert_eq!(levels.map(|level| level.fails(status, verdict)), fails, "{status} {verdict:?}");
        }
    }
}
