//! `compare: duet`, and what a doubt says. Real duets are in `tests/it/duet.rs`.

use bench_action::{
    judge::Compare,
    model::verdict::{Method, Verdict},
};

use super::{
    machine::{Machine, Noise},
    targets::{Targets, rate, trials},
    trial::Trial,
};

fn duet(slowdown: f64) -> Trial {
    Trial { slowdown, ..Trial::of(Compare::Duet).with_runs(30) }
}

#[test]
fn duets_decide_where_pairs_in_turn_cannot() {
    let mut targets = Targets::default();
    let machine = &mut targets.case(Noise::Lognormal, 0.15);
    targets.at_most("duet, no change: regressed", rate(1000, || duet(0.0).run(machine).is_regressed()), 1.0);
    targets.at_least(
        "duet, no change: unchanged",
        rate(300, || duet(0.0).run(machine).verdict() == Verdict::Unchanged),
        90.0,
    );
    targets.at_least("duet, 10% slower: regressed", rate(300, || duet(0.1).run(machine).is_regressed()), 95.0);
    targets.finish();
}

#[test]
fn the_value_is_that_of_a_run_made_alone_and_the_change_that_of_the_duets() {
    let ended = duet(0.2).run(&mut Machine::new(Noise::Gaussian, 0.0));
    let (judgement, metric) = (ended.judgement(), &ended.judgement().metrics[0]);
    assert_eq!(
        (judgement.method, ended.verdict(), judgement.runs as usize),
        (Some(Method::Duet), Verdict::Regressed, ended.runs())
    );
    let figures = [metric.value, metric.baseline.as_ref().unwrap().value, metric.change.unwrap()];
    assert_eq!(figures.map(|figure| (figure * 100.0).round()), [120.0, 100.0, 20.0]);
}

#[test]
fn a_head_that_only_waits_longer_is_never_unchanged() {
    // In a duet this is a change of 4%.
    let trial = Trial { is_wait: true, ..duet(0.08) };
    let ended = trial.run(&mut Machine::new(Noise::Gaussian, 0.005));
    assert_eq!((ended.verdict(), ended.judgement().method), (Verdict::Regressed, Some(Method::Pairs)));
    assert!(ended.judgement().warnings[0].contains("spends more of its time waiting"));

    let mut targets = Targets::default();
    let machine = &mut targets.case(Noise::Lognormal, 0.1);
    targets.at_most(
        "duet, 8% more waiting: unchanged",
        rate(500, || trial.run(machine).verdict() == Verdict::Unchanged),
        1.0,
    );
    targets.finish();
}

#[test]
fn more_budget_never_softens_a_regression_that_the_duets_have_shown() {
    for runs in [8, 10, 12, 14, 30] {
        let trial = Trial { is_wait: true, ..duet(4.0).with_runs(runs) };
        assert!(trial.run(&mut Machine::new(Noise::Gaussian, 0.005)).is_regressed(), "{runs}");
    }
}

#[test]
fn a_doubt_says_what_is_ruled_out_and_its_ways_out_do_settle_it() {
    let mut trial = Trial::of(Compare::Paired).with_runs(40);
    trial.policy.could_duet = true;
    let pattern = r"^no worse than ([+-]\d+)%: .*about (\d+) more runs, `compare: duet` or a `threshold` of (\d+%) would settle it$";
    let (pattern, mut machine) = (regex::Regex::new(pattern).unwrap(), Machine::new(Noise::Lognormal, 0.08));
    let (mut doubts, mut settled_by_runs, mut settled_by_threshold) = (0, 0, 0);
    for _ in 0..trials(100) {
        let ended = trial.run(&mut machine);
        let metric = &ended.judgement().metrics[0];
        let Some(said) = metric.note.as_deref().and_then(|note| pattern.captures(note)) else { continue };
        assert_eq!(said[1].parse::<f64>().unwrap(), (metric.interval.unwrap()[1] * 100.0).ceil());
        let mut is_settled = |trial: Trial| usize::from(trial.run(&mut machine).verdict() == Verdict::Unchanged);
        settled_by_runs += is_settled(trial.clone().with_runs(40 + said[2].parse::<u32>().unwrap()));
        settled_by_threshold += is_settled(Trial { threshold: said[3].parse().unwrap(), ..trial.clone() });
        doubts += 1;
    }
    let mut targets = Targets::default();
    targets.at_least("doubts with all three ways out", 100.0 * doubts as f64 / trials(100) as f64, 60.0);
    targets.at_least("settled by the runs offered", 100.0 * settled_by_runs as f64 / doubts as f64, 70.0);
    targets.at_least("settled by the threshold offered", 100.0 * settled_by_threshold as f64 / doubts as f64, 70.0);
    targets.finish();
}
