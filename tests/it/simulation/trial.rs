//! One comparison of two scripted revisions.

use std::{cell::RefCell, collections::HashMap, time::Duration};

use async_trait::async_trait;
use bench_action::{
    compare::{self, Revision, Surroundings},
    judge::{Compare, Counterpart, CpuUse, Judgement, Key, Measurement, Policy, Progress, Records, Series, Threshold},
    model::{
        budget::Budget,
        duration::HumanDuration,
        failure::{Failure, Outcome},
        metric::{Better, Metric},
        verdict::{Status, Verdict},
    },
    run::{Runs, duet::Part},
};
use futures_util::FutureExt;

use super::machine::Machine;

/// The base's runs take one second each.
#[derive(Debug, Clone)]
pub struct Trial {
    pub policy: Policy,
    pub threshold: Threshold,
    /// How many metrics gate. Each has noise of its own, and is named by its number.
    pub metrics: usize,
    /// By how much the head's first metric is worse, and its runs take longer.
    pub slowdown: f64,
    /// That slowdown is a wait, and not more work.
    pub is_wait: bool,
    /// By how much the head's second metric is worse.
    pub second_slowdown: f64,
    /// What every value is multiplied by, on both sides.
    pub speed: f64,
    /// Each metric's recorded values.
    pub records: Vec<Vec<f64>>,
    /// Which attempts to run fail, counting from 1.
    pub base_fails: fn(usize) -> bool,
    pub head_fails: fn(usize) -> bool,
}

pub struct Ended {
    pub outcome: Outcome<Judgement>,
    pub base_runs: usize,
    pub head_runs: usize,
    pub took: Duration,
}

impl Ended {
    pub fn judgement(&self) -> &Judgement {
        self.outcome.as_ref().unwrap()
    }

    pub fn verdict(&self) -> Verdict {
        self.judgement().verdict.unwrap()
    }

    pub fn runs(&self) -> usize {
        self.base_runs + self.head_runs
    }

    pub fn is_regressed(&self) -> bool {
        self.judgement().verdict == Some(Verdict::Regressed)
    }
}

/// What the two revisions share.
struct World<'a> {
    machine: &'a mut Machine,
    /// Each metric's own drift.
    drifts: Vec<f64>,
    clock: Duration,
}

struct Scripted<'a, 'm> {
    world: &'a RefCell<World<'m>>,
    trial: &'a Trial,
    slowdowns: [f64; 2],
    wait: f64,
    fails: fn(usize) -> bool,
    runs: usize,
}

impl Trial {
    /// No change in the one metric of a check's one benchmark, with a budget of thirty pairs.
    pub fn of(compare: Compare) -> Self {
        let policy =
            Policy { compare, repeat: 1, check_size: 1, has_base: true, has_history: true, ..Policy::default() };
        let trial = Self {
            policy,
            threshold: Threshold::default(),
            metrics: 1,
            slowdown: 0.0,
            is_wait: false,
            second_slowdown: 0.0,
            speed: 1.0,
            records: Vec::new(),
            base_fails: |_| false,
            head_fails: |_| false,
        };
        trial.with_pairs(30)
    }

    /// Gives it a budget of so many pairs at the base's pace.
    pub fn with_pairs(mut self, pairs: u64) -> Self {
        self.policy.budget = Budget::Time(HumanDuration::seconds(2 * pairs));
        self
    }

    pub fn with_runs(mut self, runs: u32) -> Self {
        self.policy.budget = Budget::Runs(runs);
        self
    }

    pub fn in_check_of(mut self, benchmarks: usize) -> Self {
        self.policy.check_size = benchmarks;
        self
    }

    pub fn with_base(mut self, has_base: bool) -> Self {
        self.policy.has_base = has_base;
        self
    }

    fn metric(&self, index: usize, value: f64) -> Metric {
        let (better, threshold) = (Some(Better::Lower), Some(self.threshold.fraction()));
        Metric { name: index.to_string(), value, better, threshold, gate: true, ..Metric::default() }
    }

