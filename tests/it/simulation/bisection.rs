//! `bisect`, over scripted commits.

use std::{cell::RefCell, time::Duration};

use async_trait::async_trait;
use bench_action::{
    compare::{
        Revision,
        bisect::{self, Surroundings},
    },
    judge::{
        Counterpart, Measurement, Rule, Rules,
        bisection::{Bisection, CommitGraph, Conclusion, Ending, Observation},
    },
    model::{
        budget::Budget,
        failure::{Failure, Outcome},
        metric::{Metric, median},
        verdict::Status,
    },
    run::{Runs, duet::Part},
};
use futures_util::FutureExt;

use super::{
    few_runs::real_series,
    machine::{Machine, NOISES, Noise},
    targets::{Targets, trials},
};

const COMMITS: usize = 64;
const BUDGET: u32 = 1500;

/// A line of commits, each named by its number. The good end is 0, and a run takes a second.
#[derive(Clone)]
struct Range {
    /// What each commit multiplies a run by.
    levels: Vec<f64>,
    broken: Vec<usize>,
    is_exact: bool,
    build_seconds: u64,
    budget: u32,
}

struct World<'a> {
    machine: &'a mut Machine,
    clock: Duration,
    built: Vec<usize>,
    journal: Vec<Observation>,
}

struct Scripted<'a, 'm> {
    world: &'a RefCell<World<'m>>,
    range: &'a Range,
    commit: usize,
}

impl Range {
    fn with(steps: &[(usize, f64)]) -> Self {
        let level = |commit| steps.iter().filter(|(at, _)| *at <= commit).map(|(_, size)| 1.0 + size).product();
        let levels = (0..=COMMITS).map(level).collect();
        Self { levels, broken: Vec::new(), is_exact: false, build_seconds: 1, budget: BUDGET }
    }

    fn start(&self) -> Bisection {
        let listing: Vec<_> = (1..=COMMITS).map(|commit| format!("{commit} {}", commit - 1)).collect();
        let rule = Rule { exact: Some(self.is_exact), ..Rule::default() };
        let rules = Rules::new(&[("time".to_owned(), rule)].into(), None).unwrap();
        Bisection::new(CommitGraph::parse("0", &listing.join("\n")).unwrap(), rules, false, Budget::Runs(self.budget))
    }

    fn go_on(&self, mut bisection: Bisection, machine: &mut Machine) -> (Conclusion, Vec<Observation>) {
        let world = RefCell::new(World { machine, clock: Duration::ZERO, built: Vec::new(), journal: Vec::new() });
        let scripted = |commit| Scripted { world: &world, range: self, commit };
        let mut revisions: Vec<_> = (0..=COMMITS).map(scripted).collect();
        bisect::bisect(&mut bisection, &mut revisions, &mut scripted(0)).now_or_never().unwrap().unwrap();
        (bisection.conclude(), world.into_inner().journal)
    }

    fn bisect(&self, machine: &mut Machine) -> Conclusion {
        self.go_on(self.start(), machine).0
    }

    /// What a script around `git bisect` does: it spends `runs` evenly on the ends and each halving, and never goes back.
    fn halve(&self, runs: f64, machine: &mut Machine) -> usize {
        let pairs = (runs / 2.0 / f64::from(COMMITS.ilog2() + 1)).ceil() as usize;
        let mut change = |commit: usize| {
            median(&(0..pairs).map(|_| (self.levels[commit] * machine.run() / machine.run()).ln()).collect::<Vec<_>>())
        };
        let (whole, mut good, mut bad) = (change(COMMITS), 0, COMMITS);
        while bad - good > 1 {
            let middle = good.midpoint(bad);
            *(if change(middle) / whole > 0.5 { &mut bad } else { &mut good }) = middle;
        }
        bad
    }
}

