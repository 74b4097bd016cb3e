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
    RunTag,
    build::Build,
    context::BuildContext,
    extract, local,
    registry::{Manifest, Registry},
    smoke::SmokeTester,
};
use crate::{
    clients::{
        actions::{self, commands::random_token},
        console,
        docker::{Engine, engine_error},
        files,
    },
    config::image::TemplateValues,
    model::error::OrServiceError,
};

/// The folder in the results that holds the logs and the manifest. No benchmark file's name starts with `_`.
pub const FOLDER: &str = "_image";

/// Marks the containers of one staging.
const LABEL: &str = "bench-action.staging";

/// All that staging one image needs.
pub struct Staging<'a> {
    pub run_tag: &'a RunTag<'a>,
    pub values: TemplateValues,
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

pub enum StageOutcome {
    /// `repository@digest`
    Staged(String),
    /// A dry run found nothing wrong.
    Passed,
    Failed(Vec<ImageFailure>),
    Cancelled,
}

/// Something wrong with the image itself.
pub struct ImageFailure {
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

    pub async fn run(&self, cancelled: &CancellationToken) -> Result<StageOutcome> {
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
        outcome.unwrap_or(Ok(StageOutcome::Cancelled)).and_then(|outcome| removed.map(|_| outcome))
    }

    async fn steps(&self, engine: &Engine, token: &str) -> Result<StageOutcome> {
        let Self { run_tag, values, .. } = self;
        let secrets = run_tag.settings.test.iter().flat_map(|test| &test.secrets);
        secrets.filter_map(|name| actions::variable(name)).for_each(|secret| console::mask(&secret));
        let needs_registry = !self.dry_run || self.source.is_some_and(|source| source.contains('@'));
        // A wrong password must not wait for an hour's build.
        let registry = if needs_registry { Some(run_tag.registry().await?) } else { None };
        let login = registry.as_ref().map_or_else(|| run_tag.settings.login(), |registry| registry.login.clone());

        let candidate = match (self.source, &registry) {
            (Some(image), Some(registry)) if image.contains('@') => self.fetch(engine, registry, image).await?,
            (Some(image), _) => find_local(engine, image).await?,
            (None, _) => {
                let context = BuildContext::open(self.root, run_tag.settings, self.results)?;
                let build = Build { run_tag, values, login: login.as_ref() };
                match build.run(engine, context, &self.folder().join("build.log")).await? {
                    Ok(id) => Candidate { id, pushed: None },
                    Err(failure) => return Ok(StageOutcome::Failed(vec![failure])),
                }
            }
        };
        // Only now, since their layers were the build's cache.
        local::remove_earlier_runs(engine, run_tag, local::ABANDONED_AFTER).await;

        let failures = self.examine(engine, &candidate.id, token).await?;
        if !failures.is_empty() {
            return Ok(StageOutcome::Failed(failures));
        }
        let digest = match (registry.filter(|_| !self.dry_run), candidate.pushed) {
            (None, _) => return Ok(StageOutcome::Passed),
            (Some(registry), Some(manifest)) => {
                registry.put(&run_tag.tag, &manifest).await.map(|()| manifest.digest)?
            }
            (Some(_), None) => local::push(engine, run_tag, &candidate.id, login.as_ref()).await?,
        };
        Ok(StageOutcome::Staged(run_tag.pinned(&digest)))
    }

    /// Pulls an image that was pushed already. Pushing it again would drop its other platforms.
    async fn fetch(&self, engine: &Engine, registry: &Registry, image: &str) -> Result<Candidate> {
        let digest = self.run_tag.digest_of(image)?;
        let image = self.run_tag.pinned(digest);
        let manifest = registry.manifest(digest).await?.with_context(|| format!("the registry has no {image}"))?;
        let pulled = Engine { login: registry.login.clone(), ..engine.clone() }.pull(&image).await?;
        Ok(Candidate { id: pulled.id, pushed: Some(manifest) })
    }

    /// Copies out the manifest and runs every test, whatever fails on the way.
    async fn examine(&self, engine: &Engine, image: &str, token: &str) -> Result<Vec<ImageFailure>> {
        let (settings, folder) = (self.run_tag.settings, self.folder());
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
            created.map_err(engine_error).context("cannot open the image to copy its manifest").or_service_error()?;
            for path in &settings.manifest {
                let to =
                    files::resolve_inside(&folder.join("manifest"), extract::destination(path, &settings.manifest))?;
                match extract::copy(engine, &name, &path.0, &to).await {
                    Ok(()) => console::info(format!("Copied {} to {}", path.0, to.display())),
                    Err(error) => {
                        let problem = format!("cannot copy `{}` for the manifest: {error:#}", path.0);
                        failures.push(ImageFailure { problem, log_tail: None });
                    }
                }
            }
        }

        let context = settings.context.as_deref().unwrap_or_default();
        let tester = SmokeTester { engine, image, labels: &labels, root: self.root, context };
        for (number, test) in (1..).zip(&settings.test) {
            let name = format!("test-{number}");
            failures.extend(tester.run(test, &container(&name), &folder.join(format!("{name}.log"))).await?);
        }
        Ok(failures)
    }
}

/// Finds an image on the engine. A tag is never pulled: the registry's image of that name may be an earlier run's.
async fn find_local(engine: &Engine, image: &str) -> Result<Candidate> {
    let found = engine.find_image(image).await?.ok_or_else(|| {
        anyhow!(
            "the engine has no image `{image}`; build it on this machine first (with buildx, add `--load`), \
             or name one that was pushed by its digest"
        )
    })?;
    Ok(Candidate { id: found.id, pushed: None })
}
