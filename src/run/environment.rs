//! The variables that a benchmark's scripts get. Keeping credentials from them is hygiene, not a sandbox.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::{
    clients::{actions, console},
    config::values::{Env, EnvName},
};

pub type Variables = Vec<(String, String)>;

const WITHHELD_PREFIXES: [&str; 8] =
    ["INPUT_", "ACTIONS_", "STATE_", "SLACK_", "SMTP_", "AWS_CONTAINER_", "CLOUDSDK_AUTH_", "GOOGLE_SERVICE_ACCOUNT"];

const WITHHELD: &[&str] = &[
    "GITHUB_TOKEN",
    "GH_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENV",
    "GITHUB_OUTPUT",
    "GITHUB_PATH",
    "GITHUB_STATE",
    "GITHUB_STEP_SUMMARY",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_SECURITY_TOKEN",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GOOGLE_BEARER_TOKEN",
    "GOOGLE_CREDENTIALS",
    "GOOGLE_GHA_CREDS_PATH",
    "GOOGLE_OAUTH_ACCESS_TOKEN",
    "AZURE_CLIENT_SECRET",
    "AZURE_FEDERATED_TOKEN_FILE",
    "AZURE_STORAGE_KEY",
    "ARM_CLIENT_SECRET",
    "BENCH_ACTION_CONTAINER",
];

/// A token shorter than this could be part of another variable by chance.
const SHORTEST_TOKEN: usize = 8;

/// What scripts on the host keep of our own environment.
#[derive(Debug, Clone, Default)]
pub struct Inherited(pub Vec<(OsString, OsString)>);

impl Inherited {
    /// `credentials` names further variables to withhold. Any that holds `token` is withheld too.
    pub fn from_env(credentials: &[String], token: Option<&str>) -> Self {
        let token = token.filter(|token| token.len() >= SHORTEST_TOKEN);
        let is_withheld = |(name, value): &(OsString, OsString)| {
            let name = &*name.to_string_lossy();
            WITHHELD.contains(&name)
                || WITHHELD_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
                || credentials.iter().any(|credential| credential == name)
                || token.is_some_and(|token| value.to_string_lossy().contains(token))
        };
        Self(std::env::vars_os().filter(|variable| !is_withheld(variable)).collect())
    }
}

pub fn listed(env: &Env) -> Variables {
    env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

/// The values of `secrets`, which are masked from now on.
pub fn secrets(names: &[EnvName]) -> Result<Variables> {
    let value_of = |name: &EnvName| {
        let value = actions::variable(name).with_context(|| format!("the secret `{name}` is not set; give it to the step with `env: {{{name}: \"${{{{ secrets.{name} }}}}\"}}`, or export it"))?;
        console::mask_here(&value);
        Ok((name.to_string(), value))
    };
    names.iter().map(value_of).collect()
}

/// What keeps the base, on the host, from building into the head's folders. `own` is a folder for it alone.
pub fn apart_from_head(root: &Path, own: &Path) -> Variables {
    let home = std::env::home_dir().unwrap_or_default();
    let folder = |name: &str, default: PathBuf| actions::variable(name).map_or(default, PathBuf::from);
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
        // Downloaded models are the same on both sides, and too large to fetch twice.
        ("HF_HOME", Some(folder("HF_HOME", folder("XDG_CACHE_HOME", home.join(".cache")).join("huggingface")))),
        ("GITHUB_WORKSPACE", actions::variable("GITHUB_WORKSPACE").map(|_| root.to_owned())),
    ];
    variables
        .into_iter()
        .filter_map(|(name, path)| Some((name.to_owned(), path?.to_string_lossy().into_owned())))
        .collect()
}
