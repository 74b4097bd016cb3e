//! Measures an open side: starts its services, warms up, and runs each case.

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::{
    Role, Side,
    readings::{self, CaseOutput, Readings},
};
use crate::{
    clients::console,
    config::benchmark::Case,
    judge::Measurement,
    model::{
        duration::HumanDuration,
        failure::{Failure, Outcome},
        metric::Metric,
        vars,
    },
    run::{environment, executor::Script, log::Log, monitor::Observation, script, service::RunningServices},
};

/// What to measure in one go, against services that are started for it.
#[derive(Debug, Clone, Copy)]
pub struct Runs {
    pub count: u32,
    /// How long each run may take before all are given up.
    pub limit: Option<Duration>,
    /// Such output has been shown already, so it goes only to the log file.
    pub is_repeat: bool,
}

impl Side<'_> {
    /// Returns `None` if the runs were cut short by their limit.
    pub async fn measure(&mut self, runs: Runs) -> Outcome<Option<Measurement>> {
        self.is_quiet = runs.is_repeat && !self.site.is_verbose;
        let measured = self.measure_within_limit(runs).await;
        if let Some(tail) =
            measured.as_ref().err().and_then(|failure| failure.log_tail.as_ref()).filter(|_| self.is_quiet)
        {
            console::info(format!("A run of the {} failed. Its output ended with:\n{tail}", self.role.name()));
        }
        self.is_quiet = false;
        // A service that starts afresh is cold again.
        self.is_warm |= self.services.is_empty() && matches!(measured, Ok(Some(_)));
        measured
    }

    async fn measure_within_limit(&self, runs: Runs) -> Outcome<Option<Measurement>> {
        let stop = self.site.cancellation.stop.child_token();
        let mut services = RunningServices::new(&stop, self.is_quiet);
        let measuring = self.measure_against(&mut services, runs.count);
        let measured = match runs.limit {
            Some(limit) => {
                script::with_timeout(HumanDuration(limit * (runs.count + self.warmup())), &stop, measuring).await
            }
            None => measuring.await,
        };
        services.stop().await?;
        let is_cut_short = stop.is_cancelled() && !self.site.cancellation.stop.is_cancelled();
        if is_cut_short { Ok(None) } else { measured.map(Some) }
    }

    fn warmup(&self) -> u32 {
        if self.is_warm { 0 } else { self.benchmark.definition.warmup }
    }

    async fn measure_against<'s>(&'s self, services: &mut RunningServices<'s>, runs: u32) -> Outcome<Measurement> {
        let began = Instant::now();
        for service in &self.services {
            services.start(service, &self.prober, self.executor()?).await?;
        }
        for case in (0..self.warmup()).flat_map(|_| &self.benchmark.cases) {
            self.execute(&self.run_script(case), &self.log("warmup")?, &services.interrupted).await?;
        }
        let started = Instant::now();
        let mut measured = Vec::new();
        for _ in 0..runs {
            measured.push(self.run_cases(services).await?);
        }
        let pace = if self.services.is_empty() { started.elapsed() / runs.max(1) } else { began.elapsed() };
        Ok(Measurement { runs: measured, pace })
    }

    /// Makes one run, which executes every case once.
    async fn run_cases(&self, services: &RunningServices<'_>) -> Outcome<Vec<Metric>> {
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
            let output = self.run_case(case, &log, &services.interrupted).await.map_err(|mut failure| {
                failure.problems = failure.problems.iter().map(in_case).collect();
                failure
            })?;
            metrics.extend(output.metrics.into_iter().map(|metric| Metric { case: case.vars.clone(), ..metric }));
            problems.extend(output.problems.iter().map(in_case));
            if !output.problems.is_empty() || problems.is_empty() {
                tail = log.tail();
            }
        }
        metrics.extend(services.metrics.iter().cloned());
        let broken_rules = self.rules.apply(&mut metrics);
        // The rules are the head's, so a metric that only the base lacks is new rather than wrong.
        if problems.is_empty() && self.role == Role::Head {
            problems = broken_rules;
        }
        if problems.is_empty() { Ok(metrics) } else { Err(Failure::invalid(problems, metrics).with_tail(tail)) }
    }

    async fn run_case(&self, case: &Case, log: &Log, stop: &CancellationToken) -> Outcome<CaseOutput> {
        let readings = Readings::prepare(&case.results, &self.folders, &self.site.results, log)?;
        let mut monitors = self.site.backend.monitors();
        monitors.iter_mut().try_for_each(|monitor| monitor.start(&self.folders.kept))?;
        let executed = self.execute(&self.run_script(case), log, stop).await;
        let observations: Vec<_> = monitors.iter_mut().map(|monitor| monitor.stop()).collect();
        let usage = executed?;

        if let Some(containers) = self.containers.as_ref().filter(|_| readings.has_unreadable_file()) {
            containers.restore_ownership().await?;
        }
        let mut output = readings.read();
        // A benchmark that reads a tool's output is timed too if `metrics` asks for it.
        let is_wanted = |timing: &Metric| case.results.is_empty() || self.rules.names(&timing.name);
        let timings: Vec<_> = readings::timings(usage)
            .filter(|timing| {
                is_wanted(timing) && output.metrics.iter().all(|metric| metric.plain_name() != timing.name)
            })
            .collect();
        output.metrics.extend(timings);
        for Observation { metrics, problems } in observations {
            if !problems.is_empty() {
                return Err(Failure::invalid(problems, Vec::new()));
            }
            output.metrics.extend(metrics);
        }
        Ok(output)
    }

    fn run_script(&self, case: &Case) -> Script {
        Script {
            env: [self.env.clone(), environment::variables(&case.env)].concat(),
            is_measured: true,
            ..self.script("run", &case.run)
        }
    }
}
