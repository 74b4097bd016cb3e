//! Measures an open side: warms up, and takes each run through the cases.

use std::time::{Duration, Instant};

use super::{
    Role, Side,
    readings::CaseOutput,
    search,
    session::{Purpose, Session},
};
use crate::{
    clients::console,
    config::{case::Case, service::Restart},
    formats::Limit,
    judge::{Measurement, Run},
    model::{
        duration::HumanDuration,
        failure::{Failure, Outcome},
        verdict::Status,
    },
    run::{duet::Part, script},
};

/// What to measure in one go, against services that are started for it.
#[derive(Debug, Clone, Default)]
pub struct Runs {
    pub count: u32,
    /// How long each run may take before all are given up.
    pub limit: Option<Duration>,
    /// Such output has been shown already, so it goes only to the log file.
    pub is_repeat: bool,
    /// The labels of the cases to measure, if not all.
    pub cases: Option<Vec<String>>,
}

impl Side<'_> {
    /// Returns `None` if the runs were cut short by their limit. A sweep fails only if none of its cases has ever passed.
    pub async fn measure(&mut self, runs: Runs) -> Outcome<Option<Measurement>> {
        self.is_quiet = runs.is_repeat && !self.site.is_verbose;
        let mut measured = self.measure_within_limit(&runs).await;
        if let Some(tail) =
            measured.as_ref().err().and_then(|failure| failure.log_tail.as_ref()).filter(|_| self.is_quiet)
        {
            console::info(format!("A run of the {} failed. Its output ended with:\n{tail}", self.role.name()));
        }
        self.is_quiet = false;
        if let Ok(Some(measurement)) = &mut measured {
            // A service that starts afresh is cold again. An old commit is only ever asked for the same cases.
            self.is_warm |= self.services.is_empty() && (runs.cases.is_none() || self.role == Role::Old);
            // The budget is planned by what a whole run takes, however few cases are still in doubt.
            match runs.cases {
                None => self.pace = measurement.pace,
                Some(_) => measurement.pace = measurement.pace.max(self.pace),
            }
        }
        measured
    }

    /// Makes one run of the cases that the other side has too, each at once with that side's.
    pub async fn play(&mut self, mut part: Part) -> Outcome<Measurement> {
        let working = |case: &&Case| !self.ledger.borrow().has_given_up(case);
        let own: Vec<_> = self.benchmark.cases.iter().filter(working).cloned().collect();
        let others = part.begin(own.iter().map(Case::label).collect()).await?;
        self.is_quiet = !self.site.is_verbose;
        let played =
            self.play_cases(own.iter().filter(|it| it.is_unmeasured || others.contains(&it.label())), &mut part).await;
        self.is_quiet = false;
        played
    }

    async fn play_cases(&self, cases: impl Iterator<Item = &Case>, part: &mut Part) -> Outcome<Measurement> {
        let (mut measurement, stop) =
            (Measurement { runs: vec![Run::new()], ..Measurement::default() }, &self.site.cancellation.stop);
        for case in cases {
            if case.is_unmeasured {
                self.run_unmeasured(case, "run", stop).await?;
            } else if !part.is_alone() {
                let output = self.interpret(case, self.run_case(case, stop, Some(part)).await?)?;
                measurement.pace += Duration::try_from_secs_f64(output.usage.seconds).unwrap_or_default();
                add_to_last_run(&mut measurement, case, output);
            }
        }
        Ok(measurement)
    }

    async fn measure_within_limit(&self, runs: &Runs) -> Outcome<Option<Measurement>> {
        let stop = self.site.cancellation.stop.child_token();
        let mut session = Session::new(self, &stop);
        let measuring = self.measure_in(&mut session, runs);
        let measured = match runs.limit {
            Some(limit) => {
                script::with_timeout(HumanDuration(limit * (runs.count + self.warmup())), &stop, measuring).await
            }
            None => measuring.await,
        };
        self.tolerate_in_sweep(session.stop_services().await)?;
        let is_cut_short = stop.is_cancelled() && !self.site.cancellation.stop.is_cancelled();
        if is_cut_short { Ok(None) } else { measured.map(Some) }
    }

    pub(super) fn warmup(&self) -> u32 {
        if self.is_warm { 0 } else { self.benchmark.definition.warmup }
    }

    async fn measure_in(&self, session: &mut Session<'_, '_>, runs: &Runs) -> Outcome<Measurement> {
        let is_wanted =
            |case: &Case| !case.is_unmeasured && runs.cases.as_ref().is_none_or(|it| it.contains(&case.label()));
        let cases: Vec<_> = self.benchmark.cases.iter().enumerate().filter(|(_, case)| is_wanted(case)).collect();
        let working = || cases.iter().copied().filter(|(_, case)| !self.ledger.borrow().has_given_up(case));
        self.ledger.borrow_mut().open_measurement();

        let began = Instant::now();
        // Otherwise each case is warmed up just before it is measured, if it has to be measured at all.
        let is_resuming = self.replay.as_ref().is_some_and(|replay| !replay.borrow().is_empty());
        let warms_up_first = self.benchmark.definition.restart() != Restart::Case && !is_resuming;
        for (index, case) in (0..self.warmup()).filter(|_| warms_up_first).flat_map(|_| working()) {
            self.survive(case, session.execute(index, Purpose::WarmUp).await)?;
        }
        let (started, mut measurement) = (Instant::now(), Measurement::default());
        for _ in 0..runs.count {
            measurement.runs.push(Run::new());
            let (mut passed, mut recounts, mut tail) = (0, 0, None);
            for (index, case) in working() {
                let outcome = match &case.search {
                    Some(search) => search::run(session, index, search).await,
                    None => session.execute(index, Purpose::Measure).await,
                };
                if let Some(mut output) = self.survive(case, outcome)? {
                    self.ledger.borrow_mut().pass(case);
                    (passed, recounts, tail) = (passed + 1, output.recounts.max(recounts), output.log_tail.take());
                    add_to_last_run(&mut measurement, case, output);
                    let within_limit = Limit::Metrics.check(measurement.runs.last().map_or(0, Vec::len));
                    within_limit.map_err(|why| Failure::new(Status::Invalid, format!("over all cases, {why}")))?;
                }
            }
            self.tolerate_in_sweep(session.end_run().await)?;
            measurement.recounts += recounts;
            let run = measurement.runs.last_mut().expect("it was just added");
            run.extend(session.start_metrics.iter().cloned());
            let broken_rules = self.rules.apply(run);
            // A rule may name a metric that only the head has, or only a case that was left out.
            if self.role == Role::Head && passed == self.benchmark.measured_cases().count() && !broken_rules.is_empty()
            {
                return Err(Failure::invalid(broken_rules, std::mem::take(run)).with_tail(tail));
            }
        }
        measurement.pace = match self.services.is_empty() {
            true => (started.elapsed() + session.replayed) / runs.count.max(1),
            false => began.elapsed() + session.replayed,
        };
        measurement.failed_cases = self.ledger.borrow_mut().close_measurement()?;
        Ok(measurement)
    }

    /// In a sweep, the failure of one case is noted, and the rest go on.
    fn survive(&self, case: &Case, outcome: Outcome<CaseOutput>) -> Outcome<Option<CaseOutput>> {
        match outcome {
            Err(failure) if self.benchmark.is_sweep() && failure.status != Status::Cancelled => {
                console::info(format!(
                    "The case {} failed on the {}: {}",
                    case.label(),
                    self.role.name(),
                    failure.summary()
                ));
                self.ledger.borrow_mut().fail(case, failure);
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    /// What goes wrong after a sweep's last case takes nothing from the cases.
    fn tolerate_in_sweep(&self, outcome: Outcome<()>) -> Outcome<()> {
        match outcome {
            Err(failure) if self.benchmark.is_sweep() && failure.status != Status::Cancelled => {
                self.ledger.borrow_mut().warn(&Case::default(), &format!("after the last case, {}", failure.summary()));
                Ok(())
            }
            outcome => outcome,
        }
    }
}

fn add_to_last_run(measurement: &mut Measurement, case: &Case, output: CaseOutput) {
    if let Some(used) = output.usage.cpu_use() {
        measurement.cpu_uses.entry(case.label()).and_modify(|sum| *sum = *sum + used).or_insert(used);
    }
    if let Some(run) = measurement.runs.last_mut() {
        run.extend(output.metrics);
    }
}
