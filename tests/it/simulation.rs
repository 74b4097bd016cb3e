//! How often the verdicts err, on seeded noise of five kinds.
//!
//! `BENCH_TRIALS=10000 cargo test --test it simulation -- --nocapture` prints the figures in `docs/verdicts.md`.

use bench_action::{
    judge::{self, Duel, MOST_PAIRS, RECORDS_USED, Rules, Threshold},
    model::{
        metric::{Better, Metric},
        verdict::Verdict,
    },
};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Gaussian,
    Lognormal,
    /// Gaussian, and one run in twenty takes 1.2 to 2 times as long.
    Outliers,
    /// Three runs in ten are in a slow mode, which makes nine tenths of the variance.
    Bimodal,
    /// Four fifths of the variance carries over from run to run.
    Drift,
}

const KINDS: [Kind; 5] = [Kind::Gaussian, Kind::Lognormal, Kind::Outliers, Kind::Bimodal, Kind::Drift];

/// A machine whose runs take about one second.
struct Machine {
    kind: Kind,
    cv: f64,
    drift: f64,
    state: u64,
}

impl Machine {
    fn new(kind: Kind, cv: f64) -> Self {
        let mut machine = Self { kind, cv, drift: 0.0, state: cv.to_bits() ^ kind as u64 };
        machine.rest();
        machine
    }

