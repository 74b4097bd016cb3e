//! The `service` key: a server that runs while a benchmark is measured.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    container::Container,
    values::{Env, Text},
};
use crate::model::{duration::HumanDuration, shorthand::Short};

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Service {
    /// Names its log and its time to ready.
    pub name: Option<String>,
    /// The script that serves until it is stopped. Without one, the image's own command runs.
    pub run: Option<Text>,
    /// Where it runs; by default, on the host.
    pub container: Option<Short<Container>>,
    /// Environment variables for this service alone.
    pub env: Env,
    /// How to tell that it can be measured. Everything given must hold.
    pub ready: Ready,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Ready {
    /// A URL that answers with success.
    pub http: Option<HttpUrl>,
    /// A port, or `host:port`, that accepts connections.
    pub tcp: Option<Address>,
    /// Text or a regular expression that appears in a line of its log.
    pub log: Option<String>,
    /// A script that succeeds, run where the benchmark's `run` is.
    pub run: Option<Text>,
    /// How long to wait.
    #[schemars(extend("default" = "10m"))]
    pub timeout: HumanDuration,
}

impl Default for Ready {
    fn default() -> Self {
        Self { http: None, tcp: None, log: None, run: None, timeout: HumanDuration::minutes(10) }
    }
}

impl Service {
    pub fn check(&self) -> Result<(), (&'static str, &'static str)> {
        let Ready { http, tcp, log, run, .. } = &self.ready;
        if self.run.is_none() && self.container.is_none() {
            return Err(("this service has nothing to start", "add `run`, `container` or both"));
        }
        if let Some(Err(help)) = self.container.as_deref().map(Container::check_image) {
            return Err(("this service's image is empty", help));
        }
        if [log.as_deref(), run.as_deref()].into_iter().flatten().any(|text| text.trim().is_empty()) {
            return Err(("an empty `ready.log` or `ready.run` would hold at once", "fill it in, or remove it"));
        }
        if http.is_none() && tcp.is_none() && log.is_none() && run.is_none() {
            return Err((
                "this service does not say when it is ready",
                "add `ready` with `http`, `tcp`, `log` or `run`",
            ));
        }
        Ok(())
    }
}

impl Ready {
    /// Returns the ports that it waits for.
    pub fn addresses(&self) -> impl Iterator<Item = &Address> {
        self.http.iter().map(|http| &http.address).chain(&self.tcp)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct HttpUrl {
    pub url: reqwest::Url,
    pub address: Address,
}

impl TryFrom<String> for HttpUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let url = reqwest::Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let read = |url: reqwest::Url| {
            Some(Self {
                address: Address { host: url.host_str()?.to_owned(), port: url.port_or_known_default()? },
                url,
            })
        };
        url.and_then(read)
            .ok_or_else(|| format!("`{text}` is not an HTTP URL; write it like `http://127.0.0.1:8000/health`"))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "Text")]
#[schemars(with = "Text")]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl TryFrom<Text> for Address {
    type Error = String;

    fn try_from(text: Text) -> Result<Self, String> {
        let (host, port) = text.rsplit_once(':').unwrap_or(("", &text));
        let port = port.parse().ok().filter(|port| *port > 0 && !host.contains('/'));
        let port = port.ok_or_else(|| format!("`{text}` is not a port; write it like `8000` or `127.0.0.1:8000`"))?;
        Ok(Self { host: if host.is_empty() { "127.0.0.1" } else { host }.to_owned(), port })
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}:{}", self.host, self.port)
    }
}
