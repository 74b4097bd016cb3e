//! Decides whether an image may be promoted.

use std::collections::HashMap;

use jiff::{Timestamp, civil::Date, tz::TimeZone};

use crate::model::{
    plan::Plan,
    result::BenchResult,
    text,
    verdict::{FailOn, Status},
};

/// The plan and the results on which a promotion is decided.
pub struct Evidence<'a> {
    pub plan: &'a Plan,
    /// Those of the plan's commit and of this workflow run.
    pub results: &'a [BenchResult],
}

impl Evidence<'_> {
    /// Returns every reason not to promote `digest`.
    pub fn objections(&self, digest: &str) -> Vec<String> {
        let results: HashMap<_, _> = self.results.iter().map(|result| (&result.id, result)).collect();
        let planned = self.plan.benchmarks.iter().filter_map(|planned| {
            let why = match results.get(&planned.id) {
                Some(result) => Self::objection(result, digest)?,
                None => "has no result".to_owned(),
            };
            Some(format!("`{}` {why}", planned.id))
        });
        let held_back = self.plan.skipped.iter().filter(|skipped| !skipped.unaffected);
        let held_back =
            held_back.map(|skipped| format!("`{}` was wanted, and did not run: {}", skipped.id, skipped.reason));
        let empty =
            self.plan.benchmarks.is_empty().then(|| "the plan has no benchmark, so nothing was shown".to_owned());
        empty.into_iter().chain(planned).chain(held_back).collect()
    }

    fn objection(result: &BenchResult, digest: &str) -> Option<String> {
        let problem = result.problems.first().map(|problem| format!(": {problem}")).unwrap_or_default();
        let is_on_digest = |image: &str| image.split_once('@').is_some_and(|(_, ran_on)| ran_on == digest);
        Some(match (result.status, result.image.as_deref()) {
            (Status::Missing, ..) => format!("has no result from this commit and run{problem}"),
            (Status::Passed, None) => "did not run in an image; give it a `container` or a `service`".to_owned(),
            (Status::Passed, Some(image)) if !is_on_digest(image) => format!("ran on another image, {image}"),
            (Status::Passed, ..) => {
                let verdict = result.unaccepted_verdict().filter(|_| FailOn::Suspect.fails(result))?;
                let metrics = result.metrics.iter().filter(|it| it.gate && !it.accepted && it.verdict == Some(verdict));
                let names: indexmap::IndexSet<_> = metrics.map(|metric| &metric.name).collect();
                let names = if names.is_empty() { String::new() } else { format!(" in {}", text::quoted_list(names)) };
                format!("is {verdict}{names}")
            }
            (status, ..) => format!("did not pass ({status}){problem}"),
        })
    }

    /// Returns the day, in UTC, on which the first benchmark started. A repeat on another day thus gives the same tags.
    pub fn date(&self) -> Date {
        let planned = |result: &&BenchResult| self.plan.benchmarks.iter().any(|planned| planned.id == result.id);
        let starts = self.results.iter().filter(planned).map(|result| result.started);
        let first = starts.filter(|started| *started != Timestamp::UNIX_EPOCH).min();
        first.unwrap_or_else(Timestamp::now).to_zoned_datetime(TimeZone::UTC).date()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{
        metric::Metric,
        plan::{PlannedBenchmark, SkippedBenchmark},
        verdict::Verdict,
    };

    fn objections(change: impl FnOnce(&mut Plan, &mut BenchResult)) -> Vec<String> {
        let mut plan = Plan {
            benchmarks: vec![PlannedBenchmark { id: "a".into(), ..PlannedBenchmark::default() }],
            ..Plan::default()
        };
        let mut result = BenchResult { id: "a".into(), image: Some("stack@sha256:1".into()), ..BenchResult::default() };
        change(&mut plan, &mut result);
        Evidence { plan: &plan, results: &[result] }.objections("sha256:1")
    }

    #[test]
    fn only_a_verdict_against_the_image_counts_against_it() {
        use Verdict::*;
        for verdict in [New, Unchanged, Improved, Incomparable, Inconclusive] {
            assert_eq!(objections(|_, result| result.verdict = Some(verdict)), [""; 0]);
        }
        for verdict in [Suspect, Regressed, OutOfBounds] {
            assert_eq!(objections(|_, result| result.verdict = Some(verdict)), [format!("`a` is {verdict}")]);
        }
    }

    #[test]
    fn a_regression_that_was_accepted_is_no_objection() {
        let regressed = |name: &str, accepted| Metric {
            verdict: Some(Verdict::Regressed),
            accepted,
            ..Metric::new(name, 1.0, "s").headline()
        };
        let with = |metrics| objections(|_, it| (it.verdict, it.metrics) = (Some(Verdict::Regressed), metrics));
        assert_eq!(with(vec![regressed("m", true)]), [""; 0]);
        assert_eq!(with(vec![regressed("m", true), regressed("n", false)]), ["`a` is regressed in `n`"]);
    }

    #[test]
    fn every_benchmark_must_pass_on_this_digest() {
        use Status::*;
        for status in [Cancelled, Missing, Invalid, TimedOut, Failed, Unknown] {
            assert_eq!(objections(|_, result| result.status = status).len(), 1, "{status}");
        }
        assert!(objections(|_, result| result.image = None)[0].contains("did not run in an image"));
        assert!(objections(|_, result| result.image = Some("stack@sha256:11".into()))[0].contains("another image"));
        assert_eq!(objections(|_, result| result.id = "b".into()), ["`a` has no result"]);
    }

    #[test]
    fn an_empty_plan_or_one_with_benchmarks_held_back_earns_nothing() {
        let skipped = |unaffected| SkippedBenchmark {
            id: "b".into(),
            reason: "no runner".into(),
            unaffected,
            ..SkippedBenchmark::default()
        };
        assert!(objections(|plan, _| plan.benchmarks.clear())[0].contains("no benchmark"));
        assert_eq!(
            objections(|plan, _| plan.skipped.push(skipped(false))),
            ["`b` was wanted, and did not run: no runner"]
        );
        assert_eq!(objections(|plan, _| plan.skipped.push(skipped(true))), [""; 0]);
    }
}
