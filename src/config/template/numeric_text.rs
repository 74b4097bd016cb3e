//! Numbers that are kept as text, such as `0.50`. The engine would repeat one for `*`, and rank it above any number.

use std::sync::LazyLock;

use minijinja::Value;
use regex::Regex;

use crate::config::diagnostic::{Diagnostic, Place};

static TAG: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)\{[{%](.*?)[%}]\}").expect("a valid pattern"));
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""[^"]*"|'[^']*'|[\w.]+|[<>=!]=|[^\s()]"#).expect("a valid pattern"));

/// Returns the mistake, if `source` calculates with such a number among the `values` that it uses.
pub fn misused(source: &str, place: &Place, values: &[(&str, Value)]) -> Option<Diagnostic> {
    // Few templates have a value to ask about, and the patterns take longer than most take to render.
    if !values.iter().any(|(_, value)| value.as_object().is_some() || is_numeral(value)) {
        return None;
    }
    let mut tags = TAG.captures_iter(source).filter_map(|tag| tag.get(1));
    tags.find_map(|tag| {
        let tokens: Vec<_> =
            TOKEN.find_iter(tag.as_str().trim_matches(['-', '+'])).map(|token| token.as_str()).collect();
        let (name, numeral) =
            operands(&tokens).find_map(|name| Some((name, value_at(name, values).filter(is_numeral)?)))?;
        let mistake = format!("`{name}` is the text `{numeral}`, and not a number");
        Some(place.narrowed_to(tag.as_str().trim()).error(mistake).help(format!("write `{name} | float` here")))
    })
}

/// Returns the tokens that a product or a comparison takes as they are. Beside quoted text, it is an operator on text.
fn operands<'a>(tokens: &'a [&'a str]) -> impl Iterator<Item = &'a str> {
    let is_operator = |at: &usize| ["*", "<", "<=", ">", ">="].contains(&tokens[*at]);
    let sides = (1..tokens.len().saturating_sub(1)).filter(is_operator).map(|at| [at - 1, at + 1]);
    let of_numbers = sides.filter(|sides| sides.iter().all(|at| !tokens[*at].starts_with(['"', '\''])));
    of_numbers.flatten().filter(|at| tokens.get(at + 1) != Some(&"|")).map(|at| tokens[at])
}

fn value_at(path: &str, values: &[(&str, Value)]) -> Option<Value> {
    let mut keys = path.split('.');
    let top = keys.next().and_then(|top| values.iter().find(|(name, _)| *name == top))?.1.clone();
    keys.try_fold(top, |value, key| value.get_attr(key).ok())
}

fn is_numeral(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.parse().is_ok_and(f64::is_finite))
}
