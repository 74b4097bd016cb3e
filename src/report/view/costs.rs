//! Which method gave the verdicts, and what that cost.

use indexmap::IndexMap;
use minijinja::{Value, context};

use crate::{model::result::BenchResult, report::figures};

/// A smaller share of waiting explains no doubt, so it is left unsaid. Our choice.
const NOTABLE_WAIT: f64 = 0.1;

/// Returns an item for each method.
pub fn by_method(results: &[BenchResult]) -> Value {
    let mut methods: IndexMap<_, Vec<&BenchResult>> = IndexMap::new();
    for result in results {
        result.method.into_iter().for_each(|method| methods.entry(method.to_string()).or_default().push(result));
    }
    let view = |(method, results): (String, Vec<&BenchResult>)| {
        let wait = results.iter().filter_map(|result| result.conditions.as_ref()?.cpu_wait_share).fold(0.0, f64::max);
        context! {
            method,
            benchmarks => results.len(),
            runs => results.iter().map(|result| u64::from(result.runs)).sum::<u64>(),
            time => figures::elapsed(results.iter().map(|result| result.seconds).sum()),
            cpu_wait => (wait >= NOTABLE_WAIT).then(|| format!("{:.0}%", wait.min(1.0) * 100.0)),
        }
    };
    methods.into_iter().map(view).collect()
}

/// Returns what the results whose runners have a `price` cost, and how many others there are.
pub fn in_dollars(results: &[BenchResult]) -> Option<Value> {
    let total = results.iter().filter_map(|result| result.cost).reduce(|sum, cost| sum + cost)?;
    Some(
        context! { total => figures::dollars(total), unknown => results.iter().filter(|it| it.cost.is_none()).count() },
    )
}
