//! `budget: 10 runs`

use std::{fs, path::PathBuf};

use bench_action::{
    judge::Compare,
    model::verdict::{Method, NotCompared, Verdict},
};

use super::{
    machine::{Machine, NOISES, Noise},
    targets::{Targets, rate, trials},
    trial::{Ended, Trial},
};

fn of_a_service(records: Vec<f64>, slowdown: f64) -> Trial {
    let records = Vec::from_iter((!records.is_empty()).then_some(records));
    let mut trial = Trial { records, slowdown, ..Trial::of(Compare::Auto).with_runs(10) };
    trial.policy.has_service = true;
    trial
}

fn quiet() -> Machine {
    Machine::new(Noise::Gaussian, 0.003)
}

/// Each file has one machine's throughputs, one a line. They are turned into times.
pub fn real_series() -> Vec<Vec<f64>> {
    let beside = || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../shared/noise/vm");
    let folder = std::env::var_os("BENCH_NOISE").map_or_else(beside, PathBuf::from);
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let read = |path| fs::read_to_string(path).unwrap().lines().map(|it| 1.0 / it.parse::<f64>().unwrap()).collect();
    paths.into_iter().map(read).collect()
}

#[test]
#[ignore = "needs a folder of real noise"]
fn real_noise_is_judged_within_ten_runs() {
    let (series, mut targets, mut machine) = (real_series(), Targets::default(), quiet());
    let mut outcomes = |records: usize, slowdown, wanted| {
        let trial = |series: &Vec<f64>| {
            let start = records + (machine.uniform() * (series.len() - records - 10) as f64) as usize;
            machine.replay = series[start..start + 10].iter().rev().copied().collect();
            of_a_service(series[start - records..start].to_vec(), slowdown).run(&mut machine)
        };
        let ended: Vec<_> = series.iter().cycle().take(series.len() * trials(100)).map(trial).collect();
        let mean = |of: &dyn Fn(&Ended) -> usize| ended.iter().map(of).sum::<usize>() as f64 / ended.len() as f64;
        let share = |verdict| 100.0 * mean(&|it| usize::from(it.verdict() == verdict));
        (share(wanted), share(Verdict::Regressed), mean(&Ended::runs))
    };
    for (records, runs_to_clear, caught, runs_to_catch) in [(20, 3.5, 88.0, 5.5), (0, 10.0, 85.0, 10.0)] {
        targets.name_case(&format!("{records} records"));
        let (cleared, blamed, runs) = outcomes(records, 0.0, Verdict::Unchanged);
        targets.at_most("no change: regressed", blamed, 0.3);
        targets.at_least("no change: unchanged", cleared, 80.0);
        targets.at_most("the same: runs", runs, runs_to_clear);
        for (slowdown, least) in [(0.1, caught), (0.3, 96.0)] {
            let (regressed, _, runs) = outcomes(records, slowdown, Verdict::Regressed);
            targets.at_least(&format!("{:.0}% slower: regressed", slowdown * 100.0), regressed, least);
            targets.at_most("the same: runs", runs, runs_to_catch);
        }
    }
    targets.finish();
}

#[test]
fn few_runs_seldom_blame_whatever_the_noise_or_the_machines_speed() {
    let mut targets = Targets::default();
    let noises =
        NOISES.into_iter().flat_map(|noise| [(noise, 0.03), (noise, 0.1)]).chain([(Noise::SlowMode(2.0), 0.01)]);
    for ((noise, cv), records) in noises.flat_map(|case| [(case, 0), (case, 20)]) {
        let machine = &mut targets.case(noise, cv);
        for speed in [1.0, 1.3] {
            let blamed = rate(1000, || {
                Trial { speed, ..of_a_service(machine.history(records, 0.0), 0.0) }.run(machine).is_regressed()
            });
            // Noise far above what is assumed of a machine with no records is the method's known weakness.
            let most = if records == 0 && cv > 0.03 { 3.0 } else { 1.0 };
            targets.at_most(&format!("{records} records, speed {speed}, no change: regressed"), blamed, most);
        }
    }
    targets.finish();
}

