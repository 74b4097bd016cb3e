//! Rules under `metrics` that no run could meet, found before anything is measured.

use std::{collections::HashMap, slice};

use indexmap::{IndexMap, IndexSet};

use super::{
    benchmark::{Benchmark, Case},
    definition::Definition,
    derived,
    diagnostic::{Diagnostic, Mistakes},
    measure::Measure,
    rendered::Rendered,
    suite::Name,
    template::Templates,
    yaml::Node,
};
use crate::{
    formats::{self, Expected},
    judge::{Rule, Rules, counts::INSTRUCTIONS},
    model::{
        metric::{Better, Metric},
        text,
        vars::{self, Vars},
    },
};

/// What the clock gives for a script, with the units.
const TIMINGS: [(&str, &str); 3] = [("time", "s"), ("cpu-time", "s"), ("peak-memory", "B")];

/// Refuses benchmarks that are to run, if every run would be invalid. A base or `--from` needs no such check: the one
/// is judged by the head's rules, and the other has its own output.
pub fn check(benchmarks: &[Benchmark]) -> Result<(), Mistakes> {
    let mut mistakes = Mistakes::default();
    benchmarks.iter().flat_map(unmeetable_rules).for_each(|rule| mistakes.push(rule));
    mistakes.or(())
}

/// Refuses a `--metric` that can match nothing in the only benchmark of a check.
pub fn check_metric_flag(only: &Benchmark) -> Result<(), String> {
    let (definition, has_phases) = (&only.definition, only.cases.iter().any(|case| case.phase.is_some()));
    for glob in &definition.gating_only {
        let (name, cases) = split_phase(glob, &only.cases);
        let may_span_phases = has_phases && name == glob && glob.contains(['*', '?']);
        let expected = expected(definition, &cases, &definition.rules()?).filter(|_| !may_span_phases);
        if let Some(expected) = expected.filter(|all| !all.iter().any(|metric| metric.may_be_called(name))) {
            return Err(format!("`--metric {glob}` matches nothing; {}", suggestion(name, &expected, &cases)));
        }
    }
    Ok(())
}

fn unmeetable_rules(Benchmark { definition, cases: all, rendered, .. }: &Benchmark) -> Vec<Diagnostic> {
    let Some(Rendered { node, case_nodes, .. }) = rendered.as_deref() else { return Vec::new() };
    let has_rules =
        !definition.metrics.is_empty() || !definition.views.is_empty() || all.iter().any(|case| case.search.is_some());
    let Some(rules) = definition.rules().ok().filter(|_| has_rules) else { return Vec::new() };
    let mut found = unmeetable(&definition.metrics, node.get("metrics").unwrap_or(node), definition, all, &rules);
    for (view, node) in definition.views.iter().zip(node.get("views").into_iter().flat_map(Node::items)) {
        // A view spans the matrix, whose other entries may have a phase that this one lacks.
        let is_own = |name: &&str| !name.contains('/') || split_phase(name, all).0 != *name;
        let shown = view.metrics().filter(is_own).map(|name| (name.to_owned(), Rule::default())).collect();
        found.extend(unmeetable(&shown, node, definition, all, &rules));
    }
    for (case, node) in all.iter().zip(case_nodes) {
        let (Some(search), Some(within)) = (&case.search, node.get("search").and_then(|it| it.get("within"))) else {
            continue;
        };
        let limits = search.limits().unwrap_or_default();
        found.extend(unmeetable(&search.within, within, definition, slice::from_ref(case), &limits));
    }
    found
}

