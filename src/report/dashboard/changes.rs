//! The steps in history, as a list.

use std::{cmp::Reverse, collections::HashSet};

use comfy_table::{CellAlignment, Table, presets::NOTHING};
use jiff::Timestamp;
use serde::Serialize;

use crate::{
    history::series::Timeline,
    judge::{self, Threshold},
    model::{text, unit, verdict::Verdict},
    report::{escape, figures},
};

/// Our choice, so that one long name does not stretch the table.
const MAX_CELL_CHARS: usize = 80;

/// One step, as `history changes --json` prints it.
#[derive(Debug, Serialize)]
pub struct Change<'a> {
    benchmark: &'a str,
    metric: String,
    branch: &'a str,
    setup: &'a str,
    unit: &'a str,
    before: f64,
    after: f64,
    change: Option<f64>,
    verdict: Option<Verdict>,
    /// The last commit at the old level.
    from: Option<&'a str>,
    /// The first commit at the new level.
    to: Option<&'a str>,
    time: Timestamp,
}

/// Lists every step, the newest first.
pub fn list(timeline: &Timeline, threshold: Option<Threshold>) -> Vec<Change<'_>> {
    let mut changes = Vec::new();
    for benchmark in &timeline.benchmarks {
        for series in benchmark.series.values() {
            changes.extend(series.steps(threshold).iter().map(|step| {
                let [from, to] = [step.at - 1, step.at].map(|index| &benchmark.runs[series.runs[index]]);
                Change {
                    benchmark: &benchmark.title,
                    metric: series.metric.title(),
                    branch: &benchmark.branch,
                    setup: &benchmark.setup,
                    unit: &series.metric.unit,
                    before: step.before,
                    after: step.after,
                    change: judge::change(step.before, step.after),
                    verdict: series.verdict_on(step),
                    from: from.commit.as_deref(),
                    to: to.commit.as_deref(),
                    time: to.time,
                }
            }));
        }
    }
    changes.sort_by_key(|change| Reverse(change.time));
    changes
}

/// Formats the steps as a table. The branch or the setup gets a column only where that tells two rows of one benchmark
/// apart.
pub fn table(changes: &[Change]) -> String {
    let benchmarks: HashSet<_> = changes.iter().map(|change| change.benchmark).collect();
    let setups: HashSet<_> = changes.iter().map(|change| (change.benchmark, change.setup)).collect();
    let has_branches = changes.iter().any(|change| change.branch != changes[0].branch);
    let row = |cells: [&str; 8], branch: &str, setup: &str| -> Vec<_> {
        let extra = [has_branches.then_some(branch), (setups.len() > benchmarks.len()).then_some(setup)];
        cells.into_iter().chain(extra.into_iter().flatten()).map(|cell| escape::line(cell, MAX_CELL_CHARS)).collect()
    };
    let header = ["Date", "Benchmark", "Metric", "Before", "After", "Change", "Result", "Between"];
    let mut table = Table::new();
    table.load_style(NOTHING).set_header(row(header, "Branch", "Setup"));
    for change in changes {
        let cells = [
            &change.time.strftime("%Y-%m-%d").to_string(),
            change.benchmark,
            &change.metric,
            &unit::display(change.before, change.unit),
            &unit::display(change.after, change.unit),
            &change.change.map(figures::percent).unwrap_or_default(),
            &change.verdict.map_or_else(|| "changed".to_owned(), |verdict| verdict.to_string()),
            &between(change),
        ];
        table.add_row(row(cells, change.branch, change.setup));
    }
    for (index, column) in table.column_iter_mut().enumerate() {
        let is_number = (3..=5).contains(&index);
        column.set_padding((0, 2)).set_cell_alignment(if is_number {
            CellAlignment::Right
        } else {
            CellAlignment::Left
        });
    }
    table.trim_fmt()
}

/// Formats a range for `git log`. A step between two runs of one commit came from outside the repository.
fn between(change: &Change) -> String {
    let [from, to] = [change.from, change.to].map(|commit| commit.map_or("?", text::short_commit));
    if change.from == change.to && change.to.is_some() { format!("two runs of {to}") } else { format!("{from}..{to}") }
}
