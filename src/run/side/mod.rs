//! The life of one revision of one benchmark: opened, measured any number of times, and closed.

mod found;
mod keep;
mod open;
mod readings;
mod written;

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Context, Result, anyhow};
use tokio_util::sync::CancellationToken;

use self::{readings::Readings, written::Written};
use super::{
    docker::Containers,
    environment::{self, Variables},
    executor::{Executor, Folders, Script, Usage},
    failure::{Failure, Outcome},
    job::Job,
    log::Log,
    script,
    service::{Prepared, Running, probe::Prober},
};
use crate::{
    config::benchmark::{Benchmark, Case},
    judge::Rules,
    model::{metric::Metric, result::BenchResult, vars, verdict::Status},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Which {
    Base,
    Head,
}

impl Which {
    pub fn name(self) -> &'static str {
        match self {
            Self::Base => "base",
            Self::Head => "head",
        }
    }
}

pub struct Side<'a> {
    job: &'a Job<'a>,
    pub benchmark: &'a Benchmark,
    which: Which,
    pub rules: Rules,
    folders: Folders,
    env: Variables,
    written: Written,
    containers: Option<Containers>,
    executor: Option<Arc<dyn Executor>>,
    services: Vec<Prepared>,
    prober: Prober,
    image: Option<String>,
    started: SystemTime,
    is_warm: bool,
    /// How long the latest run took, over all its cases.
    pub pace: Duration,
}

impl<'a> Side<'a> {
    /// `root` is the checkout of that side.
    pub fn new(job: &'a Job<'a>, benchmark: &'a Benchmark, which: Which, root: PathBuf) -> Result<Self> {
        let plan = &job.resolved.plan;
        let (kept, commit) = match which {
            Which::Head => (job.output.join(&benchmark.id), &job.blank.commit),
            Which::Base => (job.output.join(&benchmark.id).join("base"), &plan.base),
        };
        let scratch = job.scratch.path().join(format!("{}-{}", benchmark.id, which.name()));
        // What may hold a secret reaches the results folder only once it is masked, however we end.
        let output = if benchmark.definition.secrets.is_empty() {
            kept.join("output")
        } else {
            scratch.with_added_extension("output")
        };
        let env = [
            ("BENCH_ID", benchmark.id.clone()),
            ("BENCH_SIDE", which.name().to_owned()),
            ("BENCH_COMMIT", commit.clone().unwrap_or_default()),
            (
                "BENCH_PULL_REQUEST",
                plan.pull_request.as_ref().map(|pull_request| pull_request.number.to_string()).unwrap_or_default(),
            ),
        ];
        Ok(Self {
            job,
            benchmark,
            which,
            rules: benchmark.definition.rules().map_err(|mistake| anyhow!(mistake))?,
            folders: Folders { workdir: root.clone(), root, output, kept, scratch },
            env: env.map(|(name, value)| (name.to_owned(), value)).to_vec(),
            written: Written::default(),
            containers: None,
            executor: None,
            services: Vec::new(),
            prober: Prober::Here,
            image: None,
            started: SystemTime::now(),
            is_warm: false,
            pace: Duration::ZERO,
        })
    }

    /// Reads its metrics by the head's rules, so that one set judges both sides. What it lacks of them is new, not wrong.
    pub fn adopt_rules(&mut self, rules: &Rules) {
        self.rules = rules.clone();
    }

    /// The metrics of `runs` runs in a row, against services that are started for them.
    pub async fn measure(&mut self, runs: u32) -> Outcome<Vec<Vec<Metric>>> {
        let mut services = Running::new(&self.job.stop);
        let measured = self.measure_against(&mut services, runs).await;
        services.stop().await?;
        let (measured, pace) = measured?;
        // A service that starts afresh is cold again.
        (self.is_warm, self.pace) = (self.services.is_empty(), pace);
        Ok(measured)
    }

