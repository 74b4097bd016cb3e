//! HTTP clients that share one TLS provider, honour proxy settings and never wait for ever.

use std::time::Duration;

use http::{HeaderMap, header};

/// Makes `ring` the provider of every TLS client in the process.
#[expect(
    deprecated,
    reason = "`ring` has no post-quantum key exchange, but builds in seconds and on old distributions"
)]
pub fn install_tls() {
    // It fails only when a provider is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Returns a client's builder, with timeouts of our choice that suit a small request.
pub fn builder() -> reqwest::ClientBuilder {
    install_tls();
    reqwest::Client::builder()
        .user_agent(concat!("bench-action/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(10))
        .timeout(Duration::from_secs(30))
}

/// Returns the target of the `Link` header that leads to the next page.
pub fn next_link(headers: &HeaderMap) -> Option<&str> {
    let links = headers.get_all(header::LINK).into_iter().filter_map(|links| links.to_str().ok());
    let mut links = links.flat_map(|links| links.split('<')).filter_map(|link| link.split_once('>'));
    links.find(|(_, relation)| relation.contains("next")).map(|(target, _)| target)
}

/// Parses a `Retry-After` header that is given in seconds.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    headers.get(header::RETRY_AFTER)?.to_str().ok()?.trim().parse().ok().map(Duration::from_secs)
}
