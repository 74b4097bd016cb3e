//! `result.json`: all that is known about one run of one benchmark.
//!
//! Users keep these files, so every later release must read them: add fields, never change one.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    acceptance::Names,
    case::CaseResult,
    metric::{Metric, if_known},
    plan::Overrides,
    profile::Profile,
    reason::Reason,
    vars::{self, Vars},
    verdict::{Method, NotCompared, Status, Verdict},
    view::View,
    workload::{CaseWorkload, Continued},
};

pub const FILE_NAME: &str = "result.json";
pub const VERSION: u32 = 1;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BenchResult {
    pub version: u32,
    pub id: String,
    #[serde(default)]
    pub name: String,
    /// The benchmark's file.
    #[serde(default)]
    pub config: String,
    /// Its matrix combination.
    #[serde(default)]
    pub vars: Vars,
    /// Those of `vars` that name it, if its file says so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<Vec<String>>,
    /// Those of `vars` that `include` attached to a combination of the axes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attached: Vec<String>,
    pub status: Status,
    /// Some of its cases failed, and its metrics and verdict are those of the rest.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
    /// The gravest verdict among the metrics that gate; absent when nothing was compared.
    #[serde(default, deserialize_with = "if_known", skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// Absent when nothing was compared.
    #[serde(default, deserialize_with = "if_known", skip_serializing_if = "Option::is_none")]
    pub method: Option<Method>,
    /// Present if a comparison was wanted, and all or some of the metrics that gate got none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_compared: Option<NotCompared>,
    /// Why it did not pass.
    #[serde(default)]
    pub problems: Vec<String>,
    /// The titles of the base's gating metrics that it no longer reports.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gone: Vec<String>,
    /// What a reader should know although it fails nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The end of the log of what failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log_tail: Option<String>,
    /// The commit that was checked out: for a pull request, usually GitHub's merge commit.
    #[serde(default)]
    pub commit: Option<String>,
    #[serde(default)]
    pub branch: Option<String>,
    /// Whether tracked files differed from `commit`.
    #[serde(default)]
    pub dirty: bool,
    #[serde(default)]
    pub base: Option<String>,
    /// A hash of `run`, `cases` and `results`, or of `series` and `cases`; empty for output that was read with `--from`.
    #[serde(default)]
    pub workload: String,
    /// The same for each case alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub case_workloads: Vec<CaseWorkload>,
    /// A hash of all that was run, by which `--resume` knows the same run again.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub fingerprint: String,
    /// Newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub continues: Vec<Continued>,
    #[serde(default)]
    pub overrides: Overrides,
    #[serde(default)]
    pub info: Vars,
    /// `host`, `docker` or `slurm`.
    #[serde(default)]
    pub executor: String,
    /// `ssh`, if its machine was reached that way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
    /// The image under test, by digest where it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    #[serde(default)]
    pub runner: String,
    #[serde(default)]
    pub machine: Machine,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conditions: Option<Conditions>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workflow: Option<Workflow>,
    #[serde(default)]
    pub started: Timestamp,
    #[serde(default)]
    pub seconds: f64,
    /// Dollars: that time at the runner's `price`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// Measured executions, on both sides.
    #[serde(default)]
    pub runs: u32,
    /// How each case of a sweep ended on the head.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cases: Vec<CaseResult>,
    #[serde(default)]
    pub metrics: Vec<Metric>,
    /// Where the cost went, after a regression.
    #[serde(default, deserialize_with = "if_known", skip_serializing_if = "Option::is_none")]
    pub profile: Option<Profile>,
    /// How its file wants it shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub views: Vec<View>,
    /// The benchmark's own Markdown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    /// The processor's model.
    pub cpu: String,
    pub cores: usize,
    /// In bytes.
    pub memory: u64,
    pub os: String,
    pub arch: String,
    /// One model name for each device.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub accelerators: Vec<String>,
    /// The accelerators' driver version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver: Option<String>,
    /// How many nodes a Slurm job had. The other fields describe the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<u32>,
}

/// What the machine was doing during the head's runs, duets aside.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conditions {
    /// How long one run's threads were ready and had no CPU, on average.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_wait_seconds: Option<f64>,
    /// That time as a share of all the time that they wanted one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_wait_share: Option<f64>,
    /// The share of the samples in which a GPU was throttled, and by what.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_throttled_share: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gpu_throttled_by: Vec<String>,
    /// The processes on its GPUs that were not the benchmark's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gpu_other_processes: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Workflow {
    pub run: u64,
    pub attempt: u32,
}

impl BenchResult {
    /// The name with its matrix combination: `llama (tp=2)`.
    pub fn title(&self) -> String {
        vars::titled(if self.name.is_empty() { &self.id } else { &self.name }, &self.identifying_vars())
    }

    /// Whether its metrics can be trusted: it passed, or they are those of the cases that did.
    pub fn has_sound_metrics(&self) -> bool {
        self.status == Status::Passed || self.partial
    }

    pub fn names(&self) -> Names {
        [self.id.clone(), self.name.clone(), self.title()]
    }

    /// The matrix values that name it.
    pub fn identifying_vars(&self) -> Vars {
        vars::identifying(&self.vars, self.identity.as_deref()).into_owned()
    }

    /// Returns the verdict as it would be without the metrics whose regressions were accepted.
    pub fn unaccepted_verdict(&self) -> Option<Verdict> {
        let gating = || self.metrics.iter().filter(|metric| metric.gate);
        let is_waived = |metric: &Metric| metric.accepted && metric.is_worse();
        if self.verdict == Some(Verdict::OutOfBounds) || !gating().any(is_waived) {
            return self.verdict;
        }
        gating().filter(|metric| !is_waived(metric)).filter_map(|metric| metric.verdict).max()
    }

    /// Returns `not_compared`, or what can be told of it in a result from before that field.
    pub fn why_not_compared(&self) -> Option<NotCompared> {
        let of_metrics = self.metrics.iter().filter(|metric| metric.gate).map(|metric| metric.verdict);
        let is_incomparable = of_metrics.chain([self.verdict]).any(|verdict| verdict == Some(Verdict::Incomparable));
        let has_base_failed = matches!(self.verdict, None | Some(Verdict::New))
            && self.warnings.iter().any(|warning| warning.starts_with("the base could not be measured"));
        self.not_compared
            .or(is_incomparable.then_some(NotCompared::Incomparable))
            .or(has_base_failed.then_some(NotCompared::BaseFailed))
            .or(self.stopped_for_an_accepted_regression().then_some(NotCompared::StoppedEarly))
    }

    /// Whether the runs stopped at a regression that was accepted only afterwards, and left other metrics open.
    fn stopped_for_an_accepted_regression(&self) -> bool {
        let stopped_early = Reason::StoppedEarly.to_string();
        let is_open =
            |metric: &Metric| metric.gate && metric.note.as_ref().is_some_and(|it| it.ends_with(&stopped_early));
        self.verdict == Some(Verdict::Regressed)
            && self.unaccepted_verdict() != self.verdict
            && self.metrics.iter().any(is_open)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_and_values_from_a_later_release_are_tolerated() {
        let result: BenchResult = serde_json::from_str(
            r#"{"version": 2, "id": "a", "status": "preempted", "verdict": "odd", "colour": "red",
                "metrics": [{"name": "m", "value": null, "better": "nearer", "baseline": {"from": "oracle", "value": 1}}]}"#,
        )
        .unwrap();
        assert_eq!((result.status, result.verdict, result.metrics[0].better), (Status::Unknown, None, None));
        assert!(result.metrics[0].value.is_nan());
    }
}