    async fn measure_against<'s>(
        &'s self,
        services: &mut Running<'s>,
        runs: u32,
    ) -> Outcome<(Vec<Vec<Metric>>, Duration)> {
        for service in &self.services {
            services.start(service, &self.prober, self.executor()?).await?;
        }
        let warmup = if self.is_warm { 0 } else { self.benchmark.definition.warmup };
        for case in (0..warmup).flat_map(|_| &self.benchmark.cases) {
            self.execute(&self.run_script(case), &self.log("warmup")?, &services.broken).await?;
        }
        let (started, mut measured) = (Instant::now(), Vec::new());
        for _ in 0..runs {
            measured.push(self.run_cases(services).await?);
        }
        Ok((measured, started.elapsed() / runs.max(1)))
    }

    async fn run_cases(&self, services: &Running<'_>) -> Outcome<Vec<Metric>> {
        let (mut metrics, mut problems, mut tail) = (Vec::new(), Vec::new(), None);
        for case in &self.benchmark.cases {
            let log = self.log("run")?;
            let in_case = |problem: &String| {
                if case.vars.is_empty() {
                    problem.clone()
                } else {
                    format!("with {}: {problem}", vars::label(&case.vars))
                }
            };
            let (found, faults) = self.run_case(case, &log, &services.broken).await.map_err(|mut failure| {
                failure.problems = failure.problems.iter().map(in_case).collect();
                failure
            })?;
            metrics.extend(found.into_iter().map(|metric| Metric { case: case.vars.clone(), ..metric }));
            problems.extend(faults.iter().map(in_case));
            if !faults.is_empty() || problems.is_empty() {
                tail = log.tail();
            }
        }
        metrics.extend(services.metrics.iter().cloned());
        let broken_rules = self.rules.apply(&mut metrics);
        if problems.is_empty() && self.which == Which::Head {
            problems = broken_rules;
        }
        if problems.is_empty() { Ok(metrics) } else { Err(Failure::invalid(problems, metrics).with_tail(tail)) }
    }

    async fn run_case(&self, case: &Case, log: &Log, stop: &CancellationToken) -> Outcome<(Vec<Metric>, Vec<String>)> {
        let readings = Readings::prepare(&case.results, &self.folders, &self.job.output, log)?;
        let usage = self.execute(&self.run_script(case), log, stop).await?;
        if let Some(containers) = self.containers.as_ref().filter(|_| readings.has_barred_file()) {
            containers.hand_back().await?;
        }
        let (mut metrics, problems) = readings.read();
        // A benchmark that reads a tool's output is timed too if `metrics` asks for it.
        let is_wanted = |timing: &Metric| case.results.is_empty() || self.rules.names(&timing.name);
        let timings: Vec<_> = readings::timings(usage)
            .filter(|timing| is_wanted(timing) && metrics.iter().all(|metric| metric.name != timing.name))
            .collect();
        metrics.extend(timings);
        Ok((metrics, problems))
    }

    /// Runs `teardown`, removes the containers and keeps the files. Only a failure to clean up is more than a warning.
    pub async fn close(mut self, result: &mut BenchResult) -> Outcome<()> {
        let definition = &self.benchmark.definition;
        let mut warnings = Vec::new();
        if let Some(teardown) = definition.teardown.as_ref().filter(|_| self.executor.is_some()) {
            let ran = async {
                self.execute(&self.script("teardown", teardown), &self.log("teardown")?, &self.job.stop_teardown).await
            }
            .await;
            warnings.extend(ran.err().map(|failure| match failure.status {
                Status::Cancelled => "`teardown` was cut short, since a cancelled job has only seconds left".to_owned(),
                _ => failure.problems.join("; "),
            }));
        }
        let mut removed = Ok(());
        if let Some(containers) = &self.containers {
            removed = containers.remove_all().await;
            if removed.is_ok() {
                warnings.extend(containers.hand_back().await.err().map(|error| format!("{error:#}")));
            }
        }
        let kept = if self.executor.is_some() { self.keep(result, &mut warnings) } else { Ok(()) };
        let undone = self.written.undo();
        let _ = std::fs::remove_dir_all(&self.folders.scratch);
        match self.which {
            Which::Head => result.warnings.extend(warnings),
            Which::Base => result.warnings.extend(warnings.iter().map(|warning| format!("on the base, {warning}"))),
        }
        Ok(removed.and(kept).and(undone)?)
    }

    fn keep(&self, result: &mut BenchResult, warnings: &mut Vec<String>) -> Result<()> {
        let definition = &self.benchmark.definition;
        keep::output(&self.folders)?;
        if self.which == Which::Base {
            return keep::artifacts(&self.folders, &definition.artifacts, &self.job.output).map(drop);
        }
        result.image.clone_from(&self.image);
        if let Some(name) =
            definition.report.as_ref().filter(|_| matches!(result.status, Status::Passed | Status::Invalid))
        {
            result.report = keep::report(&self.folders, name, self.started)
                .map_err(|error| warnings.push(format!("{error:#}")))
                .ok();
        }
        let unmatched = keep::artifacts(&self.folders, &definition.artifacts, &self.job.output)?;
        warnings.extend(unmatched.into_iter().filter(|_| result.status == Status::Passed));
        Ok(())
    }

    fn executor(&self) -> Result<&dyn Executor> {
        self.executor.as_deref().context("the benchmark was not set up")
    }

    fn log(&self, name: &str) -> Result<Log> {
        // A script may have removed the results folder, as `git clean` does.
        [&self.folders.kept, &self.folders.output]
            .into_iter()
            .try_for_each(std::fs::create_dir_all)
            .context("cannot make the results folder")?;
        Log::open(&self.folders.kept.join(format!("{name}.log")))
    }

    fn script(&self, name: &'static str, text: &str) -> Script {
        Script { name, text: text.to_owned(), env: self.env.clone(), is_measured: false }
    }

    fn run_script(&self, case: &Case) -> Script {
        Script {
            env: [self.env.clone(), environment::listed(&case.env)].concat(),
            is_measured: true,
            ..self.script("run", &case.run)
        }
    }

    async fn execute(&self, script: &Script, log: &Log, stop: &CancellationToken) -> Outcome<Usage> {
        let side = if self.which == Which::Base { " of the base" } else { "" };
        let _progress = super::progress::Progress::start(format!("{}: {}{side}", self.benchmark.title(), script.name));
        let definition = &self.benchmark.definition;
        script::execute(self.executor()?, script, log, definition.timeout, stop, definition.container.is_none()).await
    }
}
