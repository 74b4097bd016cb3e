//! Scripts inside a Slurm allocation.

mod cleanup;
pub mod container;
mod executor;
pub mod suites;

use std::path::PathBuf;

use anyhow::{Context, Result};

pub use self::executor::InAllocation;
use self::suites::Shape;
use crate::config::{benchmark::Benchmark, slurm::Slurm};

/// The nodes that both sides of a benchmark share.
pub struct Allocation {
    /// The job's folder, which every node can see.
    pub folder: PathBuf,
    /// The head's.
    pub settings: Slurm,
    /// Only where the head is a suite.
    pub shape: Option<Shape>,
}

impl Allocation {
    /// Sizes either side's suite, if it has one, to these nodes.
    pub fn size_suite(&self, benchmark: Benchmark) -> Result<Benchmark> {
        if benchmark.definition.suite.is_none() {
            return Ok(benchmark);
        }
        suites::expand(benchmark, self.shape.as_ref().context("it is a suite there, and the head is not")?)
    }
}
