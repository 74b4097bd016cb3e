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
    let mut unmatched: Vec<_> = base.measured_cases().collect();
    let mut take = |is_it: &dyn Fn(&Case) -> bool| Some(unmatched.remove(unmatched.iter().position(|it| is_it(it))?));
    let by_values: Vec<_> = head
        .measured_cases()
        .map(|own| take(&|other| own.phase == other.phase && vars::same(&own.vars, &other.vars)))
        .collect();
    let mut pairs = Vec::new();
    for (own, other) in head.measured_cases().zip(by_values) {
        // An axis or a phase that is new or renamed leaves a case what it was.
        let by_command = || take(&|other| own.workload.command == other.workload.command && own.env == other.env);
        pairs.extend(other.or_else(by_command).map(|other| (own, other)));
    }

    let shared_key = if head.digests().get("reset") == base.digests().get("reset") { "results" } else { "reset" };
    let changed = pairs.iter().filter(|(own, other)| !own.workload.continues(&other.workload));
    let except: Vec<_> =
        changed.map(|(own, other)| (own.label(), reason(changed_keys(own, other, shared_key)))).collect();
    let counterpart = match except.first() {
        _ if except.len() < pairs.len() => Counterpart::Comparable { except },
        Some((_, reason)) => Counterpart::Incomparable(reason.clone()),
        None => Counterpart::Incomparable(reason(vec!["cases"])),
    };
    let mut warnings = Vec::new();
    let gone: Vec<_> = unmatched.iter().map(|it| it.label()).filter(|label| !label.is_empty()).collect();
    if !gone.is_empty() {
        warnings.push(format!("the base has cases that are gone: {}", text::quoted_list(gone)));
    }
    if pairs.iter().any(|(own, other)| own.workload.is_reworded_with_new_series(&other.workload)) {
        warnings.push("the command changed, and only the new `series` says that its work is the base's".to_owned());
    }
    // The base prepares for each case as it would have: by the unmeasured phases that stand before it there.
    let (mut cases, mut preparing) =
        (Vec::new(), base.cases.iter().enumerate().filter(|(_, it)| it.is_unmeasured).peekable());
    for (own, other) in pairs {
        let place = base.cases.iter().position(|case| std::ptr::eq(case, other));
        cases.extend(
            std::iter::from_fn(|| preparing.next_if(|(index, _)| Some(*index) < place)).map(|(_, it)| it.clone()),
        );
        // The head's derived metrics are the base's too, which may have kept no values for them.
        let unrendered = other.unrendered.clone().or_else(|| own.unrendered.clone());
        cases.push(Case { phase: own.phase.clone(), vars: own.vars.clone(), unrendered, ..other.clone() });
    }
    cases.extend(preparing.map(|(_, case)| case.clone()));
    MatchedCases { cases, counterpart, warnings }
}

/// `without_change` is the key to name if none of the case's own has changed.
fn changed_keys(own: &Case, other: &Case, without_change: &'static str) -> Vec<&'static str> {
    let keys = match own.workload.series {
        Some(_) => vec![("series", true)],
        None => vec![
            ("run", own.run != other.run),
            ("results", own.results != other.results),
            ("search", own.search != other.search),
        ],
    };
    let keys: Vec<_> = keys.into_iter().filter(|(_, is_changed)| *is_changed).map(|(key, _)| key).collect();
    if keys.is_empty() { vec![if own.run.is_empty() { "suite" } else { without_change }] } else { keys }
}

fn reason(keys: Vec<&str>) -> String {
    format!("the workload changed: {}", text::quoted_list(keys))
}
