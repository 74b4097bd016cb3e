//! The container that this process is in: the container action's, or that of a job with `container:`.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use anyhow::{Context, Result, anyhow};
use bollard::Docker;
use regex::Regex;

use super::{Engine, engine_error};
use crate::{
    clients::{actions, system},
    model::error::OrServiceError,
};

/// Returns whether this is the container action, whose image sets the variable.
pub fn in_action_container() -> bool {
    actions::variable("BENCH_ACTION_CONTAINER").is_some()
}

#[derive(Debug, Clone)]
pub struct OwnContainer {
    pub id: String,
    pub image: String,
    pub mounts: Vec<Mount>,
}

#[derive(Debug, Clone)]
pub struct Mount {
    pub inside: PathBuf,
    pub host: PathBuf,
}

impl OwnContainer {
    /// Returns `None` on a host, and in a container that is not this engine's, as with Docker in Docker.
    pub(super) async fn find(api: &Docker) -> Result<Option<Self>> {
        let read = |name| fs::read_to_string(Path::new("/proc/self").join(name)).unwrap_or_default();
        let id = container_id(&read("cgroup"), &read("mountinfo"));
        let Some(id) = id.or_else(|| in_action_container().then(system::host_name)) else { return Ok(None) };
        let own = match api.inspect_container(&id, None).await {
            Err(_) if !in_action_container() => return Ok(None),
            found => found
                .map_err(engine_error)
                .context("cannot find the action's own container in the engine; use the host action on this runner")
                .or_service_error()?,
        };
        let mounts = own.mounts.into_iter().flatten();
        let mounts = mounts.filter_map(|it| Some(Mount { inside: it.destination?.into(), host: it.source?.into() }));
        Ok(Some(Self { id: own.id.unwrap_or(id), image: own.image.unwrap_or_default(), mounts: mounts.collect() }))
    }

    /// Asks the engine, for a caller that cannot await.
    pub fn inspect() -> Result<Self> {
        // On a thread of its own, since the caller's may be running a runtime already.
        let asking = std::thread::spawn(|| {
            tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(Engine::connect())
        });
        let engine = asking.join().map_err(|_| anyhow!("cannot ask the Docker engine"))??;
        engine.own.context("this is not a container of the Docker engine")
    }

    /// Returns where `path` is on the host, if it is mounted from there.
    pub fn host_path(&self, path: &Path) -> Option<PathBuf> {
        let mapped = self.mounts.iter().filter_map(|mount| Some((mount, path.strip_prefix(&mount.inside).ok()?)));
        let (mount, below) = mapped.max_by_key(|(mount, _)| mount.inside.as_os_str().len())?;
        Some(mount.host.join(below).components().collect())
    }
}

/// Finds the id in the name of our cgroup, or where a cgroup namespace hides that, in the source of `/etc/hostname`.
/// The cgroup goes first, since a container on another's network has that one's `/etc/hostname`.
fn container_id(cgroups: &str, mounts: &str) -> Option<String> {
    static ID: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b[0-9a-f]{64}\b").expect("a valid pattern"));
    let host_name_file = mounts.lines().filter_map(|line| Some(line.split_once(" /etc/hostname ")?.0));
    cgroups.lines().chain(host_name_file).find_map(|line| Some(ID.find_iter(line).last()?.as_str().to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_id_is_ours_and_not_that_of_a_container_beside_or_around_us() {
        let [own, other] = ["a", "b"].map(|digit| digit.repeat(64));
        let mount =
            |id, at| format!("71 60 8:1 /var/lib/docker/containers/{id}/hostname {at} rw - ext4 /dev/sda1 rw\n");
        for (cgroups, mounts) in [
            ("0::/\n".to_owned(), mount(&own, "/etc/hostname")),
            (format!("0::/system.slice/docker-{own}.scope\n"), mount(&other, "/etc/hostname")),
            (format!("5:cpu:/\n4:memory:/docker/{other}/docker/{own}\n"), String::new()),
        ] {
            assert_eq!(container_id(&cgroups, &mounts).as_ref(), Some(&own), "{cgroups}");
        }
        assert_eq!(container_id("0::/user.slice\n", &mount(&other, "/srv/root/etc/hostname")), None);
    }
}
