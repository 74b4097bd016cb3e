//! Finds and pulls images.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow};
use bollard::query_parameters::{CreateImageOptions, PruneImagesOptions};
use futures_util::TryStreamExt;

use super::{Engine, engine_error, is_not_found, login};
use crate::{
    clients::console,
    model::{
        error::{OrServiceError, service_error},
        unit,
    },
};

/// Our choice: often enough to show that a pull is alive, without flooding the log.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

/// An image that the engine has.
#[derive(Debug, Clone)]
pub struct Image {
    /// Stays the same image even if its tag moves.
    pub id: String,
    /// `repository@sha256:…`: the registry's digest where it has one, and else the id.
    pub pinned: String,
    /// Whom it runs as; empty for root.
    pub user: String,
}

/// Returns `image` without its tag or digest.
pub fn repository_of(image: &str) -> &str {
    let name = image.split_once('@').map_or(image, |(name, _)| name);
    name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(name, |(repository, _)| repository)
}

impl Engine {
    pub async fn find_image(&self, image: &str) -> Result<Option<Image>> {
        let found = match self.api.inspect_image(image).await {
            Err(error) if is_not_found(&error) => return Ok(None),
            found => found
                .map_err(engine_error)
                .with_context(|| format!("cannot look for the image `{image}`"))
                .or_service_error()?,
        };
        let (id, repository) = (found.id.unwrap_or_default(), repository_of(image));
        let is_from_there = |digest: &String| {
            repository.trim_start_matches("docker.io/").trim_start_matches("library/") == repository_of(digest)
        };
        let pinned = match found.repo_digests.into_iter().flatten().find(is_from_there) {
            _ if image.contains('@') || image == id => image.to_owned(),
            Some(digest) => digest,
            None => format!("{repository}@{id}"),
        };
        Ok(Some(Image { id, pinned, user: found.config.and_then(|config| config.user).unwrap_or_default() }))
    }

    /// Pulls with the given or stored login, and logs how far it has come.
    pub async fn pull(&self, image: &str) -> Result<Image> {
        console::info(format!("Pulling {image}"));
        // With no tag at all, the engine would pull every tag.
        let tag = (repository_of(image) == image).then(|| "latest".to_owned());
        let options = CreateImageOptions { from_image: Some(image.to_owned()), tag, ..CreateImageOptions::default() };
        let explicit =
            self.login.clone().filter(|explicit| explicit.serveraddress.as_deref() == Some(login::server_of(image)));
        let api = self.api_for_logins();
        let mut steps = api.create_image(Some(options), None, explicit.or_else(|| login::stored_for(image)));
        let (mut layers, mut reported) = (HashMap::new(), Instant::now());
        while let Some(step) = steps.try_next().await.map_err(|error| pull_failure(image, error))? {
            if let (Some(layer), Some(progress), Some("Downloading")) =
                (step.id, step.progress_detail, step.status.as_deref())
            {
                layers.insert(layer, (progress.current.unwrap_or(0), progress.total.unwrap_or(0)));
            }
            if reported.elapsed() >= PROGRESS_INTERVAL {
                let (done, total) = layers.values().fold((0, 0), |sum, layer| (sum.0 + layer.0, sum.1 + layer.1));
                console::info(format!(
                    "Pulling {image}: {} of {}",
                    unit::display(done as f64, "B"),
                    unit::display(total as f64, "B")
                ));
                reported = Instant::now();
            }
        }
        self.find_image(image)
            .await?
            .with_context(|| format!("`{image}` was pulled, and is gone again"))
            .or_service_error()
    }

    /// Removes the images that no container uses, and returns the bytes freed.
    pub async fn prune_images(&self) -> Result<i64> {
        let filters = HashMap::from([("dangling".to_owned(), vec!["false".to_owned()])]);
        let pruned = self.api.prune_images(Some(PruneImagesOptions { filters: Some(filters) })).await;
        Ok(pruned.map_err(engine_error).context("cannot prune images").or_service_error()?.space_reclaimed.unwrap_or(0))
    }
}

fn pull_failure(image: &str, error: bollard::errors::Error) -> anyhow::Error {
    let why = format!("{:#}", engine_error(error));

    let help = match (login::is_refusal(&why), super::in_action_container()) {
        (false, _) => "",
        (true, false) => "; check its name, and `docker login` if it is private",
        (true, true) => {
            "; check its name. The container action cannot see the runner's logins: pull a private image in an earlier step, set `image.username` and `image.password-env`, or use the host action"
        }
    };
    service_error(anyhow!("cannot pull `{image}`: {why}{help}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registrys_port_is_not_a_tag() {
        for image in ["localhost:5000/a", "localhost:5000/a:v1", "localhost:5000/a:v1@sha256:00"] {
            assert_eq!(repository_of(image), "localhost:5000/a");
        }
    }
}
