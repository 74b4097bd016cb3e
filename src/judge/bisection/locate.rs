//! The next move towards the step in one line of commits whose ends differ.

use super::{Probe, Purpose, costs::Costs, graph::CommitIndex, posterior::Posterior, readings::Readings};

/// From this probability on, a suspect is paired with its parent, which tells more than halving does (Burnashev, 1976).
const SUSPICION: f64 = 0.7;

/// The line's ends get one pair for this many inside it, so that a lucky first estimate of its change does not last.
const PROBES_PER_PAIR_OF_ENDS: usize = 8;

pub enum Move {
    Measure(Probe),
    /// Both sides of this place are to be weighed, each as a line of its own.
    Split(usize),
    /// A step is confirmed between these places, and no commit between them can be measured.
    Step([usize; 2]),
}

/// `whole` is the change from the first commit of `line` to its last.
pub fn next_move(line: &[CommitIndex], whole: f64, readings: &Readings, costs: &Costs) -> Move {
    let usable: Vec<_> = (0..line.len()).filter(|place| costs.is_usable(line[*place])).collect();
    let neighbours = || usable.windows(2).map(|pair| [pair[0], pair[1]]);
    let edge = |places: [usize; 2]| places.map(|place| line[place]);
    let pair = |places, purpose| Move::Measure(Probe::Pair(edge(places), purpose));
    if let Some(places) = neighbours().find(|places| readings.is_confirmed(edge(*places))) {
        return Move::Step(places);
    }
    let ends = [0, line.len() - 1];
    if readings.is_exact {
        return match costs.best_probe(line, |place| place as f64 / ends[1] as f64) {
            Some(middle) if readings.has_value(line[middle]) => Move::Split(middle),
            Some(middle) => Move::Measure(Probe::Run(line[middle])),
            None => pair(ends, Purpose::Confirm),
        };
    }

    let posterior = Posterior::new(line, whole, readings);
    if let Some(place) = posterior.plateau().filter(|place| costs.is_usable(line[*place])) {
        return Move::Split(place);
    }
    let cumulative = posterior.cumulative();
    let probability = |[older, newer]: [usize; 2]| cumulative[newer] - cumulative[older];
    let suspect = neighbours().max_by(|one, other| probability(*one).total_cmp(&probability(*other))).unwrap_or(ends);
    let [of_ends, inside, on_other_suspects] = posterior.pairs(suspect);
    // In a creep every suspect is cleared in turn, and only pairs with the first commit can show why.
    let is_due = probability(suspect) >= SUSPICION && on_other_suspects <= inside;
    match costs.best_probe(line, |place| cumulative[place]).filter(|_| !is_due) {
        None => pair(suspect, Purpose::Confirm),
        Some(_) if inside > PROBES_PER_PAIR_OF_ENDS * of_ends => pair(ends, Purpose::Weigh),
        Some(place) => pair([0, place], Purpose::Search),
    }
}

/// Returns the commits of `line` that hold its step with a probability of 95%.
pub fn likely_commits<'a>(line: &'a [CommitIndex], whole: f64, readings: &Readings) -> &'a [CommitIndex] {
    if readings.is_exact {
        return &line[1..];
    }
    let cumulative = Posterior::new(line, whole, readings).cumulative();
    &line[cumulative.partition_point(|share| *share < 0.025)..=cumulative.partition_point(|share| *share < 0.975)]
}
