//! HTTP clients that share one TLS provider, honour proxy settings and never wait for ever.

use std::time::Duration;

/// Makes `ring` the provider of every TLS client in the process.
#[expect(
    deprecated,
    reason = "`ring` has no post-quantum key exchange, but builds in seconds and on old distributions"
)]
pub fn install_tls() {
    // It fails only when a provider is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

pub fn builder() -> reqwest::ClientBuilder {
    install_tls();
    reqwest::Client::builder()
        .user_agent(concat!("bench-action/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(10))
        .timeout(Duration::from_secs(30))
}
