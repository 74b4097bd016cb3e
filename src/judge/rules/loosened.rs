//! Where one set of rules lets through what another would not.

use indexmap::IndexSet;

use super::{Rule, Rules};
use crate::model::{
    metric::Better,
    unit::{self, Quantity},
};

impl Rules {
    /// Describes each way in which these rules are looser than `earlier`.
    pub fn loosened_since(&self, earlier: &Self) -> Vec<String> {
        let (was, is) = (earlier.threshold, self.threshold);
        let mut found = Vec::from_iter((is > was).then(|| format!("its threshold rose from {was} to {is}")));
        for key in earlier.by_name.keys().chain(self.by_name.keys()).collect::<IndexSet<_>>() {
            let (old, new) = (earlier.rule_under(key), self.rule_under(key));
            let (was, is) = (old.threshold.unwrap_or(was), new.threshold.unwrap_or(is));
            if is > was && old.threshold.or(new.threshold).is_some() {
                found.push(format!("the threshold of `{key}` rose from {was} to {is}"));
            }
            found.extend(limit(key, "max", old.limit(&old.max), new.limit(&new.max), |was, is| is > was));
            found.extend(limit(key, "min", old.limit(&old.min), new.limit(&new.min), |was, is| is < was));
            found.extend(gate(key, &old, &new));
            found.extend(direction(key, &old, &new));
            if old.exact == Some(true) && new.exact != Some(true) {
                found.push(format!("`{key}` is no longer `exact`"));
            }
        }
        found
    }

    /// Returns the rule of the metrics that `key` stands for, be it a name, a name with a case, or a glob.
    fn rule_under(&self, key: &str) -> Rule {
        let name = key.strip_suffix(')').and_then(|key| key.rsplit_once(" (")).map_or(key, |(name, _)| name);
        let globs = self.globs.iter().filter(|(_, glob)| glob.is_match(name)).map(|(key, _)| &self.by_name[key]);
        let named = [name, key].into_iter().filter(|key| !self.globs.contains_key(*key));
        globs
            .chain(named.filter_map(|key| self.by_name.get(key)))
            .fold(Rule::default(), |general, rule| rule.over(general))
    }
}

fn limit(
    key: &str,
    side: &str,
    old: Option<Quantity>,
    new: Option<Quantity>,
    is_wider: fn(f64, f64) -> bool,
) -> Option<String> {
    let old = old?;
    let Some(new) = new else { return Some(format!("the `{side}` of `{key}`, {old}, is removed")) };
    let (was, is) = old.beside(&new).unwrap_or((old.value, new.value));
    is_wider(was, is).then(|| format!("the `{side}` of `{key}` went from {old} to {new}"))
}

fn gate(key: &str, old: &Rule, new: &Rule) -> Option<String> {
    match (old.gate, new.gate) {
        (None | Some(true), Some(false)) => Some(format!("`{key}` has `gate: false`")),
        // The clock's own metric is always a headline.
        (Some(true), None) if key != "time" => Some(format!("no rule makes `{key}` gate any more")),
        _ => None,
    }
}

/// A direction that a format implies is not known until it runs, so only the unit and the clock can vouch for one.
fn direction(key: &str, old: &Rule, new: &Rule) -> Option<String> {
    let implied = |rule: &Rule| {
        let of_unit = rule.unit.as_ref().and_then(|written| unit::direction(&unit::to_base(1.0, written).1));
        rule.better.or(of_unit).or((key == "time").then_some(Better::Lower))
    };
    match new.better {
        _ if old.better == new.better || implied(old) == implied(new) => None,
        Some(Better::Lower) => Some(format!("`{key}` now has `better: lower`")),
        Some(Better::Higher) => Some(format!("`{key}` now has `better: higher`")),
        None => Some(format!("the `better` of `{key}` is removed")),
    }
}
