//! A `curve` view: one metric against another, along a load.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::{Point, Spanned, further_axes, label, places};
use crate::model::{
    metric::{Better, Metric},
    result::BenchResult,
    text,
    view::{Curve, View},
};

pub struct Chart {
    pub title: String,
    /// Its file among the results.
    pub path: String,
    pub axes: [Axis; 2],
    pub along: String,
    pub lines: Vec<Line>,
}

pub struct Axis {
    pub name: String,
    pub unit: String,
    pub better: Option<Better>,
}

pub struct Line {
    pub label: String,
    pub head: Vec<Mark>,
    pub base: Vec<Mark>,
}

pub struct Mark {
    /// Its value of `along`.
    pub label: String,
    pub at: [f64; 2],
}

/// Returns a chart for each curve among the views that has anything to show.
pub fn charts(results: &[BenchResult], project: &[View]) -> Vec<Chart> {
    let (all, mut names) = (super::spanned(results, project), IndexSet::new());
    let mut charts = Vec::from_iter(all.iter().filter_map(|it| Chart::of(it, it.view.curve.as_ref()?)));
    for chart in &mut charts {
        let words = chart.title.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let name = format!("{:.120}", Vec::from_iter(words).join("-").to_lowercase());
        let is_new = names.insert(name.clone());
        let suffix = if is_new { String::new() } else { format!("-{}", text::short_hash(&chart.path, 6)) };
        chart.path = format!("{name}{suffix}.svg");
    }
    charts
}

impl Chart {
    fn of(spanned: &Spanned, curve: &Curve) -> Option<Self> {
        // The two metrics of a mark are of one case, and of one phase unless the view names two.
        let is_one_phase = !curve.x.contains('/') && !curve.y.contains('/');
        let case_of = |Point { result, metric }: &Point| {
            let phase = metric.phase.as_deref().filter(|_| is_one_phase);
            (result.id.clone(), result.runner.clone(), crate::model::case::label(phase, &metric.case))
        };
        let across: HashMap<_, _> =
            spanned.points(&curve.x).iter().map(|point| (case_of(point), point.metric)).collect();
        let mut up = spanned.points(&curve.y);
        up.retain(|point| across.contains_key(&case_of(point)));
        let first = [across[&case_of(up.first()?)], up[0].metric];

        let along = std::slice::from_ref(&curve.along);
        let apart = [curve.lines.to_vec(), further_axes(&up, &[&curve.lines, along].concat())].concat();
        let (lines, steps) = (places(&up, &apart), places(&up, along));
        up.sort_by_cached_key(|point| steps.get_index_of(&point.place(along)));
        let empty = |place: &Vec<_>| Line { label: label(&apart, place), head: Vec::new(), base: Vec::new() };
        let mut drawn = Vec::from_iter(lines.iter().map(empty));
        for point in &up {
            let (line, metrics) =
                (&mut drawn[lines.get_index_of(&point.place(&apart))?], [across[&case_of(point)], point.metric]);
            let mark = |value: fn(&Metric) -> Option<f64>| {
                let [x, y] = [0, 1].map(|it| {
                    value(metrics[it]).filter(|value| value.is_finite() && metrics[it].unit == first[it].unit)
                });
                Some(Mark { label: point.on(&curve.along).unwrap_or_default(), at: [x?, y?] })
            };
            line.head.extend(mark(|metric| Some(metric.value)));
            line.base.extend(mark(|metric| Some(metric.baseline.as_ref()?.value)));
        }
        drawn.retain(|line| !line.head.is_empty());
        let axis = |name: &String, it: &Metric| Axis { name: name.clone(), unit: it.unit.clone(), better: it.better };
        let owner = spanned.owner.map(|name| format!("{name}: ")).unwrap_or_default();
        (!drawn.is_empty()).then(|| Self {
            title: format!("{owner}{} against {}", curve.y, curve.x),
            path: format!("{curve:?}"),
            axes: [axis(&curve.x, first[0]), axis(&curve.y, first[1])],
            along: curve.along.clone(),
            lines: drawn,
        })
    }
}
