//! What would turn an `inconclusive` into a verdict.

use std::fmt;

use super::text::count;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct WaysOut {
    /// Of both sides together, if any likely number would do.
    pub more_runs: Option<usize>,
    pub pairs: bool,
    pub duet: bool,
    /// One that this machine can resolve within the same budget, as a fraction.
    pub threshold: Option<f64>,
}

impl fmt::Display for WaysOut {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ways = [
            self.more_runs.map(|runs| format!("a `budget` for about {}", count(runs, "more run"))),
            self.pairs.then(|| "`compare: paired`".to_owned()),
            self.duet.then(|| "`compare: duet`".to_owned()),
            self.threshold.map(|fraction| format!("a `threshold` of {:.0}%", fraction * 100.0)),
        ];
        match &ways.into_iter().flatten().collect::<Vec<_>>()[..] {
            [] => write!(out, "a longer run or a quieter machine may settle it"),
            [only] => write!(out, "{only} would settle it"),
            [others @ .., last] => write!(out, "{} or {last} would settle it", others.join(", ")),
        }
    }
}
