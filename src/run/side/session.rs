//! Keeps a side's services up and warm through one measurement, and brings them back when a case takes them down.

use std::{collections::HashSet, time::Duration};

use anyhow::Context;
use tokio_util::sync::CancellationToken;

use super::{Role, Side, readings::CaseOutput};
use crate::{
    clients::console,
    config::{case::Case, service::Restart},
    model::{
        failure::{Failure, Outcome},
        metric::Metric,
        verdict::Status,
    },
    run::{gpus::Occupancy, service::RunningServices},
};

pub struct Session<'s, 'a> {
    pub side: &'s Side<'a>,
    stop: &'s CancellationToken,
    /// They are started when a case first needs them. A benchmark without any has an empty set.
    services: Option<RunningServices<'s>>,
    /// What was on the GPUs before they started.
    gpus_before: Occupancy,
    /// The unmeasured phases before this case have run, on this start and in this run.
    prepared_up_to: usize,
    /// The cases that have had their `warmup` on this start.
    warm: HashSet<usize>,
    /// Why the services could not be made ready. No further case is tried.
    breakdown: Option<Box<Failure>>,
    /// Each service's time to ready, at its first start.
    pub start_metrics: Vec<Metric>,
    /// What the runs took that came from an earlier start of bench-action.
    pub replayed: Duration,
}

/// What a case is executed for.
#[derive(Clone, Copy)]
pub enum Purpose {
    WarmUp,
    Measure,
    /// One load of its `search`. A failure is an answer, so it is not tried again.
    Probe(f64),
}

impl<'s, 'a> Session<'s, 'a> {
    pub fn new(side: &'s Side<'a>, stop: &'s CancellationToken) -> Self {
        let (warm, start_metrics) = (HashSet::new(), Vec::new());
        Self {
            side,
            stop,
            services: None,
            gpus_before: Occupancy::default(),
            prepared_up_to: 0,
            warm,
            breakdown: None,
            start_metrics,
            replayed: Duration::ZERO,
        }
    }

    pub fn is_broken(&self) -> bool {
        self.breakdown.is_some()
    }

    /// Executes the case at `index`, with the retries that it has. A warm-up gives no metrics.
    pub async fn execute(&mut self, index: usize, purpose: Purpose) -> Outcome<CaseOutput> {
        let side = self.side;
        let listed = &side.benchmark.cases[index];
        let (case, label) = match purpose {
            Purpose::Probe(load) => (&listed.at_load(load)?, format!("{} at {load}", listed.label())),
            _ => (listed, listed.label()),
        };
        let is_kept = !matches!(purpose, Purpose::WarmUp);
        if let Some(output) = side.replay.as_ref().filter(|_| is_kept).and_then(|it| it.borrow_mut().take(&label)) {
            side.ledger.borrow_mut().note_try(case, 1);
            self.replayed += Duration::try_from_secs_f64(output.usage.seconds).unwrap_or_default();
            return side.interpret(case, output);
        }
        if let Some(breakdown) = &self.breakdown {
            return Err(Box::new(Failure { metrics: Vec::new(), ..(**breakdown).clone() }));
        }
        for attempt in 1.. {
            side.ledger.borrow_mut().note_try(case, attempt);
            let (outcome, was_ready) = match self.get_ready(index).await {
                Ok(()) => (self.attempt(index, case, &label, purpose).await, true),
                Err(failure) => (Err(failure), false),
            };
            let failure = match outcome {
                Ok(output) => return Ok(output),
                Err(failure) => self.diagnose(failure, was_ready).await,
            };
            if attempt > self.retries(&failure, purpose, was_ready) {
                self.breakdown = (!was_ready).then(|| failure.clone());
                return Err(failure);
            }
            let after = if self.services.is_none() && !side.services.is_empty() { " after a restart" } else { "" };
            console::info(format!("Trying again{after}: {}", failure.summary()));
            side.ledger.borrow_mut().note_setback(case, &failure, &format!("it was tried again{after}"));
        }
        unreachable!("the retries are limited")
    }

    fn retries(&self, failure: &Failure, purpose: Purpose, was_ready: bool) -> u32 {
        let side = self.side;
        // One flake of the base must not leave a case uncompared, as it would not a whole benchmark.
        let is_owed_one =
            side.role != Role::Head && side.benchmark.is_sweep() && was_ready && failure.status != Status::TimedOut;
        match purpose {
            _ if failure.status == Status::Cancelled => 0,
            Purpose::Probe(_) if was_ready => 0,
            _ => side.benchmark.definition.retries.max(is_owed_one.into()),
        }
    }

