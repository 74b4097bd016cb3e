//! A benchmark's `metrics:`: which gate, which way is better, and within what limits.

mod loosened;

use indexmap::IndexMap;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{counts::INSTRUCTIONS, runs::set_verdict, threshold::Threshold};
use crate::model::{
    metric::{Better, Metric},
    reason::Reason,
    text,
    unit::{self, Quantity},
    vars,
    verdict::Verdict,
};

/// How to judge one metric, or all that a glob matches.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Rule {
    /// The smallest change that counts, such as `3%`. Default: the benchmark's.
    pub threshold: Option<Threshold>,
    /// The least value allowed, such as `1500 tok/s`. Needs no baseline.
    pub min: Option<Quantity>,
    /// The greatest value allowed, such as `500ms`. Needs no baseline.
    pub max: Option<Quantity>,
    /// Which way is better. Default: what the format or the unit implies.
    pub better: Option<Better>,
    /// The unit of the tool's number, where the tool gives none.
    pub unit: Option<String>,
    /// Whether its verdict can fail the check. Default: for headline metrics, and any given a limit or threshold.
    pub gate: Option<bool>,
    /// It has no noise, like a size or an instruction count, so one run a side decides.
    pub exact: Option<bool>,
    /// Makes a new metric: a template over the variables and its case's metrics, in base units.
    pub value: Option<String>,
}

impl Rule {
    /// Returns what is wrong with it, whatever the metric.
    pub fn check(&self) -> Result<(), String> {
        if let (Some(min), Some(max)) = (self.limit(&self.min), self.limit(&self.max)) {
            let values = min.beside(&max);
            if values.is_none() && !min.unit.is_empty() && !max.unit.is_empty() {
                return Err(format!("`min` is in {} and `max` in {}; give both the metric's unit", min.unit, max.unit));
            }
            if values.is_some_and(|(min, max)| min > max) {
                return Err(format!("`min` ({min}) is above `max` ({max}), so no value could pass; swap them"));
            }
        }
        if self.threshold.is_some_and(Threshold::is_zero) && self.exact != Some(true) {
            return Err("noise alone crosses a threshold of 0%; raise it, or add `exact: true` if there is none".into());
        }
        Ok(())
    }

    /// Returns a limit in its base unit. A bare number is in the rule's own `unit`.
    fn limit(&self, written: &Option<Quantity>) -> Option<Quantity> {
        let written = written.clone()?;
        let Some(unit) = self.unit.as_ref().filter(|_| written.unit.is_empty()) else {
            return Some(written);
        };
        let (value, unit) = unit::to_base(written.value, unit);
        Some(Quantity { value, unit })
    }

    fn missed_limit(&self, metric: &Metric, value: f64) -> Option<Reason> {
        let fitting = |written| self.limit(written).and_then(|limit| value_for(&limit, metric));
        match (fitting(&self.min), fitting(&self.max)) {
            (Some(min), _) if exceeds(min, value) => Some(Reason::BelowMinimum(unit::display(min, &metric.unit))),
            (_, Some(max)) if exceeds(value, max) => Some(Reason::AboveMaximum(unit::display(max, &metric.unit))),
            _ => None,
        }
    }

    fn has_limit(&self) -> bool {
        self.min.is_some() || self.max.is_some()
    }

    /// Returns this rule, with what it leaves open taken from a more general one.
    fn over(&self, general: Self) -> Self {
        Self {
            threshold: self.threshold.or(general.threshold),
            min: self.min.clone().or(general.min),
            max: self.max.clone().or(general.max),
            better: self.better.or(general.better),
            unit: self.unit.clone().or(general.unit),
            gate: self.gate.or((self.has_limit() || self.threshold.is_some()).then_some(true)).or(general.gate),
            exact: self.exact.or(general.exact),
            value: None,
        }
    }
}

/// All the rules of one benchmark.
#[derive(Debug, Clone, Default)]
pub struct Rules {
    by_name: IndexMap<String, Rule>,
    /// The keys of `by_name` that are globs, in the order written.
    globs: IndexMap<String, Regex>,
    threshold: Threshold,
    /// If there are any, only the metrics that one of these globs matches gate.
    gating: IndexMap<String, Regex>,
    /// One of those may match nothing here, since it may be meant for another benchmark.
    is_one_of_several: bool,
    counts_instructions: bool,
}

impl Rules {
    /// `threshold` is for the metrics that have none of their own.
    pub fn new(by_name: &IndexMap<String, Rule>, threshold: Option<Threshold>) -> Result<Self, String> {
        if threshold.is_some_and(Threshold::is_zero) {
            return Err("only an exact metric may have a threshold of 0%; \
                        write `metrics: {NAME: {exact: true, threshold: 0%}}`"
                .into());
        }
        let mut globs = IndexMap::new();
        for (name, rule) in by_name {
            rule.check().map_err(|problem| format!("metric `{name}`: {problem}"))?;
            if name.contains(['*', '?']) {
                globs.insert(name.clone(), glob(name)?);
            }
        }
        Ok(Self { by_name: by_name.clone(), globs, threshold: threshold.unwrap_or_default(), ..Self::default() })
    }

