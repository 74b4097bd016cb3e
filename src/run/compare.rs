//! Measures one benchmark as often as its verdict takes: in pairs with the base, or against history.

use std::time::Instant;

use anyhow::{Result, anyhow};

use super::{
    apart,
    failure::{Failure, Outcome},
    job::Job,
    question::Question,
    side::{Side, Which},
};
use crate::{
    clients::console,
    config::{benchmark::Benchmark, definition::Compare},
    judge::{self, Pairs},
    model::{
        metric::Metric,
        result::BenchResult,
        text,
        verdict::{Status, Verdict},
    },
};

/// `compare: auto` pairs only if this many pairs fit the budget.
const PAIRS_TO_FIT: u32 = 10;

/// How often a suspect result is measured again.
const CONFIRMATIONS: usize = 2;

type Runs = Vec<Vec<Metric>>;

/// What the base has of a benchmark.
enum Counterpart {
    /// There is no base to pair with.
    Unavailable,
    /// The base cannot be checked out or read.
    Broken,
    /// The base lacks it.
    Absent,
    Present(Box<Benchmark>, std::path::PathBuf),
}

/// Fills in `result`, whatever happens, and leaves nothing of the benchmark running.
/// Returns whether an outside service was to blame for a failure.
pub async fn run(job: &Job<'_>, benchmark: &Benchmark, result: &mut BenchResult) -> Result<bool> {
    let counterpart = counterpart(job, benchmark).unwrap_or_else(|error| {
        result.warnings.push(format!("the base could not be measured: {error:#}"));
        Counterpart::Broken
    });
    let base = match &counterpart {
        Counterpart::Present(benchmark, root) => Some(Side::new(job, benchmark, Which::Base, root.clone())?),
        _ => None,
    };
    let head = Side::new(job, benchmark, Which::Head, job.root.clone())?;
    let mut comparison =
        Comparison { job, head, base, base_failed: matches!(counterpart, Counterpart::Broken), result };
    let measured = comparison.measure(matches!(counterpart, Counterpart::Absent)).await;
    let Comparison { head, base, result, .. } = comparison;

    let mut is_outside = false;
    match measured {
        Ok(metrics) => conclude(&head.rules, metrics, result),
        Err(failure) => is_outside |= fail(*failure, result),
    }
    if let Err(failure) = head.close(result).await {
        is_outside |= fail(*failure, result);
    }
    if let Some(base) = base
        && let Err(failure) = base.close(result).await
    {
        result.warnings.push(format!("the base was not cleaned up: {}", failure.problems.join("; ")));
    }
    Ok(is_outside)
}

/// Applies the bounds to judged metrics, and gives the benchmark their verdict.
pub fn conclude(rules: &judge::Rules, mut metrics: Vec<Metric>, result: &mut BenchResult) {
    rules.check_bounds(&mut metrics);
    result.verdict = judge::overall(&metrics);
    result.metrics = metrics;
}

/// Adds `failure` to `result`, where the first one decides the status. Returns whether an outside service is to blame.
pub fn fail(failure: Failure, result: &mut BenchResult) -> bool {
    if result.status == Status::Passed {
        (result.status, result.verdict, result.log_tail) = (failure.status, None, failure.log_tail);
        result.metrics.extend(failure.metrics);
    }
    result.problems.extend(failure.problems);
    failure.is_outside
}

fn counterpart(job: &Job<'_>, head: &Benchmark) -> Result<Counterpart> {
    let Some(base) = head.definition.may_pair().then(|| job.base()).flatten() else {
        return Ok(Counterpart::Unavailable);
    };
    let base = base.map_err(|why| anyhow!("{why}"))?;
    job.shared().share(head, &base.root)?;
    Ok(match base.definition_of(head, &job.resolved.plan.overrides)? {
        Some(mut benchmark) => {
            apart::in_definition(&mut benchmark);
            job.allocation.map(|allocation| allocation.fit(&mut benchmark)).transpose()?;
            Counterpart::Present(Box::new(benchmark), base.root.clone())
        }
        None => Counterpart::Absent,
    })
}

struct Comparison<'a, 'r> {
    job: &'a Job<'a>,
    head: Side<'a>,
    base: Option<Side<'a>>,
    base_failed: bool,
    result: &'r mut BenchResult,
}

impl Comparison<'_, '_> {
    async fn measure(&mut self, is_new: bool) -> Outcome<Vec<Metric>> {
        self.head.open().await?;
        let definition = &self.head.benchmark.definition;
        let mut first = Runs::new();
        if self.base.is_some() && definition.compare == Compare::Auto {
            first = self.head.measure(1).await?;
        }
        let all_exact = first.first().is_some_and(|run| self.is_exact(run));
        if self.base.is_some() && (all_exact || self.head.pace * 2 * PAIRS_TO_FIT <= definition.budget.0) {
            // The run that gave the pace was out of turn, which only an exact metric does not mind.
            if let Some(metrics) = self.against_base(first.first().filter(|_| all_exact).cloned()).await? {
                return Ok(metrics);
            }
            self.base_failed = true;
        }
        let is_too_slow = self.base.is_some() && !self.base_failed;

        let mut metrics = self.measure_head(first).await?;
        if is_new {
            judge::mark_new(&mut metrics);
            return Ok(metrics);
        }
        match definition.compare {
            Compare::History => self.against_history(metrics).await,
            Compare::Auto if self.job.wants_history() => {
                let metrics = self.against_history(metrics).await?;
                if is_too_slow && judge::overall(&metrics) == Some(Verdict::New) {
                    self.result.warnings.push(format!("{PAIRS_TO_FIT} pairs do not fit the `budget` of {} and no run is recorded yet, so nothing was compared; raise it, or record runs of the base branch", definition.budget));
                }
                Ok(metrics)
            }
            _ => Ok(metrics),
        }
    }

