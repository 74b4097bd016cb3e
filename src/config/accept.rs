//! The `accept` key of the project file.

use schemars::JsonSchema;
use serde::Deserialize;

use super::gate::Phrase;

/// How a pull request's slowdowns may be accepted, besides by a line in a commit message.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Accept {
    /// A label that accepts all of a pull request's regressions. It counts as the base has it.
    pub label: Option<Phrase>,
}
