//! What the rule spends: a worse change is caught sooner, and runs that cannot help are not made.

use std::time::Duration;

use bench_action::{
    judge::Compare,
    model::{
        acceptance::Accepted,
        result::BenchResult,
        verdict::{Method, NotCompared, Status, Verdict},
    },
};

use super::{
    machine::{Machine, NOISES, Noise},
    targets::{Targets, rate, trials},
    trial::{Ended, Trial},
};

fn quiet() -> Machine {
    Machine::new(Noise::Gaussian, 0.005)
}

/// How grave the verdict on a slowdown is. Being cleared and being in doubt both pass, so they are equally mild.
fn severity(ended: &Ended) -> u8 {
    match ended.judgement().metrics[0].verdict {
        Some(Verdict::Regressed) => 2,
        _ if ended.is_regressed() => 2,
        Some(Verdict::Suspect) => 1,
        _ => 0,
    }
}

#[test]
fn a_larger_slowdown_never_gets_a_milder_verdict_whatever_the_budget_and_the_number_of_metrics() {
    let mut dice = Machine::new(Noise::Gaussian, 1.0);
    let mut caught_in_some = 0;
    for seed in 0..trials(300) {
        let (pairs, metrics) = (dice.pick(&[1, 2, 3, 4, 5, 7, 10, 14, 25]), dice.pick(&[1, 1, 2, 5, 16, 40]));
        let trial = Trial { metrics, ..Trial::of(dice.pick(&[Compare::Auto, Compare::Paired])) };
        let trial = trial.with_pairs(pairs).in_check_of(dice.pick(&[1, 1, 10, 150]));
        let machine = Machine::new(dice.pick(&NOISES), dice.pick(&[0.0, 0.01, 0.03, 0.1])).seeded(seed);
        let slowdowns = [0.0, 0.04, 0.06, 0.1, 0.3, 0.6, 1.0, 2.0, 15.0, 200.0];
        let severities =
            slowdowns.map(|slowdown| severity(&Trial { slowdown, ..trial.clone() }.run(&mut machine.clone())));
        assert!(severities.is_sorted(), "{severities:?} for {trial:?} on {machine:?}");
        caught_in_some += usize::from(severities.first() != severities.last());
    }
    assert!(caught_in_some > trials(300) / 2, "only {caught_in_some} cases had anything to compare");
}

#[test]
fn three_times_slower_among_16_metrics_is_regressed_within_four_pairs() {
    let mut targets = Targets::default();
    let trial = Trial { slowdown: 2.0, metrics: 16, ..Trial::of(Compare::Auto) };
    for (noise, cv) in NOISES.into_iter().flat_map(|noise| [(noise, 0.03), (noise, 0.1)]) {
        let machine = &mut targets.case(noise, cv);
        let ended: Vec<_> = (0..trials(200)).map(|_| trial.run(machine)).collect();
        assert!(ended.iter().all(Ended::is_regressed));
        let share = 100.0 * ended.iter().filter(|it| it.base_runs <= 4).count() as f64 / ended.len() as f64;
        // An outlier on the base can hide a tripling in its pair.
        let least = if noise == Noise::Outliers { 85.0 } else { 97.0 };
        targets.at_least("three times slower: within 4 pairs", share, least);
    }
    targets.finish();
}

#[test]
fn a_head_that_is_too_slow_for_the_budget_is_caught_if_the_base_is_not() {
    let ended = Trial { slowdown: 99.0, ..Trial::of(Compare::Auto) }.run(&mut quiet());
    assert_eq!((ended.verdict(), ended.base_runs, ended.judgement().not_compared), (Verdict::Regressed, 3, None));
}

#[test]
fn pairs_that_the_budget_cannot_decide_are_not_started() {
    let ended = Trial::of(Compare::Auto).with_pairs(2).run(&mut quiet());
    assert_eq!((ended.base_runs, ended.head_runs), (0, 1));
    assert_eq!((ended.verdict(), ended.judgement().not_compared), (Verdict::New, Some(NotCompared::Budget)));
    assert!(ended.took < Duration::from_secs(2), "{:?}", ended.took);

    let judged = |pairs| {
        let ended = Trial { metrics: 16, ..Trial::of(Compare::Paired).with_pairs(pairs) }.run(&mut quiet());
        (ended.verdict(), ended.judgement().not_compared, ended.judgement().method)
    };
    assert_eq!(judged(2), (Verdict::Inconclusive, Some(NotCompared::Budget), Some(Method::FewRuns)));
    assert_eq!(judged(5), (Verdict::Unchanged, None, Some(Method::FewRuns)));
}

