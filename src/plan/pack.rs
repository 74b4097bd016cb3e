//! Packs benchmarks into the entries of a matrix. No I/O.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Result, bail};
use indexmap::IndexMap;

use super::divide::{Task, divide};
use crate::{
    config::benchmark::Benchmark,
    model::{
        acceptance::Acceptance,
        notice::Notice,
        packed,
        plan::{EntryDetails, MAX_PACKED_NOTICES, MatrixEntry, Plan},
        text,
    },
};

/// GitHub's limit on a matrix.
const MAX_JOBS: usize = 256;

/// GitHub's limit on a self-hosted job: five days.
const MAX_JOB_MINUTES: u64 = 7200;

/// With more files, each job reads all that the plan did, and no entry has to list its own. Our choice.
const MAX_FILES_LISTED: usize = 1000;

/// Our allowance for checking out, pulling images and uploading.
const JOB_OVERHEAD: Duration = Duration::from_secs(15 * 60);

/// Builds the matrix's entries for `benchmarks`, carrying the commits and overrides of `plan`. `paths` are those
/// that were named.
pub fn entries(
    benchmarks: &[Benchmark],
    plan: &Plan,
    paths: &[String],
    base_branch: Option<&str>,
) -> Result<Vec<MatrixEntry>> {
    let mut by_runner: IndexMap<_, Vec<_>> = IndexMap::new();
    benchmarks.iter().for_each(|benchmark| by_runner.entry(&benchmark.runner_name).or_default().push(benchmark));
    if by_runner.len() > MAX_JOBS {
        bail!(
            "these benchmarks ask for {} different runners, and a matrix holds {MAX_JOBS} jobs; select fewer",
            by_runner.len()
        );
    }
    let jobs = allocate_jobs(&by_runner.values().map(|group| (group.len(), jobs_allowed(group))).collect::<Vec<_>>());
    let groups = by_runner.values().zip(jobs).flat_map(|(group, jobs)| balance(group, jobs));
    let lists_files = files_of(benchmarks).len() <= MAX_FILES_LISTED;
    let entry = |(place, group): (usize, Vec<&Benchmark>)| {
        let names_one = |it: &&Acceptance| group.iter().any(|of| !it.metrics_in(&of.names()).is_empty());
        let own_files = files_of(group.iter().copied());
        let details = EntryDetails {
            configs: match lists_files || own_files.len() <= paths.len() {
                true => own_files.into_iter().cloned().collect(),
                false => paths.to_vec(),
            },
            overrides: plan.overrides.clone(),
            pull_request: plan.pull_request.clone(),
            base_branch: base_branch.map(str::to_owned),
            check_size: plan.check_size,
            acceptances: plan.acceptances.iter().filter(names_one).cloned().collect(),
            notices: notices_for(&group, plan, place == 0),
        };
        entry(&group, plan, &details)
    };
    groups.enumerate().map(entry).collect()
}

fn files_of<'a>(benchmarks: impl IntoIterator<Item = &'a Benchmark>) -> BTreeSet<&'a String> {
    benchmarks.into_iter().map(|benchmark| &benchmark.config).collect()
}

/// Returns the notices about a job's benchmarks. The first job also takes those about none that is due.
fn notices_for(group: &[&Benchmark], plan: &Plan, is_first: bool) -> Vec<Notice> {
    let is_homeless = |notice: &Notice| is_first && plan.benchmarks.iter().all(|planned| planned.id != notice.id);
    let is_its = |notice: &&Notice| group.iter().any(|benchmark| benchmark.id == notice.id) || is_homeless(notice);
    plan.notices.iter().filter(is_its).take(MAX_PACKED_NOTICES).cloned().collect()
}

fn jobs_allowed(group: &[&Benchmark]) -> usize {
    let runner = &group[0].runner;
    // Each job on EC2 is a machine, and nobody should get a fleet by accident.
    let default = if runner.ec2.is_some() { 1 } else { usize::MAX };
    runner.max_jobs.map_or(default, Into::into).min(group.len())
}

/// Allocates jobs to runners, given each one's number of benchmarks and limit on jobs. Greedy: the busiest gets each
/// next job.
fn allocate_jobs(runners: &[(usize, usize)]) -> Vec<usize> {
    let mut jobs = vec![1; runners.len()];
    for _ in runners.len()..MAX_JOBS {
        let wanting = (0..runners.len()).filter(|&index| jobs[index] < runners[index].1);
        let Some(busiest) = wanting.max_by_key(|&index| runners[index].0.div_ceil(jobs[index])) else { break };
        jobs[busiest] += 1;
    }
    jobs
}

fn balance<'a>(group: &[&'a Benchmark], jobs: usize) -> Vec<Vec<&'a Benchmark>> {
    let task = |benchmark: &&'a Benchmark| Task {
        file: &benchmark.config,
        images: benchmark.definition.containers().map(|container| container.image.as_str()).collect(),
        seconds: max_duration(benchmark, false).as_secs_f64(),
    };
    let places = divide(&group.iter().map(task).collect::<Vec<_>>(), jobs);
    places.iter().map(|places| places.iter().map(|place| group[*place]).collect()).collect()
}

fn entry(group: &[&Benchmark], plan: &Plan, details: &EntryDetails) -> Result<MatrixEntry> {
    let first = group[0];
    let ids: Vec<_> = group.iter().map(|benchmark| benchmark.id.clone()).collect();
    let (id, name) = match group.len() - 1 {
        0 => (first.id.clone(), first.title()),
        more => (
            format!("{}-and-{more}-{}", first.id, text::short_hash(ids.join(" "), 6)),
            format!("{} and {more} more", first.title()),
        ),
    };
    let runner_setup = first.runner.setup.as_ref().map_or(Duration::ZERO, |_| crate::config::runner::SETUP_TIMEOUT.0);
    let longest = group.iter().fold(JOB_OVERHEAD + runner_setup, |sum, benchmark| {
        sum.saturating_add(max_duration(benchmark, plan.base.is_some()))
    });
    Ok(MatrixEntry {
        id,
        name,
        config: first.config.clone(),
        runner: first.runner_name.clone(),
        runs_on: first.runner.labels.to_vec(),
        timeout_minutes: longest.as_secs().div_ceil(60).min(MAX_JOB_MINUTES),
        on_host: match &first.runner.ssh {
            // The container action cannot see the runner's own keys.
            Some(ssh) => ssh.key_env.is_none(),
            None => first.runner.needs_host() || group.iter().any(|benchmark| benchmark.definition.needs_host()),
        },
        benchmarks: ids,
        base: plan.base.clone(),
        head: plan.head.clone(),
        details: packed::pack(details)?,
    })
}

/// Returns the longest that a benchmark may take, with the wait for nodes, so that GitHub never ends a job first.
fn max_duration(benchmark: &Benchmark, has_base: bool) -> Duration {
    let running = benchmark.max_duration(has_base);
    let Some(slurm) = &benchmark.definition.slurm else { return running };
    slurm.time_limit.map_or(running, |limit| limit.0).saturating_add(slurm.queue_limit(false).0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jobs_go_where_the_work_is_and_every_runner_gets_one() {
        assert_eq!(allocate_jobs(&[(3, 3), (5, 2)]), [3, 2]);
        let jobs = allocate_jobs(&[(1000, 1000), (1, 1), (100, 100), (500, 2)]);
        assert_eq!(jobs.iter().sum::<usize>(), MAX_JOBS);
        assert!(jobs[0] > 200 && jobs[1] == 1 && jobs[2] >= 20 && jobs[3] == 2, "{jobs:?}");
    }
}
