//! Decides which results count: one for each benchmark, of the right commit and run, and none forgotten.

use std::{
    cmp::Ordering,
    collections::{HashMap, HashSet},
    path::PathBuf,
};

use indexmap::{IndexMap, map::Entry};
use serde::Serialize;

use super::folder::FoundResult;
use crate::model::{
    plan::{Plan, PlannedBenchmark},
    result::{BenchResult, VERSION},
    verdict::Status,
};

/// The folders in which a benchmark's own files lie, below the one named after it.
const OWN_FILES: [&str; 2] = ["artifacts", "output"];

#[derive(Debug, Default)]
pub struct Merged {
    /// In the plan's order, then the others.
    pub results: Vec<BenchResult>,
    /// By id, the folder of each result that has one.
    pub folders: HashMap<String, PathBuf>,
    pub stale: Stale,
}

/// How many results were left out, by where they came from.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Stale {
    pub other_commit: usize,
    pub other_run: usize,
}

/// Merges `found`. The plan's head, or else one of `commits`, is the commit to report on; failing both, the latest run's.
///
/// A result made in a workflow must be of one of `runs`, if any is given.
pub fn merge(mut found: Vec<FoundResult>, plan: Option<&Plan>, commits: &[String], runs: &[u64]) -> Merged {
    let planned = plan.map_or(&[][..], |plan| &plan.benchmarks);
    let ids: HashSet<_> = planned.iter().map(|planned| planned.id.as_str()).collect();
    found.retain(|found| !is_artifact(found, &ids));

    let is_of_another_run = |found: &mut FoundResult| {
        // `collect` brings back what an earlier run submitted. Any other plan asks for a new measurement.
        let may_be_collected = plan.is_none_or(|plan| plan.collected) && found.result.executor == "slurm";
        let run = found.result.workflow.map(|workflow| workflow.run);
        !runs.is_empty() && !may_be_collected && run.is_some_and(|run| !runs.contains(&run))
    };
    let other_run = found.extract_if(.., is_of_another_run).count();

    let latest = found.iter().filter(|found| found.result.commit.is_some()).max_by_key(|found| found.result.started);
    let commits = match plan.and_then(|plan| plan.head.clone()) {
        Some(head) => vec![head],
        None if commits.is_empty() => Vec::from_iter(latest.and_then(|found| found.result.commit.clone())),
        None => commits.to_vec(),
    };
    let all = found.len();
    found.retain(|found| found.result.commit.as_ref().is_none_or(|commit| commits.contains(commit)));
    let mut merged = Merged { stale: Stale { other_commit: all - found.len(), other_run }, ..Merged::default() };

    let mut by_id = IndexMap::new();
    for found in found {
        match by_id.entry(found.result.id.clone()) {
            Entry::Vacant(place) => drop(place.insert(found)),
            Entry::Occupied(mut place) => keep_one(place.get_mut(), found),
        }
    }
    for planned in planned {
        match by_id.get(&planned.id) {
            // A benchmark that cannot run can only have a result from an earlier attempt.
            Some(_) if planned.problem.is_none() => {}
            _ => drop(by_id.insert(planned.id.clone(), missing(planned))),
        }
    }
    let order: HashMap<_, _> = planned.iter().enumerate().map(|(place, planned)| (&planned.id, place)).collect();
    by_id.sort_by_cached_key(|id, _| order.get(id).copied().unwrap_or(usize::MAX));
    for (id, FoundResult { folder, result, .. }) in by_id {
        if !folder.as_os_str().is_empty() {
            merged.folders.insert(id, folder);
        }
        merged.results.push(result);
    }
    merged
}

/// Returns whether it lies among the files of a benchmark that was killed before it wrote a result of its own.
fn is_artifact(found: &FoundResult, ids: &HashSet<&str>) -> bool {
    let names: Vec<_> =
        found.folder.iter().rev().take(found.depth).map(|name| name.to_str().unwrap_or_default()).collect();
    names.windows(2).any(|pair| OWN_FILES.contains(&pair[0]) && ids.contains(pair[1]))
}

/// Keeps the latest attempt. Where neither is later, or one cannot be read, nothing bad may go unseen.
fn keep_one(kept: &mut FoundResult, other: FoundResult) {
    let age = |found: &FoundResult| (!found.readable, found.result.workflow);
    let is_duplicate =
        age(kept) == age(&other) && kept.result.workflow.is_some() && kept.result.started != other.result.started;
    let severity = |result: &BenchResult| (result.status, result.verdict);
    let order = age(&other).cmp(&age(kept)).then_with(|| match is_duplicate {
        true => severity(&other.result).cmp(&severity(&kept.result)),
        false => other.result.started.cmp(&kept.result.started),
    });
    if order == Ordering::Greater {
        *kept = other;
    }
    if is_duplicate {
        let warning =
            "several jobs reported under this name, and the worst result is shown; give each a name of its own";
        kept.result.warnings.retain(|known| known != warning);
        kept.result.warnings.push(warning.to_owned());
    }
}

fn missing(planned: &PlannedBenchmark) -> FoundResult {
    let result = BenchResult {
        version: VERSION,
        id: planned.id.clone(),
        name: planned.name.clone(),
        config: planned.config.clone(),
        vars: planned.vars.clone(),
        runner: planned.runner.clone(),
        status: Status::Missing,
        problems: planned.problem.iter().cloned().collect(),
        ..BenchResult::default()
    };
    FoundResult { folder: PathBuf::new(), depth: 0, result, readable: true }
}
