//! Named values: variables, a matrix combination, a case.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde_json::Value;

pub type Vars = IndexMap<String, Value>;

/// Parses `text` as a number or boolean if that would print back the same, so that `3.10` and `007` stay text.
pub fn parse_scalar(text: &str) -> Value {
    if !text.starts_with(|first: char| first.is_ascii_digit() || matches!(first, '-' | 't' | 'f')) {
        return text.into();
    }
    match serde_json::from_str::<Value>(text) {
        Ok(Value::Number(number)) if number.to_string().eq(text) => number.into(),
        Ok(Value::Bool(flag)) if text.trim() == text => flag.into(),
        _ => text.into(),
    }
}

/// Formats a value as it was written, without JSON's quotes.
pub fn to_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Formats values like `tp=2, model=llama`.
pub fn label(vars: &Vars) -> String {
    let add = |label: String, (name, value): (&String, _)| {
        let comma = if label.is_empty() { "" } else { ", " };
        label + comma + name + "=" + &to_text(value)
    };
    vars.iter().fold(String::new(), add)
}

/// Returns the values that name a benchmark: those in `identity`, or without one, all.
pub fn identifying<'a>(vars: &'a Vars, identity: Option<&[String]>) -> Cow<'a, Vars> {
    let mut vars = Cow::Borrowed(vars);
    if let Some(names) = identity {
        vars.to_mut().retain(|name, _| names.contains(name));
    }
    vars
}

/// Returns whether `vars` has every value of `part`. `2` and `"2"` are one value.
pub fn includes(vars: &Vars, part: &Vars) -> bool {
    part.iter().all(|(name, value)| vars.get(name).is_some_and(|own| to_text(own) == to_text(value)))
}

/// Returns whether both have the same values, in any order.
pub fn same(one: &Vars, other: &Vars) -> bool {
    one.len() == other.len() && includes(one, other)
}

/// Returns whether one has all the values of the other, as when an axis or an attached value was added or dropped.
pub fn are_nested(one: &Vars, other: &Vars) -> bool {
    includes(one, other) || includes(other, one)
}

/// Returns whether they have the same values in the same order, whatever their names.
pub fn have_same_values(one: &Vars, other: &Vars) -> bool {
    one.values().map(to_text).eq(other.values().map(to_text))
}

/// Formats a title like `llama (tp=2)`, or just the name when there are no values.
pub fn titled(name: &str, vars: &Vars) -> String {
    if vars.is_empty() { name.to_owned() } else { [name, " (", &label(vars), ")"].concat() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn only_what_prints_back_the_same_is_typed() {
        for (text, value) in [
            ("9", json!(9)),
            ("-0.5", json!(-0.5)),
            ("true", json!(true)),
            ("3.10", json!("3.10")),
            ("007", json!("007")),
            ("1e3", json!("1e3")),
            ("no", json!("no")),
        ] {
            assert_eq!(parse_scalar(text), value);
            assert_eq!(to_text(&value), text);
        }
    }
}
