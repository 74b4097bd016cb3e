//! Derived metrics: a `value` under `metrics`, worked out from the others of its case. No I/O.

use super::{
    case::Case,
    diagnostic::Mistakes,
    runner::Price,
    template::{Scope, Templates},
    yaml::{Node, NodeKind},
};
use crate::{judge::Rules, model::metric::Metric};

/// The name under which a `value` sees the runner's price.
pub(super) const PRICE: &str = "price";

/// Takes each `value` out of a file's `metrics`, since it can be rendered only after a run. Returns them by metric.
pub(super) fn take_formulas(file: &mut Node, templates: &mut Templates, mistakes: &mut Mistakes) -> Vec<(usize, Node)> {
    let has_any = |rules: &Node| rules.entries().iter().any(|rule| rule.value.entry("value").is_some());
    let rules = file.get_mut("metrics").filter(|rules| has_any(rules));
    let Some(Node { kind: NodeKind::Map(rules), .. }) = rules else { return Vec::new() };
    let mut formulas = Vec::new();
    for (index, rule) in rules.make_mut().iter_mut().enumerate() {
        let Some(formula) = rule.value.remove("value") else { continue };
        if rule.key.contains(['*', '?', '(']) {
            mistakes.push(
                rule.key_place.error("a metric with a `value` needs a plain name").help("remove the glob or the case"),
            );
        }
        mistakes.keep(templates.check_formula(&formula));
        formulas.push((index, formula));
    }
    formulas
}

/// Puts them back into the rendered file.
pub(super) fn restore_formulas(file: &mut Node, formulas: &[(usize, Node)]) {
    for (index, formula) in formulas {
        if let Some(Node { kind: NodeKind::Map(rules), .. }) = file.get_mut("metrics") {
            rules.make_mut()[*index].value.insert("value", formula.clone());
        }
    }
}

/// Returns the name by which a `value` knows a metric: `p99_ttft` for `p99-ttft`.
pub fn spelling(name: &str) -> String {
    name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")
}

/// Adds to the `metrics` of one run of `case` those that can be derived from them. Returns what makes the run invalid.
pub fn add(metrics: &mut Vec<Metric>, case: &Case, rules: &Rules, price: Option<Price>) -> Vec<String> {
    let Some(unrendered) = case.unrendered.as_ref().filter(|_| rules.formulas().next().is_some()) else {
        return Vec::new();
    };
    let (mut scope, mut templates, mut problems) = (unrendered.scope.clone(), Templates::default(), Vec::new());
    let define = |scope: &mut Scope, it: &Metric| scope.set_number(&spelling(it.without_phase(&it.name)), it.value);
    if let Some(Price(dollars)) = price.filter(|_| !scope.has(PRICE)) {
        scope.set_number(PRICE, dollars);
    }
    metrics.iter().for_each(|metric| define(&mut scope, metric));
    for (key, formula) in rules.formulas() {
        let name = match (&case.phase, key.split_once('/')) {
            (Some(own), Some((phase, name))) if own == phase => name,
            (Some(_), Some(_)) => continue,
            _ => key,
        };
        match templates.calculate(formula, &scope) {
            Ok(None) => {}
            Ok(Some(_)) if metrics.iter().any(|metric| metric.without_phase(&metric.name) == name) => {
                problems.push(format!("the output has a metric `{name}` already; give the derived one another name"));
            }
            Ok(Some(value)) => {
                let mut metric = Metric::new(name, value, "").in_case(case.phase.as_deref(), &case.vars);
                problems.extend(rules.apply_to(&mut metric));
                define(&mut scope, &metric);
                metrics.push(metric);
            }
            Err(why) => problems.push(format!("the `value` of `{key}` {why}")),
        }
    }
    problems
}

/// Whether any `value` may use the metric `name`.
pub fn uses(rules: &Rules, name: &str) -> bool {
    let is_apart = |letter: char| !letter.is_alphanumeric() && letter != '_';
    rules.formulas().any(|(_, formula)| formula.split(is_apart).any(|word| word == spelling(name)))
}
