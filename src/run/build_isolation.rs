//! Keeps the base from building into the head's folders, where both would end up running one build.

use std::path::{Path, PathBuf};

use super::environment::Variables;
use crate::{
    clients::actions,
    config::{benchmark::Benchmark, values::Env},
};

const BUILD_FOLDERS: [&str; 4] =
    ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR", "XDG_CACHE_HOME"];

/// Caches that name what they hold by its contents or its version, so that neither side can get the other's build.
/// Each has its variable, and its usual folder in the user's cache.
const SHARED_CACHES: [(&str, &str); 5] = [
    ("HF_HOME", "huggingface"),
    ("GOCACHE", "go-build"),
    ("PIP_CACHE_DIR", "pip"),
    ("UV_CACHE_DIR", "uv"),
    ("SCCACHE_DIR", "sccache"),
];

/// Gives the `base` its own part of each build folder that its file names and that the head can reach too.
pub fn isolate(mut base: Benchmark) -> Benchmark {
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
        path.0.push_str("/bench-base");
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
        ("XDG_CACHE_HOME", Some(own.join("cache"))),
        ("GITHUB_WORKSPACE", actions::variable("GITHUB_WORKSPACE").map(|_| root.to_owned())),
    ];
    let own = variables.into_iter().filter_map(|(name, path)| Some(variable(name, &path?)));
    usual_caches().into_iter().chain(own).collect()
}

/// Returns the variables that name the user's cache folder and the shared caches, as the head has them.
pub fn usual_caches() -> Variables {
    let all = folder("XDG_CACHE_HOME", std::env::home_dir().unwrap_or_default().join(".cache"));
    // On a Mac, the others have their folders elsewhere, which the base reaches anyway.
    let shared = SHARED_CACHES.iter().filter(|(name, _)| cfg!(target_os = "linux") || *name == "HF_HOME");
    let shared = shared.map(|(name, usual)| variable(name, &folder(name, all.join(usual))));
    shared.chain([variable("XDG_CACHE_HOME", &all)]).collect()
}

fn folder(variable: &str, default: PathBuf) -> PathBuf {
    actions::variable(variable).map_or(default, PathBuf::from)
}

fn variable(name: &str, path: &Path) -> (String, String) {
    (name.to_owned(), path.to_string_lossy().into_owned())
}
