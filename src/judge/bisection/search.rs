//! Finds the largest step in a range: always works on the stretch that changes most, and then enters a guilty merge.

use super::{
    Probe, Purpose,
    costs::Costs,
    graph::{CommitGraph, CommitIndex},
    locate::{self, Move},
    readings::{Edge, Estimate, Readings},
};

/// A step is named only if it makes this share of the whole change. One of three equal steps does.
const MIN_SHARE: f64 = 0.3;

/// A change of less than this share of the whole is not worth a word.
const NEGLIGIBLE_SHARE: f64 = 0.05;

/// Beside a step, a stretch is measured until it is unlikely to hold a second of this share of that.
const SECOND_STEP_SHARE: f64 = 0.5;

/// How many standard errors show that a stretch changes, and how many that it changes less than something else.
const Z_TO_SHOW: f64 = 3.0;
const Z_TO_RULE_OUT: f64 = 2.0;

/// The median of three bears one outlier.
const MIN_PAIRS: usize = 3;

/// Two changes that this many pairs each cannot tell apart count as equal.
const MAX_PAIRS_TO_RANK: usize = 30;

type Line = Vec<CommitIndex>;

#[derive(Debug, Clone)]
pub struct Search {
    pub readings: Readings,
    /// The change that is to be explained: that of the ends, or of the merge that was entered last.
    whole: f64,
    /// The stretches that may hold some of it.
    lines: Vec<Line>,
    /// The largest confirmed step among them, from the commit before it.
    step: Option<Line>,
    /// The guilty merges, outermost first, each after its parent.
    merges: Vec<Edge>,
    /// Some stretch was shown to hold only a part of the change.
    pub is_divided: bool,
    has_other_steps: bool,
}

enum Weight {
    Unknown,
    Slight,
    Known(Estimate),
}

impl Search {
    pub fn new(mut readings: Readings, graph: &CommitGraph) -> Self {
        readings.ends.clone().into_iter().for_each(|values| readings.add_pair(graph.ends(), values, false));
        let whole = readings.estimate(graph.ends()).map_or(0.0, |estimate| estimate.size);
        let lines = vec![graph.mainline()];
        Self { readings, whole, lines, step: None, merges: Vec::new(), is_divided: false, has_other_steps: false }
    }

    /// Draws what follows from the readings, and returns what to measure next, if anything.
    pub fn advance(&mut self, graph: &CommitGraph, costs: &Costs) -> Option<Probe> {
        loop {
            if let Some(probe) = self.advance_in_lines(costs) {
                return Some(probe);
            }
            let merge = self.step.as_deref().filter(|step| step.len() == 2).map(ends_of)?;
            let cleared: Vec<_> = self.merges.iter().chain([&merge]).map(|[parent, _]| *parent).collect();
            let branches = Some(graph.branches(merge[1], &cleared)).filter(|branches| !branches.is_empty())?;
            self.has_other_steps = self.has_more();
            (self.whole, self.lines, self.step) = (self.size(merge), branches, None);
            self.merges.push(merge);
        }
    }

    fn advance_in_lines(&mut self, costs: &Costs) -> Option<Probe> {
        loop {
            if !self.merges.is_empty() {
                self.trim_broken_ends(costs);
            }
            if let Some(edge) =
                self.lines.iter().map(|it| ends_of(it)).find(|it| matches!(self.weigh(*it), Weight::Unknown))
            {
                return Some(self.comparison_of(edge));
            }
            let (index, largest) = self.largest()?;
            let line = &self.lines[index];
            let step = self.step.as_deref().map(ends_of).and_then(|edge| Some((edge, self.readings.estimate(edge)?)));
            if let Some((edge, step)) = step {
                let is_close = (largest.size - step.size).abs() < Z_TO_RULE_OUT * largest.error.hypot(step.error);
                if is_close && largest.pairs.min(step.pairs) < MAX_PAIRS_TO_RANK {
                    return Some(self.comparison_of(if step.pairs < largest.pairs { edge } else { ends_of(line) }));
                }
            }
            if largest.size <= step.map_or(MIN_SHARE * self.whole, |(_, step)| step.size) {
                return None;
            }
            match locate::next_move(line, largest.size, &self.readings, costs) {
                Move::Measure(probe) => return Some(probe),
                Move::Split(place) => self.cut(index, [place, place]),
                Move::Step([older, newer]) => {
                    self.add_step(line[older..=newer].to_vec());
                    self.cut(index, [older, newer]);
                }
            }
        }
    }

