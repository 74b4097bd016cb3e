//! What the benchmarks ran on.

use indexmap::IndexMap;
use jiff::Timestamp;
use minijinja::{Value, context};

use super::name;
use crate::{
    model::{plan::Rental, result::BenchResult, unit},
    report::figures,
};

/// One line for each kind of machine.
pub fn hardware(results: &[&BenchResult], room: usize) -> Value {
    let mut kinds: IndexMap<_, Vec<&BenchResult>> = IndexMap::new();
    for result in results.iter().filter(|result| !result.machine.cpu.is_empty()) {
        let machine = &result.machine;
        kinds
            .entry((&result.runner, &machine.cpu, machine.cores, &machine.accelerators, machine.nodes))
            .or_default()
            .push(result);
    }
    let view = |results: &Vec<&BenchResult>| {
        let machine = &results[0].machine;
        let accelerators = machine.accelerators.chunk_by(|one, next| one == next).take(8);
        context! {
            runner => name(&results[0].runner),
            cpu => name(&machine.cpu),
            cores => machine.cores,
            nodes => machine.nodes.filter(|nodes| *nodes > 1),
            memory => (machine.memory > 0).then(|| unit::display(machine.memory as f64, "B")),
            accelerators => accelerators.map(|alike| name(&format!("{} × {}", alike.len(), alike[0]))).collect::<Value>(),
            driver => machine.driver.as_deref().map(name),
            benchmarks => results.len(),
            time => figures::elapsed(results.iter().map(|result| result.seconds).sum()),
        }
    };
    kinds.values().take(room.div_ceil(10)).map(view).collect()
}

/// Each rented machine, with the minutes that it has begun by `now`.
pub fn rentals(rentals: &[Rental], now: Timestamp, room: usize) -> Value {
    let view = |rental: &Rental| {
        context! {
            entry => name(&rental.entry),
            instance => name(&rental.instance),
            instance_type => name(&rental.instance_type),
            market => name(&rental.market),
            minutes => (now.as_second() - rental.started.as_second()).max(1).unsigned_abs().div_ceil(60),
        }
    };
    rentals.iter().take(room.div_ceil(4)).map(view).collect()
}
