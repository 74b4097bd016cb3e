//! `views`: a sweep's metrics laid out by the values of its cases and its matrix.

pub mod curve;
mod scale;
pub mod svg;
pub mod table;

use std::collections::HashSet;

use indexmap::IndexSet;

use crate::model::{metric::Metric, result::BenchResult, vars, view::View};

/// A view, with the results that it spans.
pub struct Spanned<'a> {
    pub view: &'a View,
    /// The benchmark whose file has it; `None` for the project's.
    pub owner: Option<&'a str>,
    results: Vec<&'a BenchResult>,
}

/// Returns the `project`'s views, which span all `results`, and then those of each benchmark, which span its matrix.
pub fn spanned<'a>(results: &'a [BenchResult], project: &'a [View]) -> Vec<Spanned<'a>> {
    let sound = || results.iter().filter(|result| result.has_sound_metrics());
    let mut all = Vec::from_iter(project.iter().map(|view| Spanned { view, owner: None, results: sound().collect() }));
    for (result, view) in sound().flat_map(|result| result.views.iter().map(move |view| (result, view))) {
        match all.iter_mut().rev().find(|it| it.owner == Some(&result.name) && it.view == view) {
            Some(known) => known.results.push(result),
            None => all.push(Spanned { view, owner: Some(&result.name), results: vec![result] }),
        }
    }
    all
}

/// One value, with where it comes from.
#[derive(Clone, Copy)]
pub struct Point<'a> {
    pub result: &'a BenchResult,
    pub metric: &'a Metric,
}

impl<'a> Spanned<'a> {
    /// Returns every value of the metric that a rule would call `name`.
    fn points(&self, name: &str) -> Vec<Point<'a>> {
        let all = self.results.iter().flat_map(|result| result.metrics.iter().map(|metric| Point { result, metric }));
        all.filter(|point| point.metric.names().any(|own| own == name)).collect()
    }
}

impl Point<'_> {
    fn on(&self, axis: &str) -> Option<String> {
        let Self { result, metric } = self;
        match (metric.case.get(axis).or_else(|| result.vars.get(axis)), axis) {
            (Some(value), _) => Some(vars::to_text(value)),
            (None, "benchmark") => Some(result.name.clone()),
            (None, "runner") => Some(result.runner.clone()),
            (None, "phase") => metric.phase.clone(),
            (None, "metric") => Some(metric.name.clone()),
            (None, _) => None,
        }
    }

    fn place(&self, axes: &[String]) -> Vec<Option<String>> {
        axes.iter().map(|axis| self.on(axis)).collect()
    }
}

/// Returns the further axes that it takes to tell `points` apart, where those `given` do not. No value may hide another.
fn further_axes(points: &[Point], given: &[String]) -> Vec<String> {
    let of_point =
        |it: &Point| Vec::from_iter(it.result.identifying_vars().into_keys().chain(it.metric.case.keys().cloned()));
    let [first, last] =
        [&["benchmark"][..], &["runner", "phase", "metric"]].map(|it| it.iter().map(|axis| (*axis).to_owned()));
    let candidates: IndexSet<_> = first.chain(points.iter().flat_map(of_point)).chain(last).collect();
    let distinct = |axes: &[String]| points.iter().map(|point| point.place(axes)).collect::<HashSet<_>>().len();
    let (mut axes, mut known) = (given.to_vec(), distinct(given));
    for candidate in candidates {
        if known == points.len() {
            break;
        }
        axes.push(candidate);
        match distinct(&axes) {
            more if more > known => known = more,
            _ => drop(axes.pop()),
        }
    }
    axes.split_off(given.len())
}

/// Names a place on `axes`. A word speaks for itself, and a number needs its axis: `vllm, tp=4`.
fn label(axes: &[String], place: &[Option<String>]) -> String {
    let part = |(axis, value): (&String, &Option<String>)| match value.as_deref()? {
        word if word.starts_with(char::is_alphabetic) && !matches!(word, "true" | "false" | "inf") => {
            Some(word.to_owned())
        }
        other => Some(format!("{axis}={other}")),
    };
    Vec::from_iter(axes.iter().zip(place).filter_map(part)).join(", ")
}

/// Returns each place that `points` have on `axes`, once. Numbers go in their order, and words in that of the file.
fn places(points: &[Point], axes: &[String]) -> IndexSet<Vec<Option<String>>> {
    let mut places: IndexSet<_> = points.iter().map(|point| point.place(axes)).collect();
    let seen: IndexSet<_> = places.iter().flatten().cloned().collect();
    let rank = |value: &Option<String>| match value
        .as_ref()
        .and_then(|text| text.parse::<f64>().ok())
        .filter(|it| !it.is_nan())
    {
        Some(number) => (0, number),
        None => (1, seen.get_index_of(value).unwrap_or_default() as f64),
    };
    places.sort_by(|one, other| {
        one.iter().map(rank).partial_cmp(other.iter().map(rank)).unwrap_or(std::cmp::Ordering::Equal)
    });
    places
}
