//! What a plan is likely to cost.

use super::{Request, baselines::StoredBaselines, template::ResultTemplate};
use crate::{clients::console, model::plan::CostEstimate};

/// Returns `None`, and reads no history, unless a runner of the plan has a `price`.
pub fn cost(request: &Request) -> Option<CostEstimate> {
    let benchmarks = &request.resolved.benchmarks;
    benchmarks.iter().find_map(|benchmark| benchmark.runner.price)?;
    let (template, baselines) = (ResultTemplate::new(request, false), StoredBaselines::for_any_machine(request));
    let mut costs = Vec::new();
    for (benchmark, price) in benchmarks.iter().filter_map(|it| Some((it, it.runner.price?))) {
        match baselines.snapshot(&template.result(benchmark)) {
            Ok(past) => {
                costs.extend(past.and_then(|it| it.typical_seconds(&benchmark.runner_name)).map(|it| price.of(it)))
            }
            Err(why) => {
                console::info(format!("History could not be read for the likely cost: {why}"));
                break;
            }
        }
    }
    let dollars = costs.iter().fold(0.0, |sum, cost| sum + cost);
    Some(CostEstimate { dollars, known: costs.len(), unknown: benchmarks.len() - costs.len() })
}
