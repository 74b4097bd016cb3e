//! Units: every spelling comes down to a base unit, and people see it scaled again.

use std::{borrow::Cow, fmt, str::FromStr, sync::LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{duration::HumanDuration, metric::Better};

/// The least number that three significant digits show as 1.00.
const ROUNDS_UP_TO_ONE: f64 = 0.9995;

const COUNT_STEPS: [(f64, &str); 5] = [(1.0, ""), (1e3, "k"), (1e6, "M"), (1e9, "G"), (1e12, "T")];

/// Converts `value` in `unit` to the base unit. A unit that is not known stays as written.
pub fn to_base(value: f64, unit: &str) -> (f64, String) {
    let unit = unit.trim();
    match base_of(unit) {
        // Dividing keeps 990 ns at exactly 9.9e-7, which multiplying by 1e-9 does not.
        Some((factor, base)) if factor < 1.0 && is_whole(1.0 / factor) => {
            (value / (1.0 / factor).round(), base.to_owned())
        }
        Some((factor, base)) => (value * factor, base.to_owned()),
        None => (value, unit.to_owned()),
    }
}

fn is_whole(number: f64) -> bool {
    (number.round() / number - 1.0).abs() < 1e-12
}

/// Returns the better direction for a unit: less time and memory, also for each of something, and more of anything in
/// a time.
pub fn direction(unit: &str) -> Option<Better> {
    let is_time = |unit| seconds_in(unit).is_some();
    match ratio(unit) {
        // `ms/s` is a share of the time, but `MS/s` is samples.
        Some((amount, per)) if is_time(per) && is_time(amount) && !amount.ends_with('S') => None,
        Some((_, per)) if per.split('/').any(|part| is_time(part.trim())) => Some(Better::Higher),
        // `B/cycle` is a rate.
        Some((_, "cycle" | "clock")) => None,
        ratio => {
            matches!(base_of(ratio.map_or(unit, |(amount, _)| amount)), Some((_, "s" | "B"))).then_some(Better::Lower)
        }
    }
}

/// Splits a unit at `/` or `per`.
fn ratio(unit: &str) -> Option<(&str, &str)> {
    unit.split_once('/').or_else(|| unit.split_once(" per ")).map(|(amount, per)| (amount.trim(), per.trim()))
}

fn base_of(unit: &str) -> Option<(f64, &'static str)> {
    if let Some(seconds) = seconds_in(unit) {
        return Some((seconds, "s"));
    }
    if let Some((factor, "B/s")) = amount_of(unit) {
        return Some((factor, "B"));
    }
    if let Some((amount, per)) = ratio(unit) {
        if matches!(per, "op" | "operation" | "iter" | "it" | "iteration") {
            return base_of(amount).filter(|(_, base)| matches!(*base, "s" | "B"));
        }
        let (factor, base) = amount_of(amount)?;
        return Some((factor / seconds_in(per)?, base));
    }
    match &*lowercase(unit) {
        "rps" | "qps" => Some((1.0, "req/s")),
        "iops" => Some((1.0, "op/s")),
        flops if flops.ends_with("flops") => amount_of(unit),
        _ => amount_of(unit.strip_suffix("ps")?).filter(|(_, base)| matches!(*base, "B/s" | "bit/s")),
    }
}

fn lowercase(unit: &str) -> Cow<'_, str> {
    if unit.contains(char::is_uppercase) { unit.to_lowercase().into() } else { unit.into() }
}

fn seconds_in(unit: &str) -> Option<f64> {
    Some(match &*lowercase(unit) {
        "ps" | "picosecond" | "picoseconds" => 1e-12,
        "ns" | "nsec" | "nsecs" | "nanos" | "nanosecond" | "nanoseconds" => 1e-9,
        "us" | "µs" | "μs" | "usec" | "usecs" | "micros" | "microsecond" | "microseconds" => 1e-6,
        "ms" | "msec" | "msecs" | "millis" | "millisecond" | "milliseconds" => 1e-3,
        "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "min" | "mins" | "minute" | "minutes" => 60.0,
        "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
        _ => return None,
    })
}