#[async_trait(?Send)]
impl Revision for Scripted<'_, '_> {
    async fn open(&mut self) -> Outcome<Counterpart> {
        let world = &mut *self.world.borrow_mut();
        assert!(!world.built.contains(&self.commit), "{} is built twice", self.commit);
        world.built.push(self.commit);
        world.clock += Duration::from_secs(self.range.build_seconds);
        match self.range.broken.contains(&self.commit) {
            true => Err(Failure::new(Status::Failed, "`setup` exited with code 1")),
            false => Ok(Counterpart::SAME),
        }
    }

    async fn measure(&mut self, _: Runs) -> Outcome<Option<Measurement>> {
        let world = &mut *self.world.borrow_mut();
        world.clock += Duration::from_secs(1);
        let time = Metric::new("time", self.range.levels[self.commit] * world.machine.run(), "s").headline();
        Ok(Some(Measurement { runs: vec![vec![time]], ..Measurement::default() }))
    }

    async fn play(&mut self, _: Part) -> Outcome<Measurement> {
        unreachable!("no duet was asked for")
    }
}

impl Surroundings for Scripted<'_, '_> {
    fn now(&self) -> Duration {
        self.world.borrow().clock
    }

    fn toss_coin(&mut self) -> bool {
        self.world.borrow_mut().machine.uniform() < 0.5
    }

    fn observed(&mut self, observation: &Observation, _: &Bisection) -> Outcome<()> {
        self.world.borrow_mut().journal.push(observation.clone());
        Ok(())
    }
}

fn any_commit(machine: &mut Machine) -> usize {
    1 + (machine.uniform() * COMMITS as f64) as usize
}

fn named(conclusion: &Conclusion) -> Option<usize> {
    conclusion.culprit().map(|id| id.parse().unwrap())
}

fn quiet() -> Machine {
    Machine::new(Noise::Gaussian, 0.002)
}

/// The percentage of `all` for which `holds`.
fn share<T>(all: &[T], holds: impl Fn(&T) -> bool) -> f64 {
    100.0 * all.iter().filter(|one| holds(one)).count() as f64 / all.len() as f64
}

/// Holds `trials` searches of each kind to the targets. `prepare` readies the machine for the one of a given number.
fn hold_to_targets(targets: &mut Targets, machine: &mut Machine, trials: usize, prepare: &dyn Fn(&mut Machine, usize)) {
    for (size, least_right, most_wrong, most_runs) in [(0.1, 98.0, 0.5, 120.0), (0.05, 95.0, 1.0, 350.0)] {
        let trial = |number| {
            let at = any_commit(machine);
            prepare(machine, number);
            (at, Range::with(&[(at, size)]).bisect(machine))
        };
        let ended: Vec<_> = (0..trials).map(trial).collect();
        let mean =
            |of: fn(&Conclusion) -> u32| ended.iter().map(|(_, it)| f64::from(of(it))).sum::<f64>() / trials as f64;
        let (right, runs) = (share(&ended, |(at, it)| named(it) == Some(*at)), mean(|it| it.runs));
        let halved = |(number, (at, _)): (usize, &(usize, _))| {
            prepare(machine, number);
            Range::with(&[(*at, size)]).halve(runs, machine) == *at
        };
        let by_halving = share(&ended.iter().enumerate().map(halved).collect::<Vec<_>>(), |is_right| *is_right);
        let wrong = share(&ended, |(at, it)| named(it).is_some_and(|culprit| culprit != *at));
        let what = format!("{:.0}% step: right (plain halving at that cost: {by_halving:.1})", size * 100.0);
        targets.at_least(&what, right, least_right);
        targets.at_most("the same: wrong commit", wrong, most_wrong);
        targets.at_most(&format!("the same: runs, with {:.1} builds", mean(|it| it.builds)), runs, most_runs);
        targets.at_most("the same: said that more remains", share(&ended, |(_, it)| it.has_more), 10.0);
    }
    let trial = |number| {
        prepare(machine, number);
        Range::with(&[]).bisect(machine)
    };
    let ended: Vec<_> = (0..trials).map(trial).collect();
    let runs = ended.iter().map(|it| f64::from(it.runs)).sum::<f64>() / trials as f64;
    targets.at_most(
        &format!("no step: named a commit, after {runs:.0} runs"),
        share(&ended, |it| named(it).is_some()),
        0.5,
    );
}

