//! GitHub's REST API, read into slim structs so that Enterprise Server's and Gitea's replies fit too.

mod error;
pub mod gate;
pub mod issues;
pub mod jobs;
mod retry;
pub mod runners;

use anyhow::ensure;
use http::{HeaderMap, HeaderValue, Method, header};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::{
    error::{Error, Failure},
    retry::RetryPolicy,
};
use super::{actions::Actions, console};

const API_VERSION: &str = "2022-11-28";

/// Our own limit: no list that we read is this long, so more pages mean that the links form a cycle.
const MAX_PAGES: usize = 200;

/// A call's outcome. Mark the error with `.or_service_error()` when passing it on.
pub type Result<T> = std::result::Result<T, Error>;

/// A client for one repository.
#[derive(Clone)]
pub struct GitHub {
    client: reqwest::Client,
    api_url: String,
    repository: String,
    retry_policy: RetryPolicy,
}

struct Reply {
    headers: HeaderMap,
    body: String,
}

impl GitHub {
    /// Creates a client for the workflow's repository, at `GITHUB_API_URL`.
    pub fn new(actions: &Actions, token: &SecretString) -> anyhow::Result<Self> {
        Self::with_retry_policy(actions, token, RetryPolicy::default())
    }

    pub fn with_retry_policy(
        actions: &Actions,
        token: &SecretString,
        retry_policy: RetryPolicy,
    ) -> anyhow::Result<Self> {
        let token = token.expose_secret().trim();
        ensure!(
            token.bytes().all(|byte| byte.is_ascii_graphic()),
            "the token holds a space, a line break or a letter outside ASCII; copy it again"
        );
        let api_url = actions.api_url.trim_end_matches('/').to_owned();
        let is_http = reqwest::Url::parse(&api_url).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
        ensure!(is_http, "GITHUB_API_URL is `{}`, which is not an http(s) URL", actions.api_url);

        let mut authorization = HeaderValue::try_from(format!("Bearer {token}"))?;
        authorization.set_sensitive(true);
        let mut headers = HeaderMap::new();
        headers.insert(header::AUTHORIZATION, authorization);
        headers.insert(header::ACCEPT, HeaderValue::from_static("application/vnd.github+json"));
        headers.insert("x-github-api-version", HeaderValue::from_static(API_VERSION));
        let client = super::http::builder().default_headers(headers).timeout(retry_policy.timeout).build()?;
        Ok(Self { client, api_url, repository: actions.repository.clone(), retry_policy })
    }

    /// Returns `owner/name`.
    pub fn repository(&self) -> &str {
        &self.repository
    }

    /// Returns the route of `tail` in this repository: `/repos/owner/name/TAIL`.
    pub fn route(&self, tail: impl std::fmt::Display) -> String {
        format!("/repos/{}/{tail}", self.repository)
    }

    pub async fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T> {
        self.call(Method::GET, route, None).await
    }

    /// Sends a POST, which is retried only when it surely did nothing. After an error, see
    /// [`Error::may_have_happened`].
    pub async fn post<T: DeserializeOwned>(&self, route: &str, body: &Value) -> Result<T> {
        self.call(Method::POST, route, Some(body)).await
    }

    pub async fn patch<T: DeserializeOwned>(&self, route: &str, body: &Value) -> Result<T> {
        self.call(Method::PATCH, route, Some(body)).await
    }

    /// Sends a DELETE. What is gone already gives 404, as may a repeat after a lost reply; see [`OptionalReply::optional`].
    pub async fn delete(&self, route: &str) -> Result<()> {
        self.send(Method::DELETE, route, None).await.map(drop)
    }

    /// Sleeps briefly, so that a POST whose reply was lost has time to take effect; longer after `earlier` pauses.
    pub async fn pause(&self, earlier: u32) {
        tokio::time::sleep(self.retry_policy.first_pause * 3_u32.pow(earlier + 1)).await;
    }

    /// Fetches every page of a list. `route` may have a query.
    pub async fn list<T: DeserializeOwned>(&self, route: &str) -> Result<Vec<T>> {
        self.pages(route, "").await
    }

    /// Fetches every page of a list that is wrapped in an object, such as `{"total_count", "runners"}`.
    pub async fn list_in<T: DeserializeOwned>(&self, route: &str, key: &str) -> Result<Vec<T>> {
        self.pages(route, &format!("/{key}")).await
    }

    async fn pages<T: DeserializeOwned>(&self, route: &str, pointer: &str) -> Result<Vec<T>> {
        let unreadable = |why: String| Error::new(&Method::GET, route, Failure::Unreadable(why));
        let (path, mut query) = match route.split_once('?') {
            Some((path, query)) => (path, format!("{query}&per_page=100")),
            None => (route, "per_page=100".to_owned()),
        };
        let mut items = Vec::new();
        for _ in 0..MAX_PAGES {
            let reply = self.send(Method::GET, &format!("{path}?{query}"), None).await?;
            let page = serde_json::from_str::<Value>(&reply.body)
                .and_then(|page| serde::Deserialize::deserialize(page.pointer(pointer).unwrap_or(&Value::Null)));
            items.append(&mut page.map_err(|error| unreadable(error.to_string()))?);
            match next_query(&reply.headers) {
                Some(next) => query = next.to_owned(),
                None => return Ok(items),
            }
        }
        Err(unreadable(format!("the list has more than {MAX_PAGES} pages")))
    }

    async fn call<T: DeserializeOwned>(&self, method: Method, route: &str, body: Option<&Value>) -> Result<T> {
        let reply = self.send(method.clone(), route, body).await?;
        serde_json::from_str(if reply.body.is_empty() { "null" } else { &reply.body })
            .map_err(|error| Error::new(&method, route, Failure::Unreadable(error.to_string())))
    }

    async fn send(&self, method: Method, route: &str, body: Option<&Value>) -> Result<Reply> {
        let mut retries = self.retry_policy.retries(method != Method::POST);
        loop {
            let failure = match self.send_once(&method, route, body).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            let Some(pause) = retries.pause_after(&failure) else { return Err(Error::new(&method, route, failure)) };
            if matches!(failure, Failure::RateLimited { .. }) {
                console::info(format!("GitHub's rate limit is reached; waiting {} s", pause.as_secs()));
            }
            tokio::time::sleep(pause).await;
        }
    }

    async fn send_once(
        &self,
        method: &Method,
        route: &str,
        body: Option<&Value>,
    ) -> std::result::Result<Reply, Failure> {
        let mut request = self.client.request(method.clone(), format!("{}{route}", self.api_url));
        if let Some(body) = body {
            request = request.json(body);
        }
        let response = request.send().await?;
        let (status, headers) = (response.status(), response.headers().clone());
        let body = response.text().await?;
        if status.is_success() { Ok(Reply { headers, body }) } else { Err(Failure::of(status, &headers, &body)) }
    }
}

pub trait OptionalReply<T> {
    /// Turns 404 into `None`.
    fn optional(self) -> Result<Option<T>>;
}

impl<T> OptionalReply<T> for Result<T> {
    fn optional(self) -> Result<Option<T>> {
        match self {
            Err(error) if error.status() == Some(404) => Ok(None),
            other => other.map(Some),
        }
    }
}

/// Returns the query of the next page. Its host is not followed: behind a proxy it may be one that we cannot reach.
fn next_query(headers: &HeaderMap) -> Option<&str> {
    super::http::next_link(headers)?.split_once('?').map(|(_, query)| query)
}
