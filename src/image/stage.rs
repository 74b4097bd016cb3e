//! `image stage`: builds or takes an image, tries it, and pushes it under the run's tag.

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context as _, Result, anyhow};
use bollard::{models::ContainerCreateBody, query_parameters::CreateContainerOptions};
use tokio_util::sync::CancellationToken;

use super::{
    Slot,
    build::Build,
    context::Context,
    extract, local,
    registry::{Manifest, Registry},
    smoke::Bed,
};
use crate::{
    clients::{
        actions::{self, commands::random_token},
        console,
        docker::{Engine, reason},
        files,
    },
    config::image::Night,
    model::error::OrServiceError,
};

/// The folder in the results that holds the logs and the manifest. No benchmark file's name starts with `_`.
pub const FOLDER: &str = "_image";

/// Marks the containers of one staging.
const LABEL: &str = "bench-action.staging";

pub struct Staging<'a> {
    pub slot: &'a Slot<'a>,
    pub night: Night,
    /// The repository's root.
    pub root: &'a Path,
    pub results: &'a Path,
    /// An image to take instead of building one.
    pub source: Option<&'a str>,
    /// For each container, so that it is found even if we are killed.
    pub labels: HashMap<String, String>,
    /// Stop before the push.
    pub dry_run: bool,
}

pub enum Outcome {
    /// `repository@digest`
    Staged(String),
    /// A dry run found nothing wrong.
    Sound,
    Failed(Vec<Failure>),
    Cancelled,
}

/// Something wrong with the image itself.
pub struct Failure {
    pub problem: String,
    pub log_tail: Option<String>,
}

/// An image on the engine.
struct Candidate {
    id: String,
    /// What the registry has of it already, with every platform.
    pushed: Option<Manifest>,
}

impl Staging<'_> {
    pub fn folder(&self) -> PathBuf {
        self.results.join(FOLDER)
    }

    pub async fn run(&self, cancelled: &CancellationToken) -> Result<Outcome> {
        files::make_ignored_folder(self.results)?;
        let folder = self.folder();
        let cleared = fs::remove_dir_all(&folder).or_else(|error| match error.kind() {
            io::ErrorKind::NotFound => Ok(()),
            _ => Err(error),
        });
        cleared
            .and_then(|()| fs::create_dir_all(&folder))
            .with_context(|| format!("cannot empty {}", folder.display()))?;

        let engine = Engine::connect().await?;
        let token = random_token();
        let outcome = cancelled.run_until_cancelled(self.steps(&engine, &token)).await;
        let removed = engine.remove_labelled(LABEL, &token).await;
        outcome.unwrap_or(Ok(Outcome::Cancelled)).and_then(|outcome| removed.map(|_| outcome))
    }

    async fn steps(&self, engine: &Engine, token: &str) -> Result<Outcome> {
        let Self { slot, night, .. } = self;
        let secrets = slot.settings.test.iter().flat_map(|test| &test.secrets);
        secrets.filter_map(|name| actions::variable(name)).for_each(|secret| console::mask(&secret));
        let needs_registry = !self.dry_run || self.source.is_some_and(|source| source.contains('@'));
        // A wrong password must not wait for an hour's build.
        let registry = if needs_registry { Some(slot.registry().await?) } else { None };
        let login = registry.as_ref().map_or_else(|| slot.settings.login(), |registry| registry.login.clone());

        let candidate = match (self.source, &registry) {
            (Some(image), Some(registry)) if image.contains('@') => self.fetch(engine, registry, image).await?,
            (Some(image), _) => take(engine, image).await?,
            (None, _) => {
                let context = Context::open(self.root, slot.settings, self.results)?;
                let build = Build { slot, night, login: login.as_ref() };
                match build.run(engine, context, &self.folder().join("build.log")).await? {
                    Ok(id) => Candidate { id, pushed: None },
                    Err(failure) => return Ok(Outcome::Failed(vec![failure])),
                }
            }
        };
        // Only now, since their layers were the build's cache.
        local::forget_earlier_runs(engine, slot, local::ABANDONED_AFTER).await;

        let failures = self.examine(engine, &candidate.id, token).await?;
        if !failures.is_empty() {
            return Ok(Outcome::Failed(failures));
        }
        let digest = match (registry.filter(|_| !self.dry_run), candidate.pushed) {
            (None, _) => return Ok(Outcome::Sound),
            (Some(registry), Some(manifest)) => registry.put(&slot.tag, &manifest).await.map(|()| manifest.digest)?,
            (Some(_), None) => local::push(engine, slot, &candidate.id, login.as_ref()).await?,
        };
        Ok(Outcome::Staged(slot.pinned(&digest)))
    }

    /// Pulls an image that was pushed already. Pushing it again would drop its other platforms.
    async fn fetch(&self, engine: &Engine, registry: &Registry, image: &str) -> Result<Candidate> {
        let digest = self.slot.digest_of(image)?;
        let image = self.slot.pinned(digest);
        let manifest = registry.manifest(digest).await?.with_context(|| format!("the registry has no {image}"))?;
        let pulled = Engine { login: registry.login.clone(), ..engine.clone() }.pull(&image).await?;
        Ok(Candidate { id: pulled.id, pushed: Some(manifest) })
    }

    /// Copies out the manifest and runs every test, whatever fails on the way.
    async fn examine(&self, engine: &Engine, image: &str, token: &str) -> Result<Vec<Failure>> {
        let (settings, folder) = (self.slot.settings, self.folder());
        let mut labels = self.labels.clone();
        labels.insert(LABEL.to_owned(), token.to_owned());
        let container = |purpose: &str| format!("bench-image-{token:.12}-{purpose}");
        let mut failures = Vec::new();

        if !settings.manifest.is_empty() {
            let name = container("manifest");
            let options = CreateContainerOptions { name: Some(name.clone()), ..CreateContainerOptions::default() };
            let body = ContainerCreateBody {
                image: Some(image.to_owned()),
                // It never starts, but the engine wants a command.
                entrypoint: Some(vec!["true".to_owned()]),
                labels: Some(labels.clone()),
                ..ContainerCreateBody::default()
            };
            let created = engine.api.create_container(Some(options), body).await;
            created.map_err(reason).context("cannot open the image to copy its manifest").or_service_error()?;
            for path in &settings.manifest {
                let to =
                    files::resolve_inside(&folder.join("manifest"), extract::destination(path, &settings.manifest))?;
                match extract::copy(engine, &name, &path.0, &to).await {
                    Ok(()) => console::info(format!("Copied {} to {}", path.0, to.display())),
                    Err(error) => {
                        let problem = format!("cannot copy `{}` for the manifest: {error:#}", path.0);
                        failures.push(Failure { problem, log_tail: None });
                    }
                }
            }
        }

        let context = settings.context.as_deref().unwrap_or_default();
        let bed = Bed { engine, image, labels: &labels, root: self.root, context };
        for (number, test) in (1..).zip(&settings.test) {
            let name = format!("test-{number}");
            failures.extend(bed.run(test, &container(&name), &folder.join(format!("{name}.log"))).await?);
        }
        Ok(failures)
    }
}

/// Finds an image on the engine. A tag is never pulled: the registry's image of that name may be an earlier night's.
async fn take(engine: &Engine, image: &str) -> Result<Candidate> {
    let found = engine.find_image(image).await?.ok_or_else(|| {
        anyhow!(
            "the engine has no image `{image}`; build it on this machine first (with buildx, add `--load`), \
             or name one that was pushed by its digest"
        )
    })?;
    Ok(Candidate { id: found.id, pushed: None })
}