/// Stretches `series` until it varies by `noise` from run to run, by the deviation of its successive differences.
fn with_noise(series: &[f64], noise: f64) -> Vec<f64> {
    let squares: f64 = series.windows(2).map(|pair| (pair[1] / pair[0]).ln().powi(2)).sum();
    let (own, middle) = ((squares / 2.0 / (series.len() - 1) as f64).sqrt(), median(series));
    series.iter().map(|value| (value / middle).powf(noise / own)).collect()
}

#[test]
#[ignore = "needs a folder of real noise"]
fn real_noise_is_judged_well_enough_to_name_the_commit() {
    let (recorded, mut targets) = (real_series(), Targets::default());
    let stretched: Vec<_> = recorded.iter().map(|series| with_noise(series, 0.04)).collect();
    for (name, all) in [("Real, at 4%", stretched), ("Real, as it is", recorded)] {
        targets.name_case(name);
        hold_to_targets(&mut targets, &mut quiet(), all.len() * trials(4), &|machine, number| {
            let series = &all[number % all.len()];
            let start = (machine.uniform() * (series.len() - BUDGET as usize) as f64) as usize;
            machine.replay = series[start..][..BUDGET as usize].iter().rev().copied().collect();
        });
    }
    targets.finish();
}

#[test]
fn one_step_is_found_whatever_the_noise() {
    let mut targets = Targets::default();
    targets.name_case("Five kinds, 4%");
    hold_to_targets(&mut targets, &mut quiet(), NOISES.len() * trials(6), &|machine, number| {
        *machine = Machine::new(NOISES[number % NOISES.len()], 0.04).seeded((machine.uniform() * 1e9) as usize);
    });
    targets.finish();
}

#[test]
fn an_exact_metric_takes_ten_runs_for_any_loss_or_gain() {
    for (at, size) in (1..=COMMITS).flat_map(|at| [(at, 0.1), (at, -0.000_01)]) {
        let range = Range { is_exact: true, ..Range::with(&[(at, size)]) };
        let found = range.bisect(&mut Machine::new(Noise::Gaussian, 0.0));
        assert!(named(&found) == Some(at) && found.runs <= 10 && !found.has_more, "{at}: {found:?}");
    }
}

#[test]
fn a_metric_that_is_wrongly_said_to_be_exact_is_searched_as_a_noisy_one() {
    let machine = &mut Machine::new(Noise::Gaussian, 0.04);
    for at in [3, 20, 41, 64] {
        assert_eq!(named(&Range { is_exact: true, ..Range::with(&[(at, 0.1)]) }.bisect(machine)), Some(at));
    }
}

#[test]
fn of_two_steps_the_larger_is_named_and_more_is_said_to_remain() {
    let mut targets = Targets::default();
    for (cv, is_exact, least_right, least_told) in
        [(0.0, true, 100.0, 100.0), (0.01, false, 98.0, 98.0), (0.04, false, 90.0, 80.0)]
    {
        let machine = &mut targets.case(Noise::Gaussian, cv);
        let trial = |_| {
            let larger = any_commit(machine);
            let smaller = (larger + (machine.uniform() * (COMMITS - 1) as f64) as usize) % COMMITS + 1;
            (larger, Range { is_exact, ..Range::with(&[(larger, 0.1), (smaller, 0.06)]) }.bisect(machine))
        };
        let ended: Vec<_> = (0..trials(20)).map(trial).collect();
        targets.at_least("10% and 6%: the larger", share(&ended, |(at, it)| named(it) == Some(*at)), least_right);
        targets.at_least("the same: said that more remains", share(&ended, |(_, it)| it.has_more), least_told);
    }
    targets.finish();
}

