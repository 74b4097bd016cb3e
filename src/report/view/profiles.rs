//! The functions whose cost changed most, for each benchmark that was profiled.

use minijinja::{Value, context};

use super::name;
use crate::model::{
    profile::{FLAME_GRAPH, FOLDER, Profile},
    result::BenchResult,
    unit,
    verdict::Status,
};

/// Our choices: the rest is in `result.json`, and one table takes the room of this many items.
const MAX_ROWS: usize = 8;
const ITEMS_PER_TABLE: usize = 100;

pub fn tables(results: &[&BenchResult], max_items: usize) -> Value {
    let passed = results.iter().filter(|result| result.status == Status::Passed);
    let profiled: Vec<_> = passed.filter_map(|result| Some((*result, result.profile.as_ref()?))).collect();
    let shown = profiled.len().min(max_items.div_ceil(ITEMS_PER_TABLE));
    let items = profiled[..shown].iter().map(|(result, profile)| table(result, profile, max_items));
    context! { items => items.collect::<Value>(), more => profiled.len() - shown }
}

fn table(result: &BenchResult, profile: &Profile, max_items: usize) -> Value {
    // A unit that is a word stands once, in the heading.
    let is_symbol = matches!(&*profile.unit, "s" | "B");
    let amount = |cost: f64| match cost {
        0.0 => "0".to_owned(),
        _ if is_symbol => unit::display(cost, &profile.unit),
        _ if cost < 999.5 && cost.fract() == 0.0 => cost.to_string(),
        _ => unit::display(cost, ""),
    };
    let costs = |base: f64, head: f64, noise: f64| {
        let (sign, size) = (if head < base { '-' } else { '+' }, (head - base).abs());
        context! { base => amount(base), head => amount(head), change => (size > noise).then(|| format!("{sign}{}", amount(size))) }
    };
    let rows = profile.rows.iter().take(MAX_ROWS.min(max_items)).map(|row| {
        context! {
            name => name(&row.name),
            own => costs(row.base, row.head, row.noise),
            inclusive => costs(row.base_inclusive, row.head_inclusive, row.noise_inclusive),
        }
    });
    context! {
        benchmark => name(&result.title()),
        metric => name(&profile.metric),
        unit => (!is_symbol).then(|| name(&profile.unit)),
        total => costs(profile.base, profile.head, 0.0),
        scaled => profile.scaled,
        rows => rows.collect::<Value>(),
        flame_graph => name(&format!("{}/{FOLDER}/{FLAME_GRAPH}", result.id)),
    }
}
