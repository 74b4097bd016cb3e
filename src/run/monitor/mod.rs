//! Monitors watch the machine during a measured run, outside the clock.

mod gpu;
mod suspension;

use std::path::Path;

use anyhow::Result;

pub use self::{
    gpu::{GpuConditions, GpuMonitor},
    suspension::Suspension,
};
use crate::model::metric::Metric;

/// Starts before one execution of `run`, and stops after it.
pub trait Monitor {
    /// Files that it writes to `folder` are kept with the results.
    fn start(&mut self, folder: &Path) -> Result<()>;

    fn stop(&mut self) -> Observation;
}

#[derive(Debug, Default)]
pub struct Observation {
    /// These join the run's own.
    pub metrics: Vec<Metric>,
    /// Any of these makes the run invalid.
    pub problems: Vec<String>,
    pub gpu: GpuConditions,
}
