//! A message through a Slack incoming webhook, whose URL is its secret.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use backon::{ExponentialBuilder, Retryable};
use reqwest::{Client, StatusCode, Url, redirect::Policy};
use serde_json::Value;

use crate::{
    clients::{actions, console, http},
    config::notify::Slack,
    model::error::OrServiceError,
    publish::{Publication, preview},
    report::messages::Message,
};

/// Our choice: if Slack asks for a longer wait, the message is not retried.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);

struct SendError {
    error: anyhow::Error,
    /// The message surely was not posted, and may be later.
    is_transient: bool,
    wait: Option<Duration>,
}

pub async fn send(publication: &Publication<'_>, settings: &Slack, message: &Message<'_>) -> Result<()> {
    let (variable, payload) = (settings.webhook_variable(), message.slack());
    if publication.dry_run {
        let unset = if actions::variable(variable).is_none() { ", which is not set" } else { "" };
        let text = payload["blocks"][0]["text"]["text"].as_str().unwrap_or_default();
        preview(format!("post to the Slack webhook in {variable}{unset}"), text);
        return Ok(());
    }
    let url = actions::variable(variable)
        .with_context(|| format!("{variable} is not set; pass the webhook's URL to this step from a secret"))?;
    let url = Url::parse(url.trim()).ok().filter(|url| url.scheme().starts_with("http"));
    let url =
        url.with_context(|| format!("{variable} does not hold a URL; copy the webhook's URL from Slack again"))?;
    // A proxy's error page may quote the path alone.
    if url.path().len() >= super::MIN_MASKED_BYTES {
        console::mask_locally(url.path());
    }
    // Slack redirects a wrong URL to its home page, which answers 200.
    let client = http::builder().redirect(Policy::none()).build()?;
    (|| post(&client, &url, &payload))
        .retry(ExponentialBuilder::new().with_min_delay(Duration::from_millis(500)))
        .when(|refusal| refusal.is_transient && refusal.wait.is_none_or(|wait| wait <= MAX_RETRY_AFTER))
        .adjust(|refusal, backoff| backoff.map(|backoff| refusal.wait.unwrap_or(backoff)))
        .await
        .map_err(|refusal| refusal.error)
        .or_service_error()?;
    console::info("Told Slack.");
    Ok(())
}

async fn post(client: &Client, url: &Url, payload: &Value) -> Result<(), SendError> {
    let reply = client.post(url.clone()).json(payload).send().await.map_err(|error| SendError {
        is_transient: error.is_connect(),
        error: error.without_url().into(),
        wait: None,
    })?;
    let status = reply.status();
    if status.is_success() {
        return Ok(());
    }
    let wait = http::retry_after(reply.headers());
    let text = reply.text().await.unwrap_or_default();
    Err(SendError {
        error: anyhow!("it answered {status}: {:.200}", console::masker().mask(text.trim())),
        is_transient: status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS,
        wait,
    })
}
