//! What became of a run, what its numbers mean, and which of that fails the check.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::result::BenchResult;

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

/// What gave the verdicts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// Pairs in turn, with tests that assume little.
    Pairs,
    Duet,
    /// Pairs in turn, with a test that knows or assumes the noise.
    FewRuns,
    History,
    /// One measurement a side, of metrics that have no noise.
    Exact,
}

impl fmt::Display for Method {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Pairs => "pairs",
            Self::Duet => "duets",
            Self::FewRuns => "the test for few runs",
            Self::History => "history",
            Self::Exact => "exact values",
        })
    }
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
    StoppedEarly,
    Unrepeatable,
    /// In a `diff`.
    TooFewSamples,
    /// In a `diff`.
    NothingInCommon,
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
            Self::StoppedEarly => "the runs stopped at a regression that was accepted later; run it again",
            Self::Unrepeatable => "its count of instructions does not repeat",
            Self::TooFewSamples => "the samples are too few",
            Self::NothingInCommon => "the two sides share no metric that gates",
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
    /// Also `regressed`, unless it is accepted
    #[default]
    Regression,
    /// Also `suspect`
    Suspect,
    /// Also a comparison that was wanted and did not happen
    NotCompared,
}

impl FailOn {
    pub fn fails(self, result: &BenchResult) -> bool {
        self >= match (result.status, result.unaccepted_verdict()) {
            (status, verdict) if status != Status::Passed || verdict == Some(Verdict::OutOfBounds) => Self::Failure,
            (_, Some(Verdict::Regressed)) => Self::Regression,
            (_, Some(Verdict::Suspect)) => Self::Suspect,
            _ if result.why_not_compared().is_some() => Self::NotCompared,
            _ => return false,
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
    use crate::model::metric::Metric;

    fn lowest_failing_level(result: &BenchResult) -> Option<FailOn> {
        <FailOn as clap::ValueEnum>::value_variants().iter().copied().find(|level| level.fails(result))
    }

    #[test]
    fn each_level_includes_those_before_it() {
        for (status, verdict, not_compared, level) in [
            (Status::Invalid, None, None, Some(FailOn::Failure)),
            (Status::Passed, Some(Verdict::OutOfBounds), None, Some(FailOn::Failure)),
            (Status::Passed, Some(Verdict::Regressed), Some(NotCompared::Budget), Some(FailOn::Regression)),
            (Status::Passed, Some(Verdict::Suspect), None, Some(FailOn::Suspect)),
            (Status::Passed, None, Some(NotCompared::BaseFailed), Some(FailOn::NotCompared)),
            (Status::Passed, Some(Verdict::Incomparable), None, Some(FailOn::NotCompared)),
            (Status::Passed, Some(Verdict::Inconclusive), None, None),
            (Status::Passed, Some(Verdict::New), None, None),
        ] {
            let result = BenchResult { status, verdict, not_compared, ..BenchResult::default() };
            assert_eq!(lowest_failing_level(&result), level, "{status} {verdict:?}");
            assert_eq!(FailOn::NotCompared.fails(&result), level.is_some());
        }
    }

    #[test]
    fn an_accepted_regression_hides_nothing_else() {
        let metric = |verdict, accepted| Metric { gate: true, verdict: Some(verdict), accepted, ..Metric::default() };
        for (other, level) in [
            (metric(Verdict::Unchanged, false), None),
            (metric(Verdict::Suspect, false), Some(FailOn::Suspect)),
            (metric(Verdict::Regressed, false), Some(FailOn::Regression)),
            (metric(Verdict::OutOfBounds, true), Some(FailOn::Failure)),
        ] {
            let metrics = vec![metric(Verdict::Regressed, true), other];
            let verdict = metrics.iter().filter_map(|metric| metric.verdict).max();
            assert_eq!(lowest_failing_level(&BenchResult { verdict, metrics, ..BenchResult::default() }), level);
        }
    }
}