    fn is_exact(&self, metrics: &[Metric]) -> bool {
        metrics.iter().filter(|metric| metric.gate).all(|metric| self.head.rules.is_exact(metric))
    }

    /// One measurement: `repeat` runs, counting those in `runs`.
    async fn measure_head(&mut self, mut runs: Runs) -> Outcome<Vec<Metric>> {
        let wanted = self.head.benchmark.definition.repeat - runs.len() as u32;
        if wanted > 0 {
            runs.extend(self.head.measure(wanted).await?);
        }
        self.result.runs += runs.len() as u32;
        Ok(judge::merge(&runs))
    }

    /// `None` if the base fails, which is never the head's fault.
    async fn against_base(&mut self, head_run: Option<Vec<Metric>>) -> Outcome<Option<Vec<Metric>>> {
        let Some(base) = &mut self.base else { return Ok(None) };
        console::info(format!(
            "Comparing with {}",
            text::short_commit(self.result.base.as_deref().unwrap_or_default())
        ));
        if excuse(base.open().await, self.result)?.is_none() {
            return Ok(None);
        }
        if self.head.benchmark.definition.serves_from_setup() {
            self.result.warnings.push("`setup` starts something in the background. If it is a server, the head's may answer for the base too; make it a `service`".to_owned());
        }
        let changed = self.head.benchmark.workload_changes(base.benchmark);
        if changed.is_empty() {
            return self.in_pairs(head_run).await;
        }
        let Some(base_runs) = excuse(base.measure(base.benchmark.definition.repeat).await, self.result)? else {
            return Ok(None);
        };
        self.result.runs += base_runs.len() as u32;
        let mut metrics = self.measure_head(Vec::from_iter(head_run)).await?;
        judge::incomparable(
            &judge::merge(&base_runs),
            &mut metrics,
            &format!("the workload changed: {}", text::quoted_list(changed)),
        );
        Ok(Some(metrics))
    }

    async fn in_pairs(&mut self, mut head_run: Option<Vec<Metric>>) -> Outcome<Option<Vec<Metric>>> {
        let Some(base) = &mut self.base else { return Ok(None) };
        base.adopt_rules(&self.head.rules);
        let (budget, started) = (self.head.benchmark.definition.budget.0, Instant::now());
        let mut pairs = Pairs::new(&self.head.rules);
        loop {
            // The coin makes the two sides alike under any drift, which the statistics rest on.
            if head_run.is_none() && rand::random() {
                head_run = self.head.measure(1).await?.pop();
            }
            let Some(base_run) = excuse(base.measure(1).await, self.result)? else { return Ok(None) };
            if head_run.is_none() {
                head_run = self.head.measure(1).await?.pop();
            }
            let (base_run, head_run) = (base_run.concat(), head_run.take().unwrap_or_default());
            if pairs.count() == 0 {
                self.result.warnings.extend(judge::lost_metrics(&base_run, &head_run));
            }
            pairs.push(&base_run, &head_run);
            let done = pairs.count() as u32;
            if pairs.is_settled() || started.elapsed() / done * (done + 1) > budget {
                self.result.runs += 2 * done;
                break;
            }
        }
        let mut metrics = pairs.finish();
        self.job.ask(Question::Trends, &self.head.rules, &mut metrics, self.result).await;
        Ok(Some(metrics))
    }

    async fn against_history(&mut self, first: Vec<Metric>) -> Outcome<Vec<Metric>> {
        let (mut metrics, question) = (first.clone(), Question::Screen { base_failed: self.base_failed });
        self.job.ask(question, &self.head.rules, &mut metrics, self.result).await;
        if judge::overall(&metrics) != Some(Verdict::Suspect) {
            return Ok(metrics);
        }
        console::info("This is far from the recorded runs, so it is measured twice more");
        let mut measurements = vec![first];
        for _ in 0..CONFIRMATIONS {
            measurements.push(self.measure_head(Runs::new()).await?);
        }
        let mut metrics = judge::merge(&measurements);
        self.job.ask(Question::Confirm, &self.head.rules, &mut metrics, self.result).await;
        Ok(metrics)
    }
}

/// Turns a failure of the base into a warning, unless the whole run was cancelled.
fn excuse<T>(outcome: Outcome<T>, result: &mut BenchResult) -> Outcome<Option<T>> {
    match outcome {
        Err(failure) if failure.status != Status::Cancelled => {
            result.warnings.push(format!(
                "the base could not be measured: {}. Its logs are in `{}/base`",
                failure.problems.join("; "),
                result.id
            ));
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}
