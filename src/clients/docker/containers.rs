//! Starts containers, runs commands in them, and removes them.

use std::{collections::HashMap, time::Duration};

use anyhow::{Context, Result, bail};
use bollard::{
    container::LogOutput,
    errors::Error,
    exec::StartExecResults,
    models::{ContainerCreateBody, ExecConfig},
    query_parameters::{
        CreateContainerOptions, ListContainersOptions, ListVolumesOptions, LogsOptions, RemoveContainerOptions,
        RemoveVolumeOptions,
    },
};
use futures_util::{Stream, StreamExt, TryStreamExt};

use super::{Engine, engine_error, is_not_found};
use crate::model::error::OrServiceError;

/// Which of a process's outputs some bytes came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Channel {
    Stdout,
    Stderr,
}

impl Engine {
    /// Creates and starts a container. One that fails to start is removed.
    pub async fn start(&self, name: &str, body: ContainerCreateBody) -> Result<()> {
        let options = CreateContainerOptions { name: Some(name.to_owned()), ..CreateContainerOptions::default() };
        self.api
            .create_container(Some(options), body)
            .await
            .map_err(engine_error)
            .context("cannot create the container")
            .or_service_error()?;
        let started = self.api.start_container(name, None).await;
        if started.is_err() {
            self.remove(name).await?;
        }
        started.map_err(engine_error).context("cannot start the container").or_service_error()
    }

    /// Runs a command in a running container, and returns its exit code.
    pub async fn exec(&self, container: &str, command: ExecConfig, output: impl FnMut(Channel, &[u8])) -> Result<i64> {
        let attempt = async {
            let command = ExecConfig { attach_stdout: Some(true), attach_stderr: Some(true), ..command };
            let id = self.api.create_exec(container, command).await.map_err(engine_error)?.id;
            if let StartExecResults::Attached { output: frames, .. } =
                self.api.start_exec(&id, None).await.map_err(engine_error)?
            {
                relay(frames, output).await?;
            }
            // The stream can end a moment before the engine knows the exit code.
            loop {
                let state = self.api.inspect_exec(&id).await.map_err(engine_error)?;
                match (state.running, state.exit_code) {
                    (Some(true), _) => tokio::time::sleep(Duration::from_millis(20)).await,
                    (_, Some(code)) => return Ok(code),
                    (_, None) => bail!("it gave no exit code"),
                }
            }
        };
        attempt.await.context("the Docker engine lost the container or went away").or_service_error()
    }

    /// Passes on a container's output until it ends, and returns its exit code.
    pub async fn follow(&self, container: &str, output: impl FnMut(Channel, &[u8])) -> Result<i64> {
        let attempt = async {
            let options = LogsOptions { follow: true, stdout: true, stderr: true, ..LogsOptions::default() };
            relay(self.api.logs(container, Some(options)), output).await?;
            match self.api.wait_container(container, None).next().await {
                Some(Ok(ended)) => Ok(ended.status_code),
                Some(Err(Error::DockerContainerWaitError { code, .. })) => Ok(code),
                Some(Err(error)) => Err(engine_error(error)),
                None => bail!("it gave no exit code"),
            }
        };
        attempt.await.context("the Docker engine lost the container or went away").or_service_error()
    }

    /// Kills and removes a container. One that is gone or going counts as removed.
    pub async fn remove(&self, container: &str) -> Result<()> {
        let options = RemoveContainerOptions { force: true, v: true, ..RemoveContainerOptions::default() };
        match self.api.remove_container(container, Some(options)).await {
            Err(Error::DockerResponseServerError { status_code: 409, .. }) => Ok(()),
            Err(error) if is_not_found(&error) => Ok(()),
            removed => removed
                .map_err(engine_error)
                .with_context(|| format!("cannot remove the container {container}"))
                .or_service_error(),
        }
    }

    /// Removes every container with the label `key=value`, and returns how many there were.
    pub async fn remove_labelled(&self, key: &str, value: &str) -> Result<usize> {
        let filters = HashMap::from([("label".to_owned(), vec![format!("{key}={value}")])]);
        let options = ListContainersOptions { all: true, filters: Some(filters), ..ListContainersOptions::default() };
        let found = self
            .api
            .list_containers(Some(options))
            .await
            .map_err(engine_error)
            .context("cannot list containers")
            .or_service_error()?;
        let removals = found.iter().filter_map(|container| container.id.as_deref()).map(|id| self.remove(id));
        futures_util::future::join_all(removals)
            .await
            .into_iter()
            .collect::<Result<Vec<()>>>()
            .map(|removed| removed.len())
    }

    /// Removes every volume with this label. Their containers must be gone.
    pub async fn remove_labelled_volumes(&self, key: &str, value: &str) -> Result<()> {
        let filters = Some(HashMap::from([("label".to_owned(), vec![format!("{key}={value}")])]));
        let remove = async {
            for volume in self.api.list_volumes(Some(ListVolumesOptions { filters })).await?.volumes.unwrap_or_default()
            {
                self.api.remove_volume(&volume.name, None::<RemoveVolumeOptions>).await?;
            }
            Ok(())
        };
        remove.await.map_err(engine_error).context("cannot remove a volume").or_service_error()
    }
}

async fn relay(
    frames: impl Stream<Item = Result<LogOutput, Error>>,
    mut output: impl FnMut(Channel, &[u8]),
) -> Result<()> {
    let mut frames = std::pin::pin!(frames);
    while let Some(frame) = frames.try_next().await.map_err(engine_error)? {
        output(
            if matches!(frame, LogOutput::StdErr { .. }) { Channel::Stderr } else { Channel::Stdout },
            frame.as_ref(),
        );
    }
    Ok(())
}
