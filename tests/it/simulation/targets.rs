//! Holds simulated rates to their targets.

use super::machine::{Machine, Noise};

pub fn trials(quick: usize) -> usize {
    quick * std::env::var("BENCH_TRIALS_FACTOR").map_or(1, |factor| factor.parse().unwrap())
}

/// The percentage of trials in which `happens`.
pub fn rate(quick: usize, mut happens: impl FnMut() -> bool) -> f64 {
    let trials = trials(quick);
    100.0 * (0..trials).filter(|_| happens()).count() as f64 / trials as f64
}

/// Prints each figure beside its target, and fails at the end with all that missed.
#[derive(Default)]
pub struct Targets {
    case: String,
    lines: Vec<String>,
    missed: usize,
}

impl Targets {
    pub fn case(&mut self, noise: Noise, cv: f64) -> Machine {
        self.case = format!("{noise:?} {:.0}%", cv * 100.0);
        Machine::new(noise, cv)
    }

    pub fn name_case(&mut self, name: &str) {
        name.clone_into(&mut self.case);
    }

    pub fn at_most(&mut self, what: &str, figure: f64, most: f64) {
        self.note(what, figure, figure <= most, format!("at most {most}"));
    }

    pub fn at_least(&mut self, what: &str, figure: f64, least: f64) {
        self.note(what, figure, figure >= least, format!("at least {least}"));
    }

    fn note(&mut self, what: &str, figure: f64, is_met: bool, target: String) {
        self.missed += usize::from(!is_met);
        self.lines.push(format!(
            "{:18}{what:58}{figure:7.2}  {target}{}",
            self.case,
            if is_met { "" } else { ": MISSED" }
        ));
    }

    pub fn finish(self) {
        println!("{}", self.lines.join("\n"));
        assert_eq!(self.missed, 0, "some targets were missed");
    }
}
