//! Numbers as tools print them.

use super::{groups, pattern};
use crate::model::metric::Metric;

/// Parses a whole word as a number: `2,500,100.25`, `9.7e-01`, `nan`. A decimal comma is read where it cannot mean
/// thousands.
pub fn number(text: &str) -> Option<f64> {
    let text = text.trim();
    if let Ok(number) = text.parse() {
        return Some(number);
    }
    if pattern!(r"^[+-]?[1-9][0-9]{0,2}(?:[,_'\u{a0}\u{202f} ][0-9]{3})+(?:\.[0-9]*)?$").is_match(text) {
        return text.replace([',', '_', '\'', '\u{a0}', '\u{202f}', ' '], "").parse().ok();
    }
    with_decimal_comma(text)
}

/// Parses a value that must be there. Anything else is NaN, which makes the run invalid if the metric gates.
pub fn number_or_nan(text: &str) -> f64 {
    number(text).unwrap_or(f64::NAN)
}

/// Returns whether a fixed count of decimals has left one digit, as in `0.002`, whose smallest step is a tenth or more.
pub fn has_one_digit(text: &str) -> bool {
    pattern!(r"^0[.,]0{2,}[1-9]$").is_match(text)
}

/// Parses a number that may end in `k`, `M`, `G` or `T`, each `base` times the one before.
pub fn with_suffix(text: &str, base: f64) -> Option<f64> {
    let text = text.trim();
    let digits = text.trim_end_matches(['k', 'K', 'M', 'G', 'T']);
    let power =
        ["", "K", "M", "G", "T"].iter().position(|suffix| suffix.eq_ignore_ascii_case(&text[digits.len()..]))?;
    Some(number(digits)? * base.powi(power as i32))
}

/// Makes a metric from text that is known to be a time, so that `m` can only be minutes.
pub fn time(name: impl Into<String>, text: &str) -> Metric {
    match quantity(text) {
        Some((value, "m")) => Metric::new(name, value, "min"),
        Some((value, unit)) if Metric::new("", value, unit).unit == "s" => Metric::new(name, value, unit),
        _ => Metric::new(name, f64::NAN, "s"),
    }
}

/// Parses a number from a place where the comma is known to mark decimals: `1,500`, `1.234,5`.
pub fn with_decimal_comma(text: &str) -> Option<f64> {
    let shape =
        pattern!(r"^[+-]?(?:[0-9]+|[1-9][0-9]{0,2}(?:[.\u{a0}\u{202f} ][0-9]{3})+),[0-9]+(?:[eE][+-]?[0-9]+)?$");
    shape.is_match(text).then(|| text.replace(['.', '\u{a0}', '\u{202f}', ' '], "").replace(',', ".").parse().ok())?
}

/// Parses a number and the unit after it, if any: `218.37us`, `1,500 tok/s`, `nan ms`.
pub fn quantity(text: &str) -> Option<(f64, &str)> {
    if let Some(number) = number(text) {
        return Some((number, ""));
    }
    let shape = pattern!(
        r"^([+-]?(?:\.?[0-9][0-9,._]*(?:[eE][+-]?[0-9]+)?|(?i:nan|inf|infinity) )) *([A-Za-zµμ%°][^ ]*(?: ?/ ?[^ ]+)?)$"
    );
    let [digits, unit] = groups(shape, text.trim())?;
    Some((number(digits)?, unit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn separators_never_change_a_number() {
        for (text, value) in [
            ("2,500,100.25", 2_500_100.25),
            ("1,500", 1500.0),
            ("1_000", 1000.0),
            ("0,500", 0.5),
            ("12,34", 12.34),
            ("1.234,5", 1234.5),
            ("9.731e-01", 0.9731),
        ] {
            assert_eq!(number(text), Some(value), "{text}");
        }
        for text in ["", "1,2,3", "1.2.3", "N/A", "12ms"] {
            assert_eq!(number(text), None, "{text}");
        }
    }

    #[test]
    fn a_unit_may_touch_its_number() {
        assert_eq!(quantity("218.37us"), Some((218.37, "us")));
        assert_eq!(quantity("1,500 tok/s"), Some((1500.0, "tok/s")));
        assert_eq!(quantity("2e3 µs"), Some((2000.0, "µs")));
        assert_eq!(quantity("inf ms"), Some((f64::INFINITY, "ms")));
        assert_eq!(quantity("information"), None);
        assert_eq!(quantity("2026-12-25"), None);
    }
}
