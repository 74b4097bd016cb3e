//! Takes a range of commits to its culprit, by measuring what a [`Bisection`] asks for until it asks for nothing.

use std::{collections::HashSet, time::Duration};

use super::Revision;
use crate::{
    judge::{
        Measurement, Run,
        bisection::{Bisection, CommitIndex, Event, Observation, Probe, Purpose},
    },
    model::{
        failure::{Failure, Outcome},
        metric::Metric,
        text,
        verdict::Status,
    },
    run::{Runs, duet::Part},
};

/// What a bisection takes from the world besides its revisions.
pub trait Surroundings {
    /// Returns the time since any fixed moment.
    fn now(&self) -> Duration;

    fn toss_coin(&mut self) -> bool;

    /// Is called with each observation, once `bisection` has taken it in.
    fn observed(&mut self, observation: &Observation, bisection: &Bisection) -> Outcome<()>;
}

/// `revisions` has one for each commit of the graph. Each is opened when it is first needed, and at most once.
///
/// It fails if the job is cancelled, or an outside service fails: neither says anything of a commit.
pub async fn bisect(
    bisection: &mut Bisection,
    revisions: &mut [impl Revision],
    surroundings: &mut dyn Surroundings,
) -> Outcome<()> {
    let mut opened = HashSet::new();
    while let Some(probe) = bisection.next_probe() {
        let started = surroundings.now();
        let mut prober = Prober { bisection, revisions, runs: 0 };
        let event = match (probe.commits().iter().find(|commit| opened.insert(**commit)), probe) {
            (Some(commit), _) => prober.build(*commit).await,
            (None, Probe::Run(commit)) => prober.run(commit).await,
            (None, Probe::Pair(commits, purpose)) => prober.pair(commits, purpose, surroundings.toss_coin()).await,
        }?;
        let observation =
            Observation { seconds: (surroundings.now() - started).as_secs_f64(), runs: prober.runs, event };
        bisection.observe(&observation);
        surroundings.observed(&observation, bisection)?;
    }
    Ok(())
}

struct Prober<'a, R> {
    bisection: &'a Bisection,
    revisions: &'a mut [R],
    runs: u32,
}

impl<R: Revision> Prober<'_, R> {
    async fn build(&mut self, commit: CommitIndex) -> Outcome<Event> {
        let failure = self.revisions[commit].open().await.err().map(of_the_commit).transpose()?;
        Ok(Event::Built { commit, problem: failure.map(|failure| failure.summary()) })
    }

    async fn run(&mut self, commit: CommitIndex) -> Outcome<Event> {
        match self.measure(commit).await {
            Ok(run) => Ok(Event::Ran { commit, run }),
            Err(failure) => failed(commit, failure),
        }
    }

    /// The coin makes the two commits alike under any drift, which the statistics rest on.
    async fn pair(&mut self, commits: [CommitIndex; 2], purpose: Purpose, is_newer_first: bool) -> Outcome<Event> {
        let [first, second] = if is_newer_first { [commits[1], commits[0]] } else { commits };
        let measured = if self.bisection.is_duet() {
            self.play([first, second]).await?
        } else {
            match self.measure(first).await {
                Ok(run) => (Ok(run), self.measure(second).await),
                Err(failure) => return failed(first, failure),
            }
        };
        let mut runs = match measured {
            (Ok(one), Ok(other)) => [one, other],
            (Err(failure), _) => return failed(first, failure),
            (_, Err(failure)) => return failed(second, failure),
        };
        runs.rotate_left(usize::from(is_newer_first));
        Ok(Event::Paired { commits, runs, purpose })
    }

    async fn measure(&mut self, commit: CommitIndex) -> Outcome<Run> {
        self.runs += 1;
        let runs = Runs { count: 1, limit: None, is_repeat: true, cases: self.bisection.cases() };
        let measurement = self.revisions[commit].measure(runs).await?;
        self.essentials(measurement.unwrap_or_default())
    }

    async fn play(&mut self, commits: [CommitIndex; 2]) -> Outcome<(Outcome<Run>, Outcome<Run>)> {
        self.runs += 2;
        let [one, other] = self.revisions.get_disjoint_mut(commits).map_err(anyhow::Error::from)?;
        let [leader, follower] = Part::both();
        let (one, other) = futures_util::join!(one.play(leader), other.play(follower));
        Ok((one.and_then(|it| self.essentials(it)), other.and_then(|it| self.essentials(it))))
    }

    fn essentials(&mut self, measurement: Measurement) -> Outcome<Run> {
        self.runs += measurement.recounts;
        let run = measurement.runs.into_iter().next().unwrap_or_default();
        let titles: Vec<_> = run.iter().map(Metric::title).collect();
        Some(self.bisection.essentials(run)).filter(|run| !run.is_empty()).ok_or_else(|| {
            let others = if titles.is_empty() { String::new() } else { format!(", only {}", text::first_few(&titles)) };
            Failure::new(Status::Invalid, format!("it does not report the metric to follow{others}"))
        })
    }
}

fn failed(commit: CommitIndex, failure: Box<Failure>) -> Outcome<Event> {
    let failure = of_the_commit(failure)?;
    Ok(Event::Failed { commit, problem: failure.summary(), is_final: failure.status == Status::TimedOut })
}

/// Returns `failure` as an error unless a commit is to blame for it.
fn of_the_commit(failure: Box<Failure>) -> Outcome<Box<Failure>> {
    if failure.status == Status::Cancelled || failure.is_service_error { Err(failure) } else { Ok(failure) }
}
