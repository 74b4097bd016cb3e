//! The life of an image under test: staged under a tag of its run, then promoted or discarded.

mod build;
mod context;
pub mod discard;
mod extract;
mod ignore;
pub mod local;
mod log;
pub mod promote;
pub mod promotion_gate;
mod registry;
mod smoke;
pub mod stage;
mod untag;

use anyhow::{Result, bail, ensure};
use bollard::auth::DockerCredentials;

use self::registry::Registry;
use crate::{
    clients::docker::{images::repository_of, login},
    config::image::{Image, RUN_TAG_PREFIX},
    model::text,
};

/// The tag under which one workflow run stages its image.
pub struct RunTag<'a> {
    pub settings: &'a Image,
    /// The same for every attempt and job of the run, so that each finds the image without being told.
    pub tag: String,
}

impl<'a> RunTag<'a> {
    /// Names the run's tag. Where there is no workflow run, the commit stands for it.
    pub fn new(settings: &'a Image, run: u64, commit: Option<&str>) -> Self {
        let id = match run {
            0 => commit.map_or("local", text::short_commit).to_owned(),
            run => run.to_string(),
        };
        Self { settings, tag: format!("{RUN_TAG_PREFIX}{id}") }
    }

    /// Returns `repository:tag`.
    fn tagged(&self) -> String {
        format!("{}:{}", self.settings.repository, self.tag)
    }

    /// Returns `repository@digest`.
    fn pinned(&self, digest: &str) -> String {
        format!("{}@{digest}", self.settings.repository)
    }

    /// Returns the digest in `image`, which must be of this repository.
    pub fn digest_of<'b>(&self, image: &'b str) -> Result<&'b str> {
        let repository = &self.settings.repository;
        let is_sha256 = |digest: &&str| {
            let is_hex = |hex: &str| hex.len() == 64 && hex.bytes().all(|digit| b"0123456789abcdef".contains(&digit));
            digest.strip_prefix("sha256:").is_some_and(is_hex)
        };
        let Some(digest) = image.split_once('@').map(|(_, digest)| digest).filter(is_sha256) else {
            bail!(
                "`{image}` is not an image by digest; pass the `image` output of `image stage`, which is `{repository}@sha256:…`"
            );
        };
        ensure!(
            registry::locate(repository_of(image)) == registry::locate(repository),
            "`{image}` is not in `{repository}`, the project file's `image.repository`"
        );
        Ok(digest)
    }

    /// Returns the project file's login, or else the stored one.
    fn login(&self) -> Result<Option<DockerCredentials>> {
        let Image { repository, username, password_env, .. } = self.settings;
        ensure!(
            username.is_some() == password_env.is_some(),
            "`image.username` and `image.password-env` go together; give both, or neither to use `docker login`"
        );
        match (self.settings.login().or_else(|| login::stored_for(repository)), password_env) {
            (None, Some(variable)) => {
                bail!("{variable}, which `image.password-env` names, is not set; pass the secret in this step's `env`")
            }
            (login, _) => Ok(login),
        }
    }

    async fn registry(&self) -> Result<Registry> {
        Registry::connect(&self.settings.repository, self.settings.insecure, self.login()?).await
    }
}
