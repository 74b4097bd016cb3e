//! Where in a line of commits one step lies, by Bayes' rule: probabilistic bisection (Horstein, 1963).
//!
//! No reading rules a commit out for good. A wrong one moves probability that later ones move back.

use std::array;

use super::{graph::CommitIndex, readings::Readings};
use crate::model::metric::median;

/// A level is a multiple of the line's whole change over this.
const RESOLUTION: usize = 8;

/// The whole change is only an estimate, so levels go up to one and a half times it.
const LEVELS: usize = RESOLUTION * 3 / 2 + 1;

/// The least by which two levels of one explanation differ.
const MIN_STEP: usize = 2;

/// The degrees of freedom of Student's t for a pair's noise. So few let an outlier count for little.
const FREEDOM: f64 = 4.0;

/// The log likelihood that a level between the ends must gain over one step. Chosen by simulation.
const PLATEAU_EVIDENCE: f64 = 5.0;

/// The median of three bears one outlier.
const MIN_PAIRS_FOR_A_LEVEL: usize = 3;

/// The log likelihood of some pairs at each level.
type Fit = [f64; LEVELS];

/// The pairs of two places in the line.
struct Comparison {
    places: [usize; 2],
    pairs: usize,
    fit: Fit,
}

pub struct Posterior {
    length: usize,
    /// Those with the line's first commit, in order.
    probes: Vec<Comparison>,
    confirmations: Vec<Comparison>,
}

impl Posterior {
    /// `whole` is the change from the first commit of `line` to its last.
    pub fn new(line: &[CommitIndex], whole: f64, readings: &Readings) -> Self {
        let unit = whole / RESOLUTION as f64;
        let scale = readings.noise.deviation.max(unit / 2.0);
        let comparison = |places, sizes: &[f64]| {
            // A commit far beyond either end, as before a partial fix, is on that end's side and no outlier.
            let middle = if sizes.len() < MIN_PAIRS_FOR_A_LEVEL { 0.0 } else { median(sizes) };
            let excess = middle - middle.clamp(-scale, whole + scale);
            let density = |error: f64| -(FREEDOM + 1.0) / 2.0 * ((error / scale).powi(2) / FREEDOM).ln_1p();
            let fit = |level| sizes.iter().map(|size| density(size - excess - unit * level as f64)).sum();
            Comparison { places, pairs: sizes.len(), fit: array::from_fn(fit) }
        };
        let place = |commit| line.binary_search(&commit).ok();
        let probes = readings.paired_with(line[0]);
        let confirmations = readings.confirmations.iter().filter_map(|([older, newer], confirmation)| {
            Some(comparison([place(*older)?, place(*newer)?], &confirmation.test.log_ratios))
        });
        Self {
            length: line.len(),
            probes: probes.filter_map(|(commit, sizes)| Some(comparison([0, place(commit)?], sizes))).collect(),
            confirmations: confirmations.collect(),
        }
    }

    /// Returns, for each place, the probability that the step is at that commit or before it.
    pub fn cumulative(&self) -> Vec<f64> {
        let all = || self.probes.iter().chain(&self.confirmations);
        let mut bounds: Vec<_> = all().flat_map(|it| it.places).chain([0, self.length - 1]).collect();
        bounds.sort_unstable();
        bounds.dedup();
        // No pair tells apart the commits between two bounds. `gain` is over there being no step at all.
        let mut gain = [0.0; LEVELS];
        let of_stretch = |bounds: &[usize]| {
            for Comparison { places, fit, .. } in all().filter(|it| it.places.contains(&bounds[0])) {
                let sign = if places[0] == bounds[0] { 1.0 } else { -1.0 };
                gain = array::from_fn(|level| gain[level] + sign * (fit[level] - fit[0]));
            }
            let best = max(&gain[MIN_STEP..]);
            best + gain[MIN_STEP..].iter().map(|gain| (gain - best).exp()).sum::<f64>().ln()
        };
        let logs: Vec<_> = bounds.windows(2).map(of_stretch).collect();

        let (best, mut total, mut cumulative) = (max(&logs), 0.0, vec![0.0]);
        for (bounds, log) in bounds.windows(2).zip(&logs) {
            for _ in bounds[0]..bounds[1] {
                total += (log - best).exp();
                cumulative.push(total);
            }
        }
        cumulative.into_iter().map(|sum| sum / total).collect()
    }

    /// Returns a place whose level lies between the two ends', which shows that there is more than one step.
    pub fn plateau(&self) -> Option<usize> {
        let mut sums = vec![[0.0; LEVELS]];
        for probe in &self.probes {
            let before = sums[sums.len() - 1];
            sums.push(array::from_fn(|level| before[level] + probe.fit[level]));
        }
        let count = self.probes.len();
        let rest: Vec<Fit> = sums.iter().map(|sum| array::from_fn(|level| sums[count][level] - sum[level])).collect();
        let one_step: Vec<_> = (0..count).map(|at| sums[at][0] + max(&rest[at][MIN_STEP..])).collect();

        let (mut to_beat, mut best) = (max(&one_step) + PLATEAU_EVIDENCE, None);
        for level in MIN_STEP..RESOLUTION {
            let lead = |start: usize| sums[start][0] - sums[start][level];
            let mut start = 0;
            for end in 1..count {
                if lead(end - 1) > lead(start) {
                    start = end - 1;
                }
                let two_steps = lead(start) + sums[end][level] + max(&rest[end][level + MIN_STEP..]);
                if two_steps > to_beat {
                    (to_beat, best) = (two_steps, Some(&self.probes[start..end]));
                }
            }
        }
        let plateau = best.filter(|it| it.iter().map(|probe| probe.pairs).sum::<usize>() >= MIN_PAIRS_FOR_A_LEVEL)?;
        plateau.iter().max_by_key(|probe| probe.pairs).map(|probe| probe.places[1])
    }

    /// Returns how many pairs were spent on the line's last commit, on the others, and on confirming any but `suspect`.
    pub fn pairs(&self, suspect: [usize; 2]) -> [usize; 3] {
        let (last, inner) = self.probes.iter().partition(|probe| probe.places[1] == self.length - 1);
        let others = self.confirmations.iter().filter(|it| it.places != suspect).collect();
        [last, inner, others].map(|group: Vec<&Comparison>| group.iter().map(|it| it.pairs).sum())
    }
}

fn max(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}
