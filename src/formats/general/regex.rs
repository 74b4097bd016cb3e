//! Any text, through the named groups of the user's pattern.

use regex::{Regex, RegexBuilder};

use super::chosen;
use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new("regex", read, "text that matches `pattern`");

pub fn compile(pattern: &str) -> Result<Regex, String> {
    let compiled = RegexBuilder::new(pattern).multi_line(true).build();
    let compiled = compiled.map_err(|error| format!("the pattern is not valid: {error}"))?;
    if value_groups(&compiled).next().is_none() {
        return Err(r"the pattern has no named group for a value; write one like `took (?<time>\S+ ms)`".to_owned());
    }
    Ok(compiled)
}

fn value_groups(pattern: &Regex) -> impl Iterator<Item = &str> {
    pattern.capture_names().flatten().filter(|group| !matches!(*group, "name" | "unit") && !group.ends_with("_unit"))
}

fn read(output: &Output, findings: &mut Findings) {
    let Some(pattern) = output.reading.pattern.as_ref().map(|pattern| &pattern.0) else { return };
    let mut matched = false;
    for found in pattern.captures_iter(output.text) {
        matched = true;
        let text_of = |group: &str| found.name(group).map(|text| text.as_str().trim()).filter(|text| !text.is_empty());
        for (group, text) in value_groups(pattern).filter_map(|group| Some((group, text_of(group)?))) {
            let name = match (text_of("name"), group) {
                (Some(name), "value") => name.to_owned(),
                (Some(name), _) => format!("{name}:{group}"),
                (None, _) => group.to_owned(),
            };
            let Some((value, own_unit)) = quantity(text) else {
                findings.parse_error(format!("the group `{group}` matched `{text}`, which is not a number"));
                continue;
            };
            let unit = text_of(&format!("{group}_unit")).or(text_of("unit")).filter(|_| own_unit.is_empty());
            findings.add(chosen(&name, value, unit.unwrap_or(own_unit), None));
        }
    }
    if !matched {
        findings.parse_error(format!("nothing matches `{pattern}`"));
    }
}
