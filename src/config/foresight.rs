//! Rules under `metrics` that no run could meet, found before anything is measured.

use indexmap::IndexSet;

use super::{
    benchmark::{Benchmark, Case},
    definition::Definition,
    diagnostic::{Diagnostic, Mistakes},
    measure::Measure,
    suite::Name,
    yaml::Node,
};
use crate::{
    formats::{self, Expected},
    judge::{Rules, counts::INSTRUCTIONS},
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
    benchmarks.iter().flat_map(|benchmark| &benchmark.unmeetable_rules).for_each(|rule| mistakes.push(rule.clone()));
    mistakes.or(())
}

pub(super) fn unmeetable_rules(definition: &Definition, cases: &[Case], node: &Node) -> Vec<Diagnostic> {
    let Some(rules) = definition.rules().ok().filter(|_| !definition.metrics.is_empty()) else { return Vec::new() };
    let expected = expected(definition, cases, &rules);
    let mut found = Vec::new();
    for (key, rule) in &definition.metrics {
        let written = node.get("metrics").and_then(|all| all.entries().iter().find(|entry| entry.key == *key));
        let place = written.map_or(&node.place, |entry| &entry.key_place);
        let is_glob = key.contains(['*', '?']);
        let (name, case) = split_case(key, cases);
        let meant: Vec<_> = expected.iter().flatten().filter(|metric| metric.may_be_called(name)).collect();
        if let Some(expected) = expected.as_ref().filter(|_| meant.is_empty()) {
            // A glob that only stops metrics from gating may find none.
            if !is_glob || rule.gate != Some(false) {
                let message = format!("this benchmark gives no metric `{key}`");
                found.push(place.error(message).help(suggestion(key, expected, cases)));
            }
            continue;
        }
        let problem = |metric: Option<&Expected>| {
            let name = metric.filter(|_| is_glob).map_or_else(|| name.to_owned(), |metric| metric.name_like(key));
            let unit = metric.and_then(|metric| metric.unit).or(rule.unit.as_deref())?;
            let better = metric.is_none_or(|metric| metric.has_direction).then_some(Better::Lower);
            let mut specimen = Metric { case: case.clone(), better, ..Metric::new(name, 1.0, unit) };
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
fn expected(definition: &Definition, cases: &[Case], rules: &Rules) -> Option<Vec<Expected>> {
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
    let timings = TIMINGS.into_iter().filter(|(name, _)| is_timed || rules.names(name));
    all.extend(timings.map(|(name, unit)| Expected::named(name, unit)));
    for (service, number) in definition.service.iter().zip(1..) {
        let name = service.name.clone().unwrap_or_else(|| format!("{number}"));
        let owner = if definition.service.len() == 1 { String::new() } else { name + "/" };
        all.push(Expected::named(&format!("{owner}time-to-ready"), "s"));
    }
    Some(all)
}

/// Splits a key like `p99-ttft (clients=8)`, if that is one of the cases.
fn split_case<'a>(key: &'a str, cases: &[Case]) -> (&'a str, Vars) {
    let mut cases = cases.iter().filter(|case| !case.vars.is_empty() && key.ends_with(')'));
    let split = cases.find_map(|case| Some((key.strip_suffix(&vars::titled("", &case.vars))?, case.vars.clone())));
    split.unwrap_or((key, Vars::new()))
}

fn suggestion(key: &str, expected: &[Expected], cases: &[Case]) -> String {
    let name = key.split(" (").next().unwrap_or(key);
    if name != key && expected.iter().any(|metric| metric.may_be_called(name)) {
        let cases = cases.iter().filter(|case| !case.vars.is_empty());
        let titles: Vec<_> = cases.map(|case| vars::titled(name, &case.vars)).collect();
        return match text::closest(key, titles.iter().map(String::as_str)) {
            Some(title) => format!("did you mean `{title}`?"),
            None => format!("it has no such case; did you mean `{name}`?"),
        };
    }
    let known: IndexSet<_> = expected.iter().map(|metric| metric.name_like(name)).collect();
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
