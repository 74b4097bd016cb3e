//! Gets a side ready to be measured: files, devices, images, `setup`.

use std::{fs, path::Path, sync::Arc};

use anyhow::{Context, anyhow};

use super::{Role, Side};
use crate::{
    config::{
        measure::Measure,
        service::{self, Service},
        values::Text,
    },
    judge::Compare,
    model::failure::Outcome,
    run::{
        build_isolation, docker, environment,
        executor::{Executor, Script, Shutdown},
        gpus::Gpus,
        host::{Host, processes::TERM_GRACE_PERIOD},
        journal::Undo,
        service::{AsContainer, PreparedService, port::Port, probe::Prober},
    },
};

/// A side's own `TMPDIR`, in its scratch folder.
const TEMPORARY: &str = "tmp";

impl Side<'_> {
    pub async fn open(&mut self) -> Outcome<()> {
        let definition = &self.benchmark.definition;
        if let Some(workdir) = &definition.workdir {
            self.folders.workdir = self.folders.resolve(&**workdir)?;
        }
        for folder in [&self.folders.output, &self.folders.scratch.join(TEMPORARY)] {
            fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        }
        self.output_note = Some(self.site.journal().note(Undo::Output { folder: self.folders.output.clone() }));
        self.env.extend(environment::variables(&definition.env));
        self.env.extend(environment::secrets(&definition.secrets)?);
        self.gpus = Gpus::of(definition);
        self.ports = definition.service.iter().map(|_| Port::pick()).collect::<Result<_, _>>()?;
        self.env.splice(..0, self.port_variables().into_iter().map(|(name, port)| (name, port.to_string())));
        for (name, contents) in &definition.files {
            self.generated.write(&self.folders, &self.site.journal(), name, contents)?;
        }
        if !self.folders.workdir.is_dir() {
            return Err(
                anyhow!("the `workdir` {} is not a folder", definition.workdir.as_deref().unwrap_or_default()).into()
            );
        }

        if self.role != Role::Head {
            build_isolation::share_caches(self.cache_parent(), &self.site.scratch);
        }
        let (backend, stop) = (&self.site.backend, &self.site.cancellation.stop);
        self.containers = backend.containers(definition, &self.folders, self.role.name(), self.site.journal()).await?;
        self.containers.iter_mut().for_each(|containers| containers.has_own_caches = self.role == Role::Old);
        let started = backend.start(definition, self.host(), &self.folders, self.containers.as_ref(), stop).await?;
        self.executor = Some(started.executor);
        self.reach = started.reach;
        self.image = started.image;
        if let Some(setup) = &definition.setup {
            self.execute(&self.script("setup", setup), &self.log("setup")?, stop).await?;
        }
        if definition.measure == Measure::Instructions {
            self.counter = Some(self.find_counter().await?.into());
        }
        // Only now, since `setup` may build a service's image. Each side keeps the one that it built.
        for (index, service) in definition.service.iter().enumerate() {
            let (prepared, image) = self.prepare(index, service).await?;
            // The last service's image is the one under test.
            self.image = image.or(self.image.take());
            self.services.push(prepared);
        }
        self.prober = Prober::for_network(self.containers.as_ref()).await?;
        Ok(())
    }

    fn port_variables(&self) -> Vec<(String, u16)> {
        let variables = service::port_variables(&self.benchmark.definition.service);
        variables.map(|(index, name)| (name, self.ports[index].number)).collect()
    }

    /// The base keeps its cache from one benchmark of a job to the next.
    fn cache_parent(&self) -> &Path {
        if self.role == Role::Base { &self.site.scratch } else { &self.folders.scratch }
    }

    fn host(&self) -> Host {
        let output = ("BENCH_OUTPUT".to_owned(), self.folders.output.to_string_lossy().into_owned());
        let mut env = vec![output, ("PWD".to_owned(), self.folders.workdir.to_string_lossy().into_owned())];
        let definition = &self.benchmark.definition;
        match self.role {
            Role::Base | Role::Old => env.extend(build_isolation::variables(&self.folders.root, self.cache_parent())),
            // Each variable costs a shell some instructions, so the head gets as many as the base.
            Role::Head if definition.measure == Measure::Instructions => env.extend(build_isolation::usual_caches()),
            Role::Head => {}
        }
        if definition.compare == Compare::Duet {
            env.push(("TMPDIR".to_owned(), self.folders.scratch.join(TEMPORARY).to_string_lossy().into_owned()));
        }
        Host {
            job: self.site.job.clone(),
            workdir: self.folders.workdir.clone(),
            inherited: self.site.inherited.clone(),
            env,
            service: None,
        }
    }

    /// Returns `service` ready to be started, with its image if it has one.
    async fn prepare(&self, index: usize, service: &Service) -> Outcome<(PreparedService, Option<String>)> {
        let ready = service
            .ready
            .with_ports(&[vec![("BENCH_PORT".to_owned(), self.ports[index].number)], self.port_variables()].concat())
            .map_err(|mistake| anyhow!(mistake))?;
        let timeout = service.stop_timeout.map_or(TERM_GRACE_PERIOD, |timeout| timeout.0);
        let shutdown = Shutdown { timeout, hurry: self.site.cancellation.stop.clone() };
        let (executor, image): (Arc<dyn Executor>, _) = match &service.container {
            Some(container) => {
                let containers = self.containers.clone().context("there is no Docker engine")?;
                let image = containers.obtain_image(container, &self.site.cancellation.stop).await?;
                let (pinned, container, running) = (image.pinned.clone(), container.0.clone(), Default::default());
                let service = Service { ready: ready.clone(), ..service.clone() };
                (Arc::new(AsContainer { containers, service, container, image, shutdown, running }), Some(pinned))
            }
            None => (Arc::new(Host { service: Some(shutdown), ..self.host() }), None),
        };
        let scratch = &self.folders.scratch;
        let seen_as = if service.container.is_some() { docker::SCRATCH.as_ref() } else { scratch.as_path() };
        let script =
            self.script("service", service.run.as_deref().unwrap_or_default()).within_limits(scratch, seen_as)?;
        // Among several, each has its own port as `BENCH_PORT`.
        let port = vec![("BENCH_PORT".to_owned(), self.ports[index].number.to_string())];
        let port = if self.ports.len() > 1 { port } else { Vec::new() };
        let script =
            Script { env: [script.env.clone(), port, environment::variables(&service.env)].concat(), ..script };
        let beside_run = |name, text: &Text| {
            Script { name, text: text.to_string(), ..script.clone() }.within_limits(scratch, &self.reach.scratch)
        };
        let is_alone = self.benchmark.definition.service.len() == 1;
        let name = service.name.clone().or_else(|| (!is_alone).then(|| (index + 1).to_string()));
        let file_name = name.as_ref().map(|name| name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-"));
        let prepared = PreparedService {
            title: name.as_ref().map_or_else(|| "the service".to_owned(), |name| format!("the service {name}")),
            metric: name
                .filter(|_| !is_alone)
                .map_or_else(|| "time-to-ready".to_owned(), |name| format!("{name}/time-to-ready")),
            log: self
                .folders
                .kept
                .join(file_name.map_or_else(|| "service.log".to_owned(), |name| format!("service-{name}.log"))),
            executor,
            ready,
            reset: service.reset.as_ref().map(|reset| beside_run("reset", reset)).transpose()?,
            ready_script: service.ready.run.as_ref().map(|run| beside_run("ready", run)).transpose()?,
            script,
        };
        Ok((prepared, image))
    }
}
