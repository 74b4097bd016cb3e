//! Takes revisions to a verdict, by doing what [`judge`] says until it says to stop.

pub mod bisect;

use std::time::Duration;

use async_trait::async_trait;

use crate::{
    judge::{self, Action, Counterpart, Evidence, Judgement, Measurement, Policy, Progress, Records},
    model::{
        failure::{Failure, Outcome},
        metric::Metric,
        verdict::Status,
    },
    run::{Runs, duet::Part},
};

/// One revision of one benchmark. Whoever made it closes it.
#[async_trait(?Send)]
pub trait Revision {
    /// Gets it ready to be measured. After a failure, it may be asked again.
    async fn open(&mut self) -> Outcome<Counterpart>;

    /// Returns `None` if the runs were cut short by their limit.
    async fn measure(&mut self, runs: Runs) -> Outcome<Option<Measurement>>;

    /// Makes one run as its part of a duet, which the other revision is playing meanwhile.
    async fn play(&mut self, part: Part) -> Outcome<Measurement>;
}

/// What a comparison takes from the world besides its revisions.
pub trait Surroundings {
    /// Returns the time since any fixed moment.
    fn now(&self) -> Duration;

    fn toss_coin(&mut self) -> bool;

    /// Returns the recorded values of `metrics`, or `None` if there is no history to compare with.
    fn history(&mut self, metrics: &[Metric]) -> Option<Records>;

    /// Is called after each pair. `progress` takes a little time, so it is left to those who show it.
    fn pair_measured(&mut self, progress: &dyn Fn() -> Progress);
}

/// Measures `head`, and `base` if the policy has one, as often as the verdict takes.
///
/// It fails if the head does, or the job is cancelled. A failure of the base is never the head's fault.
pub async fn compare(
    policy: Policy,
    head: &mut dyn Revision,
    base: &mut dyn Revision,
    surroundings: &mut dyn Surroundings,
) -> Outcome<Judgement> {
    head.open().await?;
    let evidence = Evidence::new(policy);
    let mut comparison = Comparison { evidence, head, base, surroundings, has_paired: false, cases: None };
    loop {
        comparison.cases = judge::cases_to_measure(&comparison.evidence);
        match judge::next_action(&comparison.evidence) {
            Action::ReadHistory => comparison.read_history(),
            Action::OpenBase => comparison.open_base().await?,
            Action::MeasureHead { runs } => comparison.measure_head(runs).await?,
            Action::MeasureBase { runs } => comparison.measure_base(runs).await?,
            Action::TimeBase { limit } => comparison.time_base(limit).await?,
            Action::MeasurePair { runs } => comparison.measure_pairs(1, runs).await?,
            Action::MeasurePairs { pairs, runs } => comparison.measure_pairs(pairs, runs).await?,
            Action::MeasureDuet => comparison.measure_duet().await?,
            Action::Stop => return Ok(judge::conclude(&comparison.evidence)),
        }
    }
}

struct Comparison<'a> {
    evidence: Evidence,
    head: &'a mut dyn Revision,
    base: &'a mut dyn Revision,
    surroundings: &'a mut dyn Surroundings,
    has_paired: bool,
    /// The cases that the action at hand is for, if not all.
    cases: Option<Vec<String>>,
}

