//! What `diff` prints: a row for each metric, the geometric means, and what it all comes to.

use comfy_table::{CellAlignment, Table, presets::NOTHING};
use indexmap::IndexMap;

use super::{escape, figures};
use crate::{
    judge,
    model::{
        metric::Metric,
        result::BenchResult,
        text, unit,
        verdict::{Status, Verdict},
    },
};

/// Our choices, in characters. A name tells little until its end, so it may be long.
const MAX_NAME_CHARS: usize = 160;
const MAX_MESSAGE_CHARS: usize = 2000;

const COLUMNS: [(&str, CellAlignment); 9] = [
    ("Metric", CellAlignment::Left),
    ("Old", CellAlignment::Right),
    ("", CellAlignment::Left),
    ("New", CellAlignment::Right),
    ("", CellAlignment::Left),
    ("Change", CellAlignment::Right),
    ("Interval", CellAlignment::Left),
    ("n", CellAlignment::Left),
    ("Result", CellAlignment::Left),
];

type Line = [String; COLUMNS.len()];

/// Formats `result`, and the metrics that are `gone` from it. No line break ends it.
pub fn table(result: &BenchResult, gone: &[Metric]) -> String {
    let (gating, others): (Vec<_>, Vec<_>) = result.metrics.iter().partition(|metric| metric.gate);
    let mut lines: Vec<Line> = Vec::new();
    for metrics in [gating, others] {
        lines.extend(metrics.iter().copied().map(line));
        lines.extend(geometric_means(&metrics));
        lines.extend((!metrics.is_empty()).then(Line::default));
    }
    lines.extend(gone.iter().map(gone_line));
    lines.pop_if(|line| *line == Line::default());

    let used: Vec<_> = (0..COLUMNS.len()).filter(|column| lines.iter().any(|line| !line[*column].is_empty())).collect();
    let mut table = Table::new();
    table.load_style(NOTHING).set_header(used.iter().map(|column| COLUMNS[*column].0));
    table.add_rows(lines.iter().map(|line| used.iter().map(|column| &line[*column]).collect::<Vec<_>>()));
    for (column, index) in table.column_iter_mut().zip(&used) {
        column.set_padding((0, 2)).set_cell_alignment(COLUMNS[*index].1);
    }
    let remarks: Vec<_> = remarks(result, gone).iter().map(|remark| escape::line(remark, MAX_MESSAGE_CHARS)).collect();
    format!("{}\n\n{}", table.trim_fmt(), remarks.join("\n")).trim_start().to_owned()
}

fn line(metric: &Metric) -> Line {
    let [new, new_spread] = side(metric.value, &metric.samples, &metric.unit);
    let [old, old_spread] =
        metric.baseline.as_ref().map(|old| side(old.value, &old.samples, &metric.unit)).unwrap_or_default();
    let interval = metric.interval.map(|ends| ends.map(figures::percent).join(" to ")).unwrap_or_default();
    let sizes = format!("{}+{}", metric.baseline.as_ref().map_or(0, |old| old.samples.len()), metric.samples.len());
    let verdict = match metric.verdict {
        Some(verdict) if metric.gate => verdict.to_string(),
        verdict => verdict.map(|verdict| format!("({verdict})")).unwrap_or_default(),
    };
    let change = metric.change.map(figures::percent).unwrap_or_default();
    [escape::line(&metric.title(), MAX_NAME_CHARS), old, old_spread, new, new_spread, change, interval, sizes, verdict]
}

fn gone_line(metric: &Metric) -> Line {
    let mut line = Line::default();
    line[0] = escape::line(&metric.title(), MAX_NAME_CHARS);
    [line[1], line[2]] = side(metric.value, &metric.samples, &metric.unit);
    [line[7], line[8]] = [format!("{}+0", metric.samples.len()), "gone".to_owned()];
    line
}

/// Formats a median, and the farther end of its interval as a share of it.
fn side(median: f64, samples: &[f64], unit: &str) -> [String; 2] {
    let reach = judge::median_interval(samples).map(|[low, high]| (median - low).max(high - median));
    let share = reach.and_then(|reach| judge::change(median, median + reach));
    [shown(median, unit), share.map(|share| format!("±{:.1}%", share * 100.0)).unwrap_or_default()]
}

fn shown(value: f64, unit: &str) -> String {
    escape::line(&unit::display(value, unit), MAX_NAME_CHARS)
}

/// Returns a row for each unit and direction, over the metrics that are above zero on both sides.
fn geometric_means(metrics: &[&Metric]) -> Vec<Line> {
    let mut groups = IndexMap::<_, Vec<[f64; 2]>>::new();
    for metric in metrics.iter().filter(|metric| metric.better.is_some()) {
        let values = metric.baseline.as_ref().map(|old| [old.value, metric.value]);
        let values = values.filter(|values| values.iter().all(|value| *value > 0.0));
        let way = metric.better.map(|better| better as u8);
        groups.entry((metric.unit.as_str(), way)).or_default().extend(values);
    }
    let line = |((unit, _), values): ((&str, _), Vec<[f64; 2]>)| {
        let mean = |side: usize| (values.iter().map(|both| both[side].ln()).sum::<f64>() / values.len() as f64).exp();
        let mut line = Line::default();
        [line[0], line[1], line[3]] =
            [format!("geomean of {}", values.len()), shown(mean(0), unit), shown(mean(1), unit)];
        line[5] = figures::percent(mean(1) / mean(0) - 1.0);
        line
    };
    // The mean of one metric is shown only where it gates, and so stands for the whole.
    let least = if metrics.iter().any(|metric| metric.gate) { 1 } else { 2 };
    groups.into_iter().filter(|(_, values)| values.len() >= least).map(line).collect()
}

fn remarks(result: &BenchResult, gone: &[Metric]) -> Vec<String> {
    let mut notes = IndexMap::<_, Vec<_>>::new();
    for metric in result.metrics.iter().filter(|metric| metric.gate) {
        metric.note.iter().for_each(|note| notes.entry(note).or_default().push(metric));
    }
    let notes = notes.into_iter().map(|(note, metrics)| match metrics.len() - 1 {
        0 => format!("{}: {note}", metrics[0].title()),
        others => format!("{} and {others} more: {note}", metrics[0].title()),
    });
    let warnings = result.warnings.iter().map(|warning| format!("warning: {warning}"));
    result.problems.iter().cloned().chain(warnings).chain(notes).chain([summary(result, gone)]).collect()
}

fn summary(result: &BenchResult, gone: &[Metric]) -> String {
    if result.status != Status::Passed && result.metrics.is_empty() {
        return "Nothing was compared, since a side's numbers cannot be trusted.".to_owned();
    }
    let mut verdicts: Vec<Verdict> =
        result.metrics.iter().filter(|metric| metric.gate).filter_map(|metric| metric.verdict).collect();
    verdicts.sort();
    let counts: Vec<_> =
        verdicts.chunk_by(|a, b| a == b).rev().map(|same| format!("{} {}", same.len(), same[0])).collect();
    let counts = (!counts.is_empty())
        .then(|| format!("Of {}: {}.", text::count(verdicts.len(), "gating metric"), counts.join(", ")));
    let not_compared = result.not_compared.map(|why| format!("Not compared in full: {why}."));
    let gone = Some(gone.iter().filter(|metric| metric.gate).count()).filter(|count| *count > 0);
    let gone = gone.map(|count| format!("{count} more gone."));
    Vec::from_iter(counts.into_iter().chain(gone).chain(not_compared)).join(" ")
}
