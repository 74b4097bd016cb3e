//! Stands in front of the real registry, to give it the habits of those that cannot run here.

use std::{collections::HashMap, sync::Arc};

use axum::{body::Body, extract::Request, response::Response};
use tokio::runtime::Runtime;

use super::registry::{Answer, Api};

pub struct Front {
    pub host: String,
    _server: Runtime,
}

pub struct Asked {
    pub method: String,
    /// With its query.
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

impl Asked {
    /// The tag or digest, if this is a `method` on a manifest.
    pub fn manifest(&self, method: &str) -> Option<&str> {
        self.path.split_once("/manifests/").filter(|_| self.method == method).map(|(_, reference)| reference)
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }
}

impl Front {
    /// What `habit` does not answer goes to the registry, with the login.
    pub fn start(api: &Api, habit: impl Fn(&Asked, &Api) -> Option<Answer> + Send + Sync + 'static) -> Self {
        let shared = Arc::new((api.clone(), habit));
        let serve = async move |request: Request| {
            let (head, body) = request.into_parts();
            let headers =
                head.headers.iter().map(|(name, value)| (name.to_string(), value.to_str().unwrap().to_owned()));
            let asked = Asked {
                method: head.method.to_string(),
                path: head.uri.to_string(),
                headers: headers.collect(),
                body: axum::body::to_bytes(body, usize::MAX).await.unwrap().into(),
            };
            let answer = tokio::task::spawn_blocking(move || {
                let (api, habit) = &*shared;
                habit(&asked, api)
                    .unwrap_or_else(|| api.send(&asked.method, &asked.path, asked.header("content-type"), &asked.body))
            });
            let Answer { status, headers, body } = answer.await.unwrap();
            let response =
                headers.into_iter().fold(Response::builder(), |response, (name, value)| response.header(name, value));
            response.status(status).body(Body::from(body)).unwrap()
        };
        let server = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = server.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let app = axum::Router::new().fallback(move |request| serve.clone()(request));
        server.spawn(axum::serve(listener, app).into_future());
        Self { host, _server: server }
    }
}