    /// Makes the metrics that `globs` match gate, and no others. With no globs, the rules decide.
    pub fn gating_only(self, globs: &[String]) -> Result<Self, String> {
        let gating = globs.iter().map(|text| Ok((text.clone(), glob(text)?))).collect::<Result<_, String>>()?;
        Ok(Self { gating, ..self })
    }

    pub fn in_check_of(self, benchmarks: usize) -> Self {
        Self { is_one_of_several: benchmarks > 1, ..self }
    }

    pub fn counting_instructions(self, counts_instructions: bool) -> Self {
        Self { counts_instructions, ..self }
    }

    /// Gives a fresh measurement its units, directions, gates and thresholds. Returns what makes it invalid.
    pub fn apply(&self, metrics: &mut [Metric]) -> Vec<String> {
        let mut problems: Vec<_> = self.by_name.keys().filter_map(|name| self.unmatched_rule(name, metrics)).collect();
        let is_idle = |glob| !self.is_one_of_several && !metrics.iter().any(|metric| matches(glob, metric));
        let idle = self.gating.iter().filter(|(_, glob)| is_idle(glob));
        problems
            .extend(idle.map(|(text, _)| format!("`--metric {text}` matches nothing; {}", suggestion(text, metrics))));
        for metric in metrics {
            for problem in self.apply_to(metric) {
                if !problems.contains(&problem) {
                    problems.push(problem);
                }
            }
        }
        problems
    }

    /// Whether a rule names this metric outright, with or without a case.
    pub fn names(&self, name: &str) -> bool {
        self.by_name.keys().any(|key| key.split(" (").next() == Some(name))
    }

    /// Returns the name and the `value` of each metric that is derived from others, in the order written.
    pub fn formulas(&self) -> impl Iterator<Item = (&str, &str)> {
        self.by_name.iter().filter_map(|(name, rule)| Some((name.as_str(), rule.value.as_deref()?)))
    }

    /// Marks each value outside its `min` and `max`.
    pub fn check_bounds(&self, metrics: &mut [Metric]) {
        for metric in metrics {
            if let Some(reason) = self.rule_for(metric).missed_limit(metric, metric.value) {
                set_verdict(metric, Verdict::OutOfBounds, Some(reason));
            }
        }
    }

    /// Whether each of `metric`'s `values` is outside its `min` and `max`.
    pub(super) fn are_all_out_of_bounds(&self, metric: &Metric, values: &[f64]) -> bool {
        let rule = self.rule_for(metric);
        values.iter().all(|value| rule.missed_limit(metric, *value).is_some())
    }

    /// Whether one run a side decides: it has no noise, or says itself how much.
    pub fn is_exact(&self, metric: &Metric) -> bool {
        self.is_count(metric) || self.rule_for(metric).exact.unwrap_or(metric.stderr.is_some())
    }

    /// Whether `metric` is our own count of instructions.
    pub fn is_count(&self, metric: &Metric) -> bool {
        self.counts_instructions && metric.without_phase(&metric.name) == INSTRUCTIONS
    }

    /// Merges the rules for `metric`. Key by key, a name with its case wins over the name, that over globs, and a later glob over an earlier one.
    fn rule_for(&self, metric: &Metric) -> Rule {
        let globs = self
            .globs
            .iter()
            .filter(|(_, glob)| metric.names().any(|name| glob.is_match(name)))
            .map(|(key, _)| &self.by_name[key]);
        globs.chain(self.rules_naming(metric)).fold(Rule::default(), |general, rule| rule.over(general))
    }

    fn rules_naming(&self, metric: &Metric) -> impl Iterator<Item = &Rule> {
        let keys = metric.names().map(str::to_owned).chain(metric.names().map(|name| vars::titled(name, &metric.case)));
        keys.filter_map(|key| self.by_name.get(&key))
    }

    /// Returns the problem if the rule `name` matches nothing.
    fn unmatched_rule(&self, name: &str, metrics: &[Metric]) -> Option<String> {
        let glob = self.globs.get(name);
        let meant = |metric: &Metric| {
            metric.names().any(|own| {
                own == name || glob.is_some_and(|glob| glob.is_match(own)) || vars::titled(own, &metric.case) == name
            })
        };
        if metrics.iter().any(meant) || (glob.is_some() && self.by_name[name].gate == Some(false)) {
            return None;
        }
        if let Some(value) = &self.by_name[name].value {
            return Some(format!("no case has all that `{name}` is made of, `{value}`; {}", suggestion("", metrics)));
        }
        Some(format!("`metrics` names `{name}`, which the output lacks; {}", suggestion(name, metrics)))
    }

