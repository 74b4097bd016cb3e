//! Small values that are checked as they are read.

use std::{borrow::Cow, fmt, ops::Deref, path::Path};

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

use super::{diagnostic::Mistakes, yaml::Node};
use crate::{clients::files, model::unit};

/// Environment variables. Numbers and booleans are kept as they were written.
pub type Env = IndexMap<EnvName, Text>;

/// Linux's `MAX_ARG_STRLEN`, which `NAME=VALUE` and its closing NUL must fit.
const MAX_VARIABLE_BYTES: usize = 128 << 10;

/// Finds the variables in the `env` of `owner` with which no program could be started.
pub fn check_env_sizes(owner: &Node, mistakes: &mut Mistakes) {
    for entry in owner.get("env").map_or(&[][..], Node::entries) {
        let size = entry.key.len() + "=".len() + entry.value.text().map_or(0, str::len);
        if size >= MAX_VARIABLE_BYTES {
            let message = format!("`{}` takes {size} bytes, and Linux allows a variable less than 128 KiB", entry.key);
            mistakes.push(entry.key_place.error(message).help("put the text in one of `files`, and pass its path"));
        }
    }
}

/// Any scalar, as it was written.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Text(pub String);

impl TryFrom<String> for Text {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.contains('\0') { Err("this text holds a NUL character; remove it") } else { Ok(Self(text)) }
    }
}

impl JsonSchema for Text {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Text".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "number", "boolean", "null"]})
    }
}

/// The name of an environment variable.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct EnvName(String);

impl TryFrom<String> for EnvName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let is_word = name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        if is_word && name.starts_with(|first: char| !first.is_ascii_digit()) {
            return Ok(Self(name));
        }
        Err(format!("`{name}` cannot name an environment variable; use letters, digits and `_`, with no digit first"))
    }
}

/// A path below the repository's root. Symbolic links are checked when it is used.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct RepoPath(String);

impl TryFrom<String> for RepoPath {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        match files::normalize(Path::new(&path)).and_then(|normal| normal.into_os_string().into_string().ok()) {
            Some(normal) if normal.split('/').any(|name| name.eq_ignore_ascii_case(".git")) => {
                Err(format!("`{path}` is inside git's own folder; choose another path"))
            }
            Some(normal) => Ok(Self(normal)),
            None => Err(format!("`{path}` leaves the repository; give a relative path that stays inside it")),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct AbsolutePath(pub String);

impl TryFrom<String> for AbsolutePath {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        if path.starts_with('/') && !path.contains(char::is_control) {
            return Ok(Self(path));
        }
        Err(format!("`{}` is not a full path; start it with `/`", path.escape_debug()))
    }
}

/// An amount of memory or disk. As with Docker, `12g` counts in powers of 1024, and `12GB` in powers of 1000.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Size(pub u64);

impl TryFrom<String> for Size {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let bytes = unit::size(&text).filter(|bytes| *bytes >= 1.0).map(|bytes| Self(bytes as u64));
        bytes.ok_or_else(|| format!("`{text}` is not a size; write it like `512m`, `12g` or `250GB`"))
    }
}

macro_rules! reads_as_str {
    ($($name:ident),*) => {$(
        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(out)
            }
        }
    )*};
}

reads_as_str!(Text, EnvName, RepoPath, AbsolutePath);

/// Declares text that is checked against a regular expression as it is read.
macro_rules! checked_text {
    ($(#[$doc:meta])* $name:ident, $shape:literal, $complaint:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, Hash, serde::Deserialize, schemars::JsonSchema)]
        #[serde(try_from = "String")]
        #[schemars(with = "String")]
        pub struct $name(String);

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                static SHAPE: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
                    regex::Regex::new(concat!("^(?:", $shape, ")$")).expect("a valid pattern")
                });
                if SHAPE.is_match(text) { Ok(Self(text.to_owned())) } else { Err(format!("`{text}` {}", $complaint)) }
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }
    };
}

pub(super) use checked_text;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_needs_a_unit_and_keeps_it() {
        for (text, bytes) in [
            ("12g", 12 << 30),
            ("250G", 250 << 30),
            ("1.5 GiB", 3 << 29),
            ("2Gi", 2 << 30),
            ("250000MB", 250_000_000_000),
            ("10gb", 10_000_000_000),
        ] {
            assert_eq!(Size::try_from(text.to_owned()), Ok(Size(bytes)), "{text}");
        }
        assert!(Size::try_from("250".to_owned()).is_err());
    }
}
