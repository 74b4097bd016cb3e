//! Reads one small file over HTTP or from S3.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use backon::{ExponentialBuilder, Retryable};
use object_store::{ObjectStoreExt, RetryConfig};
use reqwest::{StatusCode, Url, header, redirect};

use super::Remote;
use crate::{
    clients::{buckets::s3_from_env, http},
    config::diagnostic::MAX_FILE_BYTES,
    model::error::{Exit, OrServiceError, service_error},
};

/// Our own limit, which ends a redirect loop.
const MAX_REDIRECTS: usize = 5;
/// Our choice: enough for a dropped connection, without holding up the plan.
const MAX_RETRIES: usize = 2;

pub async fn bytes(url: &Url, remote: &Remote) -> Result<Vec<u8>> {
    if url.scheme() == "s3" {
        return from_s3(url).await;
    }
    let pauses = ExponentialBuilder::default().with_min_delay(Duration::from_millis(500)).with_max_times(MAX_RETRIES);
    (|| from_http(url.clone(), remote)).retry(pauses).when(|error| Exit::of(error) == Exit::Service).await
}

async fn from_http(mut url: Url, remote: &Remote) -> Result<Vec<u8>> {
    let client = http::builder().redirect(redirect::Policy::none()).build()?;
    for _ in 0..=MAX_REDIRECTS {
        let mut reply = client.get(url.clone()).send().await.map_err(reqwest::Error::without_url).or_service_error()?;
        let status = reply.status();
        let location = reply.headers().get(header::LOCATION).filter(|_| status.is_redirection());
        if let Some(location) = location {
            url = url.join(&String::from_utf8_lossy(location.as_bytes()))?;
            let place = format!("{}{}", url.origin().ascii_serialization(), url.path());
            ensure!(remote.allows(&url), "it redirects to {place}, which is not below a prefix in `remote.allow`");
            continue;
        }
        if status != StatusCode::OK {
            let error = anyhow!("the server answered {status}");
            let is_transient = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
            return Err(if is_transient { service_error(error) } else { error });
        }
        let mut bytes = Vec::new();
        while let Some(piece) = reply.chunk().await.or_service_error()? {
            bytes.extend(piece);
            check_size(bytes.len() as u64)?;
        }
        return Ok(bytes);
    }
    bail!("it redirects more than {MAX_REDIRECTS} times")
}

async fn from_s3(url: &Url) -> Result<Vec<u8>> {
    let retry =
        RetryConfig { max_retries: MAX_RETRIES, retry_timeout: Duration::from_secs(60), ..RetryConfig::default() };
    let store = s3_from_env()?.with_bucket_name(url.host_str().unwrap_or_default()).with_retry(retry).build()?;
    let object = match store.get(&object_store::path::Path::from_url_path(url.path())?).await {
        Err(object_store::Error::NotFound { .. }) => bail!("there is no such object"),
        object => object.or_service_error()?,
    };
    check_size(object.meta.size)?;
    Ok(object.bytes().await.or_service_error()?.into())
}

fn check_size(size: u64) -> Result<()> {
    ensure!(size <= MAX_FILE_BYTES, "it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
    Ok(())
}