    /// Starts the services if they are down, and runs the unmeasured phases that stand before `index`.
    async fn get_ready(&mut self, index: usize) -> Outcome<()> {
        let side = self.side;
        if self.services.is_none() {
            self.prepared_up_to = 0;
            if !side.services.is_empty() {
                self.warm.clear();
                self.gpus_before = side.gpus.occupancy();
            }
            let services = self.services.insert(RunningServices::new(self.stop, side.is_quiet));
            for service in &side.services {
                services.start(service, &side.prober, side.executor()?).await?;
            }
            if self.start_metrics.is_empty() {
                self.start_metrics.clone_from(&services.metrics);
            }
        }
        let (interrupted, from) = (self.interrupted(), self.prepared_up_to.min(index));
        for phase in side.benchmark.cases[from..index].iter().filter(|case| case.is_unmeasured) {
            side.ledger.borrow_mut().note_try(phase, 1);
            side.run_unmeasured(phase, "run", &interrupted).await.map_err(|mut failure| {
                side.ledger.borrow_mut().note_unmeasured(phase, &failure);
                failure.problems.iter_mut().for_each(|it| *it = format!("in the phase `{}`, {it}", phase.label()));
                failure
            })?;
            side.ledger.borrow_mut().pass(phase);
        }
        self.prepared_up_to = index;
        Ok(())
    }

    async fn attempt(&mut self, index: usize, case: &Case, label: &str, purpose: Purpose) -> Outcome<CaseOutput> {
        let (side, interrupted) = (self.side, self.interrupted());
        let listed = &side.benchmark.cases[index];
        if matches!(purpose, Purpose::WarmUp) {
            side.run_unmeasured(listed, "warmup", &interrupted).await?;
            self.warm.insert(index);
            return Ok(CaseOutput::default());
        }
        self.warm_up_and_reset(index, case).await?;
        let output = side.run_case(case, &interrupted, None).await?;
        // A client may bear the death of its server, and report on what came before.
        if interrupted.is_cancelled() {
            return Err(Failure::cancelled());
        }
        let raw = side.replay.as_ref().map(|_| CaseOutput { log_tail: None, ..output.clone() });
        let output = side.interpret(case, output)?;
        if side.benchmark.definition.restart() == Restart::Case {
            self.stop_services().await?;
        }
        side.replay.iter().zip(raw).try_for_each(|(replay, raw)| replay.borrow().record(label, &raw))?;
        Ok(output)
    }

    async fn warm_up_and_reset(&mut self, index: usize, case: &Case) -> Outcome<()> {
        let (side, interrupted) = (self.side, self.interrupted());
        let listed = &side.benchmark.cases[index];
        for _ in 0..if self.warm.insert(index) { side.warmup() } else { 0 } {
            side.run_unmeasured(listed, "warmup", &interrupted).await?;
        }
        for reset in side.services.iter().filter_map(|service| service.reset.as_ref()) {
            side.execute(reset, &side.case_log(case, "reset")?, &interrupted).await?;
        }
        Ok(())
    }

    /// Does all that comes before a measurement of `case`. Returns the token that stops its execution.
    pub async fn prepare_for(&mut self, case: &Case) -> Outcome<CancellationToken> {
        let index = self.side.benchmark.cases.iter().position(|listed| listed.label() == case.label());
        let index = index.context("the benchmark has no such case")?;
        self.get_ready(index).await?;
        self.warm_up_and_reset(index, case).await?;
        Ok(self.interrupted())
    }

    /// Returns the real cause of `failure`. Services that cannot be trusted after it are stopped.
    async fn diagnose(&mut self, mut failure: Box<Failure>, was_ready: bool) -> Box<Failure> {
        let side = self.side;
        let (Some(services), Ok(client)) =
            (self.services.as_ref().filter(|_| !side.services.is_empty()), side.executor())
        else {
            return failure;
        };
        // After a timeout, a server that answers may still be at work on the requests of before.
        let may_be_well = was_ready && !matches!(failure.status, Status::TimedOut | Status::Cancelled);
        if may_be_well && services.are_well(&side.prober, client).await {
            return failure;
        }
        if let Err(cause) = self.stop_services().await {
            return cause;
        }
        failure.problems.extend(may_be_well.then(|| "the service was no longer ready".to_owned()));
        failure
    }

    /// Ends a run: the unmeasured phases after its last case run, and the next run starts from the first phase.
    pub async fn end_run(&mut self) -> Outcome<()> {
        let cases = &self.side.benchmark.cases;
        let has_trailing_phase = cases.last().is_some_and(|case| case.is_unmeasured);
        let mut outcome = Ok(());
        if has_trailing_phase
            && self.services.is_some()
            && let Err(failure) = self.get_ready(cases.len()).await
        {
            outcome = Err(self.diagnose(failure, false).await);
        }
        self.prepared_up_to = 0;
        if self.side.benchmark.definition.restart() == Restart::Run {
            outcome = outcome.and(self.stop_services().await);
        }
        outcome
    }

    /// Fails if a service had exited by itself.
    pub async fn stop_services(&mut self) -> Outcome<()> {
        let Some(services) = self.services.take() else { return Ok(()) };
        let (side, stopped) = (self.side, services.stop().await);
        let timeout = side.benchmark.definition.service.iter().filter_map(|it| Some(it.stop_timeout?.0)).max();
        if !self.gpus_before.wait_for_release(timeout.unwrap_or_default(), &side.site.cancellation.stop).await {
            let warning = "the GPU's memory was still in use long after the service had been stopped; raise `stop-timeout` to wait longer";
            side.ledger.borrow_mut().warn(&Case::default(), warning);
        }
        stopped
    }

    /// Returns a token that is cancelled with the measurement, or when a service exits.
    fn interrupted(&self) -> CancellationToken {
        self.services.as_ref().map_or(self.stop, |services| &services.interrupted).clone()
    }
}
