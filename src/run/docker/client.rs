//! A job's connection to the Docker engine, made on first use.

use anyhow::Result;
use bollard::models::HostConfig;
use tokio::sync::OnceCell;

use super::{Containers, devices, network::Network};
use crate::{
    clients::docker::Engine,
    config::{definition::Definition, project::Project},
    run::{executor::Folders, job_id::JobId, journal::Journal},
};

pub struct Docker {
    job: JobId,
    /// Tells this repository's cache volumes from all others.
    repository: String,
    project: Project,
    engine: OnceCell<Engine>,
}

impl Docker {
    /// `project` has the registry's login.
    pub fn new(job: JobId, repository: String, project: Project) -> Self {
        Self { job, repository, project, engine: OnceCell::new() }
    }

    pub async fn engine(&self) -> Result<&Engine> {
        let login = || self.project.image.as_ref().and_then(|image| image.login());
        self.engine.get_or_try_init(async || Ok(Engine { login: login(), ..Engine::connect().await? })).await
    }

    /// Returns the maker of one side's containers. Every device is checked for first, before any image is pulled.
    pub async fn containers(
        &self,
        definition: &Definition,
        folders: &Folders,
        role: &str,
        journal: Journal,
    ) -> Result<Containers> {
        definition
            .containers()
            .try_for_each(|container| devices::attach(&mut HostConfig::default(), &container.devices))?;
        let engine = self.engine().await?.clone();
        let network = Network::of(definition, engine.own.as_ref().map(|own| own.id.as_str()));
        Containers::new(
            engine,
            network,
            self.job.clone(),
            folders.clone(),
            format!("{} {role}", self.repository),
            journal,
        )
    }
}
