//! Chooses where a benchmark is measured. Nothing else asks.

use crate::config::{benchmark::Benchmark, slurm::Slurm};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Placement<'a> {
    Here,
    Slurm(&'a Slurm),
}

impl<'a> Placement<'a> {
    pub fn of(benchmark: &'a Benchmark) -> Self {
        benchmark.definition.slurm.as_ref().map_or(Self::Here, Self::Slurm)
    }
}
