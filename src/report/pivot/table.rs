//! A `table` view: one metric, by rows and columns.

use std::collections::HashMap;

use super::{Point, Spanned, further_axes, label, places};
use crate::model::view::Table;

pub struct Pivot<'a> {
    pub metric: &'a str,
    /// The names of the axes that go down.
    pub corner: String,
    pub columns: Vec<String>,
    pub rows: Vec<String>,
    /// By row and column.
    pub cells: HashMap<(usize, usize), Point<'a>>,
    /// The column that is `relative-to`.
    pub reference: Option<usize>,
}

impl<'a> Pivot<'a> {
    pub fn of(spanned: &Spanned<'a>, table: &Table, metric: &'a str) -> Self {
        let points = spanned.points(metric);
        let given = table.rows.iter().filter(|axis| points.iter().any(|point| point.on(axis).is_some())).cloned();
        let down = [given.collect(), further_axes(&points, &[&table.rows[..], &table.columns].concat())].concat();
        let (rows, columns) = (places(&points, &down), places(&points, &table.columns));
        let cell = |point: &Point<'a>| {
            Some((
                (rows.get_index_of(&point.place(&down))?, columns.get_index_of(&point.place(&table.columns))?),
                *point,
            ))
        };
        let values =
            |place: &[Option<String>]| Vec::from_iter(place.iter().map(|it| it.as_deref().unwrap_or("–"))).join(", ");
        let is_reference = |place: &Vec<_>| {
            table.relative_to.as_ref().is_some_and(|it| *it == values(place) || *it == label(&table.columns, place))
        };
        Self {
            metric,
            corner: down.join(", "),
            cells: points.iter().filter_map(cell).collect(),
            reference: columns.iter().position(is_reference),
            rows: rows.iter().map(|place| values(place)).collect(),
            columns: columns.iter().map(|place| label(&table.columns, place)).collect(),
        }
    }

    /// Returns a cell's value as a multiple of the reference in its row.
    pub fn ratio(&self, row: usize, column: usize) -> Option<f64> {
        let reference = self.cells.get(&(row, self.reference.filter(|it| *it != column)?))?.metric;
        let own = self.cells.get(&(row, column))?.metric;
        Some(own.value / reference.value).filter(|ratio| ratio.is_finite() && own.unit == reference.unit)
    }
}
