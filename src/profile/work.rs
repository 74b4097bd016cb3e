//! Scales the head's costs to the base's amount of work.
//!
//! A harness that runs for a fixed time gives slower code fewer iterations, so that untouched functions seem to get
//! cheaper. The iterations follow from a profile's total and the measured cost of one: for equal work, the two totals
//! stand in the ratio that was measured.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::{
    cost::Costs,
    names::Function,
    tree::{CallTree, ROOT},
};
use crate::model::{
    metric::{Better, Metric},
    verdict::Verdict,
};

/// How Go, Google Benchmark, pytest and Rust name a benchmark's function.
const BENCHMARK_PREFIXES: [&str; 4] = ["Benchmark", "BM_", "test_", "bench_"];

/// Our choices: a function within this share of its cost on the base is steady, a factor this near 1 is none, and a
/// guess at a fixed time must leave this much more of a profile steady.
const STEADY: f64 = 0.1;
const NEGLIGIBLE: f64 = 0.03;
const CLEAR_LEAD: f64 = 0.1;

/// Returns whether it scaled anything. `metrics` are those that the tool itself reported for the profiled case.
pub fn equalize(tree: &mut CallTree, metrics: &[&Metric]) -> bool {
    let mut benchmarks: IndexMap<&str, Vec<f64>> = IndexMap::new();
    let ratios: Vec<_> = metrics.iter().filter_map(|it| Some((&it.name, cost_ratio(it, tree.unit())?))).collect();
    for (name, ratio) in &ratios {
        function_of(name).into_iter().for_each(|function| benchmarks.entry(function).or_default().push(*ratio));
    }

    // Each benchmark of a harness has its own count of iterations, so each node belongs to the outermost above it.
    let named = |name| words(name).find_map(|word| benchmarks.get_index_of(word));
    let of_function: Vec<_> = tree.names.iter().map(|name| named(name).map(|index| index as u32)).collect();
    let mut owners = vec![None; tree.nodes().end];
    let mut parts: HashMap<Option<u32>, HashMap<Function, Costs>> = HashMap::new();
    for node in tree.nodes() {
        owners[node] = owners[tree.caller(node)].or(of_function[tree.function(node) as usize]);
        if tree.own(node).larger() > 0.0 {
            *parts.entry(owners[node]).or_default().entry(tree.function(node)).or_default() += tree.own(node);
        }
    }

    let is_one_part = parts.keys().all(Option::is_none);
    let factor = |(owner, functions): (Option<u32>, HashMap<_, _>)| {
        let part = Part(functions.into_values().collect());
        let factor = match owner {
            Some(index) => part.factor_of_benchmark(mean(benchmarks[index as usize].iter().copied())),
            None if is_one_part => part.factor_of_whole(mean(ratios.iter().map(|(_, ratio)| *ratio))),
            None => None,
        };
        Some((owner, factor.filter(|factor| factor.ln().abs() > NEGLIGIBLE)?))
    };
    let factors: HashMap<_, _> = parts.into_iter().filter_map(factor).collect();
    for (node, owner) in owners.iter().enumerate().skip(ROOT + 1) {
        factors.get(owner).into_iter().for_each(|factor| tree.scale_head(node, *factor));
    }
    !factors.is_empty()
}

/// Returns the head's cost of one iteration over the base's, if `metric` measures what a profile in `unit` does.
fn cost_ratio(metric: &Metric, unit: &str) -> Option<f64> {
    let has_moved = matches!(metric.verdict?, Verdict::Regressed | Verdict::Suspect | Verdict::Improved);
    let ratio = if has_moved { 1.0 + metric.change? } else { 1.0 };
    let ratio = match (metric.better?, metric.unit.as_str(), unit == "B") {
        (Better::Lower, "B", true) | (Better::Lower, "s", false) => ratio,
        (Better::Higher, rate, false) if rate.ends_with("/s") => ratio.recip(),
        _ => return None,
    };
    (metric.gate && (1e-6..1e6).contains(&ratio)).then_some(ratio)
}

/// Returns `BenchmarkSort` for `BenchmarkSort/large (acme/demo)`, and `test_sort` for `test_all.py::test_sort[9]`.
fn function_of(metric: &str) -> Option<&str> {
    let name = metric.split([' ', '[']).next()?.rsplit("::").next()?;
    words(name).find(|word| BENCHMARK_PREFIXES.iter().any(|prefix| word.starts_with(prefix)))
}

/// Returns the identifiers in a name, without those of the file or package that follows it.
fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(" (").next().unwrap_or(name).split(|letter: char| !letter.is_alphanumeric() && letter != '_')
}

fn mean(ratios: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = ratios.len() as f64;
    ratios.sum::<f64>() / count
}

/// The own costs of the functions that ran for one count of iterations.
struct Part(Vec<Costs>);

impl Part {
    /// A benchmark's function is taken to run for a fixed time, unless its total grew as fixed work would.
    fn factor_of_benchmark(&self, measured: f64) -> Option<f64> {
        let factor = self.factor_for(measured)?;
        let has_followed = factor.ln().abs() <= measured.ln().abs() / 2.0;
        (!has_followed || self.steady_share(factor) > self.steady_share(1.0)).then_some(factor)
    }

    /// A whole program is taken to do fixed work, unless scaling clearly leaves more of its functions as they were.
    fn factor_of_whole(&self, measured: f64) -> Option<f64> {
        self.factor_for(measured).filter(|factor| self.steady_share(*factor) > self.steady_share(1.0) + CLEAR_LEAD)
    }

    fn factor_for(&self, measured: f64) -> Option<f64> {
        let total = self.total();
        Some(measured * total.base.weight / total.head.weight).filter(|factor| (1e-6..1e6).contains(factor))
    }

    fn steady_share(&self, factor: f64) -> f64 {
        let steady = self.0.iter().filter(|costs| !costs.with_head_scaled(factor).differ(STEADY * costs.base.weight));
        steady.map(|costs| costs.base.weight).sum::<f64>() / self.total().base.weight
    }

    fn total(&self) -> Costs {
        let mut total = Costs::default();
        self.0.iter().for_each(|costs| total += *costs);
        total
    }
}
