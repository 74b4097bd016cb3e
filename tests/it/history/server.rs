//! The store behind git's own HTTP server, which wants a token and allows only the filters that GitHub does.

use std::{
    io::Write,
    path::PathBuf,
    process::{Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use axum::{
    body::Bytes,
    extract::State,
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use bench_action::history::Record;
use jiff::SignedDuration;

use super::{commands::data_js, *};

const TOKEN: &str = "the-right-token";

pub struct Server {
    origin: Repo,
    url: String,
    /// Bytes sent so far.
    sent: Arc<AtomicUsize>,
    _runtime: tokio::runtime::Runtime,
}

impl Server {
    pub fn start() -> Self {
        let origin = Repo::with(&[]);
        for (key, value) in
            [("http.receivepack", "true"), ("uploadpack.allowFilter", "true"), ("uploadpackfilter.tree.maxDepth", "0")]
        {
            origin.git(&["config", key, value]);
        }
        let (runtime, sent) = (tokio::runtime::Runtime::new().unwrap(), Arc::default());
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = axum::Router::new().fallback(answer).with_state((origin.beside(""), Arc::clone(&sent)));
        runtime.spawn(async { axum::serve(listener, routes).await });
        Self { origin, url, sent, _runtime: runtime }
    }

    /// A checkout that keeps `token` as `actions/checkout` does: in a file that only its own folder includes.
    pub fn checkout(&self, token: &str) -> Repo {
        let job = self.origin.checkout("main");
        job.git(&["remote", "set-url", "origin", &format!("{}/repo", self.url)]);
        let credentials = job.beside("credentials");
        job.write(&credentials, format!("[http \"{}/\"]\nextraheader = AUTHORIZATION: {}\n", self.url, basic(token)));
        job.git(&[
            "config",
            &format!("includeIf.gitdir:{}/.git.path", job.root.display()),
            credentials.to_str().unwrap(),
        ]);
        job
    }
}

fn basic(token: &str) -> String {
    format!("basic {}", BASE64_STANDARD.encode(format!("x-access-token:{token}")))
}

async fn answer(
    State((root, sent)): State<(PathBuf, Arc<AtomicUsize>)>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    if !headers.get_all("authorization").iter().eq([&basic(TOKEN)]) {
        return StatusCode::FORBIDDEN.into_response();
    }
    let header = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
    let mut backend = Command::new("git");
    backend.arg("http-backend").env("GIT_PROJECT_ROOT", root).stdin(Stdio::piped()).stdout(Stdio::piped()).envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REQUEST_METHOD", method.as_str()),
        ("PATH_INFO", uri.path()),
        ("QUERY_STRING", uri.query().unwrap_or_default()),
        ("CONTENT_TYPE", header("content-type")),
        ("HTTP_CONTENT_ENCODING", header("content-encoding")),
        ("HTTP_GIT_PROTOCOL", header("git-protocol")),
    ]);
    let mut backend = backend.spawn().unwrap();
    backend.stdin.take().unwrap().write_all(&body).unwrap();
    let output = backend.wait_with_output().unwrap().stdout;
    let (head, body) = output.split_at(memchr::memmem::find(&output, b"\r\n\r\n").unwrap() + 4);
    sent.fetch_add(body.len(), Ordering::Relaxed);
    let kind = str::from_utf8(head).unwrap().lines().find_map(|line| line.strip_prefix("Content-Type: ")).unwrap();
    ([("content-type", kind.to_owned())], body.to_vec()).into_response()
}

#[test]
fn credentials_that_only_the_checkout_holds_are_used_with_or_without_filters() {
    for allows_filters in ["true", "false"] {
        let server = Server::start();
        let base = server.origin.head();
        let head = server.origin.commit(&[]);
        let job = server.checkout(TOKEN);
        server.origin.git(&["config", "uploadpack.allowFilter", allows_filters]);
        record(&job, &[run(&base, 1.0)]);
        record(&job, &[run(&head, 2.0)]);
        assert_eq!(judged(&store(&job), run(&head, 1.0), Some(&base)).trend, [1.0]);
    }
}

#[test]
fn our_token_replaces_the_checkouts_and_a_refusal_is_the_servers_failure() {
    let server = Server::start();
    let job = server.checkout("expired");
    job.write("data.js", data_js("parse", &[1.0]));
    let import = || {
        let mut step = job.step("push", &serde_json::json!({}), &["history", "import", "data.js"]);
        step.env("GITHUB_SERVER_URL", &server.url);
        step
    };
    import().exits(3).says("cannot fetch the branch `bench-data` of origin");
    import().env("GITHUB_TOKEN", TOKEN).exits(0).says("1 new run of `main`");

    job.write(
        ".github/bench.yaml",
        format!("history: {{repository: '{}/repo', branch: perf, token-env: DATA}}", server.url),
    );
    import().env("GITHUB_TOKEN", "for-the-code").exits(3).says("DATA, which is not set");
    import().env("GITHUB_TOKEN", "for-the-code").env("DATA", TOKEN).exits(0).says("the branch `perf`");
}

#[test]
fn a_verdict_fetches_about_as_much_from_a_large_store_as_from_a_small_one() {
    let [small, large] = [100, 3000].map(|runs| {
        let server = Server::start();
        let records = (1..=runs).map(|day| {
            let started = "2025-06-15T12:00:00Z".parse::<Timestamp>().unwrap() - SignedDuration::from_hours(24) * day;
            Record { result: BenchResult { started, ..run("", f64::from(day)) }, committed: None }
        });
        store(&server.origin).add(records).unwrap();
        let job = server.checkout(TOKEN);
        assert_eq!(judged(&store(&job), run(&job.head(), 1.0), Some(&job.head())).trend.last(), Some(&1.0));
        server.sent.load(Ordering::Relaxed)
    });
    assert!(large < small * 3 / 2, "{large} bytes against {small}");
}