#[test]
fn a_creep_blames_nobody() {
    let (steps, mut targets) = ((1..=COMMITS).map(|at| (at, 0.002)).collect::<Vec<_>>(), Targets::default());
    for (cv, is_exact, least) in [(0.0, true, 100.0), (0.0, false, 100.0), (0.02, false, 95.0), (0.04, false, 25.0)] {
        let machine = &mut targets.case(Noise::Gaussian, cv);
        let ended: Vec<_> = (0..trials(4)).map(|_| Range { is_exact, ..Range::with(&steps) }.bisect(machine)).collect();
        targets.at_most("14% in 64 steps: named a commit", share(&ended, |it| named(it).is_some()), 3.0);
        targets.at_least(
            "the same: called a creep before the budget was spent",
            share(&ended, |it| it.ending == Ending::Creep),
            least,
        );
    }
    targets.finish();
}

#[test]
fn a_large_regression_that_was_partly_mended_is_found() {
    for (at, mended) in [(5, 60), (30, 34), (40, 50)] {
        let found = Range::with(&[(at, 2.0), (mended, -0.63)]).bisect(&mut Machine::new(Noise::Gaussian, 0.02));
        assert_eq!(named(&found), Some(at));
    }
}

#[test]
fn one_wrong_reading_at_any_moment_is_recovered_from() {
    let range = Range::with(&[(23, 0.1)]);
    for (wrong, factor) in (0..range.bisect(&mut quiet()).runs as usize).flat_map(|at| [(at, 1.1), (at, 0.9)]) {
        let mut machine = quiet();
        machine.replay = (0..=wrong).map(|at| if at == 0 { factor } else { 1.0 } * machine.run()).collect();
        assert_eq!(named(&range.bisect(&mut machine)), Some(23), "{wrong} {factor}");
    }
}

#[test]
fn commits_that_do_not_build_are_stepped_round_or_given_as_a_range() {
    for is_exact in [false, true] {
        let bisect = |at, broken: Vec<_>| {
            let mut machine = Machine::new(Noise::Gaussian, if is_exact { 0.0 } else { 0.01 });
            Range { broken, is_exact, ..Range::with(&[(at, 0.1)]) }.bisect(&mut machine)
        };
        let beside = bisect(55, (15..50).collect());
        assert!(named(&beside) == Some(55) && beside.builds < 20, "{} builds", beside.builds);
        let hidden = bisect(31, vec![30, 31, 32]);
        assert_eq!((hidden.ending, hidden.candidates.join(" ")), (Ending::Hidden, "30 31 32 33".to_owned()));
        let at_an_end = bisect(31, vec![0]);
        assert_eq!((at_an_end.ending, at_an_end.runs), (Ending::Broken, 0));
    }
}

#[test]
fn dear_builds_are_spared_with_more_runs() {
    let builds = |build_seconds| {
        let machine = &mut Machine::new(Noise::Gaussian, 0.04);
        let trial = |_| Range { build_seconds, ..Range::with(&[(any_commit(machine), 0.1)]) }.bisect(machine).builds;
        (0..20).map(trial).sum::<u32>()
    };
    assert!(builds(300) < builds(0));
}

#[test]
fn a_spent_budget_is_never_exceeded_and_a_larger_one_goes_on_from_the_observations() {
    let (whole, machine) = (Range::with(&[(40, 0.1)]), &mut Machine::new(Noise::Gaussian, 0.01));
    for budget in [1, 2, 9, 20, 27] {
        let short = Range { budget, ..whole.clone() };
        let (spent, journal) = short.go_on(short.start(), machine);
        assert!(spent.ending == Ending::Budget && spent.runs <= budget, "{spent:?}");
        assert!(spent.candidates.contains(&"40".to_owned()), "{spent:?}");

        let mut resumed = whole.start();
        journal.iter().for_each(|observation| resumed.observe(observation));
        assert_eq!(resumed.conclude().candidates, spent.candidates);
        assert_eq!(named(&whole.go_on(resumed, machine).0), Some(40));
    }
}
