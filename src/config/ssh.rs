//! A runner's `ssh` key.

use schemars::JsonSchema;
use serde::Deserialize;

use super::values::{EnvName, RepoPath, Size, checked_text};
use crate::model::shorthand::Shorthand;

/// Our choice: room for a few large repositories.
const DEFAULT_CACHE_BYTES: u64 = 10 << 30;

checked_text!(
    /// `host`, `user@host`, or a name from ssh's configuration.
    Destination,
    r"([A-Za-z0-9_][A-Za-z0-9_.@+-]*@)?[A-Za-z0-9_:][A-Za-z0-9_.:-]*",
    "is not a host; write it like `perf@box.example.com`, and give any `port` apart"
);

/// A machine that is reached with the `ssh` program.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Ssh {
    pub host: Destination,
    /// By default, as ssh's configuration says.
    pub port: Option<u16>,
    /// The variable that holds a private key.
    pub key_env: Option<EnvName>,
    /// A file of the repository with the host's key, in place of the user's own.
    pub known_hosts: Option<RepoPath>,
    /// A file of the repository with ssh's configuration, in place of the user's own.
    pub config: Option<RepoPath>,
    /// The most that is kept on the remote machine between runs; by default, `10g`.
    pub cache: Option<Size>,
}

impl Shorthand for Ssh {
    const KEY: &'static str = "host";
}

impl Ssh {
    pub fn cache_bytes(&self) -> u64 {
        self.cache.map_or(DEFAULT_CACHE_BYTES, |size| size.0)
    }
}
