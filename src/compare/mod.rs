//! Takes revisions to a verdict, by doing what [`judge`] says until it says to stop.

use std::time::Duration;

use async_trait::async_trait;

use crate::{
    judge::{self, Action, Counterpart, Evidence, Judgement, Measurement, Policy, Records},
    model::{
        failure::{Failure, Outcome},
        metric::Metric,
        verdict::Status,
    },
};

/// One revision of one benchmark. Whoever made it closes it.
#[async_trait(?Send)]
pub trait Revision {
    /// Gets it ready to be measured.
    async fn open(&mut self) -> Outcome<Counterpart>;

    async fn measure(&mut self, runs: u32) -> Outcome<Measurement>;
}

/// What a comparison takes from the world besides its revisions.
pub trait Surroundings {
    /// Returns the time since any fixed moment.
    fn now(&self) -> Duration;

    fn toss_coin(&mut self) -> bool;

    /// Returns the recorded values of `metrics`, or `None` if there is no history to compare with.
    fn history(&mut self, metrics: &[Metric]) -> Option<Records>;
}

/// What a comparison came to.
pub struct Compared {
    /// An error if the head failed, or the job was cancelled.
    pub judgement: Outcome<Judgement>,
    /// A failure of the base is never the head's fault.
    pub base_failure: Option<Box<Failure>>,
}

/// Measures `head`, and `base` if there is one, as often as the verdict takes.
pub async fn compare(
    policy: Policy,
    head: &mut dyn Revision,
    base: &mut dyn Revision,
    surroundings: &mut dyn Surroundings,
) -> Compared {
    let mut comparison = Comparison { evidence: Evidence::new(policy), head, base, surroundings, base_failure: None };
    let judgement = comparison.run().await;
    Compared { judgement, base_failure: comparison.base_failure }
}

struct Comparison<'a> {
    evidence: Evidence,
    head: &'a mut dyn Revision,
    base: &'a mut dyn Revision,
    surroundings: &'a mut dyn Surroundings,
    base_failure: Option<Box<Failure>>,
}

impl Comparison<'_> {
    async fn run(&mut self) -> Outcome<Judgement> {
        self.head.open().await?;
        loop {
            match judge::next_action(&self.evidence) {
                Action::ReadHistory => {
                    let records = self.surroundings.history(&self.evidence.head_metrics());
                    self.evidence.add_history(records);
                }
                Action::OpenBase => match self.base.open().await {
                    Ok(counterpart) => self.evidence.base_opened(counterpart),
                    Err(failure) => self.base_failed(failure)?,
                },
                Action::MeasureHead { runs } => self.evidence.add_head(self.head.measure(runs).await?),
                Action::MeasureBase { runs } => match self.base.measure(runs).await {
                    Ok(measurement) => self.evidence.add_base(measurement),
                    Err(failure) => self.base_failed(failure)?,
                },
                Action::MeasurePair => self.measure_pair().await?,
                Action::Stop => return Ok(judge::conclude(&self.evidence)),
            }
        }
    }

    async fn measure_pair(&mut self) -> Outcome<()> {
        let started = self.surroundings.now();
        // The coin makes the two sides alike under any drift, which the statistics rest on.
        let early = if self.surroundings.toss_coin() { Some(self.head.measure(1).await?) } else { None };
        let base = match self.base.measure(1).await {
            Ok(base) => base,
            Err(failure) => return self.base_failed(failure),
        };
        let head = match early {
            Some(head) => head,
            None => self.head.measure(1).await?,
        };
        self.evidence.add_pair(base, head, self.surroundings.now() - started);
        Ok(())
    }

    /// Notes a failure of the base, unless the whole job was cancelled.
    fn base_failed(&mut self, failure: Box<Failure>) -> Outcome<()> {
        if failure.status == Status::Cancelled {
            return Err(failure);
        }
        self.base_failure = Some(failure);
        self.evidence.base_failed();
        Ok(())
    }
}
