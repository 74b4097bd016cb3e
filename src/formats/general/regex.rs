//! Any text, through the named groups of the user's pattern.

use regex::{Captures, Regex, RegexBuilder};

use super::{
    chosen,
    sweep::{Cell, Row, Sweep},
};
use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new("regex", read, "text that matches `pattern`").general();

pub fn compile(pattern: &str) -> Result<Regex, String> {
    let compiled = RegexBuilder::new(pattern).multi_line(true).build();
    let compiled = compiled.map_err(|error| format!("the pattern is not valid: {error}"))?;
    if value_groups(&compiled).next().is_none() {
        return Err(r"the pattern has no named group for a value; write one like `took (?<time>\S+ ms)`".to_owned());
    }
    Ok(compiled)
}

/// Returns the names of the metrics, unless a group reads them from the output.
pub fn fixed_names(pattern: &Regex) -> Option<impl Iterator<Item = &str>> {
    pattern.capture_names().all(|group| group != Some("name")).then(|| value_groups(pattern))
}

fn value_groups(pattern: &Regex) -> impl Iterator<Item = &str> {
    pattern.capture_names().flatten().filter(|group| !matches!(*group, "name" | "unit") && !group.ends_with("_unit"))
}

fn read(output: &Output, findings: &mut Findings) {
    let Some(pattern) = output.reading.pattern.as_ref().map(|pattern| &pattern.0) else { return };
    let matches = || pattern.captures_iter(output.text);
    let Some(rows) = Row::gather(matches().map(|found| row(pattern, &found)), findings) else { return };
    let sweep = Sweep::find(&rows, &Vec::from_iter(value_groups(pattern).filter(|group| *group == "value")));
    for (found, row) in matches().zip(&rows) {
        findings.qualify(sweep.qualifiers(row));
        for (group, Cell { text, .. }) in row.cells.iter().filter(|(group, _)| !sweep.varies(group)) {
            let name = match (row.label.as_str(), group.as_str()) {
                ("", _) => group.clone(),
                (name, "value") => name.to_owned(),
                (name, _) => format!("{name}:{group}"),
            };
            match measurement(&found, group) {
                Some((value, unit)) => findings.add(chosen(&name, value, unit, None)),
                None => findings.parse_error(format!("the group `{group}` matched `{text}`, which is not a number")),
            }
        }
    }
    if rows.is_empty() {
        findings.parse_error(format!("nothing matches `{pattern}`"));
    }
}

fn row(pattern: &Regex, found: &Captures) -> Row {
    let cell = |group: &str| Some((group.to_owned(), Cell::new(text_of(found, group)?, measurement(found, group))));
    Row {
        label: text_of(found, "name").unwrap_or_default().to_owned(),
        cells: value_groups(pattern).filter_map(cell).collect(),
    }
}

fn text_of<'a>(found: &Captures<'a>, group: &str) -> Option<&'a str> {
    found.name(group).map(|text| text.as_str().trim()).filter(|text| !text.is_empty())
}

/// Returns a group's number, with its own unit or the one that another group gives it.
fn measurement<'a>(found: &Captures<'a>, group: &str) -> Option<(f64, &'a str)> {
    let (value, own_unit) = quantity(text_of(found, group)?)?;
    let unit = text_of(found, &format!("{group}_unit")).or(text_of(found, "unit")).filter(|_| own_unit.is_empty());
    Some((value, unit.unwrap_or(own_unit)))
}
