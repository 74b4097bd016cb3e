//! Asks whether a port or a URL answers, from the network that the service is on.

use std::time::Duration;

use anyhow::{Context, Result};
use bollard::models::{ContainerCreateBody, ExecConfig, HostConfig};

use crate::{
    clients::http,
    run::docker::{Containers, IDLE, network::Network},
};

const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// Asks `target`, a URL or `host:port`, once. The error is its answer, if that shows it not to be ready.
pub async fn probe(target: &str) -> Result<(), String> {
    if !target.contains("://") {
        let connection = tokio::time::timeout(PROBE_TIMEOUT, tokio::net::TcpStream::connect(target)).await;
        return connection.map_err(|_| "no answer".to_owned())?.map(drop).map_err(|error| error.to_string());
    }
    // The server is the benchmark's own: no proxy stands between, and its certificate is seldom for 127.0.0.1.
    let client = http::builder()
        .no_proxy()
        .timeout(PROBE_TIMEOUT)
        .tls_danger_accept_invalid_certs(true)
        .build()
        .map_err(|error| error.to_string())?;
    match client.get(target).send().await {
        Ok(reply) if reply.status().is_success() => Ok(()),
        Ok(reply) => Err(format!("HTTP {}", reply.status())),
        Err(error) => Err(anyhow::Error::from(error).root_cause().to_string()),
    }
}

pub enum Prober {
    Direct,
    /// The container action is not on the host's network, so a second container that is on it does the asking.
    Sidecar(Box<Containers>, String),
}

impl Prober {
    pub async fn for_network(containers: Option<&Containers>) -> Result<Self> {
        let Some(containers) = containers.filter(|containers| containers.network == Network::Host) else {
            return Ok(Self::Direct);
        };
        let Some(own) = &containers.engine.own else { return Ok(Self::Direct) };
        let body = ContainerCreateBody {
            image: Some(own.image.clone()),
            entrypoint: Some(IDLE.map(str::to_owned).to_vec()),
            host_config: Some(HostConfig {
                network_mode: Some("host".to_owned()),
                volumes_from: Some(vec![format!("{}:ro", own.id)]),
                ..HostConfig::default()
            }),
            ..ContainerCreateBody::default()
        };
        Ok(Self::Sidecar(Box::new(containers.clone()), containers.start(body).await?))
    }

    pub async fn ask(&self, target: &str) -> Result<Result<(), String>> {
        let Self::Sidecar(containers, name) = self else { return Ok(probe(target).await) };
        let program = std::env::current_exe().context("cannot find our own program")?.to_string_lossy().into_owned();
        let command = ExecConfig {
            cmd: Some([&program, "internal", "probe", target].map(str::to_owned).to_vec()),
            ..ExecConfig::default()
        };
        let mut said = Vec::new();
        let code = containers.engine.exec(name, command, |_, bytes| said.extend_from_slice(bytes)).await?;
        Ok(if code == 0 { Ok(()) } else { Err(String::from_utf8_lossy(&said).trim().to_owned()) })
    }
}
