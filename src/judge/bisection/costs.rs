//! What a bisection has spent, and which commits it can use.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::graph::CommitIndex;
use crate::model::budget::Budget;

/// A commit is given up once it has failed this often in a row.
const MAX_FAILURES_IN_A_ROW: usize = 2;

/// A build is expected to serve this many measurements. Our choice.
const MEASUREMENTS_PER_BUILD: f64 = 4.0;

/// However quick a build is, it takes disk, so it counts as at least this share of a measurement.
const MIN_BUILD_COST: f64 = 0.1;

/// The chance that a commit builds between two that do not. Our choice.
const CHANCE_AMONG_BROKEN: f64 = 0.1;

#[derive(Debug, Clone, Default)]
pub struct Costs {
    pub runs: u32,
    pub builds: u32,
    pub build_seconds: f64,
    /// The latest that succeeded says most of the next, since the first also fills the caches.
    pub last_build_seconds: f64,
    pub measurements: u32,
    pub measurement_seconds: f64,
    /// The most runs that measuring one commit once has taken. A count of instructions takes several.
    pub runs_at_a_time: u32,
    pub built: HashSet<CommitIndex>,
    /// The commits that were given up, each with the reason.
    pub broken: BTreeMap<CommitIndex, String>,
    failures_in_a_row: HashMap<CommitIndex, usize>,
}

impl Costs {
    pub fn seconds(&self) -> f64 {
        self.build_seconds + self.measurement_seconds
    }

    pub fn allows(&self, budget: Budget, commits: u32) -> bool {
        match budget {
            Budget::Time(time) => self.seconds() < time.0.as_secs_f64(),
            Budget::Runs(runs) => self.runs + commits * self.runs_at_a_time.max(1) <= runs,
        }
    }

    pub fn succeed(&mut self, commit: CommitIndex) {
        self.failures_in_a_row.remove(&commit);
    }

    pub fn fail(&mut self, commit: CommitIndex, problem: &str, is_final: bool) {
        let failures = self.failures_in_a_row.entry(commit).or_default();
        *failures += 1;
        if is_final || *failures >= MAX_FAILURES_IN_A_ROW {
            self.broken.insert(commit, problem.to_owned());
        }
    }

    pub fn is_usable(&self, commit: CommitIndex) -> bool {
        !self.broken.contains_key(&commit)
    }

    /// Returns the place inside `line` that tells most for its cost. `share` is the probability of a step up to a place.
    pub fn best_probe(&self, line: &[CommitIndex], share: impl Fn(usize) -> f64) -> Option<usize> {
        let measurement = (self.measurement_seconds / f64::from(self.measurements.max(1))).max(f64::EPSILON);
        let build = (self.last_build_seconds / measurement / MEASUREMENTS_PER_BUILD).max(MIN_BUILD_COST);
        let is_tried = |place: &usize| self.built.contains(&line[*place]) || !self.is_usable(line[*place]);
        let tried: Vec<_> = (0..line.len()).filter(|place| *place == 0 || is_tried(place)).collect();
        let worth = |place: usize| {
            let information = share(place) * (1.0 - share(place));
            if self.built.contains(&line[place]) {
                return information;
            }
            // Broken commits come in stretches, so the nearer to one and the further from a sound one, the worse the odds.
            let after = tried.partition_point(|other| *other < place);
            let neighbours = tried[after.saturating_sub(1)..].iter().take(2);
            let weights = neighbours.map(|other| (self.is_usable(line[*other]), 1.0 / other.abs_diff(place) as f64));
            let (sound, all) = weights.fold((0.0, 0.0), |(sound, all), (is_sound, weight)| {
                (sound + if is_sound { weight } else { weight * CHANCE_AMONG_BROKEN }, all + weight)
            });
            information * (sound / all) / (1.0 + build)
        };
        let usable = (1..line.len() - 1).filter(|place| self.is_usable(line[*place]));
        usable.map(|place| (worth(place), place)).max_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, at)| at)
    }
}
