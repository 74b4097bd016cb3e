//! What AWS's clients share: their settings, and what their errors mean.

use std::time::Duration;

use anyhow::{Result, ensure};
use aws_config::{BehaviorVersion, Region, SdkConfig, retry::RetryConfig, timeout::TimeoutConfig};
use aws_sdk_ec2::{
    config::SharedHttpClient,
    error::{ProvideErrorMetadata, SdkError},
};
use aws_smithy_http_client::{
    Builder, Connector,
    proxy::ProxyConfig,
    tls::{Provider, rustls_provider::CryptoMode},
};

use super::actions;

/// Loads the SDK's usual credentials and endpoints, in `region` or else the environment's.
pub async fn config(region: Option<&str>) -> Result<SdkConfig> {
    let timeouts = TimeoutConfig::builder()
        .connect_timeout(Duration::from_secs(10))
        .operation_attempt_timeout(Duration::from_secs(30));
    let mut loader =
        aws_config::defaults(BehaviorVersion::latest()).http_client(http_client()).timeout_config(timeouts.build());
    if let Some(region) = region {
        loader = loader.region(Region::new(region.to_owned()));
    }
    if actions::variable("AWS_MAX_ATTEMPTS").is_none() {
        loader = loader.retry_config(RetryConfig::standard().with_max_attempts(5));
    }
    let config = loader.load().await;
    ensure!(
        config.region().is_some_and(|region| !region.as_ref().is_empty()),
        "no AWS region is set; give `region` in the project file, or set AWS_REGION"
    );
    Ok(config)
}

/// Builds the HTTP client. The SDK's own client would bring a second TLS provider, and its plain `ring` one ignores
/// proxy settings.
fn http_client() -> SharedHttpClient {
    Builder::new().build_with_connector_fn(|settings, components| {
        let mut connector =
            Connector::builder().tls_provider(Provider::Rustls(CryptoMode::Ring)).proxy_config(ProxyConfig::from_env());
        connector.set_connector_settings(settings.cloned());
        connector.set_sleep_impl(components.and_then(|components| components.sleep_impl()));
        connector.build()
    })
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{action}: {message}{}", self.help())]
pub struct Error {
    /// As IAM spells it, such as `ec2:RunInstances`.
    action: &'static str,
    pub kind: ErrorKind,
    /// Empty where AWS gave none.
    pub code: String,
    message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// Another zone, type or market may have it.
    Capacity,
    Quota,
    Denied,
    NoCredentials,
    Throttled,
    /// The reply was lost or the server failed, so the request may have taken effect.
    Indeterminate,
    /// Any other refusal.
    Refused,
}

impl Error {
    pub fn new<E>(action: &'static str, error: SdkError<E>) -> Self
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        let status = error.raw_response().map(|reply| reply.status().as_u16());
        if let Some(code) = error.code() {
            // What follows is a kilobyte of cipher text.
            let message = error.message().unwrap_or_default().split(" Encoded authorization").next();
            let message = format!("{code}: {:.500}", message.unwrap_or_default().trim_end_matches('.'));
            return Self { action, kind: ErrorKind::of(code, status), code: code.to_owned(), message };
        }
        let causes: Vec<_> = anyhow::Chain::new(&error).map(ToString::to_string).collect();
        let cause = causes.last().map_or("", String::as_str);
        let (kind, message) = match status {
            Some(status) => (ErrorKind::of("", Some(status)), format!("cannot read AWS's reply, of status {status}")),
            None if causes.iter().any(|cause| cause.contains("credential")) => {
                // The very last may be a bare "No such file or directory".
                (ErrorKind::NoCredentials, causes[causes.len().saturating_sub(2)..].join(": "))
            }
            None => (ErrorKind::Indeterminate, format!("no reply from AWS: {cause}")),
        };
        Self { action, kind, code: String::new(), message }
    }

    /// Makes the error for a successful reply that lacks its result.
    pub fn empty_reply(action: &'static str) -> Self {
        Self { action, kind: ErrorKind::Indeterminate, code: String::new(), message: "AWS's reply is empty".to_owned() }
    }

    /// Returns whether a retry may succeed.
    pub fn is_transient(&self) -> bool {
        matches!(self.kind, ErrorKind::Throttled | ErrorKind::Indeterminate)
    }

    fn help(&self) -> String {
        match self.kind {
            ErrorKind::Denied => {
                format!("; the role lacks a permission, so check that its policy allows `{}`", self.action)
            }
            ErrorKind::NoCredentials => {
                "; give this job valid AWS credentials, such as by OIDC, or run `aws sso login`".to_owned()
            }
            _ => String::new(),
        }
    }
}

impl ErrorKind {
    fn of(code: &str, status: Option<u16>) -> Self {
        match code {
            // Some of these come with status 500, though nothing was launched.
            "InsufficientInstanceCapacity"
            | "InsufficientCapacity"
            | "InsufficientHostCapacity"
            | "InsufficientVolumeCapacity"
            | "InsufficientFreeAddressesInSubnet"
            | "UnfulfillableCapacity"
            | "ReservationCapacityExceeded"
            | "SpotMaxPriceTooLow"
            | "Unsupported" => Self::Capacity,
            "VcpuLimitExceeded" | "InstanceLimitExceeded" | "MaxSpotInstanceCountExceeded" | "VolumeLimitExceeded" => {
                Self::Quota
            }
            "RequestLimitExceeded" | "Throttling" | "ThrottlingException" => Self::Throttled,
            "AuthFailure"
            | "ExpiredToken"
            | "ExpiredTokenException"
            | "InvalidClientTokenId"
            | "RequestExpired"
            | "UnrecognizedClientException" => Self::NoCredentials,
            "UnauthorizedOperation" | "AccessDenied" | "AccessDeniedException" => Self::Denied,
            _ if status == Some(429) => Self::Throttled,
            _ if matches!(status, Some(400..500)) && status != Some(408) => Self::Refused,
            _ => Self::Indeterminate,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_refusal_is_taken_to_have_done_nothing() {
        for (code, status, kind) in [
            ("InsufficientInstanceCapacity", 500, ErrorKind::Capacity),
            ("VcpuLimitExceeded", 400, ErrorKind::Quota),
            ("UnauthorizedOperation", 403, ErrorKind::Denied),
            ("RequestLimitExceeded", 503, ErrorKind::Throttled),
            ("InvalidParameterValue", 400, ErrorKind::Refused),
            ("InternalError", 500, ErrorKind::Indeterminate),
            ("", 504, ErrorKind::Indeterminate),
            ("", 200, ErrorKind::Indeterminate),
        ] {
            assert_eq!(ErrorKind::of(code, Some(status)), kind, "{code} {status}");
        }
    }
}
