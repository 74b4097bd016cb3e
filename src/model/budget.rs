//! What a comparison may spend: a time, or a number of runs.

use std::{borrow::Cow, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{duration::HumanDuration, text};

/// Our own limit, to catch a mistyped number.
const MAX_RUNS: u32 = 10_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Budget {
    Time(HumanDuration),
    /// Measured runs, of both sides together. Unlike a time, it is never exceeded.
    Runs(u32),
}

impl Default for Budget {
    fn default() -> Self {
        Self::Time(HumanDuration::minutes(10))
    }
}

impl Budget {
    pub fn runs(self) -> Option<u32> {
        match self {
            Self::Time(_) => None,
            Self::Runs(runs) => Some(runs),
        }
    }

    /// Whether it may buy less than `other`. A time and a count cannot be held against each other, so either may.
    pub fn may_be_less_than(self, other: Self) -> bool {
        match (self, other) {
            (Self::Time(own), Self::Time(other)) => own < other,
            (Self::Runs(own), Self::Runs(other)) => own < other,
            _ => true,
        }
    }
}

impl FromStr for Budget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (text, lowercase) = (text.trim(), text.trim().to_lowercase());
        let hint = |problem| format!("{problem}, or count runs, as in `10 runs`");
        let Some(count) = lowercase.strip_suffix("runs").or(lowercase.strip_suffix("run")) else {
            return text.parse().map(Self::Time).map_err(hint);
        };
        let count = count.trim().parse().ok().filter(|count| (1..=MAX_RUNS).contains(count));
        count.map(Self::Runs).ok_or_else(|| format!("`{text}` is not a whole number of runs from 1 to {MAX_RUNS}"))
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Time(time) => time.fmt(out),
            Self::Runs(runs) => out.write_str(&text::count(*runs as usize, "run")),
        }
    }
}

impl TryFrom<String> for Budget {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Budget> for String {
    fn from(budget: Budget) -> Self {
        budget.to_string()
    }
}

impl schemars::JsonSchema for Budget {
    fn schema_name() -> Cow<'static, str> {
        "Budget".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "examples": ["10m", "1h30m", "10 runs"]})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_or_a_count_prints_back_as_itself() {
        for (text, printed) in [("10 runs", "10 runs"), (" 1 Run", "1 run"), ("4runs", "4 runs"), ("90s", "1m30s")] {
            let budget: Budget = text.parse().unwrap();
            assert_eq!((budget.to_string().as_str(), printed.parse()), (printed, Ok(budget)));
        }
    }

    #[test]
    fn what_would_be_a_guess_is_refused_with_both_forms() {
        let error = |text: &str| text.parse::<Budget>().unwrap_err();
        assert!(error("10").ends_with("write `10s` or `10m`, or count runs, as in `10 runs`"));
        assert!(error("5 pairs").contains("`10 runs`"));
        for text in ["0 runs", "-2 runs", "2.5 runs", "runs", "99999 runs"] {
            assert!(error(text).contains("not a whole number of runs"), "{text}");
        }
    }
}
