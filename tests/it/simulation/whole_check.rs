//! False alarms over a whole check of many benchmarks or metrics, and what is still caught in one.

use bench_action::judge::Compare;

use super::{
    machine::{Machine, NOISES, Noise},
    targets::{Targets, rate, trials},
    trial::Trial,
};

const SLOW_MODES: [Noise; 2] = [Noise::SlowMode(1.6), Noise::SlowMode(3.0)];

const CHECKS: usize = 5;

/// One check in a hundred, as a percentage. Of fewer than a hundred, one is the least that can be told from none.
fn most_red() -> f64 {
    100.0 / trials(CHECKS).min(100) as f64
}

/// Whether any of a check's unchanged benchmarks is regressed.
fn is_red(trial: &Trial, machine: &mut Machine) -> bool {
    (0..trial.policy.check_size).any(|_| trial.run(machine).is_regressed())
}

fn with_records(trial: &Trial, machine: &mut Machine, records: usize) -> Trial {
    let records = (0..trial.metrics).map(|_| (0..records).map(|_| machine.run()).collect()).collect();
    Trial { records, ..trial.clone() }
}

#[test]
fn a_check_of_150_noisy_benchmarks_is_rarely_red() {
    let mut targets = Targets::default();
    let trial = Trial::of(Compare::Auto).in_check_of(150);
    let cases = NOISES.map(|noise| (noise, 0.1)).into_iter().chain(SLOW_MODES.map(|noise| (noise, 0.01)));
    for (noise, cv) in cases {
        let machine = &mut targets.case(noise, cv);
        targets.at_most("150 benchmarks, pairs: red", rate(CHECKS, || is_red(&trial, machine)), most_red());
    }
    targets.finish();
}

#[test]
fn a_check_of_any_size_is_rarely_red_on_a_machine_with_two_speeds() {
    let mut targets = Targets::default();
    let machine = &mut targets.case(Noise::TwoSpeeds, 0.01);
    for benchmarks in [2, 16, 150] {
        let trial = Trial::of(Compare::Auto).in_check_of(benchmarks);
        targets.at_most(
            &format!("{benchmarks} benchmarks, pairs: red"),
            rate(CHECKS, || is_red(&trial, machine)),
            most_red(),
        );
    }
    targets.finish();
}

#[test]
fn a_check_of_150_benchmarks_against_history_is_rarely_red() {
    let mut targets = Targets::default();
    let cases = NOISES.map(|noise| (noise, 0.03)).into_iter().chain(SLOW_MODES.map(|noise| (noise, 0.01)));
    for ((noise, cv), has_base) in cases.flat_map(|case| [(case, false), (case, true)]) {
        let machine = &mut targets.case(noise, cv);
        let trial = Trial::of(Compare::History).in_check_of(150).with_base(has_base);
        let red = rate(CHECKS, || (0..150).any(|_| with_records(&trial, machine, 20).run(machine).is_regressed()));
        targets.at_most(&format!("150 benchmarks, history, base {has_base}: red"), red, most_red());
    }
    targets.finish();
}

#[test]
fn five_hundred_metrics_with_a_slow_mode_are_rarely_red() {
    let mut targets = Targets::default();
    for noise in SLOW_MODES {
        let machine = &mut targets.case(noise, 0.01);
        let trial = Trial { metrics: 500, ..Trial::of(Compare::Auto) };
        targets.at_most("500 metrics, pairs: red", rate(CHECKS, || is_red(&trial, machine)), most_red());
        for (records, has_base, speed) in [(64, false, 1.0), (20, false, 1.0), (20, true, 1.0), (20, true, 1.3)] {
            let trial = Trial { metrics: 500, speed, ..Trial::of(Compare::History).with_base(has_base) };
            let red = rate(CHECKS, || is_red(&with_records(&trial, machine, records), machine));
            targets.at_most(
                &format!("500 metrics, {records} records, base {has_base}, speed {speed}: red"),
                red,
                most_red(),
            );
        }
    }
    targets.finish();
}

#[test]
fn a_change_of_10_percent_in_3_percent_noise_is_still_caught_in_a_large_check() {
    let mut targets = Targets::default();
    for noise in NOISES {
        let machine = &mut targets.case(noise, 0.03);
        let trial = Trial { slowdown: 0.1, ..Trial::of(Compare::Auto) };
        let among_benchmarks = trial.clone().in_check_of(150);
        let caught = rate(500, || among_benchmarks.run(machine).is_regressed());
        targets.at_least("10% slower among 150 benchmarks: regressed", caught, 99.0);
        let among_metrics = Trial { metrics: 500, ..trial };
        let caught = rate(CHECKS, || among_metrics.run(machine).is_regressed());
        targets.at_least("10% slower among 500 metrics: regressed", caught, 99.0);
    }
    targets.finish();
}
