//! `compare: paired`

use bench_action::{judge::Compare, model::verdict::Verdict};

use super::{
    machine::{Machine, NOISES, Noise},
    targets::{Targets, trials},
    trial::Trial,
};

/// Percentages of paired comparisons, and their mean length.
struct Tally {
    regressed: f64,
    unchanged: f64,
    pairs: f64,
}

fn paired(noise: Noise, cv: f64, slowdown: f64, threshold: &str, metrics: usize) -> Tally {
    let trial = Trial { slowdown, threshold: threshold.parse().unwrap(), metrics, ..Trial::of(Compare::Paired) };
    let (mut machine, trials) = (Machine::new(noise, cv), trials(1000) / metrics.min(10));
    let outcomes: Vec<_> = (0..trials).map(|_| trial.run(&mut machine)).collect();
    let share = |verdict| 100.0 * outcomes.iter().filter(|it| it.verdict() == verdict).count() as f64 / trials as f64;
    let pairs = outcomes.iter().map(|outcome| outcome.base_runs).sum::<usize>() as f64 / trials as f64;
    Tally { regressed: share(Verdict::Regressed), unchanged: share(Verdict::Unchanged), pairs }
}

#[test]
fn pairs_on_a_quiet_machine_are_right_and_few() {
    let mut targets = Targets::default();
    for (cv, least_unchanged, most_pairs) in [(0.01, 99.0, 10.0), (0.03, 85.0, 18.0)] {
        for noise in NOISES {
            targets.case(noise, cv);
            let (same, slower) = (paired(noise, cv, 0.0, "5%", 1), paired(noise, cv, 0.1, "5%", 1));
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
    for noise in NOISES {
        targets.case(noise, 0.1);
        targets.at_most("no change: regressed", paired(noise, 0.1, 0.0, "5%", 1).regressed, 1.0);
        let least = if noise == Noise::Outliers { 52.0 } else { 70.0 };
        targets.at_least("10% slower: regressed", paired(noise, 0.1, 0.1, "5%", 1).regressed, least);
    }
    targets.finish();
}

#[test]
fn twenty_metrics_raise_no_more_false_alarms_than_one() {
    let mut targets = Targets::default();
    for (noise, cv) in NOISES.into_iter().flat_map(|noise| [0.01, 0.03, 0.1].map(|cv| (noise, cv))) {
        targets.case(noise, cv);
        targets.at_most("no change in 20 metrics: regressed", paired(noise, cv, 0.0, "5%", 20).regressed, 2.0);
    }
    targets.finish();
}

#[test]
fn pairs_see_a_small_change_under_a_tight_threshold() {
    let mut targets = Targets::default();
    for noise in NOISES {
        targets.case(noise, 0.03);
        let slower = paired(noise, 0.03, 0.05, "2%", 1);
        targets.at_least("5% slower at a 2% threshold: regressed", slower.regressed, 89.0);
        targets.at_most("5% slower at a 2% threshold: pairs", slower.pairs, 15.0);
    }
    targets.finish();
}

#[test]
fn a_change_the_size_of_the_threshold_is_rarely_called_unchanged() {
    let mut targets = Targets::default();
    for (noise, cv) in NOISES.into_iter().flat_map(|noise| [0.01, 0.03, 0.1].map(|cv| (noise, cv))) {
        targets.case(noise, cv);
        targets.at_most("5% slower: unchanged", paired(noise, cv, 0.05, "5%", 1).unchanged, 3.5);
    }
    targets.finish();
}
