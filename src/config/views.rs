//! Finds the mistakes in `views`.

use indexmap::IndexSet;

use super::{benchmark::Benchmark, diagnostic::Mistakes, yaml::Node};
use crate::model::{
    text,
    view::{self, View},
};

/// Checks that each of `views`, which were read from `file`, is one table or one curve.
pub(super) fn check_kinds(views: &[View], file: &Node, mistakes: &mut Mistakes) {
    for (_, index) in views.iter().zip(0..).filter(|(view, _)| view.table.is_some() == view.curve.is_some()) {
        let place = file.place_of(&["views", &format!("{index}")]);
        mistakes
            .push(place.error("a view is one `table` or one `curve`").help("start each with `- table:` or `- curve:`"));
    }
}

/// Checks that the axes of `file`'s views are values of its `benchmarks`.
pub(super) fn check_axes<'a>(
    file: &Node,
    benchmarks: impl Iterator<Item = &'a Benchmark> + Clone,
    mistakes: &mut Mistakes,
) {
    let Some(first) = benchmarks.clone().next().filter(|first| !first.definition.views.is_empty()) else { return };
    let names = benchmarks.flat_map(|it| it.cases.iter().flat_map(|case| case.vars.keys()).chain(it.vars.keys()));
    let known: IndexSet<_> = names.map(String::as_str).chain(view::BUILT_IN_AXES).collect();
    for (view, index) in first.definition.views.iter().zip(0..) {
        for axis in view.axes().filter(|axis| !known.contains(axis)) {
            let place = file.place_of(&["views", &format!("{index}")]).narrowed_to(axis);
            let mistake = place.error(format!("`{axis}` is no value of `cases` or `matrix`"));
            mistakes.push(mistake.help(text::suggest(axis, known.iter().copied())));
        }
    }
}
