//! Stored registry logins. The engine has none of its own: each request must bring one.

use bollard::{Docker, auth::DockerCredentials};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use http::HeaderValue;

use super::Engine;
use crate::clients::console;

const DOCKER_HUB: &str = "https://index.docker.io/v1/";

impl Engine {
    /// Returns the client for a request that brings a login. The engine decodes one as base64url, and silently goes
    /// without if that fails, but bollard writes standard base64.
    pub fn api_for_logins(&self) -> Docker {
        self.api.clone().with_request_modifier(|mut request| {
            for name in ["x-registry-auth", "x-registry-config"] {
                if let Some(value) = request.headers_mut().get_mut(name) {
                    let url_safe = value.to_str().unwrap_or_default().replace('+', "-").replace('/', "_");
                    *value = HeaderValue::try_from(url_safe).unwrap_or_else(|_| value.clone());
                }
            }
            request
        })
    }
}

/// Returns the key under which the login for `image` is stored.
pub fn server_of(image: &str) -> &str {
    match image.split_once('/') {
        Some(("docker.io" | "index.docker.io", _)) => DOCKER_HUB,
        Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => host,
        _ => DOCKER_HUB,
    }
}

/// Returns what `docker login` or a credential helper has for the registry of `image`.
pub fn stored_for(image: &str) -> Option<DockerCredentials> {
    let server = server_of(image);
    let login = DockerCredentials { serveraddress: Some(server.to_owned()), ..DockerCredentials::default() };
    match docker_credential::get_credential(server) {
        Ok(DockerCredential::IdentityToken(token)) => Some(DockerCredentials { identitytoken: Some(token), ..login }),
        Ok(DockerCredential::UsernamePassword(name, password)) => {
            Some(DockerCredentials { username: Some(name), password: Some(password), ..login })
        }
        Err(CredentialRetrievalError::HelperCommunicationError | CredentialRetrievalError::MalformedHelperResponse) => {
            console::warning(format!("the credential helper for {server} does not work, so no login is sent"));
            None
        }
        // A public image needs none, and a private one's refusal says what to do.
        Err(_) => None,
    }
}

/// Returns whether the engine's error `message` says that the registry wants a login, or another one.
pub fn is_refusal(message: &str) -> bool {
    ["denied", "unauthorized", "no basic auth"].iter().any(|words| message.to_lowercase().contains(words))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_part_is_a_registry_only_if_it_looks_like_a_host() {
        for (image, server) in [
            ("debian:12", DOCKER_HUB),
            ("vllm/vllm:v1", DOCKER_HUB),
            ("docker.io/a/b", DOCKER_HUB),
            ("ghcr.io/a/b", "ghcr.io"),
            ("localhost:5000/a", "localhost:5000"),
        ] {
            assert_eq!(server_of(image), server);
        }
    }
}
