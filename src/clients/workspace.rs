//! Paths as the runner and a job's later steps see them, which is not how the container action does.

use std::{
    fs,
    path::{self, Component, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use super::{
    actions, console,
    docker::{self, OwnContainer},
};

/// What the engine mounts in every container, and removes with it.
const CONTAINERS_OWN: [&str; 4] = ["/dev", "/etc", "/proc", "/sys"];

/// Returns whether this is a step of the container action, rather than some other use of its image.
pub fn is_container_step() -> bool {
    docker::in_action_container() && actions::is_running()
}

/// Fails if this is the container action and the runner does not share `path` with it. The path need not exist.
pub fn ensure_shared(path: &Path) -> Result<()> {
    if !is_container_step() {
        return Ok(());
    }
    let real = resolve(path);
    let mounts = fs::read("/proc/self/mountinfo").context("cannot list the container's mounts")?;
    ensure!(
        in_workspace(&real).is_some() || is_mounted(&real, &String::from_utf8_lossy(&mounts)),
        "the runner does not share `{}` with the container action, so nothing can be read or kept there; \
         use a relative path in the workspace, or the host action (`bench-action/host`)",
        path.display()
    );
    Ok(())
}

/// Returns the path by which a later step, which starts in the workspace, opens `path`.
pub fn for_later_steps(path: &Path) -> PathBuf {
    let real = resolve(path);
    if is_container_step() {
        return in_workspace(&real).unwrap_or_else(|| on_host(real));
    }
    let starts_elsewhere = workspace().is_some_and(|workspace| workspace != resolve(Path::new(".")));
    if path.is_relative() && starts_elsewhere { in_workspace(&real).unwrap_or(real) } else { path.to_owned() }
}

fn on_host(path: PathBuf) -> PathBuf {
    let found = OwnContainer::inspect().and_then(|own| own.host_path(&path).context("it is not mounted"));
    found.unwrap_or_else(|error| {
        console::warning(format!("cannot tell later steps where {} is on the runner: {error:#}", path.display()));
        path
    })
}

fn workspace() -> Option<PathBuf> {
    Path::new(&actions::variable("GITHUB_WORKSPACE")?).canonicalize().ok()
}

fn in_workspace(real: &Path) -> Option<PathBuf> {
    let below = real.strip_prefix(workspace()?).ok()?;
    Some(if below.as_os_str().is_empty() { ".".into() } else { below.to_owned() })
}

/// As `canonicalize`, for a path whose end may not exist yet.
fn resolve(path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    for part in path::absolute(path).as_deref().unwrap_or(path).components() {
        if part == Component::ParentDir {
            real.pop();
        } else {
            real.push(part);
            let dangling = || Some(real.parent()?.join(real.read_link().ok()?));
            real = real.canonicalize().ok().or_else(dangling).unwrap_or(real);
        }
    }
    real
}

/// Returns whether `real` is at or below a mount from outside. `mounts` is the text of `mountinfo`.
fn is_mounted(real: &Path, mounts: &str) -> bool {
    // The kernel writes these in octal.
    let escaped = real.to_string_lossy().replace('\\', r"\134").replace(' ', r"\040").replace('\t', r"\011");
    let mut points = mounts.lines().filter_map(|line| line.split(' ').nth(4)).filter(|point| *point != "/");
    !CONTAINERS_OWN.iter().any(|own| real.starts_with(own))
        && points.any(|point| Path::new(&escaped).starts_with(point))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_mounted_from_outside_outlives_the_container() {
        let points = ["/", "/dev/shm", "/github/home", r"/my\040data"];
        let mounts = points.map(|point| format!("71 60 8:1 /tmp {point} rw - ext4 /dev/sda1 rw\n")).concat();
        for path in ["/github/home", "/github/home/out", "/my data/out"] {
            assert!(is_mounted(Path::new(path), &mounts), "{path}");
        }
        for path in ["/", "/tmp/out", "/github", "/github/homework", "/dev/shm/out"] {
            assert!(!is_mounted(Path::new(path), &mounts), "{path}");
        }
    }
}
