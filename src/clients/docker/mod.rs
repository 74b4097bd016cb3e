//! The Docker engine.

mod containers;
pub mod images;
pub mod login;
mod own;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use bollard::{Docker, auth::DockerCredentials, errors::Error};

pub use self::{
    containers::Channel,
    own::{Mount, OwnContainer, in_action_container},
};
use crate::model::error::OrServiceError;

/// Our choice: an engine that is this slow to give its version is taken to be down.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// A connection to the Docker engine.
#[derive(Clone)]
pub struct Engine {
    pub api: Docker,
    /// The container that we are in, if it is one of this engine's.
    pub own: Option<OwnContainer>,
    /// A login that pulls from its registry use in place of the stored one.
    pub login: Option<DockerCredentials>,
}

impl Engine {
    /// Connects to `DOCKER_HOST` or the usual socket, in an API version that the engine knows.
    pub async fn connect() -> Result<Self> {
        let connect = async { Docker::connect_with_defaults()?.negotiate_version().await };
        let api = tokio::time::timeout(CONNECT_TIMEOUT, connect).await.unwrap_or(Err(Error::RequestTimeoutError));
        let api = api.map_err(engine_error).context("cannot reach the Docker engine; start it, or set DOCKER_HOST, and check that this user may use its socket").or_service_error()?;
        let own = OwnContainer::find(&api).await?;
        Ok(Self { api, own, login: None })
    }

    /// Returns `path` as the engine knows it, which differs when we are in a container ourselves.
    pub fn host_path(&self, path: &Path) -> Result<PathBuf> {
        let Some(own) = &self.own else { return Ok(path.to_owned()) };
        own.host_path(path).with_context(|| {
            let way_out = if in_action_container() { ", or use the host action" } else { "" };
            format!(
                "{} exists only inside the container that bench-action runs in, so no other container can have it; \
                 mount it from the host{way_out}",
                path.display()
            )
        })
    }
}

pub fn is_not_found(error: &Error) -> bool {
    matches!(error, Error::DockerResponseServerError { status_code: 404, .. })
}

/// Converts an error, keeping only the engine's own message where it gave one.
pub fn engine_error(error: Error) -> anyhow::Error {
    match error {
        Error::DockerResponseServerError { message, .. } | Error::DockerStreamError { error: message } => {
            anyhow!(message)
        }
        other => anyhow!(other),
    }
}
