//! Clients of S3 and Google Cloud Storage, configured from the environment.
//!
//! The library's own `from_env` would take an empty variable, which is how Actions gives an unset secret.

use anyhow::{Result, bail};
use object_store::{
    ClientConfigKey,
    aws::{AmazonS3Builder, AmazonS3ConfigKey},
    gcp::{GoogleCloudStorageBuilder, GoogleConfigKey},
};

use super::actions;

/// Configures S3 from `AWS_*`. Fails if no source of credentials is left to try.
pub fn s3_from_env() -> Result<AmazonS3Builder> {
    let sources = [
        "AWS_ACCESS_KEY_ID",
        "AWS_WEB_IDENTITY_TOKEN_FILE",
        "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    ];
    let is_instance_role_off =
        actions::variable("AWS_EC2_METADATA_DISABLED").is_some_and(|off| off.eq_ignore_ascii_case("true"));
    if is_instance_role_off && sources.into_iter().all(|name| actions::variable(name).is_none()) {
        bail!(
            "there are no AWS credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, as aws-actions/configure-aws-credentials does"
        );
    }
    let mut builder = AmazonS3Builder::new();
    for (name, value) in settings("AWS_") {
        let Ok(key) = name.parse() else { continue };
        if matches!(key, AmazonS3ConfigKey::Endpoint | AmazonS3ConfigKey::S3Endpoint) && value.starts_with("http://") {
            builder = builder.with_allow_http(true);
        }
        builder = builder.with_config(key, value);
    }
    Ok(builder)
}

/// Configures Google Cloud Storage from `GOOGLE_*`.
pub fn google_from_env() -> GoogleCloudStorageBuilder {
    let mut builder = GoogleCloudStorageBuilder::new();
    for (name, value) in settings("GOOGLE_") {
        let Ok(key) = name.parse() else { continue };
        if key == GoogleConfigKey::BaseUrl && value.starts_with("http://") {
            builder = builder.with_config(GoogleConfigKey::Client(ClientConfigKey::AllowHttp), "true");
        }
        builder = builder.with_config(key, value);
    }
    builder
}

/// Returns the non-empty variables that start with `prefix`, with their names in lower case.
fn settings(prefix: &str) -> impl Iterator<Item = (String, String)> {
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names
        .filter(move |name| name.starts_with(prefix))
        .filter_map(|name| Some((name.to_lowercase(), actions::variable(&name)?)))
}
