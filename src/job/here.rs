//! Measures and judges one benchmark on this machine.

use std::time::{Duration, Instant};

use anyhow::anyhow;
use futures_util::future::OptionFuture;

use super::{
    backfill,
    baselines::Baselines,
    bisect,
    checkouts::Checkouts,
    profile,
    progress::ProgressLog,
    revisions::{Base, Head},
};
use crate::{
    compare::{self, Surroundings},
    config::{benchmark::Benchmark, case::Case, measure},
    judge::{Compare, Judgement, Policy, Progress, Records},
    model::{
        acceptance::Accepted,
        failure::{Completed, Failure, Outcome},
        metric::Metric,
        plan::Plan,
        result::BenchResult,
        verdict::{NotCompared, Status},
    },
    remote::task::Task,
    run::{Side, Site, host::processes::Children, lock::Lock, replay},
};

/// Returns `blank` filled in, whatever happens, and leaves nothing of the benchmark running.
pub async fn measure(
    benchmark: &Benchmark,
    blank: BenchResult,
    task: Option<&Task>,
    plan: &Plan,
    site: &Site,
    checkouts: &Checkouts<'_>,
    baselines: &dyn Baselines,
) -> Completed {
    let holder = format!("{} (process {})", benchmark.title(), std::process::id());
    let lock = OptionFuture::from(benchmark.definition.lock.as_ref().map(|name| Lock::take(name, &holder, site))).await;
    let lock = match lock.transpose() {
        Ok(lock) => lock,
        Err(failure) => return Completed::from(blank).with_failure(failure),
    };
    // What the runner's `setup` started serves the whole job.
    let earlier_children = Children::now();
    let (started, earlier_seconds) = (Instant::now(), replay::earlier_seconds(&site.results.join(&benchmark.id)));
    let (overrides, git) = (&plan.overrides, checkouts.head_git());
    let measured = match task {
        None => compare_and_close(benchmark, &blank, plan, site, checkouts, baselines).await,
        Some(Task::Bisect(task)) => bisect::search(task, benchmark, blank.clone(), overrides, site, git).await,
        Some(Task::Measure(commit)) => backfill::measure(commit, benchmark, blank.clone(), overrides, site, git).await,
    };
    earlier_children.end_newer().await;
    OptionFuture::from(lock.map(Lock::release)).await;
    let mut completed = measured.unwrap_or_else(|failure| Completed::from(blank).with_failure(failure));
    completed.result.seconds = started.elapsed().as_secs_f64() + earlier_seconds;
    completed.result.cost = benchmark.runner.price.map(|price| price.of(completed.result.seconds));
    completed
}

async fn compare_and_close(
    benchmark: &Benchmark,
    blank: &BenchResult,
    plan: &Plan,
    site: &Site,
    checkouts: &Checkouts<'_>,
    baselines: &dyn Baselines,
) -> Outcome<Completed> {
    let definition = &benchmark.definition;
    let rules = definition.rules().map_err(|mistake| anyhow!(mistake))?.in_check_of(plan.check_size);
    let mut base = Base::new(benchmark, &rules, site, checkouts);
    let mut head = Head(Side::new(site, benchmark.clone(), checkouts.head(), rules.clone())?.resumable());
    let policy = Policy {
        compare: definition.compare,
        rules,
        budget: definition.budget,
        repeat: definition.repeat,
        check_size: plan.check_size,
        accepted: Accepted::of(&plan.acceptances, blank),
        has_base: plan.base.is_some() && definition.compare != Compare::None,
        has_service: !definition.service.is_empty(),
        cases: benchmark.measured_cases().filter(|_| benchmark.is_sweep()).map(Case::label).collect(),
        could_duet: cfg!(target_os = "linux")
            && measure::obstacle_to_duet(definition, &benchmark.cases, &benchmark.runner_name, &benchmark.runner)
                .is_none(),
        has_history: definition.compare != Compare::None && baselines.is_at_hand(),
        has_landed: blank.workflow.is_some() && plan.pull_request.is_none(),
        shows_trends: blank.workflow.is_some(),
    };
    let mut surroundings = RealSurroundings {
        started: Instant::now(),
        baselines,
        blank,
        history_warning: None,
        progress: ProgressLog::default(),
    };
    let judgement = compare::compare(policy, &mut head, &mut base, &mut surroundings).await;

    // A signal ends the git that was reading history.
    let is_cut_short = surroundings.history_warning.is_some() && site.cancellation.stop.is_cancelled();
    let judgement = if is_cut_short { Err(Failure::cancelled()) } else { judgement };

    let mut warnings = blank.warnings.clone();
    // A store that cannot be read takes nothing from a verdict of pairs.
    let has_verdict = judgement.as_ref().is_ok_and(|judgement| judgement.verdict.is_some());
    warnings.extend(surroundings.history_warning.filter(|_| !has_verdict));
    let used_history = judgement.as_ref().is_ok_and(|judgement| judgement.used_history);
    let result = BenchResult { warnings, ..blank.clone() };
    let mut completed = match judgement {
        Ok(judgement) => Completed::from(judged(result, judgement)),
        Err(failure) => Completed::from(result).with_failure(failure),
    };

    if definition.compare != Compare::None {
        completed.result = baselines.annotate(completed.result, used_history);
    }

    // A benchmark that this change adds can have no record.
    let is_new = || checkouts.base_definition(benchmark).is_ok_and(|found| found.is_none_or(|it| it.is_borrowed));
    completed.result.not_compared.take_if(|reason| *reason == NotCompared::NoRecord && is_new());

    profile::explain(&mut completed.result, site, &mut head.0, &mut base).await;

    let closed = head.0.close(completed.result.status).await;
    completed.result.image = closed.image;
    completed.result.report = closed.report;
    completed.result.warnings.extend(closed.warnings);
    completed.result.warnings.extend(base.close().await);
    completed.result.conditions = closed.gpu.beside(completed.result.conditions);
    completed.result.cases = closed.cases;
    if let Some(failure) = closed.failed_cases.filter(|_| completed.result.status == Status::Passed) {
        completed = completed.with_failed_cases(*failure);
    }
    Ok(completed.and(closed.cleanup))
}

/// Returns `result` with what a comparison came to.
pub fn judged(result: BenchResult, judgement: Judgement) -> BenchResult {
    let Judgement { verdict, method, not_compared, metrics, gone, warnings, runs, conditions, .. } = judgement;
    let warnings = [result.warnings, warnings].concat();
    BenchResult { verdict, method, not_compared, metrics, gone, runs, conditions, warnings, ..result }
}

struct RealSurroundings<'a> {
    started: Instant,
    baselines: &'a dyn Baselines,
    blank: &'a BenchResult,
    history_warning: Option<String>,
    progress: ProgressLog,
}

impl Surroundings for RealSurroundings<'_> {
    fn now(&self) -> Duration {
        self.started.elapsed()
    }

    fn pair_measured(&mut self, progress: &dyn Fn() -> Progress) {
        self.progress.show(progress);
    }

    fn toss_coin(&mut self) -> bool {
        rand::random()
    }

    fn history(&mut self, metrics: &[Metric]) -> Option<Records> {
        self.baselines.records(self.blank, metrics).map_err(|warning| self.history_warning = Some(warning)).ok()?
    }
}
