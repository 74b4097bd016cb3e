//! Chores that only root can do, each in a container of its own.

use std::{collections::HashMap, path::PathBuf};

use anyhow::{Context, Result};
use bollard::models::{ContainerCreateBody, HostConfig, Mount};

use super::{OUTPUT, SCRATCH, WORKSPACE, bind, container_name};
use crate::{
    clients::docker::Engine,
    run::job_id::{JobId, LABEL},
};

/// Gives what containers wrote to the workspace's owner, as the container sees that owner.
const RESTORE_OWNERSHIP: &str = r#"owner=$(stat -c %u:%g "$1") && find "$1" -xdev -user 0 -exec chown -h "$owner" {} + ; chown -hR "$owner" "$2" "$3""#;

/// Gives the files that root wrote in a container to this user, or they would break the runner's next checkout.
/// `folders` are the checkout, `BENCH_OUTPUT` and the scratch folder, and `image` has a shell.
pub async fn restore_ownership(engine: &Engine, job: &JobId, image: &str, folders: &[PathBuf; 3]) -> Result<()> {
    let targets = [WORKSPACE, OUTPUT, SCRATCH];
    let present = folders.iter().zip(targets).filter(|(folder, _)| folder.exists());
    let mounts = present.map(|(folder, target)| Ok(bind(&engine.host_path(folder)?, target))).collect::<Result<_>>()?;
    let ran = run(engine, job, image, &[&["sh", "-c", RESTORE_OWNERSHIP, "sh"][..], &targets].concat(), mounts).await;
    ran.context("cannot give the files that the container wrote back to this user")
}

/// Runs `command` to its end.
pub async fn run(engine: &Engine, job: &JobId, image: &str, command: &[&str], mounts: Vec<Mount>) -> Result<()> {
    let host = HostConfig { mounts: Some(mounts), network_mode: Some("none".to_owned()), ..HostConfig::default() };
    let body = ContainerCreateBody {
        image: Some(image.to_owned()),
        user: Some("0".to_owned()),
        entrypoint: Some(command.iter().map(|word| (*word).to_owned()).collect()),
        labels: Some(HashMap::from([(LABEL.to_owned(), job.to_string())])),
        host_config: Some(host),
        ..ContainerCreateBody::default()
    };
    let name = container_name(job);
    engine.start(&name, body).await?;
    let ran = engine.follow(&name, |_, _| ()).await;
    engine.remove(&name).await.and(ran).map(drop)
}
