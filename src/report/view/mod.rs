//! What the templates see: a report sorted worst first, with its figures as text, cut to fit.

mod costs;
mod highlights;
mod machines;
mod metrics;
mod pivots;
mod problems;
mod profiles;

use std::{cmp::Reverse, collections::HashSet};

use minijinja::{Value, context, value::Serde};

pub use self::metrics::Row;
use super::{Report, coverage, embed, escape, render};
use crate::model::{
    plan::Overrides,
    result::BenchResult,
    verdict::{FailOn, Status, Verdict},
};

/// Our choices, in characters, so that no one name or message takes the room of the rest.
const MAX_NAME_CHARS: usize = 160;
const MAX_MESSAGE_CHARS: usize = 800;

/// How much of a benchmark's own Markdown counts as one item. Our choice: about one row.
const ITEM_BYTES: usize = 100;

fn name(text: &str) -> String {
    escape::line(text.trim(), MAX_NAME_CHARS)
}

fn message(text: &str) -> String {
    escape::line(text, MAX_MESSAGE_CHARS)
}

/// Builds the view of `report` with at most about `max_items` items in each of its lists.
pub fn of(report: &Report, max_items: usize) -> Value {
    let results = worst_first(report);
    // The numbers of a broken run cannot be trusted, so they are not shown.
    let broken = &results[..results.partition_point(|result| result.status != Status::Passed)];
    let passed = &Vec::from_iter(results.iter().copied().filter(|result| result.has_sound_metrics()));
    let (pivots, in_pivots) = pivots::of(report, max_items);
    let plan = report.plan;
    let reported: HashSet<_> = report.results.iter().map(|result| &result.id).collect();
    let skipped = plan.iter().flat_map(|plan| &plan.skipped);
    let held: Vec<_> =
        skipped.clone().filter(|skipped| !skipped.unaffected && !reported.contains(&skipped.id)).collect();
    let planned_overrides = plan.map(|plan| &plan.overrides).filter(|overrides| !overrides.is_empty());
    let notes = plan.iter().flat_map(|plan| &plan.notes).take(max_items.div_ceil(10));
    context! {
        status => Serde(report.status()),
        verdict => Serde(report.verdict()),
        tone => tone(report),
        silent => report.is_silent(),
        accepting_label => report.accepting_label.as_deref().map(name),
        suite => report.origin.suite.as_deref().map(name),
        total => results.len(),
        commit => report.commit().filter(|commit| is_commit(commit)),
        base => passed.iter().find_map(|result| result.base.as_deref()).filter(|commit| is_commit(commit)),
        dirty => results.iter().any(|result| result.dirty),
        overrides => planned_overrides.or(results.first().map(|result| &result.overrides)).map(overrides),
        notes => notes.map(|note| message(note)).collect::<Value>(),
        stale => Serde(report.stale),
        broken => problems::broken(broken, max_items),
        warnings => problems::warnings(&results, max_items),
        skipped => problems::skipped(&held, max_items),
        skipped_count => held.len(),
        unaffected => skipped.filter(|skipped| skipped.unaffected).count(),
        own => own_reports(&results, max_items, report.origin.untrusted),
        machines => machines::hardware(&results, max_items),
        rentals => machines::rentals(report, max_items),
        ..context! {
            ..top(report, max_items),
            ..context! { ..metrics::tables(passed, &in_pivots, max_items), ..context! { ..pivots, ..Value::from(Serde(&report.origin)) } }
        }
    }
}

/// Builds the part of the view that every layout leads with.
pub fn top(report: &Report, max_items: usize) -> Value {
    context! {
        counts => counts(&worst_first(report)),
        costs => costs::by_method(report.results),
        dollars => costs::in_dollars(report.results),
        accept_lines => highlights::lines_to_accept(report),
        also => highlights::counts(report),
        highlights => highlights::lists(report, max_items),
        profiles => profiles::tables(&worst_first(report), max_items),
    }
}

fn worst_first<'a>(report: &Report<'a>) -> Vec<&'a BenchResult> {
    let mut results: Vec<_> = report.results.iter().collect();
    results.sort_by_key(|it| Reverse((it.status, it.verdict, !is_accepted(it), it.why_not_compared().is_some())));
    results
}

fn is_accepted(result: &BenchResult) -> bool {
    result.unaccepted_verdict() != result.verdict
}

/// Returns whether `text` is a commit id, and so safe in a link.
fn is_commit(text: &str) -> bool {
    (4..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn tone(report: &Report) -> &'static str {
    match report {
        _ if report.fails(report.fail_on.max(FailOn::Regression)) => "bad",
        _ if report.needs_attention() => "doubt",
        _ if report.results.is_empty() => "idle",
        _ if !report.results.iter().any(coverage::is_compared) => "no-baseline",
        _ => "good",
    }
}

/// Returns a benchmark's verdict, or its status if it has none or did not pass.
pub fn outcome(result: &BenchResult) -> String {
    match (result.status, result.verdict) {
        (Status::Passed, Some(verdict)) if is_accepted(result) => format!("{verdict} (accepted)"),
        (Status::Passed, Some(verdict)) => verdict.to_string(),
        (Status::Passed, None) if result.why_not_compared().is_some() => "not compared".to_owned(),
        (status, _) => status.to_string(),
    }
}

fn counts(results: &[&BenchResult]) -> Value {
    let count = |alike: &[&BenchResult]| {
        let notable = alike[0].status != Status::Passed || alike[0].verdict >= Some(Verdict::Improved);
        context! { outcome => outcome(alike[0]), count => alike.len(), notable }
    };
    results.chunk_by(|one, next| outcome(one) == outcome(next)).map(count).collect()
}

/// Formats each override as `key=value`.
pub fn overrides(overrides: &Overrides) -> Value {
    let Overrides { set, set_head, runner, instance_type, image, threshold, budget, metric } = overrides;
    let budget = &budget.map(String::from);
    let named = [
        ("runner", runner),
        ("instance-type", instance_type),
        ("image", image),
        ("threshold", threshold),
        ("budget", budget),
    ];
    let named = named.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value.as_ref()?)));
    let of_head = set_head.iter().map(|(key, value)| (format!("head's {key}"), value));
    let all = set.iter().map(|(key, value)| (key.clone(), value)).chain(of_head).chain(named);
    let all = all.chain(metric.iter().map(|glob| ("metric".to_owned(), glob)));
    all.take(20).map(|(key, value)| name(&format!("{key}={value}"))).collect()
}

fn own_reports(results: &[&BenchResult], max_items: usize, untrusted: bool) -> Value {
    let reports: Vec<_> = results
        .iter()
        .filter_map(|result| Some((result, result.report.as_deref().filter(|text| !text.trim().is_empty())?)))
        .collect();
    let shown = reports.len().min(max_items.div_ceil(4));
    let view = |(result, whole): &(&&BenchResult, &str)| {
        let start = render::cut(whole, max_items * ITEM_BYTES / shown);
        let markdown = if untrusted { escape::fenced(start) } else { embed::sanitize(start) };
        context! { name => name(&result.title()), markdown => Value::from_safe_string(markdown), cut => start.len() < whole.len() }
    };
    context! { items => reports[..shown].iter().map(view).collect::<Value>(), more => reports.len() - shown }
}
