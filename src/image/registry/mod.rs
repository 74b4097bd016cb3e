//! One repository in a registry, through the OCI distribution API.

mod auth;
mod manifest;
mod transport;

use anyhow::{Context, Result, anyhow, ensure};
use bollard::auth::DockerCredentials;
use indexmap::IndexSet;
use reqwest::{Client, Method, RequestBuilder, StatusCode, Url, header};
use serde::Deserialize;
use tokio::sync::Mutex;

pub use self::manifest::Manifest;
use self::transport::{Reply, send};
use crate::{
    clients::{console, docker},
    model::error::{OrServiceError, service_error},
};

const DOCKER_HUB: &str = "registry-1.docker.io";

/// A client for one repository in a registry.
pub struct Registry {
    client: Client,
    /// `…/v2/<name>/`
    base: Url,
    repository: String,
    pub login: Option<DockerCredentials>,
    authorization: Mutex<Option<String>>,
}

#[derive(Debug)]
pub enum Deletion {
    /// It is gone, now or since earlier.
    Done,
    /// The registry does not delete, or not that, or not for this login.
    Refused(String),
}

/// Returns the host that serves `repository`, and its name there.
pub fn locate(repository: &str) -> (&str, String) {
    let server = docker::login::server_of(repository);
    match repository.split_once('/') {
        Some((host, name)) if host == server => (host, name.to_owned()),
        _ => {
            let name = repository.trim_start_matches("index.docker.io/").trim_start_matches("docker.io/");
            (DOCKER_HUB, if name.contains('/') { name.to_owned() } else { format!("library/{name}") })
        }
    }
}

impl Registry {
    /// Finds the registry and tries the login.
    pub async fn connect(repository: &str, insecure: bool, login: Option<DockerCredentials>) -> Result<Self> {
        let secrets = login.iter().flat_map(|login| [&login.password, &login.identitytoken]).flatten();
        secrets.for_each(|secret| console::mask_locally(secret));
        let (host, name) = locate(repository);
        let (client, root) = transport::open(host, insecure).await?;
        let base = root.join(&format!("./{name}/"))?;
        let registry = Self { client, base, repository: repository.to_owned(), login, authorization: Mutex::default() };
        let reply = registry.ask(registry.client.get(root)).await?;
        registry.accept(reply, "log in to")?;
        Ok(registry)
    }

    /// Fetches the manifest with this tag or digest.
    pub async fn manifest(&self, reference: &str) -> Result<Option<Manifest>> {
        let request = self.at(Method::GET, reference)?.header(header::ACCEPT, manifest::MEDIA_TYPES);
        let reply = self.ask(request).await?;
        if reply.status == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let doing = format!("read `{reference}` in");
        let reply = self.accept(reply, &doing)?;
        let manifest = Manifest::new(reply.header(header::CONTENT_TYPE).unwrap_or_default(), reply.body.clone());
        let manifest = manifest.and_then(|manifest| {
            ensure!(!reference.contains(':') || manifest.digest == reference, "the answer has another digest");
            Ok(Some(manifest))
        });
        manifest.with_context(|| format!("cannot {doing} {}", self.repository)).or_service_error()
    }

    pub async fn put(&self, tag: &str, manifest: &Manifest) -> Result<()> {
        let request = self.at(Method::PUT, tag)?.header(header::CONTENT_TYPE, &manifest.media_type);
        let reply = self.ask(request.body(manifest.bytes.clone())).await?;
        self.accept(reply, &format!("set the tag `{tag}` in")).map(drop)
    }

    /// Deletes a manifest, and with it **every** tag that it has. Some registries do that even when given a tag.
    pub async fn delete(&self, reference: &str) -> Result<Deletion> {
        let reply = self.ask(self.at(Method::DELETE, reference)?).await?;
        match reply.status.as_u16() {
            404 => Ok(Deletion::Done),
            400..=428 | 501 => Ok(Deletion::Refused(reply.describe())),
            _ => self.accept(reply, &format!("delete `{reference}` from")).map(|_| Deletion::Done),
        }
    }

    pub async fn tags(&self) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Page {
            tags: Option<Vec<String>>,
        }

        let mut tags = IndexSet::new();
        let mut next = Some(self.base.join("tags/list")?);
        while let Some(url) = next {
            let reply = self.accept(self.ask(self.client.get(url.clone())).await?, "list the tags of")?;
            let broken = || service_error(anyhow!("the registry's list of the tags of {} is broken", self.repository));
            let known = tags.len();
            tags.extend(serde_json::from_slice::<Page>(&reply.body).map_err(|_| broken())?.tags.into_iter().flatten());
            next = reply.next_page().map(|link| url.join(link)).transpose().map_err(|_| broken())?;
            // A part of the list must not pass for all of it, nor the login go to another host.
            if next.as_ref().is_some_and(|next| tags.len() == known || next.origin() != url.origin()) {
                return Err(broken());
            }
        }
        Ok(tags.into_iter().collect())
    }

    fn at(&self, method: Method, reference: &str) -> Result<RequestBuilder> {
        Ok(self.client.request(method, self.base.join(&format!("manifests/{reference}"))?))
    }

    /// Sends `request`, and again with a new authorization if it is challenged: tokens expire, and cover one scope.
    async fn ask(&self, request: RequestBuilder) -> Result<Reply> {
        let with = |authorization: Option<&String>| {
            let request = request.try_clone().expect("bodies are bytes");
            send(authorization.into_iter().fold(request, |request, value| request.header(header::AUTHORIZATION, value)))
        };
        let attempt = async {
            let known = self.authorization.lock().await.clone();
            let reply = with(known.as_ref()).await?;
            let (StatusCode::UNAUTHORIZED, Some(challenge)) = (reply.status, reply.header(header::WWW_AUTHENTICATE))
            else {
                return anyhow::Ok(reply);
            };
            match auth::answer(&self.client, &self.base, challenge, self.login.as_ref()).await? {
                Some(fresh) if Some(&fresh) != known.as_ref() => {
                    *self.authorization.lock().await = Some(fresh.clone());
                    with(Some(&fresh)).await
                }
                _ => Ok(reply),
            }
        };
        attempt.await.with_context(|| format!("the registry of {} failed", self.repository)).or_service_error()
    }

    fn accept(&self, reply: Reply, doing: &str) -> Result<Reply> {
        let help = match (reply.status.as_u16(), &self.login) {
            (200..300, _) => return Ok(reply),
            (401 | 403, Some(_)) => "; check the password, and that this login may push there",
            (401 | 403, None) if docker::in_action_container() => {
                "; the container action cannot see the runner's logins, so set `image.username` and `image.password-env`"
            }
            (401 | 403, None) => "; run `docker login`, or set `image.username` and `image.password-env`",
            _ => "",
        };
        Err(service_error(anyhow!("cannot {doing} {}: {}{help}", self.repository, reply.describe())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_without_a_host_is_on_docker_hub() {
        for (repository, host, name) in [
            ("stack", DOCKER_HUB, "library/stack"),
            ("team/stack", DOCKER_HUB, "team/stack"),
            ("docker.io/team/stack", DOCKER_HUB, "team/stack"),
            ("localhost:5000/a/b", "localhost:5000", "a/b"),
        ] {
            assert_eq!(locate(repository), (host, name.to_owned()));
        }
    }
}
