//! Results as people read them.
//!
//! [`folder`] reads results, [`merge`] holds them against the plan, `view` picks what fits, and the
//! templates give it words.

pub mod bisection;
pub mod coverage;
pub mod dashboard;
pub mod diff;
mod doubts;
mod embed;
pub mod escape;
pub mod figures;
pub mod findings;
pub mod folder;
pub mod markdown;
pub mod merge;
pub mod messages;
pub mod notices;
pub mod pivot;
mod render;
pub mod terminal;
mod view;

use serde::Serialize;

use crate::model::{
    metric::Metric,
    notice::{Notice, NoticeKind},
    plan::Plan,
    result::BenchResult,
    verdict::{FailOn, Status, Verdict},
    view::View,
};

/// All that one report tells.
#[derive(Debug, Clone, Default)]
pub struct Report<'a> {
    /// With a `missing` one for whatever was planned and never came back.
    pub results: &'a [BenchResult],
    pub plan: Option<&'a Plan>,
    pub notices: &'a [Notice],
    /// The project's. Each result has its own benchmark's.
    pub views: &'a [View],
    pub stale: merge::Stale,
    pub origin: Origin,
    pub fail_on: FailOn,
    /// The label that would accept its regressions.
    pub accepting_label: Option<String>,
}

/// Where the results come from, as far as that is known.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Origin {
    pub title: Option<String>,
    /// The commit that readers know: for a pull request, its tip rather than the merge commit.
    pub commit: Option<String>,
    /// The paths, tags or name that were selected, if not the whole project.
    pub suite: Option<String>,
    pub branch: Option<String>,
    pub workflow: Option<String>,
    /// `owner/name`
    pub repository: Option<String>,
    pub repository_url: Option<String>,
    pub run_url: Option<String>,
    /// When the report is made, which is up to when rented machines are counted.
    pub time: jiff::Timestamp,
    /// They were made by code that nobody has reviewed, and could say anything.
    pub untrusted: bool,
    /// They are of a fork's pull request, whose commits can accept nothing.
    pub from_fork: bool,
    /// They come from another run, which is known to have failed.
    pub run_failed: bool,
    /// Those that say `cancelled` are of a run that went on, so nobody chose to end them.
    pub run_went_on: bool,
}

/// Returns the worst status, or `Passed` if there are no results.
pub fn status(results: &[BenchResult]) -> Status {
    results.iter().map(|result| result.status).max().unwrap_or_default()
}

/// Returns the most severe verdict, if anything was compared.
pub fn verdict(results: &[BenchResult]) -> Option<Verdict> {
    results.iter().filter_map(|result| result.verdict).max()
}

impl<'a> Report<'a> {
    pub fn of(results: &'a [BenchResult]) -> Self {
        Self { results, ..Self::default() }
    }

    /// Returns whether there are no results, and no plan to say that none was due.
    pub fn is_silent(&self) -> bool {
        self.results.is_empty() && self.plan.is_none()
    }

    pub fn status(&self) -> Status {
        if self.is_silent() { Status::Missing } else { status(self.results) }
    }

    pub fn verdict(&self) -> Option<Verdict> {
        verdict(self.results)
    }

    pub fn fails(&self, level: FailOn) -> bool {
        (self.is_silent() && level > FailOn::Never) || self.results.iter().any(|result| level.fails(result))
    }

    /// Returns whether something failed, got worse, is in doubt or was not compared, or the check itself was weakened.
    pub fn needs_attention(&self) -> bool {
        self.origin.run_failed
            || self.status() != Status::Passed
            || self.verdict() > Some(Verdict::Improved)
            || coverage::not_compared(self.results).next().is_some()
            || self.metrics().any(|(_, metric)| metric.is_worse_ungated())
            || self.results.iter().any(|result| !result.gone.is_empty())
            || self.notices.iter().any(|notice| notice.kind != NoticeKind::Ignored)
    }

    /// Returns the metrics whose numbers can be trusted.
    pub fn metrics(&self) -> impl Iterator<Item = (&'a BenchResult, &'a Metric)> + use<'a> {
        let passed = self.results.iter().filter(|result| result.has_sound_metrics());
        passed.flat_map(|result| result.metrics.iter().map(move |metric| (result, metric)))
    }

    pub fn commit(&self) -> Option<&str> {
        self.origin.commit.as_deref().or_else(|| self.results.iter().find_map(|result| result.commit.as_deref()))
    }
}