    /// Gives one metric its unit, direction, gate and threshold. Returns why its rules cannot judge it.
    pub fn apply_to(&self, metric: &mut Metric) -> Vec<String> {
        let rule = self.rule_for(metric);
        if let Some(unit) = &rule.unit {
            set_unit(metric, unit);
        }
        metric.better = rule.better.or(metric.better);
        metric.threshold = Some(rule.threshold.unwrap_or(self.threshold).fraction());
        let is_chosen = (!self.gating.is_empty()).then(|| self.gating.values().any(|glob| matches(glob, metric)));
        metric.gate = is_chosen.or(rule.gate).unwrap_or(metric.gate) && (metric.better.is_some() || rule.has_limit());

        let name = &metric.name;
        let mut problems = Vec::from_iter(rule.check().err().map(|problem| format!("metric `{name}`: {problem}")));
        // A glob may sweep up counts that have no direction; only a metric asked for by name must have one.
        let is_told_to_gate = self
            .rules_naming(metric)
            .any(|named| named.threshold.is_some() || (named.gate == Some(true) && !rule.has_limit()));
        if is_told_to_gate && rule.gate == Some(true) && metric.better.is_none() {
            problems.push(format!(
                "`{name}` is to gate, but which way is better is not known; give it `better: lower` or `better: higher`"
            ));
        }
        if metric.gate && !metric.value.is_finite() {
            problems.push(format!("`{}` is {}, which is not a measurement", metric.title(), metric.value));
        }
        for (key, written) in [("min", &rule.min), ("max", &rule.max)] {
            let misfit = rule.limit(written).filter(|limit| value_for(limit, metric).is_none());
            problems.extend(misfit.map(|limit| match (limit.unit.as_str(), metric.unit.as_str()) {
                ("", unit) => format!("the `{key}` of `{name}` needs a unit, such as `{} {unit}`", limit.value),
                (unit, "") => {
                    format!("the `{key}` of `{name}` is in {unit}, but its values have no unit; give it `unit`")
                }
                (unit, own) => format!("the `{key}` of `{name}` is in {unit}, but its values are in {own}"),
            }));
        }
        problems
    }
}

/// Compiles a glob of `*` and `?`. Brackets, braces and slashes are common in names, so they stand for themselves.
fn glob(text: &str) -> Result<Regex, String> {
    let pattern = regex::escape(text).replace(r"\*", ".*").replace(r"\?", ".");
    Regex::new(&format!("(?s)^{pattern}$")).map_err(|_| format!("the glob `{text:.40}…` is too long"))
}

fn matches(glob: &Regex, metric: &Metric) -> bool {
    metric.names().any(|name| glob.is_match(name)) || glob.is_match(&metric.title())
}

/// Says what `metrics` has, for someone who asked for `name`.
fn suggestion(name: &str, metrics: &[Metric]) -> String {
    let known: indexmap::IndexSet<_> = metrics.iter().map(|metric| metric.name.as_str()).collect();
    match text::closest(name, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => "it has no metrics at all".to_owned(),
        None if known.len() > 12 => {
            format!("it has {} and {} more", text::quoted_list(known.iter().take(12)), known.len() - 12)
        }
        None => format!("it has {}", text::quoted_list(known)),
    }
}

/// Reads the metric's numbers as being in `written`, unless the tool already gave a unit of that kind.
fn set_unit(metric: &mut Metric, written: &str) {
    let (value, base) = unit::to_base(metric.value, written);
    if base != metric.unit {
        metric.samples.iter_mut().for_each(|sample| *sample = unit::to_base(*sample, written).0);
        metric.stderr = metric.stderr.map(|error| unit::to_base(error, written).0);
        metric.better = metric.better.or(unit::direction(&base));
        (metric.value, metric.unit) = (value, base);
    }
}

/// Returns `limit` in the metric's unit. A bare number fits unless tools print that unit at many scales: `max: 500`
/// could be seconds or milliseconds.
fn value_for(limit: &Quantity, metric: &Metric) -> Option<f64> {
    let is_scaled = matches!(metric.unit.as_str(), "s" | "B" | "B/s" | "bit/s" | "flop/s");
    let as_bare_number = || limit.value_in("").filter(|value| *value == 0.0 || !is_scaled);
    limit.value_in(&metric.unit).or_else(as_bare_number)
}

/// Whether `high` is above `low` by more than converting units can round.
fn exceeds(high: f64, low: f64) -> bool {
    high - low > 4.0 * f64::EPSILON * high.abs().min(low.abs())
}

#[cfg(test)]
pub(super) mod tests;
