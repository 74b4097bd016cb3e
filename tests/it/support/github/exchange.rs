//! A request as a route sees it, and the reply that it gives.

use std::collections::BTreeMap;

use axum::{body::Body, extract::Query, response::Response};
use serde_json::{Value, json};

pub const PREFIX: &str = "/api/v3";

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    /// Below the API's URL, still percent-encoded.
    pub path: String,
    pub query: BTreeMap<String, String>,
    /// `Null` where there is none.
    pub body: Value,
    pub token: Option<String>,
    pub(super) params: BTreeMap<String, String>,
    url: String,
}

#[derive(Debug, Clone)]
pub struct Reply {
    pub status: u16,
    pub body: Value,
    headers: Vec<(&'static str, String)>,
}

impl Request {
    pub(super) async fn read(request: axum::extract::Request) -> Self {
        let (parts, body) = request.into_parts();
        let header = |name: &str| parts.headers.get(name).and_then(|value| value.to_str().ok());
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
        let path = parts.uri.path();
        Self {
            method: parts.method.to_string(),
            path: path.strip_prefix(PREFIX).map_or_else(|| format!("/outside-the-api{path}"), str::to_owned),
            query: Query::try_from_uri(&parts.uri).unwrap().0,
            body: serde_json::from_slice(&body).unwrap_or_default(),
            token: header("authorization").and_then(|value| value.split_once(' ')).map(|(_, token)| token.to_owned()),
            params: BTreeMap::new(),
            url: format!("http://{}{path}", header("host").unwrap_or_default()),
        }
    }

    /// `POST /repos/…`
    pub fn line(&self) -> String {
        format!("{} {}", self.method, self.path)
    }

    /// The decoded value of `{name}` in the route's pattern.
    pub fn param(&self, name: &str) -> &str {
        &self.params[name]
    }

    pub fn number(&self, name: &str) -> u64 {
        self.param(name).parse().unwrap_or(0)
    }

    /// The page of `items` that was asked for, with its `Link` header.
    pub fn page(&self, items: Vec<Value>) -> Reply {
        let number = |name: &str, default| self.query.get(name).and_then(|text| text.parse().ok()).unwrap_or(default);
        let (size, page): (usize, usize) = (number("per_page", 30).min(100), number("page", 1));
        let reply = Reply::ok(items.iter().skip((page - 1) * size).take(size).cloned().collect());
        if page * size >= items.len() {
            return reply;
        }
        let link = |page: usize| {
            let mut query = self.query.clone();
            query.insert("page".into(), page.to_string());
            reqwest::Url::parse_with_params(&self.url, query).unwrap()
        };
        let last = items.len().div_ceil(size);
        reply.header("link", format!(r#"<{}>; rel="last", <{}>; rel="next""#, link(last), link(page + 1)))
    }

    /// Like [`Self::page`], wrapped as `{"total_count", KEY}`.
    pub fn page_in(&self, key: &str, items: Vec<Value>) -> Reply {
        let total = items.len();
        let page = self.page(items);
        Reply { body: json!({"total_count": total, key: page.body}), ..page }
    }
}

impl Reply {
    pub fn new(status: u16, body: Value) -> Self {
        Self { status, body, headers: Vec::new() }
    }

    pub fn ok(body: Value) -> Self {
        Self::new(200, body)
    }

    pub fn created(body: Value) -> Self {
        Self::new(201, body)
    }

    pub fn no_content() -> Self {
        Self::new(204, Value::Null)
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::new(status, json!({"message": message}))
    }

    pub fn not_found() -> Self {
        Self::error(404, "Not Found")
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    pub(super) fn into_response(self) -> Response {
        let response = Response::builder().status(self.status).header("content-type", "application/json");
        let response = self.headers.into_iter().fold(response, |response, (name, value)| response.header(name, value));
        response.body(if self.body.is_null() { Body::empty() } else { self.body.to_string().into() }).unwrap()
    }
}

/// The values of the `{names}` in `pattern`, if `path` fits it.
pub fn captures(pattern: &str, path: &str) -> Option<BTreeMap<String, String>> {
    if pattern.split('/').count() != path.split('/').count() {
        return None;
    }
    let mut params = BTreeMap::new();
    for (wanted, given) in pattern.split('/').zip(path.split('/')) {
        match wanted.strip_prefix('{').and_then(|name| name.strip_suffix('}')) {
            Some(name) => drop(params.insert(name.to_owned(), decoded(given))),
            None if wanted == given => {}
            None => return None,
        }
    }
    Some(params)
}

fn decoded(segment: &str) -> String {
    let as_query = format!("http://host/?value={}", segment.replace('+', "%2B").replace('&', "%26"));
    reqwest::Url::parse(&as_query).unwrap().query_pairs().map(|(_, value)| value).collect()
}
