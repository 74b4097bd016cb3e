//! Gets a side ready to be measured: files, devices, images, `setup`.

use std::{fs, sync::Arc};

use anyhow::{Context, anyhow};
use bollard::models::HostConfig;

use super::{Side, Which};
use crate::{
    clients::docker::images::Image,
    config::{container::Container, service::Service},
    run::{
        apart,
        docker::{Containers, InContainer, devices, network::Network},
        environment,
        executor::{Executor, Script},
        failure::{Failure, Outcome},
        host::Host,
        progress::Progress,
        service::{AsContainer, Prepared, probe::Prober},
        slurm::InAllocation,
    },
};

impl Side<'_> {
    pub async fn open(&mut self) -> Outcome<()> {
        let definition = &self.benchmark.definition;
        if let Some(workdir) = &definition.workdir {
            self.folders.workdir = self.folders.resolve(&**workdir)?;
        }
        for folder in [&self.folders.output, &self.folders.scratch] {
            fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        }
        self.env.extend(environment::listed(&definition.env));
        self.env.extend(environment::secrets(&definition.secrets)?);
        for (name, contents) in &definition.files {
            self.written.write(&self.folders, name, contents)?;
        }
        if !self.folders.workdir.is_dir() {
            return Err(
                anyhow!("the `workdir` {} is not a folder", definition.workdir.as_deref().unwrap_or_default()).into()
            );
        }
        self.connect().await?;

        self.executor = Some(match (self.job.allocation, &definition.container) {
            (Some(allocation), container) => {
                self.image = container.as_ref().map(|container| container.image.clone());
                Arc::new(InAllocation::start(allocation, definition, self.host(), &self.folders, &self.job.stop).await?)
            }
            (None, Some(container)) => {
                let (containers, image) = self.image_of(container).await?;
                Arc::new(InContainer::start(&containers, container, &image).await?)
            }
            (None, None) => Arc::new(self.host()),
        });
        if let Some(setup) = &definition.setup {
            self.execute(&self.script("setup", setup), &self.log("setup")?, &self.job.stop).await?;
        }
        // Only now, since `setup` may build a service's image. Each side keeps the one that it built.
        for (index, service) in definition.service.iter().enumerate() {
            let prepared = self.prepare(index, service).await?;
            self.services.push(prepared);
        }
        self.prober = Prober::for_network(self.containers.as_ref()).await?;
        Ok(())
    }

    /// Checks for every device before any image is pulled.
    async fn connect(&mut self) -> anyhow::Result<()> {
        let definition = &self.benchmark.definition;
        if self.job.allocation.is_some() || definition.containers().next().is_none() {
            return Ok(());
        }
        definition
            .containers()
            .try_for_each(|container| devices::attach(&mut HostConfig::default(), &container.devices))?;
        let engine = self.job.engine().await?.clone();
        let network = Network::of(definition, engine.own.as_ref().map(|own| own.id.as_str()));
        let repository = self
            .job
            .actions
            .map_or_else(|| self.job.git.folder().to_string_lossy(), |actions| (&actions.repository).into());
        let cache_owner = format!("{repository} {}", self.which.name());
        self.containers =
            Some(Containers::new(engine, network, self.job.id.clone(), self.folders.clone(), cache_owner)?);
        Ok(())
    }

    async fn image_of(&mut self, container: &Container) -> Outcome<(Containers, Image)> {
        let containers = self.containers.clone().context("there is no Docker engine")?;
        let _progress = Progress::start(format!("getting {}", container.image));
        let image =
            self.job.stop.run_until_cancelled(containers.image(container)).await.ok_or_else(Failure::cancelled)??;
        containers.open_caches(container, &image).await;
        // The client's comes first and the last service's last, which is the one under test.
        self.image = Some(image.pinned.clone());
        Ok((containers, image))
    }

    fn host(&self) -> Host {
        let output = ("BENCH_OUTPUT".to_owned(), self.folders.output.to_string_lossy().into_owned());
        let mut env = vec![output, ("PWD".to_owned(), self.folders.workdir.to_string_lossy().into_owned())];
        if self.which == Which::Base {
            env.extend(apart::in_environment(&self.folders.root, self.job.scratch.path()));
        }
        Host {
            job: self.job.id.clone(),
            workdir: self.folders.workdir.clone(),
            inherited: self.job.inherited.clone(),
            env,
        }
    }

    async fn prepare(&mut self, index: usize, service: &Service) -> Outcome<Prepared> {
        let executor: Arc<dyn Executor> = match &service.container {
            Some(container) => {
                let (containers, image) = self.image_of(container).await?;
                Arc::new(AsContainer { containers, service: service.clone(), container: container.0.clone(), image })
            }
            None => Arc::new(self.host()),
        };
        let script = self.script("service", service.run.as_deref().unwrap_or_default());
        let is_alone = self.benchmark.definition.service.len() == 1;
        let name = service.name.clone().or_else(|| (!is_alone).then(|| (index + 1).to_string()));
        let file_name = name.as_ref().map(|name| name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-"));
        Ok(Prepared {
            title: name.as_ref().map_or_else(|| "the service".to_owned(), |name| format!("the service {name}")),
            metric: name
                .filter(|_| !is_alone)
                .map_or_else(|| "time-to-ready".to_owned(), |name| format!("{name}/time-to-ready")),
            log: self
                .folders
                .kept
                .join(file_name.map_or_else(|| "service.log".to_owned(), |name| format!("service-{name}.log"))),
            executor,
            script: Script { env: [script.env.clone(), environment::listed(&service.env)].concat(), ..script },
            ready: service.ready.clone(),
        })
    }
}
