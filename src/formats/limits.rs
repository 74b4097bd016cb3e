//! Our own limits on what is read. Together they keep reading within 2 GB of memory.

use anyhow::{Result, ensure};
use serde::{Deserialize, de::IgnoredAny};

/// A tool's output is held in memory.
pub const MAX_OUTPUT_BYTES: u64 = 256 << 20;

/// What an output may have too many of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    Metrics,
    /// The rows of a table, the objects of a list, or a pattern's matches, repeats included.
    Rows,
    Cells,
    JsonValues,
}

impl Limit {
    pub const fn max(self) -> usize {
        match self {
            Self::Metrics => 50_000,
            Self::Rows => 500_000,
            Self::Cells => 2_000_000,
            Self::JsonValues => 10_000_000,
        }
    }

    pub fn check(self, count: usize) -> Result<()> {
        let (what, advice) = match self {
            Self::Metrics => ("50,000 metrics", "report a summary in place of each request, or split the benchmark"),
            Self::Rows => ("500,000 rows", "report a summary in place of each request, or split the benchmark"),
            Self::Cells => ("2,000,000 cells", "report a summary in place of each request, or fewer columns"),
            Self::JsonValues => ("10,000,000 JSON values", "have the tool leave out its single requests or samples"),
        };
        ensure!(count <= self.max(), "there are more than the limit of {what}; {advice}");
        Ok(())
    }
}

/// Counts the metrics of a stored run, ours or github-action-benchmark's, without holding them. Other text has none.
pub fn count_stored(json: &str) -> Result<usize> {
    #[derive(Deserialize)]
    struct Run {
        #[serde(alias = "benches")]
        metrics: Vec<IgnoredAny>,
    }
    let count = serde_json::from_str(json).map_or(0, |run: Run| run.metrics.len());
    Limit::Metrics.check(count).map(|()| count)
}
