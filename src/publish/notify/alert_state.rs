//! What fails on a branch after this run, and whether that changed.

use std::collections::BTreeSet;

use crate::{
    config::notify::On,
    model::{
        metric::Metric,
        notice::{Notice, NoticeKind},
        result::BenchResult,
        verdict::{FailOn, NotCompared, Status},
    },
    publish::{report_target::ReportTarget, suite::ALL_BENCHMARKS},
    report::{Report, messages::MessageDetails},
};

/// What fails after this run, compared with the run before.
#[derive(Debug)]
pub struct AlertState {
    /// The ids that fail now or failed when they last ran, sorted.
    pub failing: Vec<String>,
    /// Those of them that did not run this time.
    carried: Vec<String>,
    /// Something that failed before passes only because it was accepted.
    accepted: bool,
    /// Something that failed before may pass only because it is gone, or is no longer held to the same.
    is_unproven: bool,
    pub run_fails: bool,
    pub changed: bool,
}

impl AlertState {
    /// Computes the state from this run's results and the ids that failed `before`. A push runs only what it touches,
    /// so a benchmark that it skipped has not recovered.
    ///
    /// A run without results fails: one that had nothing to do has a [`reason_for_silence`], and does not come here.
    pub fn of(report: &Report, fail_on: FailOn, before: &[String]) -> Self {
        // A check that is told never to fail still has people who want to know.
        let level = fail_on.max(FailOn::Regression);
        let before: BTreeSet<_> = before.iter().map(String::as_str).collect();
        let ran: BTreeSet<_> = report.results.iter().map(|result| result.id.as_str()).collect();
        let skipped = report.plan.iter().flat_map(|plan| &plan.skipped).map(|skipped| skipped.id.as_str());
        let carried: Vec<_> = skipped.filter(|id| before.contains(id) && !ran.contains(id)).collect();
        let failed = report.results.iter().filter(|result| level.fails(result));
        let mut failing: BTreeSet<_> = failed.map(|result| result.id.as_str()).chain(carried.iter().copied()).collect();
        let ids_where = |holds: fn(&Metric) -> bool| {
            report.metrics().filter(move |(_, metric)| holds(metric)).map(|(result, _)| result.id.as_str())
        };
        // A standing regression raises no alert, and lets none end.
        if !before.is_empty() {
            failing.extend(ids_where(Metric::is_standing));
        }
        if report.results.is_empty() {
            failing.extend(before.iter().chain([&ALL_BENCHMARKS]));
        }
        Self {
            accepted: ids_where(|metric| metric.accepted).any(|id| before.contains(id)),
            is_unproven: before.iter().any(|id| !failing.contains(id) && may_pass_unmended(report, id)),
            changed: failing != before,
            failing: failing.into_iter().map(str::to_owned).collect(),
            carried: carried.into_iter().map(str::to_owned).collect(),
            run_fails: report.results.is_empty() || report.fails(level),
        }
    }

    pub fn should_notify(&self, on: On) -> bool {
        match on {
            On::Failure => self.run_fails,
            On::Change => self.changed,
            On::Always => true,
        }
    }

    pub fn news(&self) -> MessageDetails {
        let has_ended = self.changed && self.failing.is_empty() && !self.accepted;
        MessageDetails {
            recovered: has_ended && !self.is_unproven,
            unproven: has_ended && self.is_unproven,
            accepted: self.failing.is_empty() && self.accepted,
            still_failing: self.carried.clone(),
            ..MessageDetails::default()
        }
    }
}

fn may_pass_unmended(report: &Report, id: &str) -> bool {
    let is_weakened =
        |notice: &Notice| notice.id == id && matches!(notice.kind, NoticeKind::Gone | NoticeKind::Loosened);
    let is_unchecked = |result: &BenchResult| {
        // A change that fixes a broken benchmark has no base that works, and perhaps no record.
        let is_expected = |why: NotCompared| matches!(why, NotCompared::BaseFailed | NotCompared::NoRecord);
        result.id == id && (!result.gone.is_empty() || result.why_not_compared().is_some_and(|why| !is_expected(why)))
    };
    report.notices.iter().any(is_weakened) || report.results.iter().any(is_unchecked)
}

/// Returns why nobody is told of this run, whatever the settings.
pub fn reason_for_silence(report: &Report, target: &ReportTarget) -> Option<&'static str> {
    let any = |wanted: fn(Status) -> bool| report.results.iter().any(|result| wanted(result.status));
    let failed_by_itself = any(|status| status > Status::Missing)
        || report.results.iter().any(|result| result.status == Status::Passed && FailOn::Regression.fails(result));
    if target.foreign {
        Some("the results are of code from outside this repository")
    } else if report.results.is_empty() && !report.is_silent() && !is_empty_scheduled_run(report, target) {
        Some("no benchmark was planned to run")
    // With `fail-fast`, it is a failure that cancels the other jobs.
    } else if any(|status| status == Status::Cancelled) && !failed_by_itself && !report.origin.run_went_on {
        Some("the run was cancelled")
    } else {
        None
    }
}

/// Returns whether a scheduled run planned nothing, and not because nothing changed. Its check is green, and nobody
/// reads its log.
fn is_empty_scheduled_run(report: &Report, target: &ReportTarget) -> bool {
    let skipped = report.plan.map_or(&[][..], |plan| &plan.skipped);
    target.event == "schedule" && (skipped.is_empty() || skipped.iter().any(|skipped| !skipped.unaffected))
}
