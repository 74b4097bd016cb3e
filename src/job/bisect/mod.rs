//! A bisection as a job: what it starts from, its search on the measuring machine, and what it leaves for the next.

mod journal;
mod progress;

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow};
use futures_util::future::join_all;
use serde_json::json;

use self::{journal::Journal, progress::ProgressLog};
use super::{Request, elsewhere, old_commit::Today, results_folder::ResultsFolder};
use crate::{
    clients::{console, git::Git},
    compare::bisect::{Surroundings, bisect},
    config::benchmark::Benchmark,
    judge::{
        Compare, Rules,
        bisection::{Bisection, CommitGraph, Conclusion, Ending, Observation},
    },
    model::{
        budget::Budget,
        failure::{Completed, Failure, Outcome},
        plan::Overrides,
        result::BenchResult,
        text,
    },
    remote::task::{BisectTask, Task},
    run::Site,
};

pub struct Bisected {
    pub conclusion: Conclusion,
    /// How the job itself ended, if there was anything to measure.
    pub job: Option<BenchResult>,
    pub service_failed: bool,
}

/// Returns the task of finding where `benchmark` changed, and the folder for its logs and observations.
pub fn task(
    git: &Git,
    benchmark: &Benchmark,
    overrides: &Overrides,
    graph: CommitGraph,
    metric: Option<String>,
    budget: Budget,
) -> Result<(BisectTask, PathBuf)> {
    // Another release may draw other conclusions, and so have asked for other observations.
    let question = json!([env!("CARGO_PKG_VERSION"), benchmark.id, benchmark.digests(), overrides, graph, metric]);
    let key = text::short_hash(question.to_string(), 12);
    let folder = git.git_path(&format!("bench-action/bisect-{key}"))?;
    Ok((BisectTask { key, graph, metric, budget, observations: Vec::new() }, folder))
}

/// Bisects the plan's only benchmark, here or elsewhere, going on from what `request.output` holds.
pub async fn run(request: Request<'_>, mut task: BisectTask) -> Result<Bisected> {
    let (benchmark, results) = (request.resolved.benchmarks.first().context("there is no benchmark")?, request.output);
    let claim = ResultsFolder::claim(results).context("this bisection cannot start")?;
    elsewhere::recover(&task.key, results).await;
    super::ssh::recover(benchmark, &task.key, &request);
    task.observations = journal::collect(results, &benchmark.id)?;
    drop(claim);

    let (mut bisection, mut finished) = (replay(&task, benchmark)?, super::Finished::default());
    if bisection.next_probe().is_some() {
        if !task.observations.is_empty() {
            console::info(format!("Going on from {}", text::count(bisection.conclude().runs as usize, "earlier run")));
        }
        finished = super::run(Request { task: Some(&Task::Bisect(Box::new(task.clone()))), ..request }).await?;
        task.observations = journal::collect(results, &benchmark.id)?;
        bisection = replay(&task, benchmark)?;
    }
    let conclusion = bisection.conclude();
    if conclusion.ending != Ending::Unfinished && !conclusion.is_budget_spent {
        journal::discard(results, &benchmark.id)?;
    }
    Ok(Bisected { conclusion, job: finished.results.pop(), service_failed: finished.service_failed })
}

fn rules(task: &BisectTask, benchmark: &Benchmark) -> Result<Rules> {
    let rules = benchmark.definition.rules().and_then(|rules| match &task.metric {
        Some(metric) => rules.gating_only(std::slice::from_ref(metric)),
        None => Ok(rules),
    });
    rules.map_err(|mistake| anyhow!(mistake))
}

fn replay(task: &BisectTask, benchmark: &Benchmark) -> Result<Bisection> {
    let is_duet = benchmark.definition.compare == Compare::Duet;
    let mut bisection = Bisection::new(task.graph.clone(), rules(task, benchmark)?, is_duet, task.budget);
    task.observations.iter().for_each(|observation| bisection.observe(observation));
    Ok(bisection)
}

/// Searches on this machine. What it finds is in the journal, and `blank` says only how the job went.
pub(super) async fn search(
    task: &BisectTask,
    benchmark: &Benchmark,
    blank: BenchResult,
    overrides: &Overrides,
    site: &Site,
    git: Git,
) -> Outcome<Completed> {
    if benchmark.definition.serves_from_setup() {
        console::warning(
            "`setup` starts something in the background. If it is a server, one commit's may answer for all; make it a `service`",
        );
    }
    let mut bisection = replay(task, benchmark)?;
    let journal = Journal::start(&site.results, &benchmark.id, &task.observations)?;
    let today = Today::new(benchmark, rules(task, benchmark)?, overrides, site, git);
    let mut commits: Vec<_> = task.graph.ids().iter().map(|id| today.commit(id)).collect();
    let mut surroundings =
        RealSurroundings { started: Instant::now(), journal, progress: ProgressLog::default(), site };
    let mut completed = Completed::from(blank).and(bisect(&mut bisection, &mut commits, &mut surroundings).await);

    // All at once, since a cancelled job has only seconds left.
    for closed in join_all(commits.into_iter().map(|commit| commit.close())).await.into_iter().flatten() {
        completed.result.warnings.extend(closed.warnings);
        completed = completed.and(closed.cleanup);
    }
    completed.result.warnings.dedup();
    Ok(completed)
}

struct RealSurroundings<'a> {
    started: Instant,
    journal: Journal,
    progress: ProgressLog,
    site: &'a Site,
}

impl Surroundings for RealSurroundings<'_> {
    fn now(&self) -> Duration {
        self.started.elapsed()
    }

    fn toss_coin(&mut self) -> bool {
        rand::random()
    }

    fn observed(&mut self, observation: &Observation, bisection: &Bisection) -> Outcome<()> {
        // Ctrl-C reaches git and the scripts too, and what it does to them is no commit's fault.
        if self.site.cancellation.stop.is_cancelled() {
            return Err(Failure::cancelled());
        }
        self.journal.add(observation)?;
        self.progress.show(observation, bisection);
        Ok(())
    }
}
