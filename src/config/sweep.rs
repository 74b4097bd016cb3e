//! `matrix` and `cases`: from axes to combinations, by GitHub's rules.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::Value;

use super::{
    diagnostic::Diagnostic,
    yaml::{Node, NodeKind},
};
use crate::model::{
    text,
    vars::{self, Vars},
};

/// Our own limit for one file, which refuses a runaway product before it is built.
pub const MAX_COMBINATIONS: usize = 10_000;

#[derive(Debug, Clone, Default)]
pub struct Combination {
    pub vars: Vars,
    /// Those of `vars` that are not from `include`. `None` if `include` made all of it.
    pub on_axes: Option<Vars>,
}

/// Returns every combination, with the axes named in `pins` held to one value. No axes give one empty combination.
pub fn combinations(sweep: &Node, pins: &IndexMap<String, String>) -> Result<Vec<Combination>, Diagnostic> {
    if !matches!(sweep.kind, NodeKind::Map(_)) {
        return Err(sweep
            .place
            .error(format!("expected a mapping of axes, found {}", sweep.describe()))
            .help("write it like `size: [1, 2]`"));
    }
    let axes = axes(sweep, pins)?;
    let include = listed(sweep, "include")?;
    let exclude = listed(sweep, "exclude")?;
    let size = axes.values().fold(1, |size: usize, values| size.saturating_mul(values.len()));
    if size.saturating_add(include.len() + exclude.len()) > MAX_COMBINATIONS {
        return Err(too_many(sweep));
    }
    for entry in sweep.get("exclude").into_iter().flat_map(Node::items).flat_map(Node::entries) {
        if !axes.contains_key(&*entry.key) {
            return Err(entry
                .key_place
                .error(format!("there is no axis `{}`", entry.key))
                .help(text::suggest(&entry.key, axes.keys().map(String::as_str))));
        }
    }

    let mut all = if axes.is_empty() && !include.is_empty() { Vec::new() } else { product(&axes) };
    all.retain(|combination| {
        !exclude.iter().any(|unwanted| unwanted.iter().all(|(key, value)| holds(combination, key, value)))
    });
    let mut all: Vec<_> = all.into_iter().map(|vars| Combination { on_axes: Some(vars.clone()), vars }).collect();
    let original = all.len();
    for extra in include {
        let fits =
            |vars: &&mut Vars| extra.iter().all(|(key, value)| !axes.contains_key(key) || holds(vars, key, value));
        let originals = all[..original].iter_mut().map(|combination| &mut combination.vars);
        if originals.filter(fits).map(|vars| vars.extend(extra.clone())).count() == 0 {
            all.push(Combination { vars: extra, on_axes: None });
        }
    }
    for (key, value) in pins {
        pin(&mut all, key, &vars::parse_scalar(value));
    }
    let mut seen = HashSet::new();
    all.retain(|combination| seen.insert(vars::label(&combination.vars)));
    if all.is_empty() {
        return Err(sweep
            .place_of(&["exclude"])
            .error("no combination is left")
            .help("exclude less, or `--set` a value that is not excluded"));
    }
    Ok(all)
}

pub fn too_many(sweep: &Node) -> Diagnostic {
    sweep
        .place
        .error("this makes more than the limit of 10,000 combinations in a file")
        .help("use fewer axes or values")
}

fn axes(sweep: &Node, pins: &IndexMap<String, String>) -> Result<IndexMap<String, Vec<Value>>, Diagnostic> {
    let is_axis = |entry: &&super::yaml::MapEntry| {
        !matches!(entry.key.as_str(), "include" | "exclude") && !matches!(entry.value.kind, NodeKind::Null)
    };
    let axis = |entry: &super::yaml::MapEntry| {
        let values = match pins.get(&*entry.key) {
            Some(value) => vec![vars::parse_scalar(value)],
            None => entry.value.items().iter().map(Node::to_json).collect(),
        };
        if values.iter().all(Value::is_object)
            && let Some(meant) = text::closest(&entry.key, ["include", "exclude"])
        {
            return Err(entry
                .key_place
                .error(format!("`{}` would be an axis", entry.key))
                .help(format!("did you mean `{meant}`?")));
        }
        if values.is_empty() || values.contains(&Value::Null) {
            return Err(entry
                .key_place
                .error(format!("the axis `{}` lacks a value", entry.key))
                .help("list its values, with \"\" for an empty one"));
        }
        Ok((entry.key.to_string(), values))
    };
    sweep.entries().iter().filter(is_axis).map(axis).collect()
}

