//! Ways for today's JSON to hold all that a release's did.

use std::collections::BTreeSet;

use serde_json::{Value, json};

/// Every value in `value` by its path, such as `.metrics[0].name`. Arrays have no indices unless `is_indexed`.
fn nodes(value: &Value, is_indexed: bool) -> Vec<(String, &Value)> {
    let children: Vec<_> = match value {
        Value::Object(fields) => fields.iter().map(|(key, child)| (format!(".{key}"), child)).collect(),
        Value::Array(items) => {
            let step = |index| if is_indexed { format!("[{index}]") } else { "[]".to_owned() };
            items.iter().enumerate().map(|(index, child)| (step(index), child)).collect()
        }
        _ => Vec::new(),
    };
    let below = children.into_iter().flat_map(|(step, child)| {
        nodes(child, is_indexed).into_iter().map(move |(path, node)| (format!("{step}{path}"), node))
    });
    [(String::new(), value)].into_iter().chain(below).collect()
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

fn typed_fields(value: &Value) -> BTreeSet<String> {
    nodes(value, false).into_iter().map(|(path, node)| format!("{path}: {}", type_of(node))).collect()
}

fn values(value: &Value) -> BTreeSet<String> {
    let describe = |(path, node): (String, &Value)| match node {
        Value::Object(_) => format!("{path}: object"),
        Value::Array(items) => format!("{path}: {} items", items.len()),
        _ => format!("{path} = {node}"),
    };
    nodes(value, true).into_iter().map(describe).collect()
}

#[track_caller]
pub fn assert_none_lost(released: &BTreeSet<String>, today: &BTreeSet<String>) {
    let (lost, new) = (Vec::from_iter(released.difference(today)), Vec::from_iter(today.difference(released)));
    assert!(lost.is_empty(), "the release had these, and today lacks them: {lost:#?}\nOnly today has: {new:#?}");
}

/// Checks that `today` has each field of `released`, with its type.
#[track_caller]
pub fn assert_keeps_fields(released: &Value, today: &Value) {
    assert_none_lost(&typed_fields(released), &typed_fields(today));
}

/// Checks that `today` has each field of `released`, with its value.
#[track_caller]
pub fn assert_keeps_values(released: &Value, today: &Value) {
    assert_none_lost(&values(released), &values(today));
}

/// Checks that the results of doing the same again have the same fields, and the same values wherever neither the
/// machine, the clock nor the wording has a say.
#[track_caller]
pub fn assert_same_outcomes(released: &[Value], today: &[Value]) {
    const OF_A_RESULT: &str = "version id name config vars status verdict commit branch dirty base workload \
                               overrides info executor runner workflow";
    const OF_A_METRIC: &str = "name case unit better gate threshold verdict trend";
    let pick = |value: &Value, keys: &str| -> Value {
        keys.split(' ').filter_map(|key| Some((key, value.get(key)?.clone()))).collect()
    };
    let outcome = |result: &Value| {
        let metrics = result["metrics"].as_array().unwrap().iter();
        let by_name: Value = metrics
            .map(|metric| (format!("{}{}", metric["name"], metric["case"]), pick(metric, OF_A_METRIC)))
            .collect();
        json!({"result": pick(result, OF_A_RESULT), "metrics": by_name})
    };
    let report_lines =
        |result: &Value| result["report"].as_str().unwrap_or_default().lines().map(str::to_owned).collect();
    assert_eq!(released.len(), today.len(), "{today:#?}");
    for (released, today) in released.iter().zip(today) {
        println!("result {}", released["id"]);
        assert_keeps_values(&outcome(released), &outcome(today));
        assert_keeps_fields(released, today);
        // Some benchmarks report the variables that they were given.
        assert_none_lost(&report_lines(released), &report_lines(today));
    }
}

#[test]
fn a_field_may_be_added_but_neither_dropped_nor_changed() {
    let released = json!({"runs": 1, "metrics": [{"value": 0.5}]});
    for (today, keeps) in [
        (json!({"runs": 1, "metrics": [{"value": 0.5, "new": 1}], "new": 1}), [true, true]),
        (json!({"runs": 2, "metrics": [{"value": 0.5}]}), [true, false]),
        (json!({"runs": "1", "metrics": [{"value": 0.5}]}), [false, false]),
        (json!({"runs": 1, "metrics": [{"mean": 0.5}]}), [false, false]),
    ] {
        assert_eq!([typed_fields, values].map(|facts| facts(&released).is_subset(&facts(&today))), keeps, "{today}");
    }
}
