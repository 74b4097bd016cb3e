//! One side's containers: how they are made, and that none is left.

mod as_root;
mod client;
pub mod devices;
mod executor;
pub mod network;

use std::{
    collections::HashMap,
    fs,
    os::unix::fs::PermissionsExt,
    path::Path,
    sync::{Arc, OnceLock},
};

use anyhow::{Context, Result, bail};
use bollard::models::{ContainerCreateBody, HostConfig, Mount, MountType, MountVolumeOptions, ResourcesUlimits};
use tokio_util::sync::CancellationToken;

use self::network::Network;
pub use self::{
    as_root::restore_ownership,
    client::Docker,
    executor::{IDLE, InContainer, entrypoint},
};
use super::{
    build_isolation, environment,
    executor::Folders,
    job_id::{JobId, LABEL},
    journal::{Journal, Note, Undo},
    progress::Progress,
};
use crate::{
    clients::{
        docker::{Engine, images::Image},
        git::checkout,
    },
    config::container::{self, Container, Pull},
    model::{
        failure::{Failure, Outcome},
        text,
    },
};

/// Where a side's folders appear in its containers. The same on both sides, so that paths cannot sway a result.
const WORKSPACE: &str = "/bench/workspace";
const OUTPUT: &str = "/bench/output";
pub const SCRATCH: &str = "/bench/scratch";

/// The label on the containers of one side.
const SIDE_LABEL: &str = "bench-action.side";

#[derive(Clone)]
pub struct Containers {
    pub engine: Engine,
    pub network: Network,
    job: JobId,
    side: String,
    folders: Folders,
    /// What tells this repository's caches, on this side, from all others.
    cache_owner: String,
    /// A cache that could hold a build is for this side alone, and goes with it.
    pub has_own_caches: bool,
    journal: Journal,
    /// Set once a container that has a shell has been started, unless we are root.
    ownership: Arc<OnceLock<Note>>,
}

impl Containers {
    fn new(
        engine: Engine,
        network: Network,
        job: JobId,
        folders: Folders,
        cache_owner: String,
        journal: Journal,
    ) -> Result<Self> {
        for folder in [&folders.output, &folders.scratch] {
            open_to_all(folder).with_context(|| format!("cannot open {} to the container", folder.display()))?;
        }
        Ok(Self {
            engine,
            network,
            job,
            side: format!("{:016x}", rand::random::<u64>()),
            folders,
            cache_owner,
            has_own_caches: false,
            journal,
            ownership: Arc::default(),
        })
    }

    /// Finds or pulls `container`'s image, and gets its caches ready.
    pub async fn obtain_image(&self, container: &Container, stop: &CancellationToken) -> Outcome<Image> {
        let _progress = Progress::start(format!("getting {}", container.image));
        let image = stop.run_until_cancelled(self.find_or_pull(container)).await.ok_or_else(Failure::cancelled)??;
        self.open_caches(container, &image).await;
        Ok(image)
    }

    async fn find_or_pull(&self, container: &Container) -> Result<Image> {
        let name = &container.image;
        match (container.pull, self.engine.find_image(name).await?) {
            (Pull::Missing | Pull::Never, Some(image)) => Ok(image),
            (Pull::Never, None) => {
                bail!("the engine has no image `{name}`, and `pull` is `never`; build it in an earlier step")
            }
            _ => self.engine.pull(name).await,
        }
    }

    /// Starts a container that [`Self::remove_all`] and `cancel` will find, and returns its name.
    pub async fn start(&self, mut body: ContainerCreateBody) -> Result<String> {
        let name = container_name(&self.job);
        body.labels = Some(self.labels());
        self.engine.start(&name, body).await?;
        Ok(name)
    }

    /// Returns `container` as the engine wants it, with the image's own command.
    pub fn body(&self, container: &Container, image: &Image) -> Result<ContainerCreateBody> {
        let ulimit = |(name, limit): (&String, &container::Ulimit)| ResourcesUlimits {
            name: Some(name.clone()),
            soft: Some(limit.soft),
            hard: Some(limit.hard),
        };
        let named = container.mounts.iter().map(|mount| self.named_mount(mount));
        let mut host = HostConfig {
            mounts: Some(
                self.own_mounts()?
                    .into_iter()
                    .chain(self.git_mounts(container))
                    .map(Ok)
                    .chain(named)
                    .chain(container.caches.iter().map(|path| Ok(self.cache(path))))
                    .collect::<Result<_>>()?,
            ),
            network_mode: self.network.mode_for(container),
            shm_size: container.shm.map(|size| size.0 as i64),
            privileged: Some(container.privileged),
            ipc_mode: container.ipc.clone(),
            ulimits: Some(container.ulimits.iter().map(ulimit).collect()),
            cap_add: Some(container.capabilities.to_vec()),
            ..HostConfig::default()
        };
        devices::attach(&mut host, &container.devices)?;
        Ok(ContainerCreateBody {
            image: Some(image.id.clone()),
            user: container.user.as_ref().map(ToString::to_string),
            env: Some(
                assignments(
                    &[vec![environment::git_trusts_checkout()], environment::variables(&container.env)].concat(),
                )
                .chain([format!("BENCH_OUTPUT={OUTPUT}")])
                .collect(),
            ),
            host_config: Some(host),
            ..ContainerCreateBody::default()
        })
    }

