//! JSON from people's own scripts: a list of named values, a flat object of numbers, or anything with `pick`.

use super::{
    chosen, direction,
    sweep::{Cell, Row, Sweep},
};
use crate::formats::{prelude::*, scan::json::Position};

pub const FORMAT: Format = Format::new(
    "json",
    read,
    r#"a list like [{"name": "parse", "value": 1.5, "unit": "ms"}], or a flat object of numbers"#,
)
.weak_clues(&["\":", "\" :"])
.general();

fn read(output: &Output, findings: &mut Findings) {
    if !output.reading.pick.is_empty() {
        return read_picks(output, findings);
    }
    let is_exact = |document: &Value| !entries(document).is_empty() || is_flat(document);
    // Any object of numbers could be a result, so one inside a line needs more to speak for it.
    let keep = |document: &Value, position| match position {
        _ if is_log_record(document) => false,
        Position::Start | Position::Announced => true,
        Position::End if !output.is_detecting() => true,
        Position::End | Position::Middle => !entries(document).is_empty(),
    };
    let documents = documents(output, is_exact, keep, findings);
    // An object with other fields among its numbers may be the tool's settings, so it is the last choice.
    let loose = !output.is_detecting() && !documents.iter().any(is_exact);
    documents.iter().for_each(|document| findings.check_fields(document));
    read_entries(&documents, None, findings);
    let flat: Vec<_> = documents.iter().filter(|it| entries(it).is_empty() && (loose || is_flat(it))).collect();
    // Objects with other fields are other results, not other rows.
    let label = |object: &Value| object.entries().map(|(key, _)| key).collect::<Vec<_>>().join(",");
    let Some(rows) = Row::gather(flat.iter().map(|object| row(label(object), object, &[])), findings) else { return };
    let sweep = Sweep::find(&rows, &[]);
    for (object, row) in flat.into_iter().zip(&rows) {
        findings.qualify(sweep.qualifiers(row));
        read_flat(object, &sweep, findings);
    }
}

/// Returns an object's plain fields but for those `left_out`, and the fields of an object of parameters in it.
fn row(label: String, object: &Value, left_out: &[&str]) -> Row {
    let mut fields = Vec::new();
    for (key, value) in object.entries().filter(|(key, _)| !left_out.contains(key)).take(Limit::Metrics.max() + 1) {
        match value {
            Value::Object(inner) if Sweep::declares(key) => {
                fields.extend(inner.iter().map(|(name, value)| (format!("{key}.{name}"), value.plain())));
            }
            Value::Object(_) | Value::Array(_) | Value::Null => {}
            _ => fields.push((key.to_owned(), value.plain())),
        }
    }
    Row { label, cells: fields.into_iter().map(|(key, text)| (key, Cell::new(&text, quantity(&text)))).collect() }
}

/// Reads the `{"name", "value"}` objects of all `documents`. Their other fields may be parameters.
pub(super) fn read_entries(documents: &[Value], better: Option<Better>, findings: &mut Findings) {
    let entries: Vec<_> = documents.iter().flat_map(entries).collect();
    let rows = entries.iter().map(|entry| row(entry["name"].plain(), entry, &["name", "unit", "better"]));
    let Some(rows) = Row::gather(rows, findings) else { return };
    let sweep = Sweep::find(&rows, &["value"]);
    for (entry, row) in entries.into_iter().zip(&rows) {
        findings.qualify(sweep.qualifiers(row));
        read_entry(entry, better, findings);
    }
}

/// Returns the documents to `keep`; a whole log may be JSON. One inside a line is more likely a quotation, and so
/// counts only if none that starts a line is a result.
fn documents(
    output: &Output,
    is_result: impl Fn(&Value) -> bool,
    keep: impl Fn(&Value, Position) -> bool,
    findings: &mut Findings,
) -> Vec<Value> {
    let (mut documents, mut weight) = (Vec::new(), 0);
    for starts_line in [true, false] {
        for extent in output.json(findings).iter().filter(|it| (it.position == Position::Start) == starts_line) {
            let with_it = weight + extent.weight();
            if !findings.has_room(Limit::JsonValues, with_it) {
                return Vec::new();
            }
            match extent.parse() {
                Ok(document) if keep(&document, extent.position) => {
                    documents.push(document);
                    weight = with_it;
                }
                Ok(_) => {}
                Err(parse_error) if extent.text.contains('"') => findings.parse_error(parse_error),
                // A printed array such as `[1 2 3]` never was JSON.
                Err(_) => {}
            }
        }
        if documents.iter().any(&is_result) {
            break;
        }
    }
    documents
}

