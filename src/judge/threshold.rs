//! The smallest change that counts.

use std::{borrow::Cow, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::model::metric::Metric;

/// A percentage, written with its sign: `5%`.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Threshold {
    percent: f64,
}

impl Threshold {
    /// Returns the one that `metric` was given, or the default.
    pub fn of(metric: &Metric) -> Self {
        let given = metric.threshold.filter(|fraction| fraction.is_finite() && *fraction >= 0.0);
        given.map_or_else(Self::default, |fraction| Self { percent: (fraction * 1e11).round() / 1e9 })
    }

    pub fn fraction(self) -> f64 {
        self.percent / 100.0
    }

    pub fn is_zero(self) -> bool {
        self.percent == 0.0
    }

    /// Returns it as the logarithm of a ratio, a hair low so that rounding never hides a change of just this size.
    pub(super) fn log_ratio(self) -> f64 {
        self.fraction().ln_1p() * (1.0 - 1e-9)
    }
}

impl Default for Threshold {
    fn default() -> Self {
        Self { percent: 5.0 }
    }
}

impl FromStr for Threshold {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let size = |text: &str| text.trim().parse::<f64>().ok().filter(|size| size.is_finite() && *size >= 0.0);
        if let Some(percent) = text.strip_suffix('%').and_then(size) {
            return Ok(Self { percent: percent.abs() });
        }
        Err(match size(text) {
            Some(fraction) if fraction > 0.0 && fraction < 1.0 => format!(
                "a threshold needs its percent sign; write `{}%` or `{text}%`, whichever you mean",
                (fraction * 1e11).round() / 1e9
            ),
            Some(_) => format!("a threshold needs its percent sign; write `{text}%`"),
            None => format!("`{text}` is not a threshold; write a percentage of zero or more, like `5%` or `0.5%`"),
        })
    }
}

impl fmt::Display for Threshold {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}%", self.percent)
    }
}

impl TryFrom<String> for Threshold {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Threshold> for String {
    fn from(threshold: Threshold) -> Self {
        threshold.to_string()
    }
}

impl schemars::JsonSchema for Threshold {
    fn schema_name() -> Cow<'static, str> {
        "Threshold".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "pattern": r"%\s*$|\{\{", "examples": ["5%", "0.5%"]})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentage_prints_back_as_it_was_written() {
        for text in ["5%", "0.5%", "7%", "0%", "150%"] {
            let threshold: Threshold = text.parse().unwrap();
            let metric = Metric { threshold: Some(threshold.fraction()), ..Metric::default() };
            assert_eq!(Threshold::of(&metric).to_string(), text);
        }
    }

    #[test]
    fn a_bare_number_is_never_guessed_at() {
        let error = |text: &str| text.parse::<Threshold>().unwrap_err();
        assert!(error("5").ends_with("write `5%`"));
        assert!(error("0.07").contains("`7%` or `0.07%`"));
        for text in ["-5%", "nan%", "inf%", "%", "", "1,5%"] {
            assert!(error(text).contains("is not a threshold"), "{text}");
        }
    }
}
