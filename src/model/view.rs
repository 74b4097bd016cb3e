//! How a sweep is to be shown.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::shorthand::List;

/// The axes that there are besides the values of `cases` and `matrix`.
pub const BUILT_IN_AXES: [&str; 3] = ["benchmark", "runner", "phase"];

/// One `table` or one `curve`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct View {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<Table>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub curve: Option<Curve>,
}

/// One metric, by two axes. It takes the place of the long tables.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(deny_unknown_fields)]
pub struct Table {
    /// The metric, or several for a table each.
    pub metric: List<String>,
    /// The values of `cases` or `matrix` that go down. There are also `benchmark`, `runner` and `phase`.
    #[serde(default)]
    pub rows: List<String>,
    /// Those that go across.
    #[serde(default)]
    pub columns: List<String>,
    /// The column of which the others are shown as multiples.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub relative_to: Option<String>,
}

/// One metric against another, for the head and the base.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Curve {
    /// The metric that goes across.
    pub x: String,
    /// The metric that goes up.
    pub y: String,
    /// The value that changes from one point of a line to the next, such as the load.
    pub along: String,
    /// The values that tell the lines apart.
    #[serde(default)]
    pub lines: List<String>,
}

impl View {
    pub fn metrics(&self) -> impl Iterator<Item = &str> {
        let of_curve = self.curve.iter().flat_map(|curve| [&curve.x, &curve.y]);
        self.table.iter().flat_map(|table| &table.metric).chain(of_curve).map(String::as_str)
    }

    pub fn axes(&self) -> impl Iterator<Item = &str> {
        let of_curve = self.curve.iter().flat_map(|curve| curve.lines.iter().chain([&curve.along]));
        self.table.iter().flat_map(|it| it.rows.iter().chain(&it.columns)).chain(of_curve).map(String::as_str)
    }
}
