//! Which commit changed a metric: given the observations so far and what they cost, what to measure next.
//!
//! It confirms that the ends differ, searches for the largest step, and confirms that with fresh runs. The same
//! observations always lead to the same place, so a list of them is all that it takes to go on after a break.

mod conclusion;
mod costs;
mod ends;
mod graph;
mod locate;
mod noise;
mod posterior;
mod readings;
mod search;
mod shift_test;

use serde::{Deserialize, Serialize};

pub use self::{
    conclusion::{Conclusion, Difference, Ending, Skipped},
    graph::{CommitGraph, CommitIndex},
};
use self::{
    costs::Costs,
    ends::{Ends, Finding},
    search::Search,
};
use super::{rules::Rules, runs::Run};
use crate::model::{budget::Budget, metric::Metric};

/// A count keeps the two samples that say whether it repeats.
const MAX_SAMPLES: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Probe {
    /// One run, of a metric that is exact.
    Run(CommitIndex),
    /// One run each of an older commit and a newer one.
    Pair([CommitIndex; 2], Purpose),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    /// Whether the two ends differ.
    Ends,
    /// On which side of the step the newer commit is.
    Search,
    /// How much of the change a stretch holds.
    Weigh,
    /// Whether a suspect differs from its parent.
    Confirm,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub seconds: f64,
    pub runs: u32,
    pub event: Event,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    Built {
        commit: CommitIndex,
        problem: Option<String>,
    },
    Ran {
        commit: CommitIndex,
        run: Run,
    },
    Paired {
        commits: [CommitIndex; 2],
        runs: [Run; 2],
        purpose: Purpose,
    },
    /// One that `is_final` is too costly to try again.
    Failed {
        commit: CommitIndex,
        problem: String,
        is_final: bool,
    },
}

#[derive(Debug, Clone)]
struct Settings {
    rules: Rules,
    is_duet: bool,
    /// No metric that is said to be exact has been seen to vary.
    trusts_exact: bool,
}

#[derive(Debug, Clone, Copy)]
enum Next {
    Measure(Probe),
    Stop(Ending),
}

#[derive(Debug, Clone)]
pub struct Bisection {
    graph: CommitGraph,
    settings: Settings,
    budget: Budget,
    costs: Costs,
    ends: Ends,
    /// Present once the ends are shown to differ.
    search: Option<Search>,
    next: Next,
}

impl Bisection {
    pub fn new(graph: CommitGraph, rules: Rules, is_duet: bool, budget: Budget) -> Self {
        let next = Next::Measure(Probe::Pair(graph.ends(), Purpose::Ends));
        let settings = Settings { rules, is_duet, trusts_exact: true };
        Self { graph, settings, budget, costs: Costs::default(), ends: Ends::default(), search: None, next }
    }

    pub fn graph(&self) -> &CommitGraph {
        &self.graph
    }

    /// Whether the two runs of the next pair are to share one core.
    pub fn is_duet(&self) -> bool {
        self.settings.is_duet
    }

    /// Returns `None` once there is an answer, or no budget.
    pub fn next_probe(&self) -> Option<Probe> {
        let Next::Measure(probe) = self.next else { return None };
        self.costs.allows(self.budget, probe.commits().len() as u32).then_some(probe)
    }

    pub fn is_built(&self, probe: Probe) -> bool {
        probe.commits().iter().all(|commit| self.costs.built.contains(commit))
    }

    /// Returns the label of the only case that needs to be measured, if one is known to do.
    pub fn cases(&self) -> Option<Vec<String>> {
        self.metric().map(Metric::case_label).filter(|label| !label.is_empty()).map(|label| vec![label])
    }

    /// Returns the metric that the search follows, once the ends have chosen it.
    fn metric(&self) -> Option<&Metric> {
        self.search.as_ref().map(|search| &search.readings.metric)
    }

    /// Returns as much of `run` as an observation needs.
    pub fn essentials(&self, mut run: Run) -> Run {
        let is_wanted =
            |metric: &Metric| self.metric().map_or(metric.gate, |it| it.plain_name() == metric.plain_name());
        run.retain(|metric| is_wanted(metric) && metric.value.is_finite());
        run.iter_mut().filter(|metric| metric.samples.len() > MAX_SAMPLES).for_each(|metric| metric.samples.clear());
        run
    }