/// Checks the rules `by_key`, which were read from `node`, against `all` the cases that they hold for.
fn unmeetable(
    by_key: &IndexMap<String, Rule>,
    node: &Node,
    definition: &Definition,
    all: &[Case],
    rules: &Rules,
) -> Vec<Diagnostic> {
    let (mut found, mut by_phase) = (Vec::new(), HashMap::new());
    for (whole_key, rule) in by_key {
        let place = node.entry(whole_key).map_or(&node.place, |entry| &entry.key_place);
        let (key, cases) = split_phase(whole_key, all);
        let (phase, cases) =
            (cases.first().and_then(|case| case.phase.as_deref()).filter(|_| key != whole_key), &cases[..]);
        let expected = &*by_phase.entry(phase).or_insert_with(|| expected(definition, cases, rules));
        if let Some(formula) = &rule.value {
            found.extend(
                unknown_name(formula, cases, expected.as_deref())
                    .map(|(message, help)| place.error(message).help(help)),
            );
            continue;
        }
        let is_glob = whole_key.contains(['*', '?']);
        let (name, case) = split_case(key, cases);
        let meant: Vec<_> = expected.iter().flatten().filter(|metric| metric.may_be_called(name)).collect();
        if let Some(expected) = expected.as_ref().filter(|_| meant.is_empty()) {
            // A glob that only stops metrics from gating may find none.
            let may_span_phases = is_glob && phase.is_none() && cases.iter().any(|case| case.phase.is_some());
            if !may_span_phases && (!is_glob || rule.gate != Some(false)) {
                let message = format!("this benchmark gives no metric `{whole_key}`");
                found.push(place.error(message).help(suggestion(key, expected, cases)));
            }
            continue;
        }
        let problem = |metric: Option<&Expected>| {
            let name = metric.filter(|_| is_glob).map_or_else(|| name.to_owned(), |metric| metric.name_like(key));
            let unit = metric.and_then(|metric| metric.unit).or(rule.unit.as_deref())?;
            let better = metric.is_none_or(|metric| metric.has_direction).then_some(Better::Lower);
            let mut specimen = Metric { better, ..Metric::new(name, 1.0, unit) }.in_case(phase, &case);
            rules.apply_to(&mut specimen).into_iter().next()
        };
        // Which of several metrics a run will give is not known, so each must fail.
        let problems: Option<Vec<_>> = match expected {
            Some(_) => meant.into_iter().map(|metric| problem(Some(metric))).collect(),
            None => Some(Vec::from_iter(problem(None))),
        };
        found.extend(problems.into_iter().flatten().next().map(|problem| place.error(problem)));
    }
    found
}

/// Returns every metric that a run can give, or `None` if a tool's output names some.
fn expected(definition: &Definition, cases: &[&Case], rules: &Rules) -> Option<Vec<Expected>> {
    if definition.measure == Measure::Instructions {
        return Some(vec![Expected::named(INSTRUCTIONS, "")]);
    }
    let mut all = Vec::new();
    if let Some(suite) = &definition.suite {
        // A suite may put a folder before each name, as a glob of files does.
        let format = if suite.name == Name::Network { "iperf3" } else { suite.name.as_str() };
        let reading = formats::Reading::named(format).ok()?;
        all.extend(formats::Reading { file: Some(String::new()), ..reading }.expected()?);
    }
    for alike in cases.chunk_by(|one, other| one.results == other.results) {
        for reading in alike[0].results.iter() {
            all.extend(reading.expected()?);
        }
    }
    let is_timed = definition.suite.is_none() && cases.iter().any(|case| case.results.is_empty());
    let is_named = |name: &str| {
        let in_phase = |case: &&Case| case.phase.as_ref().is_some_and(|phase| rules.names(&format!("{phase}/{name}")));
        rules.names(name) || cases.iter().any(in_phase) || derived::uses(rules, name)
    };
    let timings = TIMINGS.into_iter().filter(|(name, _)| is_timed || is_named(name));
    all.extend(timings.map(|(name, unit)| Expected::named(name, unit)));
    all.extend([Expected::named("gpu-energy", "J"), Expected::named("gpu-peak-memory", "B")]);
    all.extend(cases.iter().filter_map(|case| Some(Expected::named(&case.search.as_ref()?.metric_name(), ""))));
    for (key, rule) in definition.metrics.iter().filter(|(_, rule)| rule.value.is_some()) {
        let name =
            key.split_once('/').filter(|_| cases.iter().any(|it| it.phase.is_some())).map_or(&**key, |(_, name)| name);
        all.push(Expected::derived(name, rule.better.is_some() || rule.unit.is_some()));
    }
    for (service, number) in definition.service.iter().zip(1..) {
        let name = service.name.clone().unwrap_or_else(|| format!("{number}"));
        let owner = if definition.service.len() == 1 { String::new() } else { name + "/" };
        all.push(Expected::named(&format!("{owner}time-to-ready"), "s"));
    }
    Some(all)
}

