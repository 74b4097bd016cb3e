//! The two actions, their releases, and the workflows that `init` writes.

pub mod act;
mod checkout;
mod container;
mod host;
mod init;
mod metadata;
mod release;
mod workflows;

use std::{ffi::OsString, fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use crate::support::Ran;

/// This project's checkout.
pub fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn docker(args: &[&str]) -> Ran {
    Command::new("docker").args(args).output().unwrap().into()
}

/// Copies files of this project to the same paths below `folder`.
fn copy(paths: &[&str], folder: &Path) {
    for path in paths {
        fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
        fs::copy(project().join(path), folder.join(path)).unwrap();
    }
}

/// Copies what a runner needs of both actions, short of building them.
fn copy_action(folder: &Path) {
    copy(&["action.yml", "host/action.yml", "host/find-binary", "Cargo.toml"], folder);
}

pub fn write_script(path: &Path, body: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// The PATH with `folder` first, and with no other `bench-action` on it.
pub fn path_with(folder: &Path) -> OsString {
    let path = std::env::var_os("PATH").unwrap();
    let rest = std::env::split_paths(&path).filter(|other| !other.join("bench-action").exists());
    std::env::join_paths([folder.to_owned()].into_iter().chain(rest)).unwrap()
}