/// Parses the numerator of a rate into its scale factor and the rate's base unit.
fn amount_of(unit: &str) -> Option<(f64, &'static str)> {
    const PREFIXES: [(&str, f64); 13] = [
        ("", 1.0),
        ("Ki", 1024.0),
        ("ki", 1024.0),
        ("Mi", 1_048_576.0),
        ("Gi", 1_073_741_824.0),
        ("Ti", 1_099_511_627_776.0),
        ("k", 1e3),
        ("K", 1e3),
        ("M", 1e6),
        ("G", 1e9),
        ("T", 1e12),
        ("P", 1e15),
        ("E", 1e18),
    ];
    PREFIXES.iter().find_map(|(prefix, factor)| {
        let base = match unit.strip_prefix(prefix)? {
            "B" => "B/s",
            "b" => "bit/s",
            noun => match lowercase(noun).trim_end_matches('s') {
                "byte" => "B/s",
                "bit" => "bit/s",
                "op" | "operation" | "iter" | "iteration" | "it" | "i" => "op/s",
                "req" | "request" => "req/s",
                "tok" | "token" => "tok/s",
                "flop" => "flop/s",
                _ => return None,
            },
        };
        Some((*factor, base))
    })
}

/// Formats a value in a base unit as people read it: scaled, with three significant digits.
pub fn display(value: f64, unit: &str) -> String {
    let steps: &[(f64, &str)] = match unit {
        "s" => &[(1e-12, "p"), (1e-9, "n"), (1e-6, "µ"), (1e-3, "m"), (1.0, "")],
        "B" | "B/s" | "bit/s" | "flop/s" => {
            &[(1.0, ""), (1e3, "k"), (1e6, "M"), (1e9, "G"), (1e12, "T"), (1e15, "P"), (1e18, "E")]
        }
        _ => &[],
    };
    let is_small_count = matches!(unit, "" | "allocs/op") && value.fract() == 0.0 && value.abs() < 100.0;
    if !value.is_finite() || value == 0.0 || is_small_count {
        return format!("{} {unit}", if value == 0.0 { 0.0 } else { value }).trim_end().to_owned();
    }
    if steps.is_empty() {
        // A prefix on a unit that we do not know could change its meaning, so it goes on the number.
        let (scale, suffix) = step_for(value, &COUNT_STEPS);
        return format!("{}{suffix} {unit}", three_digits(value / scale)).trim_end().to_owned();
    }
    let (scale, prefix) = step_for(value, steps);
    format!("{} {prefix}{unit}", three_digits(value / scale))
}

fn step_for(value: f64, steps: &[(f64, &'static str)]) -> (f64, &'static str) {
    // 999.6 rounds to 1000, which belongs to the next step.
    *steps.iter().rfind(|(scale, _)| value.abs() >= scale * ROUNDS_UP_TO_ONE).unwrap_or(&steps[0])
}

fn three_digits(value: f64) -> String {
    let magnitude = (value.abs() / ROUNDS_UP_TO_ONE).log10().floor();
    match magnitude {
        ..-4.0 | 6.0.. => format!("{value:.2e}"),
        _ => format!("{value:.*}", (2.0 - magnitude).max(0.0) as usize),
    }
}

/// A number with an optional unit, held in the base unit: `500ms`, `1,500 tok/s`, `12`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Quantity {
    pub value: f64,
    pub unit: String,
}

impl Quantity {
    /// Returns its value in the base unit `unit`. That settles what is short for several things: `2m` is two minutes
    /// of time or 2 MiB of memory, and `2M` of a count is two million.
    pub fn value_in(&self, unit: &str) -> Option<f64> {
        let written = || format!("{}{}", self.value, self.unit);
        match unit {
            _ if self.unit == unit => Some(self.value),
            "s" => written().parse().ok().map(|HumanDuration(time)| time.as_secs_f64()),
            "B" => size(&written()),
            _ => {
                let (scale, rest) = COUNT_STEPS[1..]
                    .iter()
                    .find_map(|(scale, suffix)| Some((scale, self.unit.strip_prefix(suffix)?)))?;
                let (value, base) = to_base(self.value * scale, rest);
                (base == unit && !rest.starts_with(char::is_alphabetic)).then_some(value)
            }
        }
    }

    /// Returns both values in one unit, if there is one that both can be in.
    pub fn beside(&self, other: &Self) -> Option<(f64, f64)> {
        [&self.unit, &other.unit, "s", "B", ""]
            .into_iter()
            .find_map(|unit| self.value_in(unit).zip(other.value_in(unit)))
    }
}

/// Parses a size into bytes. As with Docker, `12g` counts in powers of 1024, and `12GB` in powers of 1000.
pub fn size(text: &str) -> Option<f64> {
    let mut spelled = text.trim().to_uppercase().replace('I', "i");
    if spelled.ends_with(['K', 'M', 'G', 'T']) {
        spelled.push('i');
    }
    if spelled.ends_with('i') {
        spelled.push('B');
    }
    spelled.parse().ok().filter(|size: &Quantity| size.unit == "B").map(|size| size.value)
}

/// Splits `text` into the number that it starts with, and its unit.
fn split_number(text: &str) -> Option<(f64, &str)> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[+-]?(?:[1-9][0-9]{0,2}(?:[,_][0-9]{3})+|[0-9]*)(?:\.[0-9]*)?(?:[eE][+-]?[0-9]+)?")
            .expect("a valid pattern")
    });
    let (number, rest) = text.split_at(NUMBER.find(text)?.end());
    let unit = rest.trim_start();
    let is_unit = !unit.starts_with(|first| matches!(first, '0'..='9' | ',' | '.' | '_')) && !unit.contains('\n');
    Some((number.replace([',', '_'], "").parse().ok().filter(|_| is_unit)?, unit))
}