#[test]
fn history_clears_in_one_run_and_pairs_only_confirm() {
    for (slowdown, verdict, method, runs) in [
        (0.0, Verdict::Unchanged, Method::History, (0, 1)),
        (0.1, Verdict::Regressed, Method::FewRuns, (2, 2)),
        (-0.1, Verdict::Improved, Method::FewRuns, (2, 2)),
    ] {
        let ended = of_a_service(quiet().history(4, 0.0).repeat(5), slowdown).run(&mut quiet());
        let judgement = ended.judgement();
        assert_eq!(
            (ended.verdict(), judgement.method, (ended.base_runs, ended.head_runs)),
            (verdict, Some(method), runs)
        );
        assert_eq!(judgement.runs as usize, ended.runs());
    }
    let on_a_slow_machine = Trial { speed: 1.5, ..of_a_service(vec![1.0; 20], 0.0) }.run(&mut quiet());
    assert_eq!((on_a_slow_machine.verdict(), on_a_slow_machine.runs()), (Verdict::Unchanged, 2));
}

#[test]
fn a_count_of_runs_is_never_exceeded_and_a_larger_slowdown_is_never_cleared() {
    let mut dice = Machine::new(Noise::Gaussian, 1.0);
    for seed in 0..trials(1500) {
        let (runs, slowdown) = (dice.pick(&[1, 2, 3, 4, 5, 7, 10, 13, 24]), dice.pick(&[0.0, 0.06, 0.5, 9.0]));
        let compare = dice.pick(&[Compare::Auto, Compare::Paired, Compare::History, Compare::Duet]);
        let mut machine = Machine::new(Noise::Gaussian, dice.pick(&[0.0, 0.03])).seeded(seed);
        let mut trial = of_a_service(machine.history(dice.pick(&[0, 3, 20]), 0.0), slowdown).with_runs(runs);
        (trial.policy.compare, trial.policy.has_service) = (compare, dice.pick(&[true, false]));
        (trial.policy.has_base, trial.metrics) = (dice.pick(&[true, true, false]), dice.pick(&[1, 3]));
        trial.base_fails = dice.pick::<fn(usize) -> bool>(&[|_| false, |_| false, |run| run == 2, |_| true]);
        let ended = trial.run(&mut machine);
        assert!(ended.runs() <= runs as usize, "{} runs in {trial:?}", ended.runs());
        let verdict = ended.judgement().metrics[0].verdict;
        assert!(slowdown < 0.5 || !matches!(verdict, Some(Verdict::Unchanged | Verdict::Improved)), "{trial:?}");
    }
}

#[test]
fn too_few_runs_for_a_verdict_never_look_like_a_pass() {
    let judged = |runs, slowdown| {
        let ended = of_a_service(Vec::new(), slowdown).with_runs(runs).run(&mut quiet());
        (ended.verdict(), ended.judgement().not_compared)
    };
    assert_eq!(judged(1, 2.0), (Verdict::New, Some(NotCompared::Budget)));
    assert_eq!(judged(2, 0.0), (Verdict::Inconclusive, Some(NotCompared::Budget)));
    assert_eq!(judged(4, 2.0), (Verdict::Suspect, Some(NotCompared::Budget)));
    assert_eq!(judged(6, 2.0), (Verdict::Regressed, None));
}

#[test]
fn history_does_not_blame_while_a_base_that_it_cannot_afford_might_be_as_slow() {
    for runs in 1..=10 {
        let trial = Trial { speed: 2.0, records: vec![vec![1.0; 8]], ..Trial::of(Compare::History).with_runs(runs) };
        assert!(!trial.run(&mut quiet()).is_regressed(), "{runs}");
    }
}
