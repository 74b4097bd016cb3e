//! Chooses where a benchmark is measured. Nothing else asks.

use crate::config::{benchmark::Benchmark, slurm::Slurm, ssh::Ssh};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Placement<'a> {
    Here,
    Slurm(&'a Slurm),
    /// There, it is measured or submitted to Slurm.
    Ssh(&'a Ssh),
}

impl<'a> Placement<'a> {
    pub fn of(benchmark: &'a Benchmark) -> Self {
        match (&benchmark.runner.ssh, &benchmark.definition.slurm) {
            (Some(ssh), _) => Self::Ssh(ssh),
            (None, slurm) => slurm.as_ref().map_or(Self::Here, Self::Slurm),
        }
    }
}
