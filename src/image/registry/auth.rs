//! Answers a registry's challenge: with the login itself, or with a token that the login buys.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use bollard::auth::DockerCredentials;
use regex::Regex;
use reqwest::{Client, StatusCode, Url, header};
use serde::Deserialize;

use super::send;
use crate::clients::console;

#[derive(Debug, PartialEq)]
enum Challenge {
    Basic,
    Bearer(HashMap<String, String>),
}

impl Challenge {
    fn parse(header: &str) -> Result<Self> {
        let (scheme, rest) = header.trim().split_once(' ').unwrap_or((header, ""));
        let pair = Regex::new(r#"(\w+)=(?:"([^"]*)"|([^,\s]*))"#).expect("a fixed pattern");
        let pairs = pair
            .captures_iter(rest)
            .map(|found| found.extract())
            .map(|(_, [key, value])| (key.to_lowercase(), value.to_owned()));
        match scheme.to_lowercase().as_str() {
            "basic" => Ok(Self::Basic),
            "bearer" => Ok(Self::Bearer(pairs.collect())),
            _ => bail!("it asks for a `{scheme}` login, and only `Basic` and `Bearer` are known"),
        }
    }
}

#[derive(Deserialize)]
struct Grant {
    token: Option<String>,
    access_token: Option<String>,
}

/// Returns the `Authorization` header that meets `challenge`, or `None` if `login` is missing or refused.
pub async fn answer(
    client: &Client,
    registry: &Url,
    challenge: &str,
    login: Option<&DockerCredentials>,
) -> Result<Option<String>> {
    let basic = login.and_then(|login| Some(format!("{}:{}", login.username.as_ref()?, login.password.as_ref()?)));
    let basic = basic.map(|pair| format!("Basic {}", BASE64_STANDARD.encode(pair)));
    let Challenge::Bearer(fields) = Challenge::parse(challenge)? else { return Ok(basic) };

    let realm = fields.get("realm").and_then(|realm| Url::parse(realm).ok()).context("it names no token service")?;
    ensure!(
        realm.scheme() == "https" || registry.scheme() == "http",
        "its token service, {realm}, would get the login unencrypted"
    );
    let mut url = realm.clone();
    url.query_pairs_mut().extend_pairs(fields.get("service").map(|service| ("service", service)));
    let scopes = fields.get("scope").into_iter().flat_map(|scopes| scopes.split_whitespace());
    url.query_pairs_mut().extend_pairs(scopes.map(|scope| ("scope", scope)));
    let request = match (login.and_then(|login| login.identitytoken.as_deref()), basic) {
        (Some(token), _) => {
            let grant = [("grant_type", "refresh_token"), ("client_id", "bench-action"), ("refresh_token", token)];
            url.query_pairs_mut().extend_pairs(grant);
            let form = url.query().unwrap_or_default().to_owned();
            client.post(realm).header(header::CONTENT_TYPE, "application/x-www-form-urlencoded").body(form)
        }
        (None, Some(basic)) => client.get(url).header(header::AUTHORIZATION, basic),
        (None, None) => client.get(url),
    };
    let reply = send(request).await.context("cannot reach its token service")?;
    if matches!(reply.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
        return Ok(None);
    }
    let grant = serde_json::from_slice::<Grant>(&reply.body).ok();
    let token =
        grant.and_then(|grant| [grant.token, grant.access_token].into_iter().flatten().find(|token| !token.is_empty()));
    let token = token.with_context(|| format!("its token service gave no token: {}", reply.describe()))?;
    console::mask_locally(&token);
    Ok(Some(format!("Bearer {token}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comma_inside_quotes_does_not_end_a_field() {
        let challenge = r#"Bearer realm="https://a.test/token", Service=a.test,scope="repository:a/b:pull,push""#;
        let fields = [("realm", "https://a.test/token"), ("service", "a.test"), ("scope", "repository:a/b:pull,push")];
        let fields = fields.map(|(key, value)| (key.to_owned(), value.to_owned()));
        assert_eq!(Challenge::parse(challenge).unwrap(), Challenge::Bearer(fields.into()));
    }
}