impl Comparison<'_> {
    fn read_history(&mut self) {
        let records = self.surroundings.history(&self.evidence.head_metrics());
        self.evidence.add_history(records);
    }

    async fn open_base(&mut self) -> Outcome<()> {
        let started = self.surroundings.now();
        match self.base.open().await {
            Ok(counterpart) => self.evidence.base_opened(counterpart),
            Err(failure) => self.base_failed(failure, started)?,
        }
        Ok(())
    }

    async fn measure_head(&mut self, runs: u32) -> Outcome<()> {
        if let Some(head) = self.try_head(runs).await? {
            self.evidence.add_head(head);
        }
        Ok(())
    }

    async fn measure_base(&mut self, runs: u32) -> Outcome<()> {
        if let Some(base) = self.try_base(runs).await? {
            self.evidence.add_base(&base, self.cases.as_deref());
            self.has_paired = true;
        }
        Ok(())
    }

    async fn time_base(&mut self, limit: Duration) -> Outcome<()> {
        let started = self.surroundings.now();
        match self.base.measure(Runs { limit: Some(limit), ..self.runs(1) }).await {
            // On a loaded machine, a short run can end before its timer is heard.
            Ok(measurement) => self.evidence.add_base_pace(measurement.map(|it| it.pace).filter(|pace| *pace <= limit)),
            Err(failure) => self.base_failed(failure, started)?,
        }
        Ok(())
    }

    async fn measure_pairs(&mut self, pairs: u32, runs_each: u32) -> Outcome<()> {
        let (started, runs) = (self.surroundings.now(), pairs * runs_each);
        // The coin makes the two sides alike under any drift, which the statistics rest on.
        let is_head_first = self.surroundings.toss_coin();
        let mut head = if is_head_first { self.try_head(runs).await? } else { None };
        let base_started = self.surroundings.now();
        let base = if is_head_first && head.is_none() { None } else { self.try_base(runs).await? };
        let on_base = self.surroundings.now() - base_started;
        if !is_head_first && base.is_some() {
            head = self.try_head(runs).await?;
        }

        let pace = base.as_ref().filter(|_| head.is_some()).map(|base| base.pace);
        self.evidence.spend(self.surroundings.now() - started, on_base, pace);
        match (base, head) {
            (Some(base), Some(head)) => {
                self.evidence.add_pairs(&base, &head, pairs);
                self.has_paired = true;
                self.surroundings.pair_measured(&|| judge::progress(&self.evidence));
            }
            (None, Some(head)) => self.evidence.add_unpaired_head(head),
            (_, None) => {}
        }
        Ok(())
    }

    async fn measure_duet(&mut self) -> Outcome<()> {
        let started = self.surroundings.now();
        self.evidence.count_runs(2);
        let [mut for_base, mut for_head] = Part::both();
        if self.surroundings.toss_coin() {
            std::mem::swap(&mut for_base, &mut for_head);
        }
        let played = futures_util::join!(self.base.play(for_base), self.head.play(for_head));
        let took = self.surroundings.now() - started;
        match played {
            (Ok(base), Ok(head)) => {
                // Half of what it would have taken with two bases.
                let on_base = took.mul_f64(base.pace.div_duration_f64(head.pace).min(1.0)) / 2;
                self.evidence.spend(took, on_base, Some(on_base));
                self.evidence.add_duet(&base, &head);
                self.surroundings.pair_measured(&|| judge::progress(&self.evidence));
            }
            (Err(failure), _) | (_, Err(failure)) if failure.status == Status::Cancelled => return Err(failure),
            (Err(failure), _) | (_, Err(failure)) => {
                self.evidence.spend(took, took / 2, None);
                self.evidence.duet_failed(&failure);
            }
        }
        Ok(())
    }

    /// Returns `None` for a failure that is set aside.
    async fn try_head(&mut self, runs: u32) -> Outcome<Option<Measurement>> {
        self.evidence.count_runs(runs);
        match self.head.measure(self.runs(runs)).await {
            Err(failure) if failure.status != Status::Cancelled && self.evidence.head_failed(&failure) => Ok(None),
            measured => measured,
        }
    }

    /// Returns `None` for a failure, which is always set aside.
    async fn try_base(&mut self, runs: u32) -> Outcome<Option<Measurement>> {
        let started = self.surroundings.now();
        self.evidence.count_runs(runs);
        match self.base.measure(self.runs(runs)).await {
            Err(failure) => self.base_failed(failure, started).map(|()| None),
            measured => measured,
        }
    }

    /// Notes a failure of the base, unless the whole job was cancelled.
    fn base_failed(&mut self, failure: Box<Failure>, started: Duration) -> Outcome<()> {
        if failure.status == Status::Cancelled {
            return Err(failure);
        }
        self.evidence.base_failed(&failure, self.surroundings.now() - started);
        Ok(())
    }

    fn runs(&self, count: u32) -> Runs {
        Runs { count, limit: None, is_repeat: self.has_paired, cases: self.cases.clone() }
    }
}
