//! The `service` key: a server that runs while a benchmark is measured.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    container::Container,
    derived,
    values::{Env, Text},
};
use crate::model::{duration::HumanDuration, shorthand::Short, text};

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
    /// A script that runs before each measured run, outside the clock, as to empty a cache.
    pub reset: Option<Text>,
    /// When to start it afresh within one measurement.
    pub restart: Restart,
    /// How long it gets between SIGTERM and SIGKILL; by default, 1.5 seconds.
    pub stop_timeout: Option<HumanDuration>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Restart {
    /// Only if it dies or hangs.
    #[default]
    Never,
    /// For each `repeat`.
    Run,
    /// For each case.
    Case,
}

static PORT_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$(?:(BENCH_PORT\w*)|\{(BENCH_PORT\w*)\})").expect("a valid pattern"));

/// Returns each variable that holds a free port, with the index of its service. To all but a service,
/// which sees its own there, `BENCH_PORT` is the last one's.
pub fn port_variables(services: &[Service]) -> impl Iterator<Item = (usize, String)> {
    let variable = |name: &str| format!("BENCH_PORT_{}", derived::spelling(name).to_uppercase());
    let named = services.iter().enumerate().filter_map(move |(index, it)| Some((index, variable(it.name.as_ref()?))));
    named.chain(services.len().checked_sub(1).map(|last| (last, "BENCH_PORT".to_owned())))
}

/// Returns `text` with 1 for each variable of a port, so that its form can be checked.
fn with_any_ports(text: &str) -> Cow<'_, str> {
    if text.contains('$') { PORT_VARIABLE.replace_all(text, "1") } else { text.into() }
}

fn expand_ports(text: &str, ports: &[(String, u16)]) -> Result<String, String> {
    let name = |found: &Captures| found.get(1).or(found.get(2)).map_or("", |name| name.as_str()).to_owned();
    let port = |name: &str| ports.iter().find(|(known, _)| known == name).map(|(_, port)| port.to_string());
    if let Some(unknown) = PORT_VARIABLE.captures_iter(text).map(|it| name(&it)).find(|name| port(name).is_none()) {
        let known = ports.iter().map(|(name, _)| name.as_str());
        return Err(format!("no service has the port `{unknown}`; {}", text::suggest(&unknown, known)));
    }
    Ok(PORT_VARIABLE.replace_all(text, |found: &Captures| port(&name(found)).unwrap_or_default()).into_owned())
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
    /// Checks that each port which it names by a variable is that of one of `services`.
    pub fn check_ports(&self, services: &[Service]) -> Result<(), String> {
        let written =
            [self.http.as_ref().map(|it| &it.written), self.tcp.as_ref().map(|it| &it.written), self.log.as_ref()];
        if !written.into_iter().flatten().any(|text| text.contains('$')) {
            return Ok(());
        }
        self.with_ports(&Vec::from_iter(port_variables(services).map(|(_, name)| (name, 1)))).map(drop)
    }

    /// Returns it with these ports in the place of their variables.
    pub fn with_ports(&self, ports: &[(String, u16)]) -> Result<Self, String> {
        Ok(Self {
            http: self.http.as_ref().map(|http| expand_ports(&http.written, ports)?.try_into()).transpose()?,
            tcp: self
                .tcp
                .as_ref()
                .map(|tcp| Address::try_from(Text(expand_ports(&tcp.written, ports)?)))
                .transpose()?,
            log: self.log.as_deref().map(|log| expand_ports(log, ports)).transpose()?,
            ..self.clone()
        })
    }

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
    /// With any variable for a port, which the other fields have as 1.
    written: String,
}

impl TryFrom<String> for HttpUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let url = reqwest::Url::parse(&with_any_ports(&text)).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let read = |url: reqwest::Url| {
            Some(Self {
                address: Address {
                    host: url.host_str()?.to_owned(),
                    port: url.port_or_known_default()?,
                    written: String::new(),
                },
                url,
                written: text.clone(),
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
    written: String,
}

impl TryFrom<Text> for Address {
    type Error = String;

    fn try_from(text: Text) -> Result<Self, String> {
        let expanded = with_any_ports(&text);
        let (host, port) = expanded.rsplit_once(':').unwrap_or(("", &expanded));
        let port = port.parse().ok().filter(|port| *port > 0 && !host.contains('/'));
        let port = port.ok_or_else(|| format!("`{text}` is not a port; write it like `8000` or `127.0.0.1:8000`"))?;
        Ok(Self { host: if host.is_empty() { "127.0.0.1" } else { host }.to_owned(), port, written: text.to_string() })
    }
}

impl Address {
    pub fn is_loopback(&self) -> bool {
        matches!(&*self.host, "127.0.0.1" | "localhost" | "[::1]" | "0.0.0.0")
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}:{}", self.host, self.port)
    }
}
