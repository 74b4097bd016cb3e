//! The run's image on this machine's engine: tagging, pushing and forgetting it.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow};
use backon::{ExponentialBuilder, Retryable};
use bollard::{
    auth::DockerCredentials,
    query_parameters::{ListImagesOptions, PushImageOptions, RemoveImageOptions, TagImageOptions},
};
use futures_util::TryStreamExt;
use jiff::{SignedDuration, Timestamp};

use super::{RunTag, registry::locate};
use crate::{
    clients::{
        console,
        docker::{Engine, engine_error, login::is_refusal},
    },
    config::image::RUN_TAG_PREFIX,
    model::error::OrServiceError,
};

/// Our choice: often enough to show that a push is alive, without flooding the log.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(30);

/// Our choice: a younger tag may be that of a run which is still staging on this engine.
pub const ABANDONED_AFTER: SignedDuration = SignedDuration::from_hours(12);

/// Pushes the image `id` under the run's tag, and returns its digest.
pub async fn push(
    engine: &Engine,
    run_tag: &RunTag<'_>,
    id: &str,
    login: Option<&DockerCredentials>,
) -> Result<String> {
    let (repository, tagged) = (run_tag.settings.repository.to_string(), run_tag.tagged());
    let options = TagImageOptions { repo: Some(repository.clone()), tag: Some(run_tag.tag.clone()) };
    let tagging = engine.api.tag_image(id, Some(options)).await;
    tagging.map_err(engine_error).with_context(|| format!("cannot tag the image as {tagged}")).or_service_error()?;

    console::info(format!("Pushing {tagged}"));
    let attempt = async || {
        let options = PushImageOptions { tag: Some(run_tag.tag.clone()), platform: None };
        let api = engine.api_for_logins();
        let mut steps = api.push_image(&repository, Some(options), login.cloned());
        let (mut digest, mut layers, mut reported) = (None, 0, Instant::now());
        while let Some(step) = steps.try_next().await.map_err(engine_error)? {
            let status = step.status.unwrap_or_default();
            // `TAG: digest: sha256:… size: N`
            if let Some((_, rest)) = status.split_once(": digest: ") {
                digest = rest.split(' ').next().map(str::to_owned);
            }
            layers += usize::from(status == "Pushed");
            if reported.elapsed() >= PROGRESS_INTERVAL {
                console::info(format!("Pushing {tagged}: {layers} of its layers so far"));
                reported = Instant::now();
            }
        }
        digest.ok_or_else(|| anyhow!("the engine named no digest"))
    };
    let is_transient = |error: &anyhow::Error| !is_refusal(&error.to_string());
    let pushed = attempt.retry(ExponentialBuilder::new().with_max_times(2)).when(is_transient);
    let pushed = pushed.notify(|error, _| console::info(format!("Pushing again after: {error:#}"))).await;
    pushed.with_context(|| format!("cannot push {tagged}")).or_service_error()
}

/// Removes the run's tag from the engine, if this machine has one that knows it.
pub async fn remove_run_tag(run_tag: &RunTag<'_>) {
    if let Ok(engine) = Engine::connect().await {
        remove(&engine, &run_tag.tagged()).await;
    }
}

/// Removes what a staging left that broke off. A promoted image stays, as the next build's cache.
pub async fn remove_unless_pushed(run_tag: &RunTag<'_>) {
    let Ok(engine) = Engine::connect().await else { return };
    let Ok(image) = engine.api.inspect_image(&run_tag.tagged()).await else { return };
    if !image.repo_digests.iter().flatten().any(|pinned| run_tag.digest_of(pinned).is_ok()) {
        remove(&engine, &run_tag.tagged()).await;
    }
}

/// Removes the tags of earlier runs, which are promoted or discarded on other machines and would fill this one's disk.
pub async fn remove_earlier_runs(engine: &Engine, run_tag: &RunTag<'_>, older_than: SignedDuration) {
    let pattern = format!("{}:{RUN_TAG_PREFIX}*", run_tag.settings.repository.trim_start_matches("docker.io/"));
    let filters = Some(HashMap::from([("reference".to_owned(), vec![pattern])]));
    let images = engine.api.list_images(Some(ListImagesOptions { filters, ..ListImagesOptions::default() })).await;
    let is_ours = |tagged: &&String| {
        let name = tagged.rsplit_once(&format!(":{RUN_TAG_PREFIX}"));
        name.is_some_and(|(name, _)| locate(name) == locate(&run_tag.settings.repository))
    };
    for image in images.unwrap_or_default() {
        let details = engine.api.inspect_image(&image.id).await.ok();
        let tagged_at = details.and_then(|details| details.metadata?.last_tag_time?.parse::<Timestamp>().ok());
        if tagged_at.is_some_and(|time| Timestamp::now().duration_since(time) > older_than) {
            for tagged in image.repo_tags.iter().filter(is_ours) {
                remove(engine, tagged).await;
            }
        }
    }
}

/// Removes an image by tag and without force, so that it stays if it has another tag or a container.
async fn remove(engine: &Engine, tagged: &str) {
    if engine.api.remove_image(tagged, None::<RemoveImageOptions>, None).await.is_ok() {
        console::info(format!("Removed {tagged} from this machine"));
    }
}
