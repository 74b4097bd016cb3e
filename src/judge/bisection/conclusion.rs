//! What a bisection came to.

use serde::Serialize;

use super::{
    Bisection, Next,
    graph::CommitIndex,
    search::{Search, ends_of},
};
use crate::{
    judge::scale::{self, log_ratio},
    model::metric::{Metric, median},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Culprit,
    /// The step is confirmed, across commits that cannot be measured.
    Hidden,
    NoDifference,
    /// The ends differ, and no commit makes much of that.
    Creep,
    Budget,
    /// A commit that the search cannot do without cannot be measured.
    Broken,
    /// No metric that gates is at both ends.
    NoMetric,
    /// There is more to measure, and budget for it.
    Unfinished,
}

/// How two commits differ.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Difference {
    pub from: String,
    pub to: String,
    pub before: f64,
    pub after: f64,
    /// The newer over the older, minus one. Absent for a move from zero.
    pub change: Option<f64>,
    pub pairs: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Skipped {
    pub commit: String,
    pub problem: String,
}

#[derive(Debug, Clone)]
pub struct Conclusion {
    pub ending: Ending,
    /// The culprit, or the commits among which it is, oldest first.
    pub candidates: Vec<String>,
    pub metric: Option<Metric>,
    pub ends: Option<Difference>,
    /// That difference is more than noise.
    pub are_ends_different: bool,
    /// In the fresh runs that confirmed it.
    pub step: Option<Difference>,
    /// The merges that brought the step in, outermost first.
    pub merges: Vec<String>,
    /// The culprit is a merge, and no step was found in its branches.
    pub is_whole_merge: bool,
    /// Other commits are shown to make a part of the change.
    pub has_more: bool,
    /// The budget ended a search that had more to look at, whatever it had found.
    pub is_budget_spent: bool,
    pub skipped: Vec<Skipped>,
    pub runs: u32,
    pub builds: u32,
    pub seconds: f64,
}

impl Conclusion {
    pub fn culprit(&self) -> Option<&str> {
        self.candidates.first().map(String::as_str).filter(|_| self.ending == Ending::Culprit)
    }
}

impl Bisection {
    /// Returns what is known so far.
    pub fn conclude(&self) -> Conclusion {
        let id = |commit: &CommitIndex| self.graph.ids()[*commit].clone();
        let search = self.search.as_ref();
        let finding = search.and_then(Search::finding);
        let is_budget_spent = matches!(self.next, Next::Measure(_)) && self.next_probe().is_none();
        let ending = match (self.next, finding) {
            (Next::Measure(_), _) if !is_budget_spent => Ending::Unfinished,
            (_, Some(([_, _], _))) => Ending::Culprit,
            (_, Some(_)) => Ending::Hidden,
            (Next::Measure(_), None) => Ending::Budget,
            (Next::Stop(ending), None) => ending,
        };
        let candidates = match (finding, ending) {
            (Some((step, _)), _)
                if ending != Ending::Unfinished || !search.is_some_and(Search::has_ended_at_a_merge) =>
            {
                step[1..].to_vec()
            }
            (_, Ending::NoDifference | Ending::Creep) => Vec::new(),
            _ => search.map_or_else(|| self.graph.mainline().split_off(1), Search::suspects),
        };
        let followed = search.map(|it| (&it.readings.metric, &it.readings.ends[..])).or_else(|| self.ends.leader());
        let difference = |edge: [CommitIndex; 2], values| Difference::of(edge.each_ref().map(id), values);
        let step = search.zip(finding).and_then(|(search, (step, _))| {
            Some(difference(ends_of(step), &search.readings.confirmations.get(&ends_of(step))?.values))
        });
        let skipped = |(commit, problem): (_, &String)| Skipped { commit: id(commit), problem: problem.clone() };
        Conclusion {
            ending,
            candidates: candidates.iter().map(id).collect(),
            metric: followed.map(|(metric, _)| metric.clone()),
            ends: followed.map(|(_, values)| difference(self.graph.ends(), values)),
            are_ends_different: search.is_some(),
            step,
            merges: finding.iter().flat_map(|(_, merges)| *merges).map(|[_, merge]| id(merge)).collect(),
            is_whole_merge: search.is_some_and(Search::has_ended_at_a_merge),
            has_more: finding.is_some() && search.is_some_and(Search::has_more),
            is_budget_spent,
            skipped: self.costs.broken.iter().map(skipped).collect(),
            runs: self.costs.runs,
            builds: self.costs.builds,
            seconds: self.costs.seconds(),
        }
    }
}

impl Difference {
    fn of([from, to]: [String; 2], values: &[[f64; 2]]) -> Self {
        let middle = |of: fn(&[f64; 2]) -> f64| median(&values.iter().map(of).collect::<Vec<_>>());
        let (before, mut after) = (middle(|pair| pair[0]), middle(|pair| pair[1]));
        // Pair by pair, the machine's drift cancels.
        if values.len() > 1 && values.iter().flatten().all(|value| *value > 0.0) {
            after = before * middle(|pair| log_ratio(pair[0], pair[1])).exp();
        }
        Self { from, to, before, after, change: scale::change(before, after), pairs: values.len() }
    }
}
