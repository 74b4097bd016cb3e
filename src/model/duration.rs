//! Lengths of time as people write them: `90s`, `1h30m`, `30 min`.

use std::{borrow::Cow, fmt, str::FromStr, time::Duration};

use jiff::{SpanRelativeTo, fmt::friendly::SpanParser};
use serde::{Deserialize, Serialize};

/// A year, our own limit: longer than any job may run, and short enough that sums of durations cannot overflow.
const MAX_DURATION: Duration = Duration::from_secs(365 * 24 * 3600);

/// A positive duration with a unit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HumanDuration(pub Duration);

impl HumanDuration {
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    pub const fn minutes(minutes: u64) -> Self {
        Self::seconds(minutes * 60)
    }
}

impl FromStr for HumanDuration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.parse::<f64>().is_ok() {
            return Err(format!("the duration `{text}` has no unit; write `{text}s` or `{text}m`"));
        }
        SpanParser::new()
            .parse_span(text.to_lowercase())
            .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
            .ok()
            .and_then(|duration| Duration::try_from(duration).ok())
            .filter(|duration| !duration.is_zero() && *duration <= MAX_DURATION)
            .map(Self)
            .ok_or_else(|| {
                format!(
                    "`{text}` is not a duration above zero and up to a year; write it like `90s`, `1h30m` or `30 min`"
                )
            })
    }
}

impl fmt::Display for HumanDuration {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0.as_secs();
        let parts = [
            (seconds / 3600, "h"),
            (seconds / 60 % 60, "m"),
            (seconds % 60, "s"),
            (self.0.subsec_millis().into(), "ms"),
        ];
        if parts.iter().all(|(amount, _)| *amount == 0) {
            return write!(out, "{}ns", self.0.subsec_nanos());
        }
        parts.iter().filter(|(amount, _)| *amount > 0).try_for_each(|(amount, unit)| write!(out, "{amount}{unit}"))
    }
}

impl TryFrom<String> for HumanDuration {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<HumanDuration> for String {
    fn from(span: HumanDuration) -> Self {
        span.to_string()
    }
}

impl schemars::JsonSchema for HumanDuration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "examples": ["90s", "1h30m", "30 min"]})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_durations_as_people_write_them() {
        for (text, millis) in [
            ("90s", 90_000),
            ("1h30m", 5_400_000),
            ("30 min", 1_800_000),
            ("1.5h", 5_400_000),
            ("500ms", 500),
            ("2 Days", 172_800_000),
        ] {
            let span: HumanDuration = text.parse().unwrap();
            assert_eq!(span.0, Duration::from_millis(millis), "{text}");
            assert_eq!(span.to_string().parse(), Ok(span));
        }
    }

    #[test]
    fn refuses_what_would_be_a_guess() {
        assert!("30".parse::<HumanDuration>().unwrap_err().contains("`30s` or `30m`"));
        for text in ["-5s", "0s", "soon", "", "9999 days", "1 month"] {
            assert!(text.parse::<HumanDuration>().is_err(), "{text}");
        }
    }
}
