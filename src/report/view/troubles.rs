//! What went wrong or did not run. Benchmarks with the same cause share one entry.

use std::hash::Hash;

use indexmap::IndexMap;
use minijinja::{Value, context};

use super::{LONGEST_MESSAGE, message, name};
use crate::{
    model::{plan::Skipped, result::BenchResult},
    report::escape,
};

/// How much of each failure is shown. Our choices: enough to see the cause, with room left for the others.
const MOST_PROBLEMS: usize = 5;
const LOG_LINES: usize = 30;
const LOG_WIDTH: usize = 200;

/// A log takes as much room as this many rows.
const ROWS_IN_A_LOG: usize = 25;

pub fn broken(results: &[&BenchResult], room: usize) -> Value {
    let stories =
        results.iter().map(|result| ((result.status.to_string(), &result.problems, &result.log_tail), result.title()));
    let mut logs_left = room.div_ceil(ROWS_IN_A_LOG);
    // A failure is cut long after any row. Where there is little room, as in a chat message, each is kept short.
    let (room, most_problems, width) =
        if room > ROWS_IN_A_LOG { (room * 10, MOST_PROBLEMS, LONGEST_MESSAGE) } else { (room, 1, LOG_WIDTH) };
    grouped(stories, room, |(status, problems, log)| {
        let log = log.as_deref().filter(|log| logs_left > 0 && !log.trim().is_empty());
        logs_left -= usize::from(log.is_some());
        context! {
            status,
            problems => problems.iter().take(most_problems).map(|problem| escape::line(problem, width)).collect::<Value>(),
            more_problems => problems.len().saturating_sub(most_problems),
            log => log.map(|log| escape::log_end(log, LOG_LINES, LOG_WIDTH)),
        }
    })
}

pub fn warnings(results: &[&BenchResult], room: usize) -> Value {
    let warnings = results.iter().flat_map(|result| result.warnings.iter().map(|warning| (warning, result.title())));
    grouped(warnings, room.div_ceil(10), |warning| context! { text => message(warning) })
}

pub fn skipped(skipped: &[&Skipped], room: usize) -> Value {
    let reasons = skipped.iter().map(|skipped| (&skipped.reason, skipped.id.clone()));
    grouped(reasons, room.div_ceil(4), |reason| context! { text => message(reason) })
}

/// Groups names by their cause. Returns `items`, each with its `names` and their `count`, and how many `more` did not
/// fit.
fn grouped<Story: Hash + Eq>(
    stories: impl Iterator<Item = (Story, String)>,
    room: usize,
    mut view: impl FnMut(Story) -> Value,
) -> Value {
    let mut groups: IndexMap<Story, Vec<String>> = IndexMap::new();
    stories.for_each(|(story, title)| groups.entry(story).or_default().push(title));
    let more: usize = groups.values().skip(room).map(Vec::len).sum();
    let names_each = (room / groups.len().max(1)).max(3);
    let items = groups.into_iter().take(room).map(|(story, titles)| {
        let names: Value = titles.iter().take(names_each).map(|title| name(title)).collect();
        context! { names, count => titles.len(), ..view(story) }
    });
    context! { items => items.collect::<Value>(), more }
}
