//! Draws a chart as an SVG that needs nothing but itself, and follows the reader's light or dark theme.

use std::path::Path;

use anyhow::Result;
use minijinja::{Value, context, value::Serde};

use super::{
    curve::{self, Axis, Chart, Line, Mark},
    scale::Scale,
};
use crate::{
    clients::files,
    model::{result::BenchResult, unit, view::View},
    report::{escape, render},
};

/// The plot's left and right edges, and its bottom and top, in the units of the template's `viewBox`.
const PLOT: [[f64; 2]; 2] = [[92.0, 640.0], [420.0, 56.0]];

/// As many as the legend has room for.
const MAX_LINES: usize = 16;

/// The first line's marks say their load, unless there are more lines than this to hide that.
const MAX_LABELLED_LINES: usize = 2;

/// Writes each curve among the views into `folder`.
pub fn write_all(results: &[BenchResult], project: &[View], folder: &Path) -> Result<()> {
    curve::charts(results, project).iter().try_for_each(|chart| files::write(&folder.join(&chart.path), draw(chart)))
}

pub fn draw(chart: &Chart) -> String {
    let lines = &chart.lines[..chart.lines.len().min(MAX_LINES)];
    let marks = || lines.iter().flat_map(|line| line.head.iter().chain(&line.base));
    let scales = [0, 1].map(|axis| Scale::of(marks().map(|mark| mark.at[axis])));
    let position = |axis: usize, value| {
        let [start, end] = PLOT[axis];
        ((start + (end - start) * scales[axis].share(value)) * 10.0).round() / 10.0
    };
    let mark = |mark: &Mark| {
        let [x, y] = [0, 1].map(|axis| unit::display(mark.at[axis], &chart.axes[axis].unit));
        let text = format!("{}={}: {y} at {x}", chart.along, mark.label);
        context! { x => position(0, mark.at[0]), y => position(1, mark.at[1]), label => escape::line(&mark.label, 10), text => escape::line(&text, 200) }
    };
    let line = |Line { label, head, base }: &Line| {
        let [head, base] = [head, base].map(|marks| marks.iter().map(mark).collect::<Value>());
        context! { label => escape::line(label, 30), whole_label => escape::line(label, 200), head, base }
    };
    let [x, y] = [0, 1].map(|index| {
        let (Axis { name, unit, better }, scale) = (&chart.axes[index], &scales[index]);
        let tick = |value: &f64| context! { at => position(index, *value), text => escape::line(&tick_text(*value, unit), 14) };
        context! {
            name => escape::line(name, 48),
            better => Serde(better),
            is_logarithmic => scale.is_logarithmic,
            ticks => scale.ticks.iter().map(tick).collect::<Value>(),
        }
    });
    let view = context! {
        title => escape::line(&chart.title, 100),
        along => escape::line(&chart.along, 20),
        plot => Serde(PLOT),
        x,
        y,
        lines => lines.iter().map(line).collect::<Value>(),
        more => chart.lines.len() - lines.len(),
        has_base => lines.iter().any(|line| !line.base.is_empty()),
        is_labelled => lines.len() <= MAX_LABELLED_LINES,
    };
    render::built_in("curve.svg", view)
}

/// Formats a round value without the zeros after its point: `20 ms`.
fn tick_text(value: f64, unit: &str) -> String {
    let text = unit::display(value, unit);
    let (number, rest) =
        text.split_at(text.find(|it: char| !it.is_ascii_digit() && !".-".contains(it)).unwrap_or(text.len()));
    format!("{}{rest}", if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number })
}
