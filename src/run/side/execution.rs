//! One execution of a case's `run`: timed, counted, or as a part of a duet.

use std::cell::Cell;

use anyhow::Context;
use tokio_util::sync::CancellationToken;

use super::Side;
use crate::{
    config::case::Case,
    judge::counts::{self, INSTRUCTIONS},
    model::{
        duration::HumanDuration,
        failure::{Failure, Outcome},
        metric::{Better, Metric},
        verdict::Status,
    },
    run::{
        duet::{self, Cues, Part},
        executor::{Script, Usage},
        instructions::{self, Counter},
        log::Log,
        stopwatch,
    },
};

/// The first count may have filled a cache, so a third can still agree with the second.
const MAX_COUNTS: u32 = 3;

impl Side<'_> {
    pub(super) async fn find_counter(&self) -> Outcome<Counter> {
        let (log, stop) = (self.log("setup")?.quiet(), &self.site.cancellation.stop);
        for (counter, probe) in Counter::ALL.into_iter().filter_map(|it| Some((it, it.probe(&self.reach)?))) {
            match self.execute(&self.script("probe", &probe), &log, stop).await {
                Ok(_) => return Ok(counter),
                Err(failure) if failure.status == Status::Cancelled => return Err(failure),
                Err(_) => {}
            }
        }
        Err(Failure::new(Status::Failed, instructions::NO_COUNTER))
    }

    /// Counts until two counts agree. Returns the metric, with the last two as its samples, and the runs after the first.
    pub(super) async fn count(
        &self,
        counter: &Cell<Counter>,
        script: &Script,
        case: &Case,
        log: &Log,
        stop: &CancellationToken,
    ) -> Outcome<(Metric, u32)> {
        let scratch = &self.folders.scratch;
        let script = &script.within_limits(scratch, &self.reach.scratch)?;
        let (mut metric, mut made) = (Metric::new(INSTRUCTIONS, 0.0, "").better(Better::Lower).headline(), 0);
        let mut wasted = 0;
        // For its threshold, which says how closely the counts must agree.
        let mut in_case = metric.clone().in_case(case.phase.as_deref(), &case.vars);
        self.rules.apply_to(&mut in_case);
        metric.threshold = in_case.threshold;
        while made < 2 || made < MAX_COUNTS && counts::disagreement(&metric).is_some() {
            instructions::prepare(scratch)?;
            self.execute(&counter.get().wrap(script, &self.reach, made == 1), log, stop).await.map_err(
                |mut failure| {
                    let complaint = instructions::complaint(scratch).filter(|_| failure.status == Status::Failed);
                    failure.problems.extend(complaint.map(|complaint| format!("valgrind says: {complaint}")));
                    failure
                },
            )?;
            if counter.get() == Counter::Cachegrind && instructions::may_have_forked(scratch) {
                counter.set(Counter::Callgrind);
                (metric.samples, wasted, made) = (Vec::new(), made + 1, 0);
                continue;
            }
            metric.value = instructions::take(scratch)?;
            metric.samples = metric.samples.last().copied().into_iter().chain([metric.value]).collect();
            made += 1;
        }
        Ok((metric, wasted + made - 1))
    }

    pub(super) async fn play_script(
        &self,
        part: &mut Part,
        script: &Script,
        log: &Log,
        stop: &CancellationToken,
    ) -> Outcome<Usage> {
        // It has half a core. If the other side hangs, this one is let go before its own time is up.
        let timeout = HumanDuration(2 * self.benchmark.definition.timeout.0);
        let script = script.within_limits(&self.folders.scratch, &self.reach.scratch)?;
        let (script, cues) = (part.wrap(&script, &self.reach)?, Cues::make(&self.folders.scratch)?);
        let mut playing = std::pin::pin!(self.execute_within(timeout, &script, log, stop));
        let played = tokio::select! {
            played = &mut playing => played,
            () = part.conduct(cues, timeout.0.mul_f64(0.95)) => playing.await,
        };
        let usage = stopwatch::take(&self.folders.scratch.join(duet::RECORD));
        played?;
        Ok(usage.context("the duet left no record of the time")?)
    }
}
