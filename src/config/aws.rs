//! The stores of `record` that are in AWS.

use indexmap::IndexMap;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{patterns::Pattern, values::checked_text};
use crate::model::{shorthand::List, text};

checked_text!(
    /// An AWS region.
    Region, "[a-z]+(-[a-z]+)+-[0-9]+", "is not a region; write it like `us-east-1`, without a zone's letter"
);
checked_text!(
    /// A CloudWatch namespace.
    Namespace, "[0-9A-Za-z._/#-][0-9A-Za-z._/#: -]{0,254}", "is not a namespace; use up to 255 letters, digits and `._/#:-`"
);
checked_text!(
    /// The name of a CloudWatch dimension.
    DimensionName, "[!-9;-~][ -~]{0,254}", "cannot name a dimension; use up to 255 ASCII characters, with no colon first"
);
checked_text!(
    /// The name or ARN of a DynamoDB table.
    Table, "(arn:[^/ ]+:table/)?[0-9A-Za-z._-]{3,255}", "is not a table; give its ARN, or its name of 3 to 255 letters, digits and `._-`"
);

/// Metrics in CloudWatch.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct CloudWatch {
    /// The namespace of the metrics.
    pub namespace: Namespace,
    /// By default, the environment's.
    pub region: Option<Region>,
    /// A template for each metric's name. By default, `{{ metric }}`.
    pub name: Option<Template>,
    /// A template for each dimension; `{}` for none. By default `Benchmark`, `Case`, `Runner`, `InstanceType` and `Branch`.
    pub dimensions: Option<IndexMap<DimensionName, Template>>,
    /// Names or globs of the metrics to send. By default, all.
    #[serde(default)]
    pub metrics: List<Pattern>,
    /// What templates see as `metric` in place of a metric's own name.
    #[serde(default)]
    pub rename: IndexMap<String, String>,
    /// The unit in which times are sent.
    #[serde(default)]
    pub time_unit: TimeUnit,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TimeUnit {
    /// Seconds.
    #[default]
    S,
    /// Milliseconds.
    Ms,
    /// Microseconds.
    Us,
}

/// Items in a DynamoDB table.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct DynamoDb {
    /// The table's name or ARN. Its keys may have any names.
    pub table: Table,
    /// By default, the environment's.
    pub region: Option<Region>,
}

/// A template over one metric of one result.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Template(String);

impl Template {
    const NAMES: [&str; 11] =
        ["metric", "id", "name", "vars", "case", "cases", "info", "runner", "instance_type", "image", "branch"];

    fn environment<'a>() -> Environment<'a> {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_fuel(Some(10_000));
        environment
    }

    pub fn render(&self, values: &serde_json::Value) -> Result<String, minijinja::Error> {
        Self::environment().render_str(&self.0, minijinja::value::Serde(values))
    }
}

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let names = Self::environment().template_from_str(&source).map(|template| template.undeclared_variables(false));
        let names = names.map_err(|error| format!("this template cannot be read: {error}"))?;
        match names.iter().filter(|name| !Self::NAMES.contains(&name.as_str())).min() {
            Some(name) => Err(format!("this template has no `{name}`; {}", text::suggest(name, Self::NAMES))),
            None => Ok(Self(source)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_is_checked_before_anything_is_measured() {
        let mistake = |source: &str| Template::try_from(source.to_owned()).unwrap_err();
        assert_eq!(mistake("{{ metrc }}"), "this template has no `metrc`; did you mean `metric`?");
        assert!(mistake("{{ metric").contains("cannot be read"));
    }

    #[test]
    fn a_zone_is_not_a_region() {
        assert!("us-gov-west-1".parse::<Region>().is_ok());
        assert!("us-east-1a".parse::<Region>().is_err());
    }
}