/// Returns a mistake and its way out, if no case can have every name in `formula`.
fn unknown_name(formula: &str, cases: &[&Case], expected: Option<&[Expected]>) -> Option<(String, String)> {
    let known: IndexSet<_> = expected?.iter().map(|metric| derived::spelling(&metric.name_like(""))).collect();
    let may_be_metric = |name: &str| {
        let spellings = [name.replace('_', "-"), name.replacen('_', ".", 1).replace('_', "-"), name.to_owned()];
        name == derived::PRICE
            || known.contains(name)
            || expected
                .into_iter()
                .flatten()
                .any(|it| it.has_free_name() || spellings.iter().any(|name| it.may_be_called(name)))
    };
    let mut templates = Templates::default();
    let lacking = |case: &&Case| {
        templates.undefined_in(formula, &case.unrendered.as_ref()?.scope).into_iter().find(|it| !may_be_metric(it))
    };
    let name = cases.iter().map(lacking).collect::<Option<Vec<_>>>()?.into_iter().next()?;
    let help = match text::closest(&name, known.iter().map(String::as_str)) {
        Some(near) => format!("did you mean `{near}`?"),
        None => "use a variable, or a metric's name with `_` for `-`".to_owned(),
    };
    Some((format!("the `value` uses `{name}`, which is neither a variable nor a metric"), help))
}

/// Splits a key like `speed/p99-ttft`, if that is one of the phases. Returns the rest, and the cases that it is about.
fn split_phase<'a, 'c>(key: &'a str, all: &'c [Case]) -> (&'a str, Vec<&'c Case>) {
    let measured = || all.iter().filter(|case| !case.is_unmeasured);
    let of_phase = |phase| Vec::from_iter(measured().filter(|case| case.phase.as_deref() == Some(phase)));
    let split = key.split_once('/').map(|(phase, rest)| (rest, of_phase(phase))).filter(|(_, cases)| !cases.is_empty());
    split.unwrap_or_else(|| (key, measured().collect()))
}

/// Splits a key like `p99-ttft (clients=8)`, if that is one of the cases.
fn split_case<'a>(key: &'a str, cases: &[&Case]) -> (&'a str, Vars) {
    let mut cases = cases.iter().filter(|case| !case.vars.is_empty() && key.ends_with(')'));
    let split = cases.find_map(|case| Some((key.strip_suffix(&vars::titled("", &case.vars))?, case.vars.clone())));
    split.unwrap_or((key, Vars::new()))
}

fn suggestion(key: &str, expected: &[Expected], cases: &[&Case]) -> String {
    let name = key.split(" (").next().unwrap_or(key);
    if name != key && expected.iter().any(|metric| metric.may_be_called(name)) {
        let cases = cases.iter().filter(|case| !case.vars.is_empty());
        let titles: Vec<_> = cases.map(|case| vars::titled(name, &case.vars)).collect();
        return match text::closest(key, titles.iter().map(String::as_str)) {
            Some(title) => format!("did you mean `{title}`?"),
            None => format!("it has no such case; did you mean `{name}`?"),
        };
    }
    let is_offered = |known: &String| !known.starts_with("gpu-") || name.starts_with("gpu");
    let known: IndexSet<_> = expected.iter().map(|metric| metric.name_like(name)).filter(is_offered).collect();
    let known = Vec::from_iter(known.iter().map(String::as_str));
    let typed = formats::in_our_words(name);
    let holding = || known.iter().copied().find(|known| known.contains(&typed));
    match text::closest(&typed, known.iter().copied().chain(TIMINGS.map(|(name, _)| name))).or_else(holding) {
        Some(near) if near != name => format!("did you mean `{near}`?"),
        _ if cases.iter().all(|case| case.results.is_empty()) => {
            format!("it has {}; to read a tool's own metrics, give it `results`", text::first_few(&known))
        }
        _ => format!("it has {}", text::first_few(&known)),
    }
}
