//! Results as a table for a terminal or a job's log.

use comfy_table::{CellAlignment, Table, presets::NOTHING};

use super::{
    Report, doubts, escape, render,
    view::{self, Row},
};
use crate::model::{
    metric::Metric,
    result::BenchResult,
    verdict::{Status, Verdict},
    view::View,
};

/// Our choices, in characters, so that no one name or message floods the terminal.
const MAX_NAME_CHARS: usize = 60;
const MAX_MESSAGE_CHARS: usize = 2000;

/// Our choice: as much room as a comment gives them.
const MAX_HIGHLIGHTS: usize = 25;

const COLUMNS: [(&str, CellAlignment); 8] = [
    ("Benchmark", CellAlignment::Left),
    ("Metric", CellAlignment::Left),
    ("Base", CellAlignment::Right),
    ("Value", CellAlignment::Right),
    ("Change", CellAlignment::Right),
    ("Interval", CellAlignment::Left),
    ("Trend", CellAlignment::Left),
    ("Result", CellAlignment::Left),
];

/// Our choice: in a longer table a regression is easily missed, so it is repeated below.
const MAX_ROWS_AT_A_GLANCE: usize = 15;

type Line = [String; COLUMNS.len()];

/// Formats a row for each metric, and below them the problems, warnings, notes and what was not compared. No line break ends it.
pub fn table(results: &[BenchResult]) -> String {
    if results.is_empty() {
        return "No benchmark ran.".to_owned();
    }
    let lines: Vec<Line> = results.iter().flat_map(lines).collect();
    let used: Vec<_> = (0..COLUMNS.len()).filter(|column| lines.iter().any(|line| !line[*column].is_empty())).collect();
    let mut table = Table::new();
    table.load_style(NOTHING).set_header(used.iter().map(|column| COLUMNS[*column].0));
    table.add_rows(lines.iter().map(|line| used.iter().map(|column| &line[*column]).collect::<Vec<_>>()));
    for (column, index) in table.column_iter_mut().zip(&used) {
        column.set_padding((0, 2)).set_cell_alignment(COLUMNS[*index].1);
    }
    let repeated = results.iter().filter(|_| lines.len() > MAX_ROWS_AT_A_GLANCE).flat_map(regressions);
    let remarks: Vec<_> = results.iter().flat_map(remarks).chain(repeated.take(MAX_HIGHLIGHTS)).collect();
    let top = render::built_in("terminal.txt", view::top(&Report::of(results), MAX_HIGHLIGHTS));
    let below = format!("{}\n{top}", remarks.join("\n"));
    format!("{}\n\n{}", table.trim_fmt(), below.trim()).trim_end().to_owned()
}

fn lines(result: &BenchResult) -> Vec<Line> {
    let mut title = escape::line(&result.title(), MAX_NAME_CHARS);
    let metrics = if result.has_sound_metrics() { &result.metrics[..] } else { &[] };
    let status = (result.status != Status::Passed || metrics.is_empty()).then(|| {
        let mut line = Line::default();
        (line[0], line[COLUMNS.len() - 1]) = (std::mem::take(&mut title), view::outcome(result));
        line
    });
    let line = |row: Row| {
        let interval = row.interval.map(|[low, high]| format!("{low} to {high}")).unwrap_or_default();
        let outcome = match (row.verdict, row.gate) {
            (Some(verdict), true) if row.accepted => format!("{verdict} (accepted)"),
            (Some(verdict), true) => verdict.to_string(),
            (Some(verdict), false) => format!("({verdict})"),
            (None, true) if result.why_not_compared().is_some() => "not compared".to_owned(),
            (None, true) => Status::Passed.to_string(),
            (None, false) => String::new(),
        };
        [std::mem::take(&mut title), row.metric, row.base, row.value, row.change, interval, row.trend, outcome]
    };
    // Views say which of a sweep's many metrics matter.
    let is_viewed =
        |metric: &Metric| result.views.iter().flat_map(View::metrics).any(|it| metric.names().any(|own| own == it));
    let shown = metrics.iter().filter(|metric| result.views.is_empty() || metric.gate || is_viewed(metric));
    status.into_iter().chain(shown.map(Row::of).map(line)).collect()
}

fn regressions(result: &BenchResult) -> impl Iterator<Item = String> {
    let metrics = result.metrics.iter().filter(|_| result.has_sound_metrics());
    let regressed = metrics.filter(|it| it.gate && !it.accepted && it.verdict == Some(Verdict::Regressed));
    regressed.map(Row::of).map(|Row { metric, base, value, change, .. }| {
        let title = escape::line(&result.title(), MAX_NAME_CHARS);
        let change = if change.is_empty() { change } else { format!(" ({change})") };
        format!("{title}: {metric} regressed from {base} to {value}{change}")
    })
}

fn remarks(result: &BenchResult) -> Vec<String> {
    let title = result.title();
    let problems = result.problems.iter().map(|problem| format!("{title}: {problem}"));
    let warnings = result.warnings.iter().map(|warning| format!("{title}: warning: {warning}"));
    let notes = doubts::notes(result.metrics.iter()).into_iter().map(|(metric, others)| {
        let others = if others > 0 { format!(" and {others} more") } else { String::new() };
        format!("{title}: {}{others}: {}", metric.title(), metric.note.as_deref().unwrap_or_default())
    });
    problems.chain(warnings).chain(notes).map(|remark| escape::line(&remark, MAX_MESSAGE_CHARS)).collect()
}
