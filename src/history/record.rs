//! One stored run: its `result.json`, slimmed, with the time of its commit.

use anyhow::{Result, bail};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::result::{self, BenchResult};

/// The `executor` of a run that another tool recorded, on a machine unknown.
pub(super) const IMPORTED: &str = "imported";

/// The key under `info` for the benchmark tool of an imported run.
pub(super) const TOOL: &str = "tool";

/// Our choice: longer lists of samples are left out, to keep records small.
const MAX_SAMPLES: usize = 32;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Record {
    #[serde(flatten)]
    pub result: BenchResult,
    /// When its commit was made, if git knew the commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub committed: Option<Timestamp>,
}

impl Record {
    pub fn new(result: &BenchResult, committed: Option<Timestamp>) -> Self {
        let mut result =
            BenchResult { version: result::VERSION, log_tail: None, report: None, profile: None, ..result.clone() };
        result.fingerprint.clear();
        result.cases.retain(|case| !case.problems.is_empty());
        for metric in &mut result.metrics {
            metric.trend = Vec::new();
            let of_base = metric.baseline.as_mut().map(|baseline| &mut baseline.samples);
            of_base.into_iter().chain([&mut metric.samples]).filter(|it| it.len() > MAX_SAMPLES).for_each(Vec::clear);
        }
        Self { result, committed }
    }

    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Envelope {
            version: u32,
            committed: Option<Timestamp>,
        }
        let Envelope { version, committed } = serde_json::from_slice(bytes)?;
        if version > result::VERSION {
            bail!("a newer bench-action wrote it, in format version {version}; upgrade to read it");
        }
        Ok(Self { result: serde_json::from_slice(bytes)?, committed })
    }

    /// Returns the time that orders it in a series. Going by the commit keeps a late re-run beside the first run.
    pub fn time(&self) -> Timestamp {
        self.committed.unwrap_or(self.result.started)
    }

    pub fn is_imported(&self) -> bool {
        self.result.executor == IMPORTED
    }

    /// Returns the benchmark tool of an imported run.
    pub(super) fn imported_tool(&self) -> Option<&str> {
        self.result.info.get(TOOL)?.as_str().filter(|_| self.is_imported())
    }
}
