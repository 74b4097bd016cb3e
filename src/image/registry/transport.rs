//! Reaches a registry the way the Docker engine does, and retries transient failures.

use std::{fs, net::IpAddr, path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use backon::Retryable;
use bytes::Bytes;
use reqwest::{
    Certificate, Client, RequestBuilder, StatusCode, Url,
    header::{HeaderMap, HeaderName},
};

use crate::{
    clients::{docker, http},
    model::error::OrServiceError,
    report::escape,
};

/// The pause before each retry. Our choice: enough for a brief outage.
const PAUSES: [Duration; 3] = [Duration::from_millis(300), Duration::from_secs(1), Duration::from_secs(3)];
/// Our choice: a registry that asks for a longer wait is not retried.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);
/// Our own limit on a manifest or a page of tags, which are held in memory.
const MAX_REPLY_BYTES: usize = 32 << 20;

pub struct Reply {
    pub status: StatusCode,
    headers: HeaderMap,
    pub body: Bytes,
}

impl Reply {
    pub fn header(&self, name: HeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn next_page(&self) -> Option<&str> {
        http::next_link(&self.headers)
    }

    /// Describes the status, with the registry's own message if it gave one.
    pub fn describe(&self) -> String {
        let body: serde_json::Value = serde_json::from_slice(&self.body).unwrap_or_default();
        match body["errors"][0]["message"].as_str() {
            Some(words) => format!("{} ({})", escape::line(words.trim_end_matches('.'), 300), self.status),
            None => self.status.to_string(),
        }
    }
}

/// Returns a client for `host`, and the root of its API.
pub async fn open(host: &str, insecure: bool) -> Result<(Client, Url)> {
    let root =
        |scheme| Url::parse(&format!("{scheme}://{host}/v2/")).with_context(|| format!("`{host}` is not a host"));
    let (secure, plain) = (root("https")?, root("http")?);
    let name = secure.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_loopback = name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    let insecure = insecure || is_loopback;

    let builder = http::builder().tls_danger_accept_invalid_certs(insecure).tls_certs_merge(authorities_of(host));
    let client = if is_loopback { builder.no_proxy() } else { builder }.build()?;
    let root = if insecure && client.get(secure.clone()).send().await.is_err() { plain } else { secure };
    let help = match (is_loopback && docker::in_action_container(), insecure) {
        (true, _) => " (the container action has a loopback of its own, so use the host action)",
        (false, false) => " (for one without a trusted certificate, set `image.insecure`)",
        (false, true) => "",
    };
    let reached = send(client.get(root.clone())).await;
    reached.with_context(|| format!("cannot reach the registry {host}{help}")).or_service_error()?;
    Ok((client, root))
}

/// Returns the certificates that the engine on this machine is told to trust for `host`.
fn authorities_of(host: &str) -> Vec<Certificate> {
    let files = fs::read_dir(Path::new("/etc/docker/certs.d").join(host)).into_iter().flatten().flatten();
    let files = files.map(|file| file.path()).filter(|path| path.extension().is_some_and(|suffix| suffix == "crt"));
    files.filter_map(|path| Certificate::from_pem_bundle(&fs::read(path).ok()?).ok()).flatten().collect()
}

/// Sends a request, with retries. Every request of ours is idempotent.
pub async fn send(request: RequestBuilder) -> Result<Reply> {
    let attempt = || async {
        match once(request.try_clone().expect("bodies are bytes")).await {
            Ok(reply) if !matches!(reply.status.as_u16(), 429 | 500 | 502..=504) => Ok(reply),
            transient => Err(transient),
        }
    };
    let retrying = attempt.retry(PAUSES.into_iter()).adjust(|outcome, pause| {
        let asked = outcome.as_ref().ok().and_then(|reply| http::retry_after(&reply.headers));
        Some(asked.unwrap_or(pause?)).filter(|pause| *pause <= MAX_RETRY_AFTER)
    });
    retrying.await.or_else(|last| last)
}

async fn once(request: RequestBuilder) -> Result<Reply> {
    let mut response = request.send().await.map_err(reqwest::Error::without_url)?;
    let mut body = Vec::new();
    while let Some(piece) = response.chunk().await? {
        body.extend_from_slice(&piece);
        ensure!(body.len() <= MAX_REPLY_BYTES, "its answer is larger than {} MiB", MAX_REPLY_BYTES >> 20);
    }
    Ok(Reply { status: response.status(), headers: std::mem::take(response.headers_mut()), body: body.into() })
}
