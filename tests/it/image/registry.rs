//! A real registry with a login, on loopback.

use std::{
    fs::{self, File},
    process::{Child, Command},
};

use bench_action::{clients::http, model::text};
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Exits, rig, wait_until};

pub const USER: &str = "robot";
/// Wherever it stands in a text, that text differs between the two alphabets of base64.
pub const PASSWORD: &str = "open~~~sesame???4711";
pub const NAME: &str = "team/stack";

const IMAGE: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";
const DOCKER_IMAGE: &str = "application/vnd.docker.distribution.manifest.v2+json";

pub struct Registry {
    pub api: Api,
    pub folder: TempDir,
    server: Child,
}

#[derive(Clone)]
pub struct Api {
    pub host: String,
}

pub struct Answer {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn new(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: Vec::new() }
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn json(value: &Value) -> Self {
        Self { body: value.to_string().into(), ..Self::new(200) }
    }

    fn header(&self, name: &str) -> String {
        self.headers.iter().find(|(known, _)| known == name).unwrap().1.clone()
    }
}

impl Registry {
    pub fn start() -> Self {
        Self::with(&[])
    }

    /// `settings` are variables such as `REGISTRY_STORAGE_DELETE_ENABLED`.
    pub fn with(settings: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (path, host) = (|name| folder.path().join(name), format!("127.0.0.1:{}", rig::free_port()));
        fs::write(path("htpasswd"), Command::new("htpasswd").args(["-nbB", "-C4", USER, PASSWORD]).exits(0).stdout)
            .unwrap();
        let config = json!({
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": path("data")}, "delete": {"enabled": true}},
            "auth": {"htpasswd": {"realm": "test", "path": path("htpasswd")}},
            "http": {"addr": host},
        });
        fs::write(path("config.yml"), config.to_string()).unwrap();
        let log = File::create(path("log")).unwrap();
        let mut server = Command::new("docker-registry");
        server.arg("serve").arg(path("config.yml")).envs(settings.iter().copied());
        let server = server.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let registry = Self { api: Api { host }, folder, server };
        wait_until("the registry listens", || std::net::TcpStream::connect(&registry.host).is_ok());
        registry
    }
}

impl std::ops::Deref for Registry {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.server.kill().ok();
        self.server.wait().ok();
    }
}

impl Api {
    /// Sends a request with the login.
    pub fn send(&self, method: &str, path: &str, media_type: &str, body: &[u8]) -> Answer {
        let url = if path.starts_with('/') { format!("http://{}{path}", self.host) } else { path.to_owned() };
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            // No test speaks TLS through this, so it need not load the machine's certificates.
            let client = http::builder().no_proxy().tls_certs_only([]).build().unwrap();
            let request = client.request(Method::from_bytes(method.as_bytes()).unwrap(), url);
            let request =
                request.header("accept", [IMAGE, INDEX, DOCKER_IMAGE].join(", ")).header("content-type", media_type);
            let reply = request.basic_auth(USER, Some(PASSWORD)).body(body.to_vec()).send().await.unwrap();
            let headers =
                reply.headers().iter().map(|(name, value)| (name.to_string(), value.to_str().unwrap().to_owned()));
            Answer {
                status: reply.status().as_u16(),
                headers: headers.collect(),
                body: reply.bytes().await.unwrap().into(),
            }
        })
    }

    fn get(&self, reference: &str) -> Answer {
        self.send("GET", &format!("/v2/{NAME}/manifests/{reference}"), "", &[])
    }

    /// The digest that a tag or a digest leads to.
    pub fn digest(&self, reference: &str) -> Option<String> {
        Some(self.get(reference))
            .filter(|answer| answer.status != 404)
            .map(|answer| answer.header("docker-content-digest"))
    }

    pub fn manifest(&self, reference: &str) -> Value {
        serde_json::from_slice(&self.get(reference).body).unwrap()
    }

    pub fn tags(&self) -> Vec<String> {
        let list: Value =
            serde_json::from_slice(&self.send("GET", &format!("/v2/{NAME}/tags/list"), "", &[]).body).unwrap();
        let mut tags: Vec<String> = serde_json::from_value(list["tags"].clone()).unwrap_or_default();
        tags.sort();
        tags
    }

    pub fn tag(&self, tag: &str, digest: &str) {
        let found = self.get(digest);
        self.put(tag, &found.header("content-type"), &found.body);
    }

    pub fn put(&self, reference: &str, media_type: &str, manifest: &[u8]) -> String {
        let answer = self.send("PUT", &format!("/v2/{NAME}/manifests/{reference}"), media_type, manifest);
        assert_eq!(answer.status, 201, "{}", String::from_utf8_lossy(&answer.body));
        answer.header("docker-content-digest")
    }

    /// Pushes an image of no layers, which is the same for the same `flavour`.
    pub fn image(&self, tag: Option<&str>, flavour: &str) -> String {
        let config = json!({"architecture": "amd64", "os": "linux", "author": flavour}).to_string();
        let upload = self.send("POST", &format!("/v2/{NAME}/blobs/uploads/"), "", &[]).header("location");
        let blob = digest_of(&config);
        self.send("PUT", &format!("{upload}&digest={blob}"), "application/octet-stream", config.as_bytes());
        let config =
            json!({"mediaType": "application/vnd.oci.image.config.v1+json", "digest": blob, "size": config.len()});
        // Indented and without its media type, as some tools push it: neither may be changed on the way.
        let manifest = format!("{:#}", json!({"schemaVersion": 2, "config": config, "layers": []}));
        self.put(tag.unwrap_or(&digest_of(&manifest)), IMAGE, manifest.as_bytes())
    }

    /// Pushes an index of images, each with its architecture.
    pub fn index(&self, tag: &str, images: &[(&str, &str)]) -> String {
        let describe = |(architecture, digest): &(&str, &str)| {
            let found = self.get(digest);
            json!({"mediaType": found.header("content-type"), "digest": digest, "size": found.body.len(),
                   "platform": {"os": "linux", "architecture": architecture}})
        };
        let index =
            json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": Vec::from_iter(images.iter().map(describe))});
        self.put(tag, INDEX, index.to_string().as_bytes())
    }
}

fn digest_of(text: &str) -> String {
    format!("sha256:{}", text::sha256(text))
}
