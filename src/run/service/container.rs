//! A service that is a container's main process.

use std::collections::HashMap;

use anyhow::Result;
use bollard::{
    models::{ContainerCreateBody, EndpointSettings, ExecConfig, NetworkingConfig, PortBinding},
    query_parameters::KillContainerOptions,
};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::{
    clients::docker::images::Image,
    config::{container::Container, service::Service},
    run::{
        docker::{Containers, assignments, entrypoint},
        executor::{Executor, Script, ScriptEnd, Shutdown, Usage},
        host::{listeners, processes::TERM_GRACE_PERIOD},
        log::Log,
        reach::Reach,
    },
};

pub struct AsContainer {
    pub containers: Containers,
    pub service: Service,
    pub container: Container,
    pub image: Image,
    pub shutdown: Shutdown,
    /// The name of the container that was started last.
    pub running: Mutex<String>,
}

impl AsContainer {
    fn body(&self, script: &Script) -> Result<ContainerCreateBody> {
        let mut body = self.containers.body(&self.container, &self.image)?;
        let own = body.env.take().unwrap_or_default();
        let shared = assignments(&script.env)
            .filter(|shared| !own.iter().any(|own| own.split('=').next() == shared.split('=').next()));
        body.env = Some(shared.chain(own.iter().cloned()).collect());
        if self.service.run.is_some() {
            body.entrypoint = Some([entrypoint(&self.container), Reach::default().shell(script)].concat());
            body.working_dir = Some(self.containers.workdir());
        } else {
            body.entrypoint = self.container.entrypoint.as_ref().map(|words| words.to_vec());
        }
        let host = body.host_config.get_or_insert_default();
        // A first process ignores signals that it has no handler for.
        host.init = Some(true);
        let network = host
            .network_mode
            .clone()
            .filter(|mode| !matches!(mode.as_str(), "host" | "none") && !mode.starts_with("container:"));
        if let Some(network) = network {
            // On a network of its own it is still found at 127.0.0.1, and by its name.
            let binding =
                |port: u16| PortBinding { host_ip: Some("127.0.0.1".to_owned()), host_port: Some(port.to_string()) };
            let ports: HashMap<_, _> = self
                .service
                .ready
                .addresses()
                .map(|address| (format!("{}/tcp", address.port), Some(vec![binding(address.port)])))
                .collect();
            body.exposed_ports = Some(ports.keys().cloned().collect());
            host.port_bindings = Some(ports);
            let endpoint = EndpointSettings {
                aliases: self.service.name.clone().filter(|_| network != "bridge").map(|name| vec![name]),
                ..EndpointSettings::default()
            };
            body.networking_config =
                Some(NetworkingConfig { endpoints_config: Some(HashMap::from([(network, endpoint)])) });
        }
        Ok(body)
    }
}

#[async_trait::async_trait]
impl Executor for AsContainer {
    async fn execute(&self, script: &Script, log: &Log, stop: &CancellationToken) -> Result<ScriptEnd> {
        let engine = &self.containers.engine;
        let name = self.containers.start(self.body(script)?).await?;
        self.running.lock().await.clone_from(&name);
        self.containers.note_shell(&self.image);
        let mut running = std::pin::pin!(engine.follow(&name, |channel, bytes| log.write(channel, bytes)));
        let end = match stop.run_until_cancelled(&mut running).await {
            Some(code) => {
                stop.cancel();
                code.map(|code| ScriptEnd::Exited(code as i32, Usage::default()))
            }
            None => {
                let ask = engine.api.kill_container(&name, Some(KillContainerOptions { signal: "TERM".to_owned() }));
                tokio::select! {
                    _ = async { tokio::join!(ask, running) } => {}
                    () = tokio::time::sleep(self.shutdown.timeout) => {}
                    _ = async { tokio::join!(self.shutdown.hurry.cancelled(), tokio::time::sleep(TERM_GRACE_PERIOD)) } => {}
                }
                Ok(ScriptEnd::Stopped)
            }
        };
        engine.remove(&name).await.and(end)
    }

    async fn has_stranger_on(&self, port: u16, _: &Script) -> bool {
        let command = Some(["sh", "-c", listeners::SURVEY].map(str::to_owned).to_vec());
        let (name, mut survey) = (self.running.lock().await.clone(), Vec::new());
        let command = ExecConfig { cmd: command, env: Some(vec!["LC_ALL=C".to_owned()]), ..ExecConfig::default() };
        let ran = self.containers.engine.exec(&name, command, |_, bytes| survey.extend_from_slice(bytes)).await;
        ran.is_ok() && listeners::has_stranger(&String::from_utf8_lossy(&survey), port)
    }
}