    /// SplitMix64, spelled out so that no release of a crate changes what the seeds give.
    fn uniform(&mut self) -> f64 {
        self.state = self.state.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let bits = (self.state ^ (self.state >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((bits ^ (bits >> 31)) >> 11) as f64 / (1u64 << 53) as f64
    }

    fn normal(&mut self) -> f64 {
        (-2.0 * (1.0 - self.uniform()).ln()).sqrt() * (std::f64::consts::TAU * self.uniform()).cos()
    }

    /// Lets enough time pass that the next run owes nothing to the last.
    fn rest(&mut self) {
        self.drift = self.normal();
    }

    fn run(&mut self) -> f64 {
        let (cv, normal) = (self.cv, self.normal());
        match self.kind {
            Kind::Gaussian => 1.0 + cv * normal,
            Kind::Lognormal => (cv * normal).exp(),
            Kind::Outliers => {
                (1.0 + cv * normal) * if self.uniform() < 0.05 { 1.2 + 0.8 * self.uniform() } else { 1.0 }
            }
            Kind::Bimodal => {
                let mode = (f64::from(self.uniform() < 0.3) - 0.3) / 0.21_f64.sqrt();
                1.0 + cv * (0.9_f64.sqrt() * mode + 0.1_f64.sqrt() * normal)
            }
            Kind::Drift => {
                self.drift = 0.9 * self.drift + 0.19_f64.sqrt() * self.normal();
                1.0 + cv * (0.8_f64.sqrt() * self.drift + 0.2_f64.sqrt() * normal)
            }
        }
    }

    /// Runs pairs until each of `metrics` is decided. Gives the gravest verdict and the number of pairs.
    fn pairs(&mut self, slowdown: f64, threshold: Threshold, metrics: usize) -> (Verdict, usize) {
        let mut duels = vec![(Duel::new(Better::Lower, threshold), 0.0); metrics];
        duels.iter_mut().for_each(|(_, drift)| *drift = self.normal());
        for pairs in 1..=MOST_PAIRS {
            let base_first = self.uniform() < 0.5;
            for (duel, drift) in &mut duels {
                self.drift = *drift;
                let (first, second) = (self.run(), self.run());
                let (base, head) = if base_first { (first, second) } else { (second, first) };
                duel.push(base, head * (1.0 + slowdown));
                *drift = self.drift;
            }
            if pairs == MOST_PAIRS || duels.iter().all(|(duel, _)| duel.verdict(metrics).is_some()) {
                let verdicts = duels.iter().map(|(duel, _)| duel.verdict(metrics).unwrap_or(Verdict::Inconclusive));
                return (verdicts.max().unwrap(), pairs);
            }
        }
        unreachable!()
    }

    /// A history that ends at a level of one. Two steps of 10 to 30% lie at least five runs back, if it is that long.
    /// Each run is on another machine of a fleet whose speeds differ by `spread`.
    fn history(&mut self, runs: usize, spread: f64) -> Vec<f64> {
        self.rest();
        let mut past: Vec<f64> = (0..runs).map(|_| self.run() * (1.0 + spread * self.normal())).collect();
        for _ in 0..2 {
            let at = (self.uniform() * runs.saturating_sub(4) as f64) as usize;
            let step = (1.1 + 0.2 * self.uniform()).powi(if self.uniform() < 0.5 { 1 } else { -1 });
            past[..at].iter_mut().for_each(|value| *value *= step);
        }
        past
    }

    /// One run against `past`, and two more if that is suspect.
    fn against(&mut self, past: Vec<f64>, slowdown: f64, spread: f64) -> Verdict {
        let (past, speed) = ([past], (1.0 + slowdown) * (1.0 + spread * self.normal()));
        let first = self.run() * speed;
        match verdict(Rules::screen, &[first], &past) {
            Verdict::Suspect => verdict(Rules::confirm, &[first, self.run() * speed, self.run() * speed], &past),
            other => other,
        }
    }
}

fn verdict(judge: fn(&Rules, &mut [Metric], &[Vec<f64>]), values: &[f64], past: &[Vec<f64>]) -> Verdict {
    let run = |&value: &f64| vec![Metric { value, better: Some(Better::Lower), gate: true, ..Metric::default() }];
    let mut metrics = judge::merge(&values.iter().map(run).collect::<Vec<_>>());
    judge(&Rules::default(), &mut metrics, past);
    metrics[0].verdict.unwrap()
}

fn trials(quick: usize) -> usize {
    std::env::var("BENCH_TRIALS").map_or(quick, |trials| trials.parse().unwrap())
}

/// The percentage of trials in which `happens`.
fn rate(quick: usize, mut happens: impl FnMut() -> bool) -> f64 {
    let trials = trials(quick);
    100.0 * (0..trials).filter(|_| happens()).count() as f64 / trials as f64
}

/// Percentages of paired comparisons, and their mean length.
struct Tally {
    regressed: f64,
    unchanged: f64,
    pairs: f64,
}

fn paired(kind: Kind, cv: f64, slowdown: f64, threshold: &str, metrics: usize) -> Tally {
    let (mut machine, threshold) = (Machine::new(kind, cv), threshold.parse().unwrap());
    let trials = trials(3000) / metrics.min(10);
    let outcomes: Vec<_> = (0..trials).map(|_| machine.pairs(slowdown, threshold, metrics)).collect();
    let share = |verdict| 100.0 * outcomes.iter().filter(|outcome| outcome.0 == verdict).count() as f64 / trials as f64;
    let pairs = outcomes.iter().map(|outcome| outcome.1).sum::<usize>() as f64 / trials as f64;
    Tally { regressed: share(Verdict::Regressed), unchanged: share(Verdict::Unchanged), pairs }
}

/// Prints each figure beside its target, and fails at the end with all that missed.
#[derive(Default)]
struct Targets {
    case: String,
    lines: Vec<String>,
    missed: usize,
}

impl Targets {
    fn case(&mut self, kind: Kind, cv: f64) -> Machine {
        self.case = format!("{kind:?} {:.0}%", cv * 100.0);
        Machine::new(kind, cv)
    }

    fn at_most(&mut self, what: &str, figure: f64, most: f64) {
        self.note(what, figure, figure <= most, format!("at most {most}"));
    }

    fn at_least(&mut self, what: &str, figure: f64, least: f64) {
        self.note(what, figure, figure >= least, format!("at least {least}"));
    }

    fn note(&mut self, what: &str, figure: f64, is_met: bool, target: String) {
        self.missed += usize::from(!is_met);
        self.lines.push(format!(
            "{:14}{what:44}{figure:7.2}  {target}{}",
            self.case,
            if is_met { "" } else { ": MISSED" }
        ));
    }

    fn finish(self) {
        println!("{}", self.lines.join("\n"));
        assert_eq!(self.missed, 0, "some targets were missed");
    }
}

#[test]
fn pairs_on_a_quiet_machine_are_right_and_few() {
    let mut targets = Targets::default();
    for (cv, least_unchanged, most_pairs) in [(0.01, 99.0, 10.0), (0.03, 85.0, 18.0)] {
        for kind in KINDS {
            targets.case(kind, cv);
            let (same, slower) = (paired(kind, cv, 0.0, "5%", 1), paired(kind, cv, 0.1, "5%", 1));
            targets.at_most("no change: regressed", same.regressed, 0.3);
            targets.at_least("no change: unchanged", same.unchanged, least_unchanged);
            targets.at_most("no change: pairs", same.pairs, most_pairs);
            targets.at_least("10% slower: regressed", slower.regressed, 99.0);
            targets.at_most("10% slower: pairs", slower.pairs, 10.0);
        }
    }
    targets.finish();
}

#[test]
fn pairs_on_a_noisy_machine_rarely_cry_wolf() {
    let mut targets = Targets::default();
    for kind in KINDS {
        targets.case(kind, 0.1);
        targets.at_most("no change: regressed", paired(kind, 0.1, 0.0, "5%", 1).regressed, 2.0);
        let least = if kind == Kind::Outliers { 52.0 } else { 70.0 };
        targets.at_least("10% slower: regressed", paired(kind, 0.1, 0.1, "5%", 1).regressed, least);
    }
    targets.finish();
}

#[test]
fn twenty_metrics_raise_no_more_false_alarms_than_one() {
    let mut targets = Targets::default();
    for (kind, cv) in KINDS.into_iter().flat_map(|kind| [0.01, 0.03, 0.1].map(|cv| (kind, cv))) {
        targets.case(kind, cv);
        targets.at_most("no change in 20 metrics: regressed", paired(kind, cv, 0.0, "5%", 20).regressed, 2.0);
    }
    targets.finish();
}

#[test]
fn pairs_see_a_small_change_under_a_tight_threshold() {
    let mut targets = Targets::default();
    for kind in KINDS {
        targets.case(kind, 0.03);
        let slower = paired(kind, 0.03, 0.05, "2%", 1);
        targets.at_least("5% slower at a 2% threshold: regressed", slower.regressed, 89.0);
        targets.at_most("5% slower at a 2% threshold: pairs", slower.pairs, 15.0);
    }
    targets.finish();
}

#[test]
fn a_change_the_size_of_the_threshold_is_rarely_called_unchanged() {
    let mut targets = Targets::default();
    for (kind, cv) in KINDS.into_iter().flat_map(|kind| [0.01, 0.03, 0.1].map(|cv| (kind, cv))) {
        targets.case(kind, cv);
        targets.at_most("5% slower: unchanged", paired(kind, cv, 0.05, "5%", 1).unchanged, 3.5);
    }
    targets.finish();
}

#[test]
fn history_confirmed_by_pairs_almost_never_cries_wolf() {
    let mut targets = Targets::default();
    let regressed = |machine: &mut Machine, slowdown: f64| {
        let past = [machine.history(RECORDS_USED, 0.0)];
        verdict(Rules::screen, &[machine.run() * (1.0 + slowdown)], &past) == Verdict::Suspect
            && machine.pairs(slowdown, Threshold::default(), 1).0 == Verdict::Regressed
    };
    for (kind, cv) in KINDS.into_iter().flat_map(|kind| [0.01, 0.03, 0.1].map(|cv| (kind, cv))) {
        let machine = &mut targets.case(kind, cv);
        targets.at_most("screened, no change: regressed", rate(1000, || regressed(machine, 0.0)), 0.2);
        if cv == 0.01 {
            targets.at_least("screened, 10% slower: regressed", rate(500, || regressed(machine, 0.1)), 95.0);
        }
    }
    targets.finish();
}

#[test]
fn history_alone_catches_large_changes_on_one_machine_or_a_fleet() {
    let mut targets = Targets::default();
    for (fleet, spread, slowdown) in [("one machine", 0.0, 0.2), ("a fleet", 0.03, 0.3)] {
        for kind in KINDS {
            let machine = &mut targets.case(kind, 0.03);
            let mut regressed = |slowdown| {
                let past = machine.history(RECORDS_USED, spread);
                machine.against(past, slowdown, spread) == Verdict::Regressed
            };
            targets.at_most(&format!("{fleet}, no change: regressed"), rate(2000, || regressed(0.0)), 1.0);
            let what = format!("{fleet}, {:.0}% slower: regressed", slowdown * 100.0);
            targets.at_least(&what, rate(500, || regressed(slowdown)), 90.0);
        }
    }
    targets.finish();
}

#[test]
fn a_short_history_stays_careful_and_still_catches_a_gross_change() {
    let mut targets = Targets::default();
    for (kind, runs) in KINDS.into_iter().flat_map(|kind| [1, 3, 8, 20].map(|runs| (kind, runs))) {
        let machine = &mut targets.case(kind, 0.03);
        let mut regressed = |slowdown| {
            let past = machine.history(runs, 0.0);
            machine.against(past, slowdown, 0.0) == Verdict::Regressed
        };
        targets.at_most(&format!("{runs} records, no change: regressed"), rate(2000, || regressed(0.0)), 1.0);
        targets.at_least(&format!("{runs} records, twice as slow: regressed"), rate(500, || regressed(1.0)), 90.0);
    }
    targets.finish();
}

#[test]
fn a_step_that_just_landed_on_the_base_is_not_blamed_on_the_next_change() {
    let mut targets = Targets::default();
    for (kind, step) in KINDS.into_iter().flat_map(|kind| [0.1, 0.3].map(|step| (kind, step))) {
        let machine = &mut targets.case(kind, 0.03);
        let blamed = rate(1000, || {
            let mut past = machine.history(RECORDS_USED - 1, 0.0);
            past.push(machine.run() * (1.0 + step));
            machine.against(past, step, 0.0) == Verdict::Regressed
        });
        targets.at_most(&format!("after a {:.0}% step: regressed", step * 100.0), blamed, 1.0);
    }
    targets.finish();
}

#[test]
fn steps_are_found_where_they_are_and_rarely_elsewhere() {
    let series = trials(600) / 10;
    let (mut right, mut found, mut alarmed) = (0, 0, 0);
    for (kind, cv) in KINDS.into_iter().flat_map(|kind| [0.01, 0.03].map(|cv| (kind, cv))) {
        let mut machine = Machine::new(kind, cv);
        for _ in 0..series {
            let flat: Vec<f64> = (0..200).map(|_| machine.run()).collect();
            alarmed += usize::from(!judge::steps(&flat, Threshold::default()).is_empty());

            let mut values: Vec<f64> = (0..200).map(|_| machine.run()).collect();
            let planted = [20, 110].map(|earliest| earliest + (machine.uniform() * 70.0) as usize);
            for at in planted {
                let step = if machine.uniform() < 0.5 { 1.1 } else { 1.0 / 1.1 };
                values[at..].iter_mut().for_each(|value| *value *= step);
            }
            let steps = judge::steps(&values, Threshold::default());
            found += steps.len();
            right += planted.iter().filter(|at| steps.iter().any(|step| step.at.abs_diff(**at) <= 5)).count();
        }
    }
    let mut targets = Targets::default();
    targets.at_least("two 10% steps: F1", 2.0 * right as f64 / (found + 2 * 10 * series) as f64, 0.97);
    targets.at_most("flat series alarmed", 100.0 * alarmed as f64 / (10 * series) as f64, 7.0);
    targets.finish();
}
