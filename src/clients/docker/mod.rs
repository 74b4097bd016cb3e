//! The Docker engine.

mod containers;
pub mod images;
pub mod login;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use bollard::{Docker, auth::DockerCredentials, errors::Error};

pub use self::containers::Channel;
use super::{actions, system};
use crate::model::error::OrServiceError;

/// Our choice: an engine that is this slow to give its version is taken to be down.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// A connection to the Docker engine.
#[derive(Clone)]
pub struct Engine {
    pub api: Docker,
    /// The container that we are in, when we are the container action.
    pub own: Option<OwnContainer>,
    /// A login that pulls from its registry use in place of the stored one.
    pub login: Option<DockerCredentials>,
}

#[derive(Debug, Clone)]
pub struct OwnContainer {
    pub id: String,
    pub image: String,
    /// Each mount's path in here, and on the host.
    mounts: Vec<(PathBuf, PathBuf)>,
}

/// Returns whether this is the container action, whose image sets the variable.
pub fn in_action_container() -> bool {
    actions::variable("BENCH_ACTION_CONTAINER").is_some()
}

impl Engine {
    /// Connects to `DOCKER_HOST` or the usual socket, in an API version that the engine knows.
    pub async fn connect() -> Result<Self> {
        let connect = async { Docker::connect_with_defaults()?.negotiate_version().await };
        let api = tokio::time::timeout(CONNECT_TIMEOUT, connect).await.unwrap_or(Err(Error::RequestTimeoutError));
        let api = api.map_err(engine_error).context("cannot reach the Docker engine; start it, or set DOCKER_HOST, and check that this user may use its socket").or_service_error()?;
        let own = if in_action_container() { Some(own_container(&api).await?) } else { None };
        Ok(Self { api, own, login: None })
    }

    /// Returns `path` as the engine knows it, which differs when we are in a container ourselves.
    pub fn host_path(&self, path: &Path) -> Result<PathBuf> {
        let Some(own) = &self.own else { return Ok(path.to_owned()) };
        let mapped =
            own.mounts.iter().filter_map(|(inside, host)| Some((inside, host.join(path.strip_prefix(inside).ok()?))));
        let (_, host) = mapped.max_by_key(|(inside, _)| inside.as_os_str().len()).with_context(|| {
            format!(
                "{} exists only inside the action's container; use a path in the workspace, or the host action",
                path.display()
            )
        })?;
        Ok(host.components().collect())
    }
}

async fn own_container(api: &Docker) -> Result<OwnContainer> {
    // On the host's network the host name is not ours, but the engine's mount of /etc/hostname has our id in its path.
    let mounts = std::fs::read_to_string("/proc/self/mountinfo").unwrap_or_default();
    let mounted = mounts
        .split_whitespace()
        .find_map(|path| path.strip_suffix("/hostname")?.rsplit('/').next().filter(|id| id.len() == 64));
    let id = mounted.map_or_else(system::host_name, str::to_owned);
    let own = api
        .inspect_container(&id, None)
        .await
        .map_err(engine_error)
        .context("cannot find the action's own container in the engine; use the host action on this runner")
        .or_service_error()?;
    let mounts =
        own.mounts.into_iter().flatten().filter_map(|mount| Some((mount.destination?.into(), mount.source?.into())));
    Ok(OwnContainer { id: own.id.unwrap_or(id), image: own.image.unwrap_or_default(), mounts: mounts.collect() })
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