#[test]
fn a_budget_buys_pairs_for_as_long_as_they_can_help() {
    let trial = Trial::of(Compare::Paired).with_pairs(300);
    let mut targets = Targets::default();
    let machine = &mut targets.case(Noise::Lognormal, 0.1);
    targets.at_least(
        "no change, 300 pairs: unchanged",
        rate(100, || trial.run(machine).verdict() == Verdict::Unchanged),
        95.0,
    );
    let slower = Trial { slowdown: 0.1, ..trial.clone() };
    targets.at_least("10% slower, 300 pairs: regressed", rate(100, || slower.run(machine).is_regressed()), 97.0);

    let machine = &mut targets.case(Noise::Lognormal, 0.5);
    let ended: Vec<_> = (0..trials(50)).map(|_| trial.run(machine)).collect();
    let pairs = ended.iter().map(|it| it.base_runs).sum::<usize>() as f64 / ended.len() as f64;
    targets.at_most("hopeless noise, 300 pairs: pairs", pairs, 60.0);
    targets.finish();
}

#[test]
fn only_a_suspected_regression_goes_past_the_budget() {
    let trial = Trial::of(Compare::Paired).with_pairs(8).in_check_of(1000);
    let ended = Trial { slowdown: 0.2, ..trial.clone() }.run(&mut quiet());
    assert_eq!((ended.verdict(), ended.base_runs), (Verdict::Regressed, 11));
    let ended = Trial { slowdown: -0.2, ..trial }.run(&mut quiet());
    assert!(ended.verdict() == Verdict::Inconclusive && ended.base_runs <= 8, "{}", ended.base_runs);
}

#[test]
fn a_red_check_stops_the_runs_unless_its_regression_is_accepted() {
    let mut trial = Trial { slowdown: 2.0, second_slowdown: 0.08, metrics: 2, ..Trial::of(Compare::Paired) };
    let second = |trial: &Trial| {
        let ended = trial.run(&mut Machine::new(Noise::Gaussian, 0.03));
        (ended.judgement().metrics[1].verdict.unwrap(), ended.base_runs)
    };
    assert_eq!(second(&trial), (Verdict::Inconclusive, 3));
    let mut landed = trial.clone();
    landed.policy.has_landed = true;
    assert!(second(&landed).1 > 3);
    let benchmark = BenchResult { id: "a".to_owned(), ..BenchResult::default() };
    trial.policy.accepted = Accepted::of(&["a:0".parse().unwrap()], &benchmark);
    assert_eq!(second(&trial).0, Verdict::Regressed);
}

#[test]
fn a_run_that_fails_is_repeated_and_the_pairs_so_far_still_count() {
    let slower = Trial { slowdown: 0.2, ..Trial::of(Compare::Auto) };
    let flakes: [fn(usize) -> bool; 3] = [|run| run == 1, |run| run == 4, |run| run % 6 == 3];
    for base_fails in flakes {
        let ended = Trial { base_fails, ..slower.clone() }.run(&mut quiet());
        assert_eq!((ended.verdict(), ended.judgement().runs), (Verdict::Regressed, 10));
        assert!(ended.judgement().warnings[0].starts_with("the base failed once"));
    }
    let ended = Trial { head_fails: |run| run == 4, ..slower.clone() }.run(&mut quiet());
    assert!(ended.is_regressed() && ended.judgement().warnings[0].starts_with("the head failed once"));

    let ended = Trial { base_fails: |run| run > 4, ..slower.clone() }.run(&mut quiet());
    let judgement = ended.judgement();
    assert_eq!((ended.verdict(), judgement.not_compared), (Verdict::Suspect, Some(NotCompared::BaseFailed)));
    assert_eq!((ended.base_runs, judgement.metrics[0].baseline.as_ref().unwrap().samples.len()), (6, 4));
}

#[test]
fn a_head_that_keeps_failing_or_never_worked_has_failed() {
    let failures: [fn(usize) -> bool; 3] = [|_| true, |run| run > 3, |run| run % 2 == 0];
    for (head_fails, runs) in failures.into_iter().zip([1, 5, 6]) {
        let ended = Trial { head_fails, ..Trial::of(Compare::Auto) }.run(&mut quiet());
        assert_eq!((ended.outcome.unwrap_err().status, ended.head_runs), (Status::Failed, runs));
    }
}

#[test]
fn history_takes_over_from_a_base_that_cannot_run() {
    let trial = Trial { slowdown: 0.5, base_fails: |_| true, ..Trial::of(Compare::Auto) };
    let ended = trial.run(&mut quiet());
    assert_eq!((ended.judgement().verdict, ended.judgement().not_compared), (None, Some(NotCompared::BaseFailed)));
    let ended = Trial { records: vec![vec![1.0; 20]], ..trial }.run(&mut quiet());
    assert_eq!((ended.verdict(), ended.judgement().not_compared, ended.base_runs), (Verdict::Regressed, None, 2));
}
