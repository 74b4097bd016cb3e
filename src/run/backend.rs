//! Chooses what executes a side's scripts: the host, a Docker container, or `srun`.

use std::sync::Arc;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::{
    docker::{Containers, Docker, InContainer},
    executor::{Executor, Folders},
    host::Host,
    journal::Journal,
    monitor::{self, Monitor},
    reach::Reach,
    srun::{Allocation, InAllocation},
};
use crate::{
    config::{benchmark::Benchmark, definition::Definition},
    model::failure::Outcome,
};

pub enum Backend {
    /// This machine, and its Docker engine for the benchmarks that have containers.
    Local(Arc<Docker>),
    /// The nodes of the Slurm job that we are running in.
    Srun(Box<Allocation>),
}

/// What a side's scripts execute in.
pub struct Started {
    pub executor: Arc<dyn Executor>,
    pub reach: Reach,
    /// The image of the scripts' container, by digest where it has one.
    pub image: Option<String>,
}

impl Backend {
    /// Returns `benchmark` as it is to run here. A suite takes its sizes from the allocation.
    pub fn adapt(&self, benchmark: Benchmark) -> Result<Benchmark> {
        match self {
            Self::Local(_) => Ok(benchmark),
            Self::Srun(allocation) => allocation.size_suite(benchmark),
        }
    }

    /// Returns the maker of one side's Docker containers, if it needs any. `role` keeps the sides' caches apart.
    pub async fn containers(
        &self,
        definition: &Definition,
        folders: &Folders,
        role: &str,
        journal: Journal,
    ) -> Result<Option<Containers>> {
        match self {
            Self::Local(docker) if definition.containers().next().is_some() => {
                docker.containers(definition, folders, role, journal).await.map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Starts what `setup`, `run` and `teardown` execute in.
    pub async fn start(
        &self,
        definition: &Definition,
        host: Host,
        folders: &Folders,
        containers: Option<&Containers>,
        stop: &CancellationToken,
    ) -> Outcome<Started> {
        Ok(match (self, definition.container.as_deref().zip(containers)) {
            (Self::Srun(allocation), _) => {
                let executor = InAllocation::start(allocation, definition, host, folders, stop).await?;
                let image = definition.container.as_ref().map(|container| container.image.clone());
                Started { reach: executor.reach.clone(), executor: Arc::new(executor), image }
            }
            (Self::Local(_), Some((container, containers))) => {
                let image = containers.obtain_image(container, stop).await?;
                let executor = InContainer::start(containers, container, &image).await?;
                Started { reach: executor.reach.clone(), executor: Arc::new(executor), image: Some(image.pinned) }
            }
            (Self::Local(_), None) => {
                Started { executor: Arc::new(host), reach: Reach::on_host(&folders.scratch), image: None }
            }
        })
    }

    /// Returns the monitors that watch each measured run.
    pub fn monitors(&self) -> Vec<Box<dyn Monitor>> {
        match self {
            Self::Local(_) => Vec::new(),
            Self::Srun(_) => vec![Box::new(monitor::Suspension::default())],
        }
    }
}