fn is_log_record(document: &Value) -> bool {
    document.get("value").is_none() && ["level", "severity", "msg"].iter().any(|key| document[key].is_string())
}

/// Returns the `{"name", "value"}` objects of a list, or the one that a line holds.
fn entries(document: &Value) -> &[Value] {
    let entries = document.one_or_many();
    if entries.iter().any(|entry| entry.get("name").is_some() && entry.get("value").is_some()) { entries } else { &[] }
}

fn read_entry(entry: &Value, better: Option<Better>, findings: &mut Findings) {
    findings.check_fields(entry);
    if entry["name"].is_null() || entry["name"].plain().trim().is_empty() {
        return findings.parse_error(format!("{entry} has no `name`"));
    }
    let name = entry["name"].plain();
    let stated = match &entry["better"] {
        Value::Null => Ok(None),
        word => direction(&word.plain()),
    };
    match (stated, entry.get("value").and_then(samples)) {
        (Err(mistake), _) => findings.parse_error(format!("`{name}`: {mistake}")),
        (_, None) => findings.parse_error(format!("`{name}` has no number as its `value`")),
        (Ok(stated), Some(samples)) => {
            for (value, unit) in samples {
                let unit = if unit.is_empty() { entry["unit"].text() } else { unit };
                findings.add(chosen(&name, value, unit, stated.or(better)));
            }
        }
    }
}

/// Parses a number, a string like `"12 ms"`, or a list of them. Null is what JavaScript and jq make of NaN.
fn samples(value: &Value) -> Option<Vec<(f64, &str)>> {
    let samples = value.one_or_many().iter().map(|item| match item {
        Value::Null => Some((f64::NAN, "")),
        Value::String(text) => quantity(text),
        other => Some((other.as_f64()?, "")),
    });
    samples.collect::<Option<Vec<_>>>().filter(|samples| !samples.is_empty())
}

fn is_flat(document: &Value) -> bool {
    document.entries().any(|(_, value)| value.number().is_some())
        && document.entries().all(|(key, value)| is_status(key, value) || samples(value).is_some())
}

fn is_status(key: &str, value: &Value) -> bool {
    matches!(key, "error" | "errors" | "success") && value.number().is_none()
}

fn read_flat(document: &Value, sweep: &Sweep, findings: &mut Findings) {
    let exact = is_flat(document);
    for (name, value) in document.entries().filter(|(key, value)| !is_status(key, value) && !sweep.varies(key)) {
        // Beside text fields, a null is an unset field and `"8B"` is a model's name.
        if exact || !(value.is_null() || value.is_string() && value.number().is_none()) {
            for (value, unit) in samples(value).unwrap_or_default() {
                findings.add(chosen(name, value, unit, None));
            }
        }
    }
}

fn read_picks(output: &Output, findings: &mut Findings) {
    let is_picked =
        |document: &Value| output.reading.pick.values().any(|pick| document.pointer(&pick.pointer.0).is_some());
    let keep = |document: &Value, _| is_picked(document) || document.failure().is_some() && !is_log_record(document);
    let documents = documents(output, is_picked, keep, findings);
    let picked: Vec<_> = output.reading.pick.values().map(|pick| pick.pointer.0.trim_start_matches('/')).collect();
    for (name, pick) in &output.reading.pick {
        let pointer = &pick.pointer.0;
        let found: Vec<_> =
            documents.iter().filter_map(|document| Some((document, document.pointer(pointer)?))).collect();
        let rows = found.iter().map(|(document, _)| row(String::new(), document, &[]));
        let Some(rows) = Row::gather(rows, findings) else { return };
        let sweep = Sweep::find(&rows, &picked);
        for ((document, value), row) in found.iter().zip(&rows) {
            findings.qualify(sweep.qualifiers(row));
            findings.check_fields(document);
            let Some(samples) = samples(value) else {
                findings.parse_error(format!("`{pointer}`, picked for `{name}`, is not a number: {value}"));
                continue;
            };
            for (value, unit) in samples {
                let unit = if unit.is_empty() { pick.unit.as_deref().unwrap_or_default() } else { unit };
                findings.add(chosen(name, value, unit, pick.better));
            }
        }
        if found.is_empty() {
            findings.parse_error(format!("the JSON has nothing at `{pointer}`, picked for `{name}`"));
            findings.check_fields(documents.last().unwrap_or(&Value::Null));
        }
    }
}
