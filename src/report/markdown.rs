//! The comment, the step summary and the plan's summary.

use anyhow::Result;
use minijinja::{Value, context, value::Serde};

use super::{Report, embed, escape, figures, render, view};
use crate::model::{
    notice::Notice,
    plan::{CostEstimate, Plan, SkippedBenchmark},
    result::BenchResult,
    text, vars,
    verdict::FailOn,
    view::View,
};

/// GitHub drops a step summary above 1 MiB, and the step may have more to add.
const MAX_SUMMARY_BYTES: usize = 900_000;

/// GitHub refuses a body above 65,536 characters, and a marker is still to come.
pub(super) const MAX_COMMENT_BYTES: usize = 60_000;

/// Our choice: more rows make a page that is slow to load and that nobody reads.
const MAX_ROWS: usize = 4000;

/// No row is shorter than this.
const MIN_ROW_BYTES: usize = 40;

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Destination {
    Comment,
    Summary,
}

impl Destination {
    fn limit(self) -> usize {
        match self {
            Self::Comment => MAX_COMMENT_BYTES,
            Self::Summary => MAX_SUMMARY_BYTES,
        }
    }

    fn max_items(self) -> usize {
        (self.limit() / MIN_ROW_BYTES).min(MAX_ROWS)
    }
}

/// Renders `summary.md` for results alone.
pub fn summary(results: &[BenchResult]) -> String {
    run_summary(results, &[], &[], FailOn::default())
}

/// Renders `summary.md` for one `run`.
pub fn run_summary(results: &[BenchResult], notices: &[Notice], views: &[View], fail_on: FailOn) -> String {
    let nothing_was_due = Plan::default();
    report(
        &Report { plan: Some(&nothing_was_due), notices, views, fail_on, ..Report::of(results) },
        Destination::Summary,
    )
}

/// Renders the report in its usual layout. One too long for its place keeps the worst rows.
pub fn report(report: &Report, place: Destination) -> String {
    render::fitted(place.limit(), place.max_items(), |max_items| {
        render::built_in("report.md", context! { place => Serde(place), ..view::of(report, max_items) })
    })
}

/// Renders the report in a user's own layout.
pub fn custom(report: &Report, place: Destination, template: &str) -> Result<String> {
    // Less room, so that a template which includes the usual layout can add to it.
    let view = view::of(report, place.max_items() / 3);
    let context = context! { results => Serde(report.results), place => Serde(place), ..view.clone() };
    let text = render::custom(template, context)?;
    if text.len() <= place.limit() {
        return Ok(text);
    }
    let start = embed::closed(render::cut(&text, place.limit() - 1000));
    Ok(format!("{start}\n\n{}", render::built_in("cut.md", context! { place => Serde(place), ..view })))
}

/// Renders why each benchmark was chosen or skipped.
pub fn plan_summary(plan: &Plan) -> String {
    plan_within(plan, MAX_SUMMARY_BYTES)
}

/// Renders the plan folded, to follow a report that has left `room` bytes of the summary.
pub fn folded_plan(plan: &Plan, room: usize) -> String {
    let fold = |text: &str| format!("<details><summary>Why these benchmarks ran</summary>\n\n{text}\n</details>");
    fold(&plan_within(plan, room.min(MAX_SUMMARY_BYTES).saturating_sub(fold("").len())))
}

fn plan_within(plan: &Plan, limit: usize) -> String {
    let line = |text: &str| escape::line(text, 500);
    let (unaffected, held): (Vec<_>, Vec<_>) = plan.skipped.iter().partition(|skipped| skipped.unaffected);
    render::fitted(limit, MAX_ROWS, |max_items| {
        let chosen = plan.benchmarks.iter().take(max_items).map(|planned| {
            let name = if planned.name.is_empty() { &planned.id } else { &planned.name };
            context! {
                name => line(&vars::titled(name, &planned.vars)),
                runner => line(&planned.runner),
                reason => line(&planned.reason),
                problem => planned.problem.as_deref().map(line),
            }
        });
        let listed = |skipped: &[&SkippedBenchmark]| -> Value {
            skipped
                .iter()
                .take(max_items)
                .map(|skipped| context! { id => line(&skipped.id), reason => line(&skipped.reason) })
                .collect()
        };
        let context = context! {
            head => plan.pull_request.as_ref().map(|pull| &pull.head).or(plan.head.as_ref()),
            base => plan.base.as_ref(),
            jobs => plan.matrix.include.len(),
            notes => plan.notes.iter().take(max_items).map(|note| escape::line(note, 2000)).collect::<Value>(),
            notices => plan.notices.iter().take(max_items).map(|it| line(&it.to_string())).collect::<Value>(),
            overrides => view::overrides(&plan.overrides),
            cost => plan.cost.as_ref().map(likely_cost),
            chosen => chosen.collect::<Value>(),
            chosen_count => plan.benchmarks.len(),
            held => listed(&held),
            held_count => held.len(),
            unaffected => listed(&unaffected),
            unaffected_count => unaffected.len(),
        };
        render::built_in("plan.md", context)
    })
}

/// Says what a plan is likely to cost.
pub fn likely_cost(estimate: &CostEstimate) -> String {
    let (amount, unknown) = (figures::dollars(estimate.dollars), text::count(estimate.unknown, "benchmark"));
    match estimate {
        CostEstimate { known: 0, .. } => "No recorded run tells what this will cost.".to_owned(),
        CostEstimate { unknown: 0, .. } => format!("By recorded runs, this is likely to cost {amount}."),
        _ => format!("By recorded runs, this is likely to cost {amount}, and {unknown} without a record or a price."),
    }
}
