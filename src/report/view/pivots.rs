//! The tables of `views`, and the names of their curves' files.

use std::collections::HashSet;

use minijinja::{Value, context, value::Serde};

use super::{Row, name};
use crate::report::{
    Report,
    pivot::{self, curve, table::Pivot},
};

/// Our choice: more columns would not fit a screen.
const MAX_COLUMNS: usize = 24;

/// Returns the view's part, with at most about `max_items` cells, and the ids of the results that a table shows.
pub fn of<'a>(report: &Report<'a>, max_items: usize) -> (Value, HashSet<&'a str>) {
    let (mut tables, mut empty, mut shown, mut cells_left) = (Vec::new(), Vec::new(), HashSet::new(), max_items);
    for spanned in pivot::spanned(report.results, report.views) {
        let Some(table) = &spanned.view.table else { continue };
        for pivot in table.metric.iter().map(|metric| Pivot::of(&spanned, table, metric)) {
            let owner = spanned.owner.map(name);
            // The project's views are for whichever benchmarks happen to run.
            if pivot.cells.is_empty() {
                empty.extend(owner.map(|owner| context! { owner, metric => name(pivot.metric) }));
                continue;
            }
            let width = pivot.columns.len().min(MAX_COLUMNS);
            let height = pivot.rows.len().min(cells_left / width);
            cells_left -= height * width;
            shown.extend(pivot.cells.values().map(|point| point.result.id.as_str()));
            tables.extend((height > 0).then(|| context! { owner, ..grid(&pivot, height, width) }));
        }
    }
    let charts = curve::charts(report.results, report.views);
    let curves: Value = charts.iter().take(max_items.div_ceil(10)).map(|chart| name(&chart.path)).collect();
    (context! { pivots => tables, empty_pivots => empty, curves }, shown)
}

fn grid(pivot: &Pivot, height: usize, width: usize) -> Value {
    let cell = |row, column| {
        let ratio = pivot.ratio(row, column).map(|ratio| format!("{ratio:.2}×"));
        pivot.cells.get(&(row, column)).map(|point| context! { ratio, ..Value::from(Serde(Row::of(point.metric))) })
    };
    let line = |(row, label): (usize, &String)| {
        context! { label => name(label), cells => (0..width).map(|column| cell(row, column)).collect::<Value>() }
    };
    context! {
        metric => name(pivot.metric),
        corner => name(&pivot.corner),
        reference => pivot.reference.map(|column| name(&pivot.columns[column])),
        columns => pivot.columns[..width].iter().map(|label| name(label)).collect::<Value>(),
        lines => pivot.rows.iter().enumerate().take(height).map(line).collect::<Value>(),
        left_out => pivot.cells.keys().filter(|(row, column)| *row >= height || *column >= width).count(),
    }
}
