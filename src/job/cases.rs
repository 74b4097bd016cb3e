//! Matches the base's cases with the head's, each by its own resolved command. No I/O.

use crate::{
    config::benchmark::{Benchmark, Case},
    judge::Counterpart,
    model::{text, vars},
};

/// The base's cases that the head has too.
pub struct MatchedCases {
    /// In the head's order, and under the head's values.
    pub cases: Vec<Case>,
    pub counterpart: Counterpart,
    pub warnings: Vec<String>,
}

pub fn match_cases(head: &Benchmark, base: &Benchmark) -> MatchedCases {
    let mut unmatched: Vec<_> = base.cases.iter().collect();
    let mut take = |is_it: &dyn Fn(&Case) -> bool| Some(unmatched.remove(unmatched.iter().position(|it| is_it(it))?));
    let by_values: Vec<_> = head.cases.iter().map(|own| take(&|other| vars::same(&own.vars, &other.vars))).collect();
    let mut pairs = Vec::new();
    for (own, other) in head.cases.iter().zip(by_values) {
        // An axis that is new or renamed leaves a case what it was.
        let by_command = || take(&|other| own.workload.command == other.workload.command && own.env == other.env);
        pairs.extend(other.or_else(by_command).map(|other| (own, other)));
    }

    let changed = pairs.iter().filter(|(own, other)| !own.workload.continues(&other.workload));
    let except: Vec<_> = changed.map(|(own, other)| (own.vars.clone(), reason(changed_keys(own, other)))).collect();
    let counterpart = match except.first() {
        _ if except.len() < pairs.len() => Counterpart::Comparable { except },
        Some((_, reason)) => Counterpart::Incomparable(reason.clone()),
        None => Counterpart::Incomparable(reason(vec!["cases"])),
    };
    let mut warnings = Vec::new();
    let gone: Vec<_> = unmatched.iter().filter(|it| !it.vars.is_empty()).map(|it| vars::label(&it.vars)).collect();
    if !gone.is_empty() {
        warnings.push(format!("the base has cases that are gone: {}", text::quoted_list(gone)));
    }
    if pairs.iter().any(|(own, other)| own.workload.is_reworded_with_new_series(&other.workload)) {
        warnings.push("the command changed, and only the new `series` says that its work is the base's".to_owned());
    }
    let cases = pairs.into_iter().map(|(own, other)| Case { vars: own.vars.clone(), ..other.clone() }).collect();
    MatchedCases { cases, counterpart, warnings }
}

fn changed_keys(own: &Case, other: &Case) -> Vec<&'static str> {
    let keys = match own.workload.series {
        Some(_) => vec![("series", true)],
        None => vec![("run", own.run != other.run), ("results", own.results != other.results)],
    };
    let keys: Vec<_> = keys.into_iter().filter(|(_, is_changed)| *is_changed).map(|(key, _)| key).collect();
    if keys.is_empty() { vec![if own.run.is_empty() { "suite" } else { "results" }] } else { keys }
}

fn reason(keys: Vec<&str>) -> String {
    format!("the workload changed: {}", text::quoted_list(keys))
}