    /// A branch may begin or end with commits that do not build.
    fn trim_broken_ends(&mut self, costs: &Costs) {
        for line in &mut self.lines {
            line.truncate(line.iter().rposition(|commit| costs.is_usable(*commit)).map_or(0, |last| last + 1));
            line.drain(..line.iter().position(|commit| costs.is_usable(*commit)).unwrap_or(0));
        }
        self.lines.retain(|line| line.len() > 1);
    }

    fn comparison_of(&self, edge: Edge) -> Probe {
        let lacking = edge.into_iter().find(|commit| self.readings.is_exact && !self.readings.has_value(*commit));
        lacking.map_or(Probe::Pair(edge, Purpose::Weigh), Probe::Run)
    }

    fn weigh(&self, edge: Edge) -> Weight {
        let Some(estimate) = self.readings.estimate(edge).filter(|it| it.pairs >= MIN_PAIRS) else {
            return Weight::Unknown;
        };
        let Estimate { size, error, .. } = estimate;
        let of_note =
            self.step.as_deref().map_or(MIN_SHARE * self.whole, |it| SECOND_STEP_SHARE * self.size(ends_of(it)));
        if size > (Z_TO_SHOW * error).max(NEGLIGIBLE_SHARE * self.whole) {
            Weight::Known(estimate)
        } else if size + Z_TO_RULE_OUT * error <= of_note {
            Weight::Slight
        } else {
            Weight::Unknown
        }
    }

    /// Returns the index of the line that is known to change most.
    fn largest(&self) -> Option<(usize, Estimate)> {
        let known = self.lines.iter().enumerate().filter_map(|(index, line)| match self.weigh(ends_of(line)) {
            Weight::Known(estimate) => Some((index, estimate)),
            _ => None,
        });
        known.max_by(|one, other| one.1.size.total_cmp(&other.1.size))
    }

    fn size(&self, edge: Edge) -> f64 {
        self.readings.estimate(edge).map_or(0.0, |estimate| estimate.size)
    }

    fn add_step(&mut self, step: Line) {
        let size = self.size(ends_of(&step));
        let to_beat = self.step.as_deref().map_or(MIN_SHARE * self.whole, |other| self.size(ends_of(other)));
        self.has_other_steps |= self.step.is_some() || size <= to_beat;
        if size > to_beat {
            self.step = Some(step);
        }
    }

    /// Replaces a line with what lies up to one place, and from another on.
    fn cut(&mut self, index: usize, [older, newer]: [usize; 2]) {
        let line = self.lines.remove(index);
        self.lines.extend([&line[..=older], &line[newer..]].into_iter().filter(|it| it.len() > 1).map(<[_]>::to_vec));
        self.is_divided = true;
    }

    /// Returns the deepest confirmed step from the commit before it on, and the merges that brought it in.
    pub fn finding(&self) -> Option<(&[CommitIndex], &[Edge])> {
        let of_branch = self.step.as_deref().map(|step| (step, &self.merges[..]));
        of_branch.or_else(|| self.merges.split_last().map(|(merge, outer)| (&merge[..], outer)))
    }

    /// Whether the finding is a merge in whose branches no step was found.
    pub fn has_ended_at_a_merge(&self) -> bool {
        self.step.is_none() && !self.merges.is_empty()
    }

    /// Whether some of the change is known to lie outside the finding.
    pub fn has_more(&self) -> bool {
        self.has_other_steps || self.step.is_some() && self.largest().is_some()
    }

    /// Returns the commits that are still under suspicion, oldest first.
    pub fn suspects(&self) -> Vec<CommitIndex> {
        let of_line = |line: &Line| match self.weigh(ends_of(line)) {
            Weight::Known(estimate) => locate::likely_commits(line, estimate.size, &self.readings).to_vec(),
            Weight::Unknown => line[1..].to_vec(),
            Weight::Slight => Vec::new(),
        };
        let mut suspects: Vec<_> = self.lines.iter().flat_map(of_line).collect();
        suspects.sort_unstable();
        suspects
    }
}

pub fn ends_of(line: &[CommitIndex]) -> Edge {
    [line[0], line[line.len() - 1]]
}
