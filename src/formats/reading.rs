//! One entry of a benchmark's `results:`.

use std::{borrow::Cow, fmt, str::FromStr};

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::{
    general,
    registry::{self, Format},
};
use crate::model::{
    metric::Better,
    shorthand::{List, Short, Shorthand},
    text,
};

/// Where a benchmark's numbers are, and how to read them.
// Defaults are left out when it is serialized, so that a key added later changes no workload's hash.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Reading {
    /// The tool that wrote the output. `auto` detects it.
    pub format: FormatName,
    /// A file to read in place of standard output. It may be a glob.
    #[serde(skip_serializing_if = "is_default")]
    pub file: Option<String>,
    /// The share of requests that may fail in a valid run. The default is 1%.
    #[serde(skip_serializing_if = "is_default")]
    pub max_errors: Share,
    /// Text to put before every metric's name, such as `cold/`, which tells two readings apart.
    #[serde(skip_serializing_if = "is_default")]
    pub prefix: Option<String>,
    /// For `regex`: a pattern whose named groups are metrics, or which has the groups `name`, `value` and `unit`.
    #[serde(skip_serializing_if = "is_default")]
    pub pattern: Option<Pattern>,
    /// For `json`: metric names, each with a JSON Pointer to its value.
    #[serde(skip_serializing_if = "is_default")]
    pub pick: IndexMap<String, Short<Pick>>,
    /// For `csv`: the columns that hold metrics. The default is every column of numbers.
    #[serde(skip_serializing_if = "is_default")]
    pub columns: List<String>,
    /// For `csv`: the columns that name a row. The default is every column of text.
    #[serde(skip_serializing_if = "is_default")]
    pub name_columns: List<String>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Shorthand for Reading {
    const KEY: &'static str = "format";
}

impl Reading {
    /// Returns the defaults, with this format.
    pub fn named(format: &str) -> Result<Self, String> {
        Ok(Self { format: format.parse()?, ..Self::default() })
    }

    /// Finds a key that does not go with the others.
    pub fn check(&self) -> Result<(), String> {
        let format = self.chosen().map_or(AUTO, |format| format.name);
        let keys = [
            ("pattern", self.pattern.is_some(), "regex"),
            ("pick", !self.pick.is_empty(), "json"),
            ("columns", !self.columns.is_empty(), "csv"),
            ("name-columns", !self.name_columns.is_empty(), "csv"),
        ];
        if let Some((key, _, owner)) = keys.into_iter().find(|(_, given, owner)| *given && *owner != format) {
            return Err(format!("`{key}` does not go with the `{format}` format; remove it, or use `format: {owner}`"));
        }
        if format == "regex" && self.pattern.is_none() {
            return Err(r"the `regex` format needs a `pattern`, such as `took (?<time>\S+ ms)`".to_owned());
        }
        Ok(())
    }

    /// Returns the format that is named, or that a key of its own implies.
    pub(super) fn chosen(&self) -> Option<&'static Format> {
        registry::find(match self.format.0 {
            AUTO if self.pattern.is_some() => "regex",
            AUTO if !self.pick.is_empty() => "json",
            AUTO if !self.columns.is_empty() || !self.name_columns.is_empty() => "csv",
            name => name,
        })
    }
}

const AUTO: &str = "auto";

/// `auto`, or a known format under its own name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct FormatName(&'static str);

impl FormatName {
    pub fn as_str(&self) -> &'static str {
        self.0
    }
}

impl Default for FormatName {
    fn default() -> Self {
        Self(AUTO)
    }
}

impl fmt::Display for FormatName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.0)
    }
}

impl FromStr for FormatName {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        if name.eq_ignore_ascii_case(AUTO) {
            return Ok(Self(AUTO));
        }
        registry::find(name).map(|format| Self(format.name)).ok_or_else(|| {
            let known = || [AUTO].into_iter().chain(registry::names());
            let alias = text::closest(name, known().chain(registry::aliases()));
            format!("there is no format `{name}`; {}", text::suggest(name, known().chain(alias)))
        })
    }
}

// Deriving this would tie the input's lifetime to the `'static` name.
impl<'de> Deserialize<'de> for FormatName {
    fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
    }
}

impl JsonSchema for FormatName {
    fn schema_name() -> Cow<'static, str> {
        "Format".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let names: Vec<_> = [AUTO].into_iter().chain(registry::names()).chain(registry::aliases()).collect();
        json_schema!({"anyOf": [{"enum": names}, {"type": "string", "pattern": r"\{[{%]"}]})
    }
}

/// A part of a whole, in percent.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Share(f64);

impl Share {
    pub fn is_exceeded_by(self, part: f64, whole: f64) -> bool {
        // The slack keeps exactly 7 of 100 within 7%.
        part * 100.0 > self.0 * whole * (1.0 + 1e-12)
    }
}

impl Default for Share {
    fn default() -> Self {
        Self(1.0)
    }
}

impl fmt::Display for Share {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}%", self.0)
    }
}

impl FromStr for Share {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.trim().strip_suffix('%').or((text.trim() == "0").then_some("0"));
        let percent = number.and_then(|number| number.trim().parse().ok());
        percent
            .filter(|percent| (0.0..=100.0).contains(percent))
            .map(Self)
            .ok_or_else(|| format!("`{text}` is not a share from 0% to 100%; write it with its sign, like `0.5%`"))
    }
}

impl TryFrom<String> for Share {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Share> for String {
    fn from(share: Share) -> Self {
        share.to_string()
    }
}

impl JsonSchema for Share {
    fn schema_name() -> Cow<'static, str> {
        "Share".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"type": "string"}, {"const": 0}], "examples": ["1%"]})
    }
}

/// A regular expression with named groups.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern(#[schemars(with = "String")] pub(super) regex::Regex);

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(pattern: &str) -> Result<Self, String> {
        general::regex::compile(pattern).map(Self)
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        pattern.parse()
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.0.as_str().to_owned()
    }
}

/// One value in a JSON document.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Pick {
    /// A JSON Pointer, such as `/latency/p99`, to a number or to a list of samples.
    pub pointer: Pointer,
    /// The unit that the number is in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// Which way is better. The default follows from the unit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub better: Option<Better>,
}

impl Shorthand for Pick {
    const KEY: &'static str = "pointer";
}

/// A path into a JSON document, as RFC 6901 writes it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Pointer(pub(super) String);

impl TryFrom<String> for Pointer {
    type Error = String;

    fn try_from(pointer: String) -> Result<Self, String> {
        if pointer.is_empty() || pointer.starts_with('/') {
            return Ok(Self(pointer));
        }
        let steps: Vec<_> = pointer.split(['$', '.', '[', ']']).filter(|step| !step.is_empty()).collect();
        Err(format!("`{pointer}` is not a JSON Pointer; write it like `/{}`", steps.join("/")))
    }
}
