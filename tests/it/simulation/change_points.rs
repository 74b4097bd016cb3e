//! The steps that the dashboard marks.

use bench_action::judge::{self, Threshold};

use super::{
    machine::{Machine, NOISES},
    targets::{Targets, trials},
};

#[test]
fn steps_are_found_where_they_are_and_rarely_elsewhere() {
    let series = trials(600) / 10;
    let (mut right, mut found, mut alarmed) = (0, 0, 0);
    for (noise, cv) in NOISES.into_iter().flat_map(|noise| [0.01, 0.03].map(|cv| (noise, cv))) {
        let mut machine = Machine::new(noise, cv);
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
