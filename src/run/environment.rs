//! The variables that a benchmark's scripts get. Keeping credentials from them is hygiene, not a sandbox.

use std::{collections::HashSet, ffi::OsString};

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
const MIN_TOKEN_LENGTH: usize = 8;

/// What scripts on the host keep of our own environment.
#[derive(Debug, Clone, Default)]
pub struct Inherited(pub Vec<(OsString, OsString)>);

impl Inherited {
    /// `credentials` names further variables to withhold. Any that holds `token` is withheld too.
    pub fn from_env(credentials: &[String], token: Option<&str>) -> Self {
        let token = token.filter(|token| token.len() >= MIN_TOKEN_LENGTH);
        let is_withheld = |(name, value): &(OsString, OsString)| {
            let name = &*name.to_string_lossy();
            WITHHELD.contains(&name)
                || WITHHELD_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
                || credentials.iter().any(|credential| credential == name)
                || token.is_some_and(|token| value.to_string_lossy().contains(token))
        };
        Self(std::env::vars_os().filter(|variable| !is_withheld(variable)).collect())
    }

    pub fn without(mut self, names: &HashSet<String>) -> Self {
        self.0.retain(|(name, _)| !names.contains(&*name.to_string_lossy()));
        self
    }
}

/// Returns the variable that lets git in a container read a checkout whose owner is not the container's user. This one
/// leaves `GIT_CONFIG_COUNT` to the image and the benchmark.
pub fn git_trusts_checkout() -> (String, String) {
    ("GIT_CONFIG_PARAMETERS".to_owned(), "'safe.directory=*'".to_owned())
}

pub fn variables(env: &Env) -> Variables {
    env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

/// Returns the values of the secrets `names`, and masks them from now on.
pub fn secrets(names: &[EnvName]) -> Result<Variables> {
    let value_of = |name: &EnvName| {
        let value = actions::variable(name).with_context(|| format!("the secret `{name}` is not set; give it to the step with `env: {{{name}: \"${{{{ secrets.{name} }}}}\"}}`, or export it"))?;
        console::mask_locally(&value);
        Ok((name.to_string(), value))
    };
    names.iter().map(value_of).collect()
}
