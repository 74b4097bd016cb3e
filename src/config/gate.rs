//! The `gate` key of the project file.

use schemars::JsonSchema;
use serde::Deserialize;

use super::values::{EnvName, Text};

/// Who may start a run on a pull request.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Gate {
    /// A pull request runs only when this label is added. It is then taken off, so that adding it again reruns.
    pub label: Option<Phrase>,
    /// The command, such as `/bench`, with which someone who has write access starts a run from a comment.
    pub comment: Option<Phrase>,
    /// Whether pull requests run at all: `true`, `false`, or `$NAME` for an environment variable that must be `true`.
    pub enabled: Option<Switch>,
}

impl Gate {
    /// Returns `self`, with what `proposed` adds to it. A proposal can close the gate further, and never opens it.
    pub fn tightened_by(self, proposed: Self) -> Self {
        let enabled = self.enabled.filter(|switch| *switch != Switch::On).or(proposed.enabled);
        Self { label: self.label.or(proposed.label), comment: self.comment, enabled }
    }
}

/// One line that is not blank.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Phrase(pub String);

impl Phrase {
    /// Returns whether `label` is this one. GitHub ignores letter case.
    pub fn is(&self, label: &str) -> bool {
        self.0.to_lowercase() == label.to_lowercase()
    }
}

impl TryFrom<String> for Phrase {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.trim() {
            line if line.is_empty() || line.contains('\n') => {
                Err("this must be one line of text; write it like `run-benchmarks` or `/bench`, or remove the key")
            }
            line => Ok(Self(line.to_owned())),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Text")]
#[schemars(with = "Text")]
pub enum Switch {
    On,
    Off,
    Variable(EnvName),
}

impl TryFrom<Text> for Switch {
    type Error = String;

    fn try_from(text: Text) -> Result<Self, String> {
        let name = text.strip_prefix('$').map(|name| name.trim_start_matches('{').trim_end_matches('}').to_owned());
        match (parse_bool(&text), name.map(EnvName::try_from)) {
            (Some(true), _) => Ok(Self::On),
            (Some(false), _) => Ok(Self::Off),
            (_, Some(Ok(name))) => Ok(Self::Variable(name)),
            _ => Err(format!(
                "`{text}` is not `true`, `false` or a variable; write `$NAME` here, and in the workflow `env: {{NAME: \"${{{{ vars.NAME }}}}\"}}`"
            )),
        }
    }
}

impl Switch {
    /// Returns why it is off, if it is. A variable that is missing or misspelled counts as off.
    pub fn why_off(&self, variable: impl Fn(&str) -> Option<String>) -> Option<String> {
        match self {
            Self::On => None,
            Self::Off => Some("`gate.enabled` is false".to_owned()),
            Self::Variable(name) => match variable(name) {
                None => Some(format!("`{name}` is not set in this job's environment")),
                Some(value) => (parse_bool(&value) != Some(true)).then(|| format!("`{name}` is not `true`")),
            },
        }
    }
}

fn parse_bool(text: &str) -> Option<bool> {
    match text.trim().to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}
