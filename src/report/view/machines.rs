//! What the benchmarks ran on.

use std::collections::HashMap;

use indexmap::IndexMap;
use jiff::{SignedDuration, Timestamp};
use minijinja::{Value, context};

use super::name;
use crate::{
    model::{plan::RentedMachine, result::BenchResult, unit, verdict::Status},
    report::{Report, figures},
};

/// Returns one line for each kind of machine.
pub fn hardware(results: &[&BenchResult], max_items: usize) -> Value {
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
    kinds.values().take(max_items.div_ceil(10)).map(view).collect()
}

/// Returns each rented machine, with the minutes that it began for this run.
pub fn rentals(report: &Report, max_items: usize) -> Value {
    let mut machines: IndexMap<_, Vec<&RentedMachine>> = IndexMap::new();
    for rental in report.plan.iter().flat_map(|plan| &plan.machines) {
        machines.entry(&rental.instance).or_default().push(rental);
    }
    let ends: HashMap<_, _> = report.results.iter().filter_map(|result| Some((&result.id, end_of(result)?))).collect();
    let view = |jobs: &Vec<&RentedMachine>| {
        let rental = jobs[0];
        // A new machine ends with its own job. A parked one is stopped after all of them.
        let entries = report.plan.iter().flat_map(|plan| &plan.matrix.include);
        let served = entries.filter(|entry| rental.market == "parked" || entry.id == rental.entry);
        let ends: Option<Vec<_>> = served.flat_map(|entry| &entry.benchmarks).map(|id| ends.get(id).copied()).collect();
        // An end before its start is that of an earlier attempt.
        let end = ends.into_iter().flatten().max().filter(|end| *end > rental.started).unwrap_or(report.origin.time);
        context! {
            entry => name(&jobs.iter().map(|job| job.entry.as_str()).collect::<Vec<_>>().join(", ")),
            instance => name(&rental.instance),
            instance_type => name(&rental.instance_type),
            market => name(&rental.market),
            minutes => (end.as_second() - rental.started.as_second()).max(1).unsigned_abs().div_ceil(60),
        }
    };
    machines.values().take(max_items.div_ceil(4)).map(view).collect()
}

/// Returns when the run ended, or `None` if it did not record that.
fn end_of(result: &BenchResult) -> Option<Timestamp> {
    let took = SignedDuration::try_from_secs_f64(result.seconds).ok().filter(SignedDuration::is_positive)?;
    result.started.checked_add(took).ok().filter(|_| result.status != Status::Cancelled)
}
