//! A report as a list of things that pass or fail, for tools that show tests: one for each benchmark, and one for each
//! metric that gates.

use minijinja::{context, value::Serde};
use serde::Serialize;

use super::{Report, coverage, escape, figures, render};
use crate::model::{
    metric::Metric,
    result::BenchResult,
    unit,
    verdict::{FailOn, Status, Verdict},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Failed,
    /// It fails nothing, and is no pass either.
    Undecided,
    Passed,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub benchmark: String,
    /// The benchmark's file.
    pub file: String,
    /// The metric, or `run` for the benchmark itself.
    pub name: String,
    pub outcome: Outcome,
    pub message: String,
    pub seconds: f64,
}

/// Returns the findings of each benchmark. One has failed if and only if the report fails the check.
pub fn of(report: &Report) -> Vec<Vec<Finding>> {
    if report.is_silent() {
        let problems = vec!["no benchmark reported".to_owned()];
        let nothing =
            BenchResult { name: "benchmarks".to_owned(), status: Status::Missing, problems, ..Default::default() };
        return vec![of_result(&nothing, report.fail_on)];
    }
    report.results.iter().map(|result| of_result(result, report.fail_on)).collect()
}

/// Renders JUnit's XML, as GitLab, Jenkins and Buildkite read it.
pub fn junit(report: &Report) -> String {
    render::built_in("junit.xml", context! { suites => Serde(of(report)) })
}

fn of_result(result: &BenchResult, level: FailOn) -> Vec<Finding> {
    let finding = |name: &str, (outcome, message): (Outcome, String), seconds| {
        let [benchmark, file, name, message] = [&result.title(), &result.config, name, &message].map(plain);
        Finding { benchmark, file, name, outcome, message, seconds }
    };
    let counts =
        |metric: &&Metric| result.has_sound_metrics() && (metric.gate || metric.verdict == Some(Verdict::OutOfBounds));
    let of_metrics = result.metrics.iter().filter(counts).map(|it| finding(&it.title(), of_metric(it, level), 0.0));
    let mut findings = Vec::from_iter(of_metrics);
    let is_explained = result.status == Status::Passed && findings.iter().any(|it| it.outcome == Outcome::Failed);
    let (outcome, message) = match (result.status, result.why_not_compared()) {
        (Status::Passed, Some(why)) => (Outcome::Undecided, format!("not compared: {why}")),
        (Status::Passed, None) if coverage::has_a_comparison(result) => {
            (Outcome::Passed, "it ran, and was compared".to_owned())
        }
        (Status::Passed, None) => (Outcome::Passed, "it ran".to_owned()),
        (status, _) => (Outcome::Undecided, format!("{status}: {}", result.problems.join("; "))),
    };
    let outcome = if level.fails(result) && !is_explained { Outcome::Failed } else { outcome };
    findings.insert(0, finding("run", (outcome, message), result.seconds));
    findings
}

fn of_metric(metric: &Metric, level: FailOn) -> (Outcome, String) {
    let failing_from = |least| if level >= least { Outcome::Failed } else { Outcome::Undecided };
    let outcome = match metric.verdict {
        Some(Verdict::OutOfBounds) => failing_from(FailOn::Failure),
        _ if metric.accepted => Outcome::Passed,
        Some(Verdict::Regressed) => failing_from(FailOn::Regression),
        Some(Verdict::Suspect) => failing_from(FailOn::Suspect),
        Some(Verdict::Unchanged | Verdict::Improved) => Outcome::Passed,
        Some(Verdict::Inconclusive | Verdict::Incomparable | Verdict::New) | None => Outcome::Undecided,
    };
    let verdict = metric.verdict.map_or_else(|| "not compared".to_owned(), |verdict| verdict.to_string());
    let parts = [
        Some(unit::display(metric.value, &metric.unit)),
        metric.baseline.as_ref().map(|base| format!("base {}", unit::display(base.value, &metric.unit))),
        metric.change.map(figures::percent),
        metric.accepted.then(|| "accepted".to_owned()),
        metric.note.clone(),
    ];
    (outcome, format!("{verdict}: {}", Vec::from_iter(parts.into_iter().flatten()).join(", ")))
}

/// XML cannot hold control characters, nor these two, even escaped.
fn plain(text: &str) -> String {
    escape::line(text, 2000).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
