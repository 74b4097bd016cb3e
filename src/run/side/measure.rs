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
    judge::{CpuUses, Measurement},
    model::{
        duration::HumanDuration,
        failure::{Failure, Outcome},
        metric::Metric,
        vars,
    },
    run::{
        duet::Part, environment, executor::Script, log::Log, monitor::Observation, script, service::RunningServices,
    },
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

    /// Makes one run of the cases that the other side has too, each at once with that side's.
    pub async fn play(&mut self, mut part: Part) -> Outcome<Measurement> {
        let label = |case: &Case| vars::label(&case.vars);
        let others = part.begin(self.benchmark.cases.iter().map(label).collect()).await?;
        self.is_quiet = !self.site.is_verbose;
        let services = RunningServices::new(&self.site.cancellation.stop, self.is_quiet);
        let shared = self.benchmark.cases.iter().filter(|case| others.contains(&label(case)));
        let played = self.run_cases(shared, &services, Some(&mut part)).await;
        self.is_quiet = false;
        played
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
            measured.push(self.run_cases(self.benchmark.cases.iter(), services, None).await?);
        }
        let pace = if self.services.is_empty() { started.elapsed() / runs.max(1) } else { began.elapsed() };
        let mut cpu_uses = CpuUses::new();
        for (case, used) in measured.iter().flat_map(|one| &one.cpu_uses) {
            cpu_uses.entry(case.clone()).and_modify(|sum| *sum = *sum + *used).or_insert(*used);
        }
        let recounts = measured.iter().map(|one| one.recounts).sum();
        Ok(Measurement { runs: measured.into_iter().flat_map(|one| one.runs).collect(), pace, cpu_uses, recounts })
    }

    /// Makes one run, which executes each of `cases` once. Its pace is the time of the scripts alone.
    async fn run_cases(
        &self,
        cases: impl Iterator<Item = &Case>,
        services: &RunningServices<'_>,
        mut part: Option<&mut Part>,
    ) -> Outcome<Measurement> {
        let (mut metrics, mut problems, mut tail) = (Vec::new(), Vec::new(), None);
        let mut measurement = Measurement::default();
        for case in cases {
            if part.as_ref().is_some_and(|part| part.is_alone()) {
                break;
            }
            let log = self.log("run")?;
            let in_case = |problem: &String| {
                if case.vars.is_empty() {
                    problem.clone()
                } else {
                    format!("with {}: {problem}", vars::label(&case.vars))
                }
            };
            let output = self.run_case(case, &log, &services.interrupted, part.as_deref_mut()).await.map_err(
                |mut failure| {
                    failure.problems = failure.problems.iter().map(in_case).collect();
                    failure
                },
            )?;
            metrics.extend(output.metrics.into_iter().map(|metric| Metric { case: case.vars.clone(), ..metric }));
            problems.extend(output.problems.iter().map(in_case));
            measurement.pace += Duration::try_from_secs_f64(output.usage.seconds).unwrap_or_default();
            measurement.cpu_uses.extend(output.usage.cpu_use().map(|used| (vars::label(&case.vars), used)));
            measurement.recounts = output.recounts.max(measurement.recounts);
            if !output.problems.is_empty() || problems.is_empty() {
                tail = log.tail();
            }
        }
        metrics.extend(services.metrics.iter().cloned());
        let broken_rules = self.rules.apply(&mut metrics);
        // The rules are the head's, so a metric that only the base lacks is new rather than wrong.
        // A duet may leave out cases that they name.
        if problems.is_empty() && self.role == Role::Head && part.is_none() {
            problems = broken_rules;
        }
        if !problems.is_empty() {
            return Err(Failure::invalid(problems, metrics).with_tail(tail));
        }
        Ok(Measurement { runs: vec![metrics], ..measurement })
    }

    async fn run_case(
        &self,
        case: &Case,
        log: &Log,
        stop: &CancellationToken,
        part: Option<&mut Part>,
    ) -> Outcome<CaseOutput> {
        let script = self.run_script(case);
        if let Some(counter) = &self.counter {
            let (count, recounts) = self.count(counter, &script, &case.vars, log, stop).await?;
            return Ok(CaseOutput { metrics: vec![count], recounts, ..CaseOutput::default() });
        }
        let readings = Readings::prepare(&case.results, &self.folders, &self.site.results, &self.site.journal(), log)?;
        let mut monitors = self.site.backend.monitors();
        monitors.iter_mut().try_for_each(|monitor| monitor.start(&self.folders.kept))?;
        let executed = match part {
            Some(part) => self.play_script(part, &script, log, stop).await,
            None => self.execute(&script, log, stop).await,
        };
        let observations: Vec<_> = monitors.iter_mut().map(|monitor| monitor.stop()).collect();
        let usage = executed?;

        if let Some(containers) = self.containers.as_ref().filter(|_| readings.has_unreadable_file()) {
            containers.restore_ownership().await?;
        }
        let mut output = CaseOutput { usage, ..readings.read() };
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
