//! One comparison of two scripted revisions.

use std::{cell::RefCell, time::Duration};

use async_trait::async_trait;
use bench_action::{
    compare::{self, Revision, Surroundings},
    judge::{Compare, Counterpart, Judgement, Key, Measurement, Policy, Records, Rules, Series, Threshold},
    model::{
        failure::Outcome,
        metric::{Better, Metric},
        verdict::Verdict,
    },
};
use futures_util::FutureExt;

use super::machine::Machine;

/// The base's runs take one second each.
#[derive(Clone)]
pub struct Trial {
    pub compare: Compare,
    pub threshold: Threshold,
    pub budget: Duration,
    /// How many metrics gate. Each has noise of its own.
    pub metrics: usize,
    /// By how much the head's first metric is worse, and its runs take longer.
    pub slowdown: f64,
    /// What every value is multiplied by, on both sides.
    pub speed: f64,
    pub has_base: bool,
    /// Each metric's recorded values.
    pub records: Vec<Vec<f64>>,
}

pub struct Ended {
    pub judgement: Judgement,
    pub base_runs: usize,
}

impl Ended {
    pub fn verdict(&self) -> Verdict {
        self.judgement.verdict.unwrap()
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
    slowdown: f64,
    runs: usize,
}

impl Trial {
    /// No change in one metric, with a budget of thirty pairs.
    pub fn of(compare: Compare) -> Self {
        let (threshold, budget) = (Threshold::default(), Duration::from_secs(60));
        Self { compare, threshold, budget, metrics: 1, slowdown: 0.0, speed: 1.0, has_base: true, records: Vec::new() }
    }

    pub fn run(&self, machine: &mut Machine) -> Ended {
        let drifts = (0..self.metrics).map(|_| machine.normal()).collect();
        let world = RefCell::new(World { machine, drifts, clock: Duration::ZERO });
        let side = |slowdown| Scripted { world: &world, trial: self, slowdown, runs: 0 };
        let (mut head, mut base) = (side(self.slowdown), side(0.0));
        let policy = Policy {
            compare: self.compare,
            rules: Rules::default(),
            budget: self.budget,
            repeat: 1,
            has_base: self.has_base,
            has_history: true,
            ..Policy::default()
        };
        let compared = compare::compare(policy, &mut head, &mut base, &mut side(0.0)).now_or_never().unwrap();
        Ended { judgement: compared.judgement.unwrap(), base_runs: base.runs }
    }
}

#[async_trait(?Send)]
impl Revision for Scripted<'_, '_> {
    async fn open(&mut self) -> Outcome<Counterpart> {
        Ok(Counterpart::SAME)
    }

    async fn measure(&mut self, runs: u32) -> Outcome<Measurement> {
        let World { machine, drifts, clock } = &mut *self.world.borrow_mut();
        let pace = Duration::from_secs_f64(1.0 + self.slowdown);
        *clock += pace * runs;
        self.runs += runs as usize;
        let mut metric = |(index, drift): (usize, &mut f64)| {
            machine.drift = *drift;
            let value = machine.run() * self.trial.speed * if index == 0 { 1.0 + self.slowdown } else { 1.0 };
            *drift = machine.drift;
            let (better, threshold) = (Some(Better::Lower), Some(self.trial.threshold.fraction()));
            Metric { name: index.to_string(), value, better, threshold, gate: true, ..Metric::default() }
        };
        Ok(Measurement {
            runs: (0..runs).map(|_| drifts.iter_mut().enumerate().map(&mut metric).collect()).collect(),
            pace,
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
        let series: std::collections::HashMap<_, _> = Key::all(metrics).into_iter().zip(all).collect();
        Some(if series.is_empty() { Records::Empty } else { Records::Comparable { series, newest: Vec::new() } })
    }
}
