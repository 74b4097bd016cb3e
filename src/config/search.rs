//! The `search` key: the highest load that keeps within limits.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::judge::{Rule, Rules};

/// Our own limit, which catches a mistyped `resolution`.
const MAX_LOADS: f64 = 1e6;

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Search {
    /// The name by which `run` knows the load. The result is the metric `max-NAME`.
    pub vary: String,
    /// The lowest load.
    pub from: f64,
    /// The highest load.
    pub to: f64,
    /// The smallest step.
    #[serde(default = "one")]
    pub resolution: f64,
    /// Metrics, each with the `min` or `max` that a load must keep.
    pub within: IndexMap<String, Rule>,
}

fn one() -> f64 {
    1.0
}

impl Search {
    /// Returns the key at fault, and what is wrong.
    pub fn check(&self) -> Result<(), (&'static str, String)> {
        let is_only_limits =
            |rule: &Rule| *rule == Rule { min: rule.min.clone(), max: rule.max.clone(), ..Rule::default() };
        if !(self.from.is_finite() && self.to.is_finite() && self.from < self.to) {
            Err(("to", "`to` must be above `from`".to_owned()))
        } else if !(self.resolution > 0.0 && (self.to - self.from) / self.resolution <= MAX_LOADS) {
            Err(("resolution", "`resolution` must be above 0, and give at most a million loads".to_owned()))
        } else if self.within.is_empty() || self.within.values().any(|it| !is_only_limits(it) || *it == Rule::default())
        {
            Err(("within", "`within` gives metrics a `min` or a `max`, like `{p99-ttft: {max: 500ms}}`".to_owned()))
        } else {
            self.limits().map(drop).map_err(|problem| ("within", problem))
        }
    }

    pub fn limits(&self) -> Result<Rules, String> {
        Rules::new(&self.within, None)
    }

    pub fn metric_name(&self) -> String {
        format!("max-{}", self.vary)
    }

    /// Returns how many loads there are. The last is `to`, even if that is less than a step away.
    pub fn loads(&self) -> usize {
        tidy((self.to - self.from) / self.resolution).ceil() as usize + 1
    }

    pub fn load(&self, index: usize) -> f64 {
        tidy(self.from + index as f64 * self.resolution).min(self.to)
    }
}

/// Returns a load as a script wants it: `8`, and not `8.0`.
pub fn as_value(load: f64) -> Value {
    if load.fract() == 0.0 { (load as i64).into() } else { load.into() }
}

/// Takes away what binary fractions add, so that three steps of 0.1 are 0.3.
fn tidy(number: f64) -> f64 {
    (number * 1e9).round() / 1e9
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_loads_are_round_and_end_with_the_highest() {
        let loads = |from, to, resolution| {
            let search = Search { vary: String::new(), from, to, resolution, within: IndexMap::new() };
            Vec::from_iter((0..search.loads()).map(|index| as_value(search.load(index)).to_string())).join(" ")
        };
        assert_eq!([loads(0.1, 0.4, 0.1), loads(1.0, 10.0, 4.0)], ["0.1 0.2 0.3 0.4", "1 5 9 10"]);
    }
}