    pub fn run(&self, machine: &mut Machine) -> Ended {
        // The first metric carries on from the machine's last run, which may have been its newest record.
        let drifts = (0..self.metrics).map(|index| if index == 0 { machine.drift } else { machine.normal() }).collect();
        let world = RefCell::new(World { machine, drifts, clock: Duration::ZERO });
        let side = |slowdowns: [f64; 2], fails| {
            let wait = if self.is_wait { slowdowns[0] } else { 0.0 };
            Scripted { world: &world, trial: self, slowdowns, wait, fails, runs: 0 }
        };
        let mut head = side([self.slowdown, self.second_slowdown], self.head_fails);
        let (mut base, mut surroundings) = (side([0.0; 2], self.base_fails), side([0.0; 2], self.base_fails));
        let outcome = compare::compare(self.policy.clone(), &mut head, &mut base, &mut surroundings).now_or_never();
        Ended { outcome: outcome.unwrap(), base_runs: base.runs, head_runs: head.runs, took: surroundings.now() }
    }
}

#[async_trait(?Send)]
impl Revision for Scripted<'_, '_> {
    async fn open(&mut self) -> Outcome<Counterpart> {
        Ok(Counterpart::SAME)
    }

    async fn measure(&mut self, runs: Runs) -> Outcome<Option<Measurement>> {
        let World { machine, drifts, clock } = &mut *self.world.borrow_mut();
        let pace = Duration::from_secs_f64(1.0 + self.slowdowns[0]);
        if let Some(limit) = runs.limit {
            // Only its pace counts, so it draws no noise, and the pairs that follow meet the same as without it.
            *clock += pace.min(limit);
            return Ok((pace <= limit).then(|| Measurement { pace, ..Measurement::default() }));
        }
        *clock += pace * runs.count;
        self.runs += runs.count as usize;
        if (self.fails)(self.runs) {
            return Err(Failure::new(Status::Failed, "`run` exited with code 1"));
        }
        let mut metric = |(index, drift): (usize, &mut f64)| {
            machine.drift = *drift;
            let value = machine.run() * self.trial.speed * (1.0 + self.slowdowns.get(index).unwrap_or(&0.0));
            *drift = machine.drift;
            self.trial.metric(index, value)
        };
        let runs = (0..runs.count).map(|_| drifts.iter_mut().enumerate().map(&mut metric).collect()).collect();
        let cpu_uses = [(
            String::new(),
            CpuUse { elapsed: pace.as_secs_f64(), running: pace.as_secs_f64() - self.wait, waiting: None },
        )]
        .into();
        Ok(Some(Measurement { runs, pace, cpu_uses, ..Measurement::default() }))
    }

    /// Both sides take twice as long, with a tenth of the noise. A wait is the same either way.
    async fn play(&mut self, _: Part) -> Outcome<Measurement> {
        let World { machine, clock, .. } = &mut *self.world.borrow_mut();
        self.runs += 1;
        let work = 1.0 + self.slowdowns[0] - self.wait;
        let elapsed = (2.0 * work + self.wait) * machine.run().powf(0.1);
        *clock += Duration::from_secs_f64(elapsed / 2.0);
        let metric = |index| self.trial.metric(index, if index == 0 { elapsed } else { 2.0 * machine.run().powf(0.1) });
        let (runs, pace) = (vec![(0..self.trial.metrics).map(metric).collect()], Duration::from_secs_f64(elapsed));
        Ok(Measurement {
            runs,
            pace,
            cpu_uses: [(String::new(), CpuUse { elapsed, running: work, waiting: None })].into(),
            ..Measurement::default()
        })
    }
}

impl Surroundings for Scripted<'_, '_> {
    fn now(&self) -> Duration {
        self.world.borrow().clock
    }

    fn toss_coin(&mut self) -> bool {
        self.world.borrow_mut().machine.uniform() < 0.5
    }

    fn history(&mut self, metrics: &[Metric]) -> Option<Records> {
        let all = self.trial.records.iter().map(|values| Series { unit: String::new(), values: values.clone() });
        let series: HashMap<_, _> = Key::all(metrics).into_iter().zip(all).collect();
        Some(if series.is_empty() { Records::Empty } else { Records::Comparable { series, newest: Vec::new() } })
    }

    fn pair_measured(&mut self, _: &dyn Fn() -> Progress) {}
}
