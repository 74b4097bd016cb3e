//! The plan: what runs where, and what does not.

mod output;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{acceptance::Acceptance, budget::Budget, notice::Notice, vars::Vars};

/// Our choice of how many notices a plan keeps where room is short. A report lists far fewer.
pub const MAX_PACKED_NOTICES: usize = 100;

/// What runs where, and what does not.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    pub matrix: Matrix,
    pub benchmarks: Vec<PlannedBenchmark>,
    pub skipped: Vec<SkippedBenchmark>,
    /// What a reader should know about the selection as a whole.
    pub notes: Vec<String>,
    /// The commit to measure.
    pub head: Option<String>,
    /// The commit to compare with.
    pub base: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<PullRequestRef>,
    pub overrides: Overrides,
    /// How many benchmarks the whole check compares, over all its jobs. Zero if that is not known.
    pub check_size: usize,
    /// The regressions that may pass.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub acceptances: Vec<Acceptance>,
    /// What the change did to the check itself.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<Notice>,
    /// What tells it from other selections in one job: its paths, tags or name. Empty for the whole project.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub suite: String,
    /// Present if any of its runners has a `price`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<CostEstimate>,
    /// The EC2 machines that were started for it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub machines: Vec<RentedMachine>,
    /// The event asked for no run at all, such as another label being added: nothing is to be published.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub idle: bool,
    /// It lists what `collect` brought back, which earlier workflow runs may have submitted.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub collected: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Matrix {
    pub include: Vec<MatrixEntry>,
}

/// One job of the matrix.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct MatrixEntry {
    pub id: String,
    pub name: String,
    pub config: String,
    pub runner: String,
    pub runs_on: Vec<String>,
    pub timeout_minutes: u64,
    /// It needs the host action.
    pub on_host: bool,
    /// The ids of the benchmarks that it runs.
    pub benchmarks: Vec<String>,
    pub base: Option<String>,
    pub head: Option<String>,
    /// A packed [`EntryDetails`].
    pub details: String,
}

/// What `run --job` needs beyond the readable fields of a [`MatrixEntry`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EntryDetails {
    /// The files that define its benchmarks, or none for all the project's. A URL ends in `#sha256=` and the checksum
    /// that was planned.
    pub configs: Vec<String>,
    pub overrides: Overrides,
    pub pull_request: Option<PullRequestRef>,
    /// The branch whose history is the baseline.
    pub base_branch: Option<String>,
    /// The plan's.
    pub check_size: usize,
    /// Those of the plan that name its benchmarks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub acceptances: Vec<Acceptance>,
    /// Its share of the plan's, for a report that is given no plan.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<Notice>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PullRequestRef {
    pub number: u64,
    /// Its branch's tip, which is the commit that its readers know.
    pub head: String,
    pub branch: String,
}

/// What a plan is likely to cost, by its benchmarks' recorded runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CostEstimate {
    pub dollars: f64,
    /// How many benchmarks that is for, and how many others lack a record or a price.
    pub known: usize,
    pub unknown: usize,
}

/// A benchmark that is due to run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PlannedBenchmark {
    pub id: String,
    pub name: String,
    pub config: String,
    pub runner: String,
    pub vars: Vars,
    /// Why it was chosen.
    pub reason: String,
    /// Why it cannot run after all, such as having got no machine. It fails the report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

/// A benchmark that will not run, and why.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SkippedBenchmark {
    pub id: String,
    pub config: String,
    pub reason: String,
    /// The change does not concern it, as opposed to its being wanted and held back.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unaffected: bool,
}

/// A machine that is paid for by the minute.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RentedMachine {
    /// The id of the entry that it serves.
    pub entry: String,
    pub instance: String,
    #[serde(rename = "type")]
    pub instance_type: String,
    /// `spot`, `on-demand` or `parked`.
    pub market: String,
    pub started: jiff::Timestamp,
}

/// What flags, dispatch inputs or a comment changed in the files' definitions.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Overrides {
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub set: IndexMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runner: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// As `set`, for the head alone.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub set_head: IndexMap<String, String>,
    /// A percentage with its sign.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threshold: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
    /// Globs for the only metrics that gate.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub metric: Vec<String>,
}

impl Overrides {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether any changes what is measured, as opposed to how that is judged.
    pub fn changes_measurement(&self) -> bool {
        !Self { threshold: None, budget: None, metric: Vec::new(), ..self.clone() }.is_empty()
    }

    pub fn without_set_head(&self) -> Self {
        Self { set_head: IndexMap::new(), ..self.clone() }
    }

    /// Returns the variables that are set for the head.
    pub fn values(&self) -> IndexMap<String, String> {
        self.set.iter().chain(&self.set_head).map(|(key, value)| (key.clone(), value.clone())).collect()
    }
}