impl FromStr for Quantity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (value, unit) =
            split_number(text.trim()).map_or((f64::NAN, String::new()), |(value, unit)| to_base(value, unit));
        if !value.is_finite() {
            return Err(format!(
                "`{text}` is not a number with a unit; write it like `500ms` or `1500 tok/s`, with a point for decimals"
            ));
        }
        // Several parts, as in `1h30m`, can only be a time.
        match unit.contains(|letter: char| letter.is_ascii_digit()).then(|| text.parse()) {
            Some(Ok(HumanDuration(time))) => Ok(Self { value: time.as_secs_f64(), unit: "s".to_owned() }),
            _ => Ok(Self { value, unit }),
        }
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&display(self.value, &self.unit))
    }
}

impl TryFrom<String> for Quantity {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Quantity> for String {
    fn from(quantity: Quantity) -> Self {
        format!("{} {}", quantity.value, quantity.unit)
    }
}

impl schemars::JsonSchema for Quantity {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": ["string", "number"], "examples": ["500ms", "1500 tok/s"]})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_come_down_to_base_units() {
        for (value, unit, base_value, base) in [
            (990.0, "ns", 9.9e-7, "s"),
            (2.0, "µs", 2e-6, "s"),
            (2.0, "μs", 2e-6, "s"),
            (2.0, "min", 120.0, "s"),
            (5.0, "ns/iter", 5e-9, "s"),
            (2.0, "MiB", 2_097_152.0, "B"),
            (16.0, "B/op", 16.0, "B"),
            (2.0, "MB/s", 2e6, "B/s"),
            (2.0, "Mbps", 2e6, "bit/s"),
            (2.0, "ops/ms", 2000.0, "op/s"),
            (120.0, "requests/min", 2.0, "req/s"),
            (2.0, "QPS", 2.0, "req/s"),
            (2.0, "tokens/sec", 2.0, "tok/s"),
            (2.0, "tokens per second", 2.0, "tok/s"),
            (2.0, "millis", 0.002, "s"),
            (2.0, "GFLOPS", 2e9, "flop/s"),
            (2.0, "allocs/op", 2.0, "allocs/op"),
            (2.0, "ops", 2.0, "ops"),
        ] {
            assert_eq!(to_base(value, unit), (base_value, base.to_owned()), "{unit}");
        }
    }

    #[test]
    fn a_unit_that_stays_as_written_may_still_have_a_direction() {
        for (units, better) in [
            (&["images/sec", "rows per minute", "tok/s/gpu", "MS/s", "B/s"][..], Some(Better::Higher)),
            (&["ms/token", "KiB/request", "s", "B"], Some(Better::Lower)),
            (&["ms/s", "B/cycle", "hits/op", "%", ""], None),
        ] {
            units.iter().for_each(|unit| assert_eq!(direction(unit), better, "{unit}"));
        }
    }

    #[test]
    fn people_see_three_digits() {
        for (value, unit, shown) in [
            (0.41234, "s", "412 ms"),
            (0.99996, "s", "1.00 s"),
            (1.1e-6, "s", "1.10 µs"),
            (2.5e9, "B/s", "2.50 GB/s"),
            (1750.2, "tok/s", "1.75k tok/s"),
            (0.0, "s", "0 s"),
            (-12.34, "", "-12.3"),
            (0.001234, "%", "0.00123 %"),
        ] {
            assert_eq!(display(value, unit), shown);
        }
    }

    #[test]
    fn a_quantity_never_guesses_at_a_decimal_comma() {
        assert_eq!("1,500 tok/s".parse(), Ok(Quantity { value: 1500.0, unit: "tok/s".into() }));
        assert_eq!("500ms".parse(), Ok(Quantity { value: 0.5, unit: "s".into() }));
        for text in ["1,5 s", "0,500 s", "fast", "", "1e999", "1e3.5"] {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }
}
