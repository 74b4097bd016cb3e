//! Why a call to GitHub failed, in the terms that callers branch on.

use std::time::Duration;

use http::{HeaderMap, Method, StatusCode};
use serde_json::Value;

use crate::clients::http::retry_after;

#[derive(Debug, thiserror::Error)]
#[error("{request}: {failure}")]
pub struct Error {
    request: String,
    pub failure: Failure,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("GitHub answered {status}: {message}")]
    Status { status: u16, message: String },
    /// `wait` is how long GitHub asked us to stay away, if it said.
    #[error("GitHub's rate limit is reached{}", wait.map_or(String::new(), |wait| format!(" for another {} s", wait.as_secs())))]
    RateLimited { status: u16, wait: Option<Duration> },
    /// The request never left.
    #[error("cannot reach GitHub: {0}")]
    Unreachable(String),
    /// The request may have arrived.
    #[error("GitHub's reply never came: {0}")]
    NoReply(String),
    #[error("cannot read GitHub's reply: {0}")]
    Unreadable(String),
}

impl Error {
    pub(super) fn new(method: &Method, route: &str, failure: Failure) -> Self {
        Self { request: format!("{method} {}", route.split('?').next().unwrap_or(route)), failure }
    }

    /// Returns the HTTP status, if there was a reply.
    pub fn status(&self) -> Option<u16> {
        match self.failure {
            Failure::Status { status, .. } | Failure::RateLimited { status, .. } => Some(status),
            _ => None,
        }
    }

    /// Returns whether the token lacks a permission. A rate limit, which shares the status 403, does not count.
    pub fn is_forbidden(&self) -> bool {
        matches!(self.failure, Failure::Status { status: 403, .. })
    }

    /// Returns whether GitHub may have carried out the request, in which case check before retrying.
    pub fn may_have_happened(&self) -> bool {
        matches!(self.failure, Failure::Status { status: 500.., .. } | Failure::NoReply(_) | Failure::Unreadable(_))
    }

    /// Returns whether GitHub may still be at work on the request, since we or a gateway stopped waiting.
    pub fn may_still_happen(&self) -> bool {
        matches!(self.failure, Failure::Status { status: 504, .. } | Failure::NoReply(_))
    }
}

impl Failure {
    /// Classifies an error reply. For rate limits, see
    /// <https://docs.github.com/rest/using-the-rest-api/rate-limits-for-the-rest-api#exceeding-the-rate-limit>.
    pub(super) fn of(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        let number = |name: &str| headers.get(name)?.to_str().ok()?.trim().parse::<u64>().ok();
        let until_reset = || {
            let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0))?;
            Some(reset.saturating_sub(jiff::Timestamp::now().as_second().unsigned_abs()).saturating_add(1))
        };
        let wait = retry_after(headers).or_else(|| until_reset().map(Duration::from_secs));
        let message = message_in(body).unwrap_or_else(|| status.canonical_reason().unwrap_or("no reason").to_owned());
        match status.as_u16() {
            status @ 429 => Self::RateLimited { status, wait },
            status @ 403 if wait.is_some() || message.contains("rate limit") => Self::RateLimited { status, wait },
            status => Self::Status { status, message },
        }
    }
}

fn message_in(body: &str) -> Option<String> {
    let body: Value = serde_json::from_str(body).ok()?;
    let message = body["message"].as_str()?;
    let details =
        body["errors"].as_array().into_iter().flatten().map(|detail| {
            detail.as_str().or(detail["message"].as_str()).map_or_else(|| detail.to_string(), str::to_owned)
        });
    Some(format!("{:.500}", details.fold(message.to_owned(), |all, detail| format!("{all}; {detail}"))))
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let root_cause = anyhow::Chain::new(&error).last().map(ToString::to_string).unwrap_or_default();
        if error.is_connect() || error.is_builder() { Self::Unreachable(root_cause) } else { Self::NoReply(root_cause) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(status: u16, headers: &[(&'static str, &str)], body: &str) -> Failure {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        Failure::of(StatusCode::from_u16(status).unwrap(), &headers, body)
    }

    #[test]
    fn a_rate_limit_is_told_from_a_missing_permission() {
        let limited = |wait: Option<u64>| Failure::RateLimited { status: 403, wait: wait.map(Duration::from_secs) };
        assert_eq!(failure(403, &[("retry-after", "7")], ""), limited(Some(7)));
        assert_eq!(failure(403, &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "9")], ""), limited(Some(1)));
        assert_eq!(failure(403, &[], r#"{"message": "a secondary rate limit"}"#), limited(None));
        assert_eq!(
            failure(403, &[("x-ratelimit-remaining", "9"), ("x-ratelimit-reset", "9")], "<html>"),
            Failure::Status { status: 403, message: "Forbidden".into() }
        );
    }

    #[test]
    fn a_refusal_gives_its_details() {
        let refusal = failure(422, &[], r#"{"message": "Invalid", "errors": [{"message": "too long"}, "odd"]}"#);
        assert_eq!(refusal.to_string(), "GitHub answered 422: Invalid; too long; odd");
    }
}