fn listed(sweep: &Node, key: &str) -> Result<Vec<Vars>, Diagnostic> {
    let read = |item: &Node| match item.to_json() {
        Value::Object(fields) if !fields.is_empty() => Ok(fields.into_iter().collect()),
        _ => Err(item
            .place
            .error(format!("`{key}` lists combinations, and this is {}", item.describe()))
            .help("write it like `- {size: 4}`")),
    };
    sweep.get(key).into_iter().flat_map(Node::items).map(read).collect()
}

fn product(axes: &IndexMap<String, Vec<Value>>) -> Vec<Vars> {
    axes.iter().fold(vec![Vars::new()], |so_far, (key, values)| {
        let with = |combination: &Vars, value: &Value| {
            let mut longer = combination.clone();
            longer.insert(key.clone(), value.clone());
            longer
        };
        so_far.iter().flat_map(|combination| values.iter().map(move |value| with(combination, value))).collect()
    })
}

fn holds(combination: &Vars, key: &str, wanted: &Value) -> bool {
    combination.get(key).is_some_and(|value| covers(value, wanted))
}

/// Returns whether `value` matches `wanted`. `2` and `"2"` are one value, and part of a mapping stands for the whole.
fn covers(value: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(fields) => {
            fields.iter().all(|(key, wanted)| value.get(key).is_some_and(|value| covers(value, wanted)))
        }
        _ => {
            value == wanted
                || (std::mem::discriminant(value) != std::mem::discriminant(wanted)
                    && vars::to_text(value) == vars::to_text(wanted))
        }
    }
}

/// Keeps the combinations that have `value`; if none has, gives it to them.
fn pin(all: &mut Vec<Combination>, key: &str, value: &Value) {
    let has_it = |combination: &Combination| holds(&combination.vars, key, value);
    if all.iter().any(has_it) {
        all.retain(has_it);
    }
    all.iter_mut().filter_map(|combination| combination.vars.get_mut(key)).for_each(|held| *held = value.clone());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{
        diagnostic::{Mistakes, Source},
        yaml,
    };

    fn labels(text: &str, pins: &[(&str, &str)]) -> Result<Vec<String>, String> {
        let node = yaml::parse(&Source::decode("a.yaml", text.as_bytes()), &mut Mistakes::default()).unwrap();
        let pins = pins.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
        let all = combinations(&node, &pins).map_err(|error| error.message)?;
        Ok(all.iter().map(|combination| vars::label(&combination.vars)).collect())
    }

    #[test]
    fn include_extends_what_it_fits_and_otherwise_adds() {
        let sweep = "{tp: [1, 2], q: [a, b], exclude: [{tp: '2', q: b}], include: [{gpu: s}, {tp: 2, gpu: l}, {tp: 8}, {tp: 8, q: c}]}";
        assert_eq!(
            labels(sweep, &[]).unwrap(),
            ["tp=1, q=a, gpu=s", "tp=1, q=b, gpu=s", "tp=2, q=a, gpu=l", "tp=8", "tp=8, q=c"]
        );
        assert_eq!(labels(sweep, &[("tp", "2")]).unwrap(), ["tp=2, q=a, gpu=l"]);
        assert_eq!(labels(sweep, &[("tp", "4")]).unwrap(), ["tp=4, q=a, gpu=s", "tp=4, q=b, gpu=s"]);
    }

    #[test]
    fn include_alone_lists_the_combinations() {
        assert_eq!(labels("include: [{a: 1}, {a: 2}]", &[]).unwrap(), ["a=1", "a=2"]);
    }

    #[test]
    fn a_huge_product_is_refused_before_it_is_made() {
        let sweep: String = (0..70).map(|axis| format!("a{axis}: [1, 2]\n")).collect();
        assert!(labels(&sweep, &[]).unwrap_err().contains("10,000"));
    }
}
