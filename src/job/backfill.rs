//! Measures old commits and records them, coarse to fine.

use std::collections::{BTreeMap, HashSet, VecDeque};

use anyhow::{Result, anyhow};
use jiff::Timestamp;

use super::{Request, old_commit::Today, placement::Placement};
use crate::{
    clients::{console, git::Git},
    compare::Revision,
    config::benchmark::Benchmark,
    history::{Record, Store},
    judge,
    model::{
        error::service_error,
        failure::{Completed, Outcome},
        plan::Overrides,
        result::BenchResult,
        text,
        verdict::Status,
    },
    plan::{ResolvedPlan, commit_range::DatedCommit},
    remote::task::Task,
    run::{Runs, Site, interrupt, machine},
};

/// How many measurements, each of one benchmark at one commit, came to what.
#[derive(Debug, Default)]
pub struct Backfilled {
    pub recorded: usize,
    pub known: usize,
    pub failed: usize,
    pub is_cancelled: bool,
}

/// Records each of the plan's benchmarks at up to `max_commits` of `commits`, which are oldest first.
pub async fn run(
    request: Request<'_>,
    store: &Store,
    branch: &str,
    commits: &[DatedCommit],
    max_commits: usize,
) -> Result<Backfilled> {
    let ResolvedPlan { plan, project, benchmarks, .. } = request.resolved;
    let (stop, mut done) = (interrupt::listen(), Backfilled::default());
    let recorded = recorded(store, branch, benchmarks, &plan.overrides)?;
    let chosen = spread(commits.len(), max_commits);
    for (turn, index) in coarse_to_fine(chosen.len()).into_iter().enumerate() {
        let DatedCommit { id, time } = &commits[chosen[index]];
        let place = format!("Commit {} of {}, {}", turn + 1, chosen.len(), text::short_commit(id));
        for benchmark in benchmarks {
            if recorded.contains(&(&*benchmark.id, id.clone())) {
                done.known += 1;
                continue;
            }
            if stop.is_cancelled() {
                return Ok(Backfilled { is_cancelled: true, ..done });
            }
            console::info(&place);
            let (plan, project, benchmarks) = (plan.clone(), project.clone(), vec![benchmark.clone()]);
            let resolved = &ResolvedPlan { plan, project, benchmarks, ..ResolvedPlan::default() };
            let task = Some(&Task::Measure(id.clone()));
            let finished = super::run(Request { id: request.id.clone(), resolved, task, ..request }).await?;
            for result in finished.results {
                let problems = result.problems.join("; ");
                match result.status {
                    Status::Passed => done.recorded += record(store, result, branch, *time)?,
                    status if status == Status::Cancelled || stop.is_cancelled() => {
                        return Ok(Backfilled { is_cancelled: true, ..done });
                    }
                    _ if finished.service_failed => return Err(service_error(anyhow!(problems))),
                    _ => {
                        console::info(format!("Skipped {} at {}: {problems}", result.title(), text::short_commit(id)));
                        done.failed += 1;
                    }
                }
            }
        }
    }
    Ok(done)
}

/// One at a time, so that whatever ends the job loses no finished measurement.
fn record(store: &Store, result: BenchResult, branch: &str, time: Timestamp) -> Result<usize> {
    let result = BenchResult { branch: Some(branch.to_owned()), ..result };
    Ok(store.add([Record::new(&result, Some(time))])?.added)
}

/// Lists each benchmark's id with the commits at which the series that it would join has a record.
fn recorded<'a>(
    store: &Store,
    branch: &str,
    benchmarks: &'a [Benchmark],
    overrides: &Overrides,
) -> Result<HashSet<(&'a str, String)>> {
    let (here, mut recorded) = (machine::describe(), HashSet::new());
    store.each(Some(branch), |Record { result, .. }| {
        let is_its = |benchmark: &&Benchmark| {
            // Pinning an axis of the matrix changes nothing in a benchmark.
            let set = |overrides: &Overrides| {
                BTreeMap::from_iter(
                    overrides.set.clone().into_iter().filter(|(key, _)| !benchmark.vars.contains_key(key)),
                )
            };
            result.id == benchmark.id
                && (&result.workload, &result.runner) == (&benchmark.workload(), &benchmark.runner_name)
                && set(overrides) == set(&result.overrides)
                && (Placement::of(benchmark) != Placement::Here || result.machine.cpu == here.cpu)
        };
        recorded.extend(benchmarks.iter().find(is_its).map(|benchmark| &*benchmark.id).zip(result.commit.clone()));
        Ok(())
    })?;
    Ok(recorded)
}

/// Returns up to `most` evenly spaced places among `count`, with the last and, if there is room, the first.
fn spread(count: usize, most: usize) -> Vec<usize> {
    let chosen = most.min(count);
    (0..chosen).rev().map(|back| count - 1 - back * (count - 1) / (chosen - 1).max(1)).collect()
}

/// Orders `count` places so that any start of the order covers them evenly: the last, the first, and then middles.
fn coarse_to_fine(count: usize) -> Vec<usize> {
    let Some(last) = count.checked_sub(1) else { return Vec::new() };
    let (mut order, mut gaps) = (vec![last, 0], VecDeque::from([(0, last)]));
    while let Some((older, newer)) = gaps.pop_front() {
        if newer - older > 1 {
            let middle = older.midpoint(newer);
            order.push(middle);
            gaps.extend([(middle, newer), (older, middle)]);
        }
    }
    order.dedup();
    order
}

/// Measures `commit` on this machine. The result has no verdict, so nothing is ever alerted of it.
pub(super) async fn measure(
    commit: &str,
    benchmark: &Benchmark,
    blank: BenchResult,
    overrides: &Overrides,
    site: &Site,
    git: Git,
) -> Outcome<Completed> {
    let rules = benchmark.definition.rules().map_err(|mistake| anyhow!(mistake))?;
    let today = Today::new(benchmark, rules, overrides, site, git);
    let (mut revision, count) = (today.commit(commit), benchmark.definition.repeat);
    let measured = async {
        revision.open().await?;
        revision.measure(Runs { count, ..Runs::default() }).await
    };
    let blank = BenchResult { commit: Some(commit.to_owned()), dirty: false, ..blank };
    let mut completed = match measured.await.map(Option::unwrap_or_default) {
        Ok(it) => Completed::from(BenchResult { metrics: judge::merge(&it.runs), runs: count + it.recounts, ..blank }),
        Err(failure) => Completed::from(blank).with_failure(failure),
    };
    let Some(closed) = revision.close().await else { return Ok(completed) };
    completed.result.image = closed.image;
    completed.result.warnings.extend(closed.warnings);
    completed.result.cases = closed.cases;
    Ok(completed.and(closed.failed_cases.map_or(Ok(()), Err)).and(closed.cleanup))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chosen_commits_span_the_range_evenly() {
        assert_eq!([spread(101, 5), spread(3, 9), spread(7, 1)], [vec![0, 25, 50, 75, 100], vec![0, 1, 2], vec![6]]);
    }

    #[test]
    fn the_order_halves_the_gaps_and_has_each_commit_once() {
        assert_eq!(coarse_to_fine(9), [8, 0, 4, 6, 2, 7, 5, 3, 1]);
        for count in 0..40 {
            let mut order = coarse_to_fine(count);
            order.sort_unstable();
            assert_eq!(order, Vec::from_iter(0..count));
        }
    }
}