    /// Returns where scripts start in a container.
    pub fn workdir(&self) -> String {
        let below = self.folders.workdir.strip_prefix(&self.folders.root).unwrap_or(Path::new(""));
        Path::new(WORKSPACE).join(below).components().as_path().to_string_lossy().into_owned()
    }

    fn own_mounts(&self) -> Result<Vec<Mount>> {
        let Folders { root, output, scratch, .. } = &self.folders;
        [(root, WORKSPACE), (output, OUTPUT), (scratch, SCRATCH)]
            .into_iter()
            .map(|(folder, target)| Ok(bind(&self.engine.host_path(folder)?, target)))
            .collect()
    }

    /// Returns what git needs from outside the checkout, at the paths by which the checkout names it.
    fn git_mounts(&self, container: &Container) -> impl Iterator<Item = Mount> {
        checkout::outside_folders(&self.folders.root).into_iter().filter_map(|folder| {
            let is_free = container.mounts.iter().all(|mount| !folder.starts_with(&mount.target));
            let source = self.engine.host_path(&folder).ok().filter(|_| is_free)?;
            Some(Mount { read_only: Some(true), ..bind(&source, &folder.to_string_lossy()) })
        })
    }

    fn named_mount(&self, mount: &container::Mount) -> Result<Mount> {
        let source = Path::new(&mount.source);
        let source = if source.is_absolute() {
            // A path that is not ours is the host's already.
            self.engine.host_path(source).unwrap_or_else(|_| source.to_owned())
        } else {
            let is_new = !self.folders.resolve(source)?.exists();
            let source = self.folders.mount_source(&mount.source)?;
            if is_new {
                open_to_all(&source)?;
            }
            self.engine.host_path(&source)?
        };
        Ok(Mount { read_only: Some(mount.read_only), ..bind(&source, &mount.target) })
    }

    fn cache(&self, path: &str) -> Mount {
        let is_own = self.has_own_caches && !build_isolation::cannot_mix_builds(path);
        let owner = if is_own { &self.side } else { &self.cache_owner };
        Mount {
            typ: Some(MountType::VOLUME),
            source: Some(format!("bench-cache-{}", text::short_hash(format!("{owner} {path}"), 16))),
            target: Some(path.to_owned()),
            volume_options: is_own.then(|| MountVolumeOptions { labels: Some(self.labels()), ..Default::default() }),
            ..Mount::default()
        }
    }

    fn labels(&self) -> HashMap<String, String> {
        HashMap::from([(LABEL.to_owned(), self.job.to_string()), (SIDE_LABEL.to_owned(), self.side.clone())])
    }

    /// Notes that root may write from now on, and that `image` can give that back.
    pub fn note_shell(&self, image: &Image) {
        let Folders { root, output, scratch, .. } = self.folders.clone();
        let undo = Undo::Ownership { image: image.id.clone(), folders: [root, output, scratch] };
        if !nix::unistd::geteuid().is_root() {
            self.ownership.get_or_init(|| self.journal.note(undo));
        }
    }

    pub async fn remove_all(&self) -> Result<()> {
        let removed = self.engine.remove_labelled(SIDE_LABEL, &self.side).await;
        removed.context("a container may be left, for `bench-action cancel` to remove once the engine is back")?;
        if self.has_own_caches { self.engine.remove_labelled_volumes(SIDE_LABEL, &self.side).await } else { Ok(()) }
    }

    /// Gives the files that root has written so far to this user.
    pub async fn restore_ownership(&self) -> Result<()> {
        let Some(Undo::Ownership { image, folders }) = self.ownership.get().map(|note| &note.what) else {
            return Ok(());
        };
        restore_ownership(&self.engine, &self.job, image, folders).await
    }

    /// Does that for the last time, once the containers are gone.
    pub async fn hand_back(&self) -> Result<()> {
        self.restore_ownership().await.inspect(|()| self.ownership.get().into_iter().for_each(Note::strike))
    }

    /// Lets the container's user write to its caches, as a new volume is root's alone.
    /// An image without `chmod` keeps it so, and its own error will say that.
    async fn open_caches(&self, container: &Container, image: &Image) {
        let user = container.user.as_deref().unwrap_or(&image.user);
        if !container.caches.is_empty() && !matches!(user.split(':').next(), Some("" | "0" | "root")) {
            let paths = || container.caches.iter().map(|path| &**path);
            let command: Vec<_> = ["chmod", "a+rwx"].into_iter().chain(paths()).collect();
            let mounts = paths().map(|path| self.cache(path)).collect();
            let _ = as_root::run(&self.engine, &self.job, &image.id, &command, mounts).await;
        }
    }
}

fn container_name(job: &JobId) -> String {
    format!("bench-{job}-{:08x}", rand::random::<u32>())
}

/// Makes `folder` writable by all, since the image's user may be anyone.
pub(in crate::run) fn open_to_all(folder: &Path) -> std::io::Result<()> {
    fs::set_permissions(folder, fs::Permissions::from_mode(0o777))
}

fn bind(source: &Path, target: &str) -> Mount {
    Mount {
        typ: Some(MountType::BIND),
        source: Some(source.to_string_lossy().into_owned()),
        target: Some(target.to_owned()),
        ..Mount::default()
    }
}

/// Returns `NAME=value`, with the last value of each name.
pub fn assignments(variables: &[(String, String)]) -> impl Iterator<Item = String> + use<> {
    variables
        .iter()
        .cloned()
        .collect::<indexmap::IndexMap<_, _>>()
        .into_iter()
        .map(|(name, value)| format!("{name}={value}"))
}
