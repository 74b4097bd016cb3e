//! `compare: history`

use bench_action::{
    judge::{Compare, RECORDS_USED},
    model::verdict::Verdict,
};

use super::{
    machine::{Machine, NOISES},
    targets::{Targets, rate, trials},
    trial::{Ended, Trial},
};

/// Judges by `past` alone, on one machine of a fleet whose speeds differ by `spread`.
fn against(machine: &mut Machine, past: Vec<f64>, slowdown: f64, spread: f64) -> Verdict {
    let speed = 1.0 + spread * machine.normal();
    Trial { slowdown, speed, records: vec![past], ..Trial::of(Compare::History).with_base(false) }
        .run(machine)
        .verdict()
}

#[test]
fn history_alone_catches_large_changes_on_one_machine_or_a_fleet() {
    let mut targets = Targets::default();
    for (fleet, spread, slowdown) in [("one machine", 0.0, 0.2), ("a fleet", 0.03, 0.3)] {
        for noise in NOISES {
            let machine = &mut targets.case(noise, 0.03);
            let mut regressed = |slowdown| {
                let past = machine.history(RECORDS_USED, spread);
                against(machine, past, slowdown, spread) == Verdict::Regressed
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
    for (noise, runs) in NOISES.into_iter().flat_map(|noise| [1, 3, 8, 20].map(|runs| (noise, runs))) {
        let machine = &mut targets.case(noise, 0.03);
        let mut regressed = |slowdown| {
            let past = machine.history(runs, 0.0);
            against(machine, past, slowdown, 0.0) == Verdict::Regressed
        };
        targets.at_most(&format!("{runs} records, no change: regressed"), rate(2000, || regressed(0.0)), 1.0);
        targets.at_least(&format!("{runs} records, twice as slow: regressed"), rate(500, || regressed(1.0)), 90.0);
    }
    targets.finish();
}

#[test]
fn a_step_that_just_landed_on_the_base_is_not_blamed_on_the_next_change() {
    let mut targets = Targets::default();
    for (noise, step) in NOISES.into_iter().flat_map(|noise| [0.1, 0.3].map(|step| (noise, step))) {
        let machine = &mut targets.case(noise, 0.03);
        let blamed = rate(1000, || {
            let mut past = machine.history(RECORDS_USED - 1, 0.0);
            past.push(machine.run() * (1.0 + step));
            against(machine, past, step, 0.0) == Verdict::Regressed
        });
        targets.at_most(&format!("after a {:.0}% step: regressed", step * 100.0), blamed, 1.0);
    }
    targets.finish();
}

#[test]
fn history_blames_neither_a_slow_machine_nor_an_unrecorded_step_where_the_base_can_run() {
    let mut targets = Targets::default();
    for (noise, speed) in NOISES.into_iter().flat_map(|noise| [1.0, 1.1, 1.3, 2.0].map(|speed| (noise, speed))) {
        let machine = &mut targets.case(noise, 0.03);
        let mut trial = |slowdown| {
            let records = vec![machine.history(RECORDS_USED, 0.0)];
            Trial { slowdown, speed, records, ..Trial::of(Compare::History) }.run(machine)
        };
        let blamed = rate(500, || trial(0.0).is_regressed());
        targets.at_most(&format!("with the base, speed {speed}, no change: regressed"), blamed, 1.0);
        let ended: Vec<_> = (0..trials(200)).map(|_| trial(0.3)).collect();
        let mean = |of: &dyn Fn(&Ended) -> usize| ended.iter().map(of).sum::<usize>() as f64 / ended.len() as f64;
        let caught = 100.0 * mean(&|it| it.is_regressed().into());
        targets.at_least(&format!("with the base, speed {speed}, 30% slower: regressed"), caught, 90.0);
        targets.at_most(
            "the same: runs",
            mean(&|it| it.base_runs + it.head_runs),
            if speed == 1.0 { 6.0 } else { 15.0 },
        );
    }
    targets.finish();
}
