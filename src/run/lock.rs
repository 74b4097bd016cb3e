//! `lock`: benchmarks that name one lock take turns on a machine. The kernel frees it, however its holder ends.

use std::{
    fs::{File, OpenOptions, Permissions, TryLockError},
    io::{self, ErrorKind},
    os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt},
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use bollard::models::{ContainerCreateBody, HostConfig};
use tokio_util::sync::CancellationToken;

use super::{backend::Backend, host::processes::TERM_GRACE_PERIOD, progress::Progress, site::Site};
use crate::{
    clients::{
        console,
        docker::{self, Engine},
    },
    model::failure::{Failure, Outcome},
};

/// The one folder that every user and every runner of a machine has in common.
const FOLDER: &str = "/tmp";

/// Where the container action's helper sees the host's [`FOLDER`], and what it prints once it has the lock.
const HOSTS_FOLDER: &str = "/bench/locks";
const TAKEN: &str = "<taken>";

const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub enum Lock {
    /// It holds the name of its holder until it is released.
    File(File),
    /// The container action has a `/tmp` of its own, so a container that sees the host's holds the lock for it.
    Container(Box<Engine>, String),
}

impl Lock {
    /// Waits for the lock `name`. `holder` tells others whom they wait for.
    pub async fn take(name: &str, holder: &str, site: &Site) -> Outcome<Self> {
        let _progress = Progress::start(format!("waiting for the lock `{name}`"));
        let taking = async {
            match &site.backend {
                Backend::Local(engine) if docker::in_action_container() => {
                    in_container(engine.engine().await?, name, holder).await
                }
                _ => on_file(FOLDER.as_ref(), name, holder).await.map(Self::File),
            }
        };
        let taken = site.cancellation.stop.run_until_cancelled(taking).await.ok_or_else(Failure::cancelled)?;
        Ok(taken.with_context(|| format!("cannot take the lock `{name}`"))?)
    }

    pub async fn release(self) {
        match self {
            Self::File(file) => _ = file.set_len(0),
            Self::Container(engine, name) => _ = engine.remove(&name).await,
        }
    }
}

/// Waits for the lock `name` among those in `folder`.
pub async fn on_file(folder: &Path, name: &str, holder: &str) -> Result<File> {
    let path = folder.join(format!("bench-action.{name}.lock"));
    let file = open_for_all(&path).with_context(|| format!("cannot open {}", path.display()))?;
    let last_holder = || std::fs::read_to_string(&path).unwrap_or_default();
    let mut told = String::new();
    while let Err(refusal) = file.try_lock() {
        let TryLockError::WouldBlock = refusal else { return Err(refusal.into()) };
        if let Some(other) = Some(last_holder()).filter(|other| *other != told && !other.is_empty()) {
            console::info(format!("Waiting for {other:.200}, which has the lock `{name}`"));
            told = other;
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    let was_killed = !last_holder().is_empty();
    file.set_len(0).and_then(|()| file.write_all_at(holder.as_bytes(), 0))?;
    if was_killed {
        // Its supervisors are still ending its scripts.
        tokio::time::sleep(TERM_GRACE_PERIOD + POLL_INTERVAL * 5).await;
    }
    Ok(file)
}

/// In `/tmp`, Linux refuses to open another user's file if it is also asked to create it.
fn open_for_all(path: &Path) -> io::Result<File> {
    let options = || OpenOptions::new().write(true).custom_flags(libc::O_NOFOLLOW).clone();
    match options().create_new(true).open(path) {
        Ok(file) => file.set_permissions(Permissions::from_mode(0o666)).map(|()| file),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => options().open(path),
        failed => failed,
    }
}

async fn in_container(engine: &Engine, name: &str, holder: &str) -> Result<Lock> {
    let own = engine.own.as_ref().context("the action's own container is not known")?;
    let program = std::env::current_exe()?.to_string_lossy().into_owned();
    let body = ContainerCreateBody {
        image: Some(own.image.clone()),
        entrypoint: Some([&program, "internal", "lock", "--", name, holder].map(str::to_owned).to_vec()),
        host_config: Some(HostConfig {
            binds: Some(vec![format!("{FOLDER}:{HOSTS_FOLDER}")]),
            volumes_from: Some(vec![format!("{}:ro", own.id)]),
            network_mode: Some("none".to_owned()),
            // The kernel ends it with our own container, and the engine then removes it.
            pid_mode: Some(format!("container:{}", own.id)),
            auto_remove: Some(true),
            ..HostConfig::default()
        }),
        ..ContainerCreateBody::default()
    };
    let (container, taken) = (format!("bench-lock-{:016x}", rand::random::<u64>()), CancellationToken::new());
    engine.start(&container, body).await?;
    let following = engine.follow(&container, |_, bytes| match String::from_utf8_lossy(bytes).trim_end() {
        TAKEN => taken.cancel(),
        line => console::info(line),
    });
    match taken.run_until_cancelled(following).await {
        None => Ok(Lock::Container(engine.clone().into(), container)),
        Some(code) => Err(anyhow!("its container exited with code {}", code?)),
    }
}

/// `bench-action internal lock NAME HOLDER`: takes the lock, and keeps it until it is killed.
pub async fn hold(name: &str, holder: &str) -> Result<u8> {
    let _file = on_file(HOSTS_FOLDER.as_ref(), name, holder).await?;
    console::info(TAKEN);
    std::future::pending().await
}