    pub fn observe(&mut self, observation: &Observation) {
        self.charge(observation);
        match &observation.event {
            Event::Built { commit, problem: Some(problem) } => self.costs.fail(*commit, problem, true),
            Event::Built { commit, problem: None } => {
                self.costs.built.insert(*commit);
                self.costs.last_build_seconds = observation.seconds;
            }
            // The ends may only be in each other's way.
            Event::Failed { .. } if self.settings.is_duet && self.ends.pairs == 0 => self.settings.is_duet = false,
            Event::Failed { commit, problem, is_final } => self.costs.fail(*commit, problem, *is_final),
            Event::Ran { commit, run } => {
                if let Some((value, search)) = self.value_in(*commit, run).zip(self.search.as_mut()) {
                    search.readings.add_value(*commit, value);
                }
            }
            Event::Paired { commits, runs, purpose } => self.add_pair(*commits, runs, *purpose),
        }
        self.next = match self.decide() {
            Next::Measure(probe) if !probe.commits().iter().all(|commit| self.costs.is_usable(*commit)) => {
                Next::Stop(Ending::Broken)
            }
            next => next,
        };
    }

    fn charge(&mut self, Observation { seconds, runs, event }: &Observation) {
        let costs = &mut self.costs;
        costs.runs += runs;
        if matches!(event, Event::Built { .. }) {
            costs.builds += 1;
            costs.build_seconds += seconds;
        } else {
            costs.measurements += 1;
            costs.measurement_seconds += seconds;
            let commits = if matches!(event, Event::Ran { .. }) { 1 } else { 2 };
            costs.runs_at_a_time = costs.runs_at_a_time.max(runs.div_ceil(commits));
        }
    }

    fn add_pair(&mut self, commits: [CommitIndex; 2], runs: &[Run; 2], purpose: Purpose) {
        if self.search.is_none() {
            commits.into_iter().for_each(|commit| self.costs.succeed(commit));
            return self.ends.observe(&runs[0], &runs[1], &self.settings);
        }
        let [Some(older), Some(newer)] = [0, 1].map(|side| self.value_in(commits[side], &runs[side])) else { return };
        let Some(Search { readings, .. }) = &mut self.search else { return };
        if readings.are_unrepeatable(commits, [older, newer]) {
            self.settings.trusts_exact = false;
            return self.start_over();
        }
        if commits == self.graph.ends() {
            readings.ends.push([older, newer]);
        }
        readings.add_pair(commits, [older, newer], purpose == Purpose::Confirm);
    }

    /// Returns the followed metric's value. A run without it has failed.
    fn value_in(&mut self, commit: CommitIndex, run: &[Metric]) -> Option<f64> {
        let readings = &self.search.as_ref()?.readings;
        let found = readings.find(run);
        match found {
            Some(_) => self.costs.succeed(commit),
            None => self.costs.fail(commit, &format!("it does not report `{}`", readings.metric.title()), false),
        }
        found.map(|metric| metric.value)
    }

    fn start_over(&mut self) {
        (self.ends, self.search) = (Ends::default(), None);
    }

    fn decide(&mut self) -> Next {
        if let Some(search) = &mut self.search {
            let without_step = |search: &Search| if search.is_divided { Ending::Creep } else { Ending::NoDifference };
            return search
                .advance(&self.graph, &self.costs)
                .map_or_else(|| Next::Stop(without_step(search)), Next::Measure);
        }
        match self.ends.finding() {
            Finding::Undecided => return Next::Measure(Probe::Pair(self.graph.ends(), Purpose::Ends)),
            Finding::Different(readings) => self.search = Some(Search::new(*readings, &self.graph)),
            // A duet is blind to lost parallelism, so runs in turn have the last word.
            _ if self.settings.is_duet => {
                self.settings.is_duet = false;
                self.start_over();
            }
            Finding::Alike => return Next::Stop(Ending::NoDifference),
            Finding::NoMetric => return Next::Stop(Ending::NoMetric),
        }
        self.decide()
    }
}

impl Probe {
    pub fn commits(&self) -> &[CommitIndex] {
        match self {
            Self::Run(commit) => std::slice::from_ref(commit),
            Self::Pair(commits, _) => commits,
        }
    }
}
