//! Keeps the base from building into the head's folders, where both would end up running one build.

use std::{
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use super::environment::Variables;
use crate::{
    clients::actions,
    config::{benchmark::Benchmark, values::Env},
};

const BUILD_FOLDERS: [&str; 4] =
    ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR", "XDG_CACHE_HOME"];

/// The folders of the user's cache that name what they hold by its contents or its version, so that neither side can
/// get the other's build.
const SHARED_CACHES: [&str; 5] = ["go-build", "pip", "uv", "ccache", "sccache"];

/// The base's own `XDG_CACHE_HOME`, in the job's scratch folder.
const OWN_CACHE: &str = "cache";

/// Folders that hold only downloads, by a part of their path.
const DOWNLOADS: [&str; 5] = ["huggingface", "torch/hub", "cargo/registry", "pkg/mod", ".npm"];

/// Returns whether any number of commits can share the cache at `path`, and none get another's build.
pub fn cannot_mix_builds(path: &str) -> bool {
    SHARED_CACHES.iter().chain(&DOWNLOADS).any(|name| format!("{path}/").contains(&format!("{name}/")))
}

/// Gives the `base` its own part, by its `name`, of each build folder that its file names and that the head can reach too.
pub fn isolate(mut base: Benchmark, name: &str) -> Benchmark {
    let definition = &mut base.definition;
    let mounts = definition.containers().flat_map(|container| container.mounts.iter());
    let from_host: Vec<_> = mounts.filter(|it| it.source.starts_with('/')).map(|it| it.target.clone()).collect();
    let is_on_host = definition.needs_host();
    let is_shared = |path: &Path| path.is_absolute() && (is_on_host || from_host.iter().any(|it| path.starts_with(it)));

    let mut envs = vec![&mut definition.env];
    envs.extend(definition.container.as_mut().map(|container| &mut container.0.env));
    envs.extend(base.cases.iter_mut().map(|case| &mut case.env));
    for service in &mut definition.service.0 {
        envs.extend([&mut service.env].into_iter().chain(service.container.as_mut().map(|it| &mut it.0.env)));
    }
    let paths = envs.into_iter().flat_map(Env::iter_mut).filter(|(name, _)| BUILD_FOLDERS.contains(&&***name));
    for (_, path) in paths.filter(|(_, path)| is_shared(Path::new(&path.0))) {
        path.0 += &format!("/bench-{name}");
    }
    base
}

/// Returns the variables that replace the folders that the base would inherit on the host. `own` is a folder for it alone.
pub fn variables(root: &Path, own: &Path) -> Variables {
    let home = std::env::home_dir().unwrap_or_default();
    let cargo_config = ["config.toml", "config"]
        .map(|name| std::fs::read_to_string(folder("CARGO_HOME", home.join(".cargo")).join(name)).unwrap_or_default())
        .concat();
    // Cargo's defaults are inside the checkout, and scripts may count on them, so only a shared folder is replaced.
    let is_shared = |variables: &[&str], key: &str| match variables.iter().find_map(|name| actions::variable(name)) {
        Some(path) => Path::new(&path).is_absolute(),
        None => cargo_config.lines().any(|line| line.trim_start().trim_start_matches("build.").starts_with(key)),
    };
    let variables = [
        (
            "CARGO_TARGET_DIR",
            is_shared(&["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"], "target-dir").then(|| root.join("target")),
        ),
        ("CARGO_BUILD_BUILD_DIR", is_shared(&["CARGO_BUILD_BUILD_DIR"], "build-dir").then(|| root.join("target"))),
        ("XDG_CACHE_HOME", Some(own.join(OWN_CACHE))),
        ("GITHUB_WORKSPACE", actions::variable("GITHUB_WORKSPACE").map(|_| root.to_owned())),
    ];
    let own = variables.into_iter().filter_map(|(name, path)| Some(variable(name, &path?)));
    usual_caches().into_iter().chain(own).collect()
}

/// Returns the variables that name the caches, as the head has them.
pub fn usual_caches() -> Variables {
    // Downloaded models are the same on both sides, and too large to fetch twice.
    let models = folder("HF_HOME", users_cache().join("huggingface"));
    vec![variable("HF_HOME", &models), variable("XDG_CACHE_HOME", &users_cache())]
}

/// Links the shared caches into `own`: the user's, or else those in the `job`'s folder, where the base has its own.
/// Without one, a side only builds for longer.
pub fn share_caches(own: &Path, job: &Path) {
    for name in SHARED_CACHES {
        let of_job = || (own != job).then(|| job.join(OWN_CACHE).join(name));
        if let Some(shared) = Some(users_cache().join(name)).filter(|cache| cache.is_dir()).or_else(of_job) {
            let own = own.join(OWN_CACHE);
            let _ = [&own, &shared].into_iter().try_for_each(std::fs::create_dir_all);
            let _ = symlink(shared, own.join(name));
        }
    }
}

fn users_cache() -> PathBuf {
    folder("XDG_CACHE_HOME", std::env::home_dir().unwrap_or_default().join(".cache"))
}

fn folder(variable: &str, default: PathBuf) -> PathBuf {
    actions::variable(variable).map_or(default, PathBuf::from)
}

fn variable(name: &str, path: &Path) -> (String, String) {
    (name.to_owned(), path.to_string_lossy().into_owned())
}
