//! What went wrong or did not run. Benchmarks with the same cause share one entry.

use std::hash::Hash;

use indexmap::IndexMap;
use minijinja::{Value, context};

use super::{MAX_MESSAGE_CHARS, message, name};
use crate::{
    model::{plan::SkippedBenchmark, result::BenchResult},
    report::escape,
};

/// How much of each failure is shown. Our choices: enough to see the cause, with room left for the others.
const MAX_PROBLEMS: usize = 5;
const MAX_LOG_LINES: usize = 30;
const MAX_LOG_WIDTH: usize = 200;

/// A log takes as much room as this many rows.
const ROWS_IN_A_LOG: usize = 25;

pub fn broken(results: &[&BenchResult], max_items: usize) -> Value {
    let causes =
        results.iter().map(|result| ((result.status.to_string(), &result.problems, &result.log_tail), result.title()));
    let mut logs_left = max_items.div_ceil(ROWS_IN_A_LOG);
    // A failure is cut long after any row. Where there is little room, as in a chat message, each is kept short.
    let (max_items, max_problems, width) = if max_items > ROWS_IN_A_LOG {
        (max_items * 10, MAX_PROBLEMS, MAX_MESSAGE_CHARS)
    } else {
        (max_items, 1, MAX_LOG_WIDTH)
    };
    grouped(causes, max_items, |(status, problems, log)| {
        let log = log.as_deref().filter(|log| logs_left > 0 && !log.trim().is_empty());
        logs_left -= usize::from(log.is_some());
        context! {
            status,
            problems => problems.iter().take(max_problems).map(|problem| escape::line(problem, width)).collect::<Value>(),
            more_problems => problems.len().saturating_sub(max_problems),
            log => log.map(|log| escape::log_end(log, MAX_LOG_LINES, MAX_LOG_WIDTH)),
        }
    })
}

pub fn warnings(results: &[&BenchResult], max_items: usize) -> Value {
    let warnings = results.iter().flat_map(|result| result.warnings.iter().map(|warning| (warning, result.title())));
    grouped(warnings, max_items.div_ceil(10), |warning| context! { text => message(warning) })
}

pub fn skipped(skipped: &[&SkippedBenchmark], max_items: usize) -> Value {
    let reasons = skipped.iter().map(|skipped| (&skipped.reason, skipped.id.clone()));
    grouped(reasons, max_items.div_ceil(4), |reason| context! { text => message(reason) })
}

/// Groups names by their cause. Returns `items`, each with its `names` and their `count`, and how many `more` did not
/// fit.
pub fn grouped<Cause: Hash + Eq>(
    causes: impl Iterator<Item = (Cause, String)>,
    max_items: usize,
    mut view: impl FnMut(Cause) -> Value,
) -> Value {
    let mut groups: IndexMap<Cause, Vec<String>> = IndexMap::new();
    causes.for_each(|(cause, title)| groups.entry(cause).or_default().push(title));
    let more: usize = groups.values().skip(max_items).map(Vec::len).sum();
    let names_each = (max_items / groups.len().max(1)).max(3);
    let items = groups.into_iter().take(max_items).map(|(cause, titles)| {
        let names: Value = titles.iter().take(names_each).map(|title| name(title)).collect();
        context! { names, count => titles.len(), ..view(cause) }
    });
    context! { items => items.collect::<Value>(), more }
}
