//! A stateful stand-in for GitHub's REST API.
//!
//! ```ignore
//! let github = FakeGitHub::start();
//! github.mount("GET", "/repos/{owner}/{repo}/actions/runners", |request| request.page_in("runners", vec![]));
//! github.fail("POST", "/comments", 1, Fault::LostReply);
//! repo.step("pull_request", &event, &["report"]).envs(github.env()).exits(0);
//! assert_eq!(github.comments(1).len(), 1);
//! ```
//!
//! A route gives only the fields that matter. Where GitHub's OpenAPI description is at hand, the
//! other required fields are filled in, and a request or reply that contradicts it fails the test.

mod exchange;
mod routes;
mod spec;

use std::{
    net::TcpListener,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use axum::{extract::State, response::Response};
use serde_json::Value;
use tokio::sync::oneshot;

pub use self::{
    exchange::{Reply, Request},
    routes::Data,
};

pub const TOKEN: &str = "ghs_standin0token0123456789";

/// Who the workflow's own token posts as.
pub const BOT: &str = "github-actions[bot]";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// Answers with this status, and does nothing.
    Status(u16),
    /// Does what was asked, then answers with this status.
    StatusAfter(u16),
    /// Does what was asked, then drops the connection.
    LostReply,
    /// Answers 504, and does what was asked just before it serves the nth request after that.
    FinishedAfter(usize),
    /// Never answers.
    Hang,
    /// Answers 403 with a `retry-after` of this many seconds.
    RateLimit(u64),
}

type Handler = Arc<dyn Fn(&Request) -> Reply + Send + Sync>;

#[derive(Default)]
struct Server {
    routes: Vec<(String, String, Handler)>,
    faults: Vec<Planted>,
    /// Each with the number of the request that it is finished before.
    unfinished: Vec<(usize, Request)>,
    read_only: bool,
    requests: Vec<Request>,
    violations: Vec<String>,
}

struct Planted {
    method: String,
    path_part: String,
    times: usize,
    fault: Fault,
}

pub struct FakeGitHub {
    /// What `GITHUB_API_URL` should be. It has a path, as Enterprise Server's does.
    pub url: String,
    server: Arc<Mutex<Server>>,
    data: Arc<Mutex<Data>>,
    _stop: oneshot::Sender<()>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl FakeGitHub {
    /// Serves on a free loopback port until it is dropped.
    pub fn start() -> Self {
        Self::at("127.0.0.1:0")
    }

    pub fn at(address: &str) -> Self {
        Self::on(TcpListener::bind(address).unwrap())
    }

    /// Serves on a socket made elsewhere, such as in another network namespace.
    pub fn on(listener: TcpListener) -> Self {
        let url = format!("http://{}{}", listener.local_addr().unwrap(), exchange::PREFIX);
        let server = Arc::<Mutex<Server>>::default();
        let app = axum::Router::new().fallback(serve).with_state(server.clone());
        let (stop, stopped) = oneshot::channel();
        listener.set_nonblocking(true).unwrap();
        std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                tokio::spawn(axum::serve(listener, app).into_future());
                stopped.await.ok();
            });
        });
        let github = Self { url, server, data: Arc::default(), _stop: stop };
        routes::mount(&github);
        github
    }

    /// The variables that point a step here.
    pub fn env(&self) -> [(&'static str, &str); 2] {
        [("GITHUB_API_URL", &self.url), ("GITHUB_TOKEN", TOKEN)]
    }

    /// Adds a route, or replaces one. `{name}` in `pattern` is read with [`Request::param`].
    pub fn mount(&self, method: &str, pattern: &str, handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        lock(&self.server).routes.insert(0, (method.to_owned(), pattern.to_owned(), Arc::new(handler)));
    }

    /// Spoils the next `times` requests with this method whose path contains `path_part`.
    pub fn fail(&self, method: &str, path_part: &str, times: usize, fault: Fault) {
        lock(&self.server).faults.push(Planted { method: method.into(), path_part: path_part.into(), times, fault });
    }

    /// Refuses every write from now on, as for a fork's pull request.
    pub fn read_only(&self) {
        lock(&self.server).read_only = true;
    }

    /// Every request so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.server).requests.clone()
    }

    /// Every request but the GETs, as `POST /repos/…`.
    pub fn writes(&self) -> Vec<String> {
        self.requests().iter().filter(|request| request.method != "GET").map(Request::line).collect()
    }

    /// What it holds, to read or to change. No request is served while the guard lives.
    pub fn data(&self) -> MutexGuard<'_, Data> {
        lock(&self.data)
    }

    /// The text of the comments on an issue or pull request, oldest first.
    pub fn comments(&self, number: u64) -> Vec<String> {
        self.data().comments_on(number).iter().map(|comment| comment["body"].as_str().unwrap().to_owned()).collect()
    }

    /// Open and closed, oldest first, each with `number`, `title`, `body`, `state` and `labels`.
    pub fn issues(&self) -> Vec<Value> {
        self.data().issues.clone()
    }

    /// Takes the contradictions found so far, which would otherwise fail the test at its end.
    pub fn take_violations(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.server).violations)
    }

    /// Whether GitHub's OpenAPI description is at hand.
    pub fn is_checked() -> bool {
        spec::is_present()
    }
}

impl Drop for FakeGitHub {
    fn drop(&mut self) {
        let violations = self.take_violations();
        assert!(violations.is_empty() || std::thread::panicking(), "unlike GitHub:\n{}", violations.join("\n"));
    }
}

async fn serve(State(server): State<Arc<Mutex<Server>>>, request: axum::extract::Request) -> Response {
    let request = Request::read(request).await;
    let fault = lock(&server).admit(&request);
    let number = lock(&server).requests.len();
    let due: Vec<_> = lock(&server).unfinished.extract_if(.., |(before, _)| *before <= number).collect();
    due.into_iter().for_each(|(_, late)| drop(answer(&server, late)));
    let reply = match fault {
        None => answer(&server, request),
        Some(Fault::Status(status)) => Reply::error(status, "Planted fault"),
        Some(Fault::RateLimit(seconds)) => {
            Reply::error(403, "You have exceeded a secondary rate limit").header("retry-after", seconds)
        }
        Some(Fault::FinishedAfter(requests)) => {
            lock(&server).unfinished.push((number + requests, request));
            Reply::error(504, "Planted fault")
        }
        Some(Fault::Hang) => std::future::pending().await,
        Some(Fault::StatusAfter(status)) => {
            answer(&server, request);
            Reply::error(status, "Planted fault")
        }
        Some(Fault::LostReply) => {
            answer(&server, request);
            // Ends the connection's task, without a panic's message.
            std::panic::resume_unwind(Box::new(()))
        }
    };
    reply.into_response()
}

fn answer(server: &Mutex<Server>, mut request: Request) -> Reply {
    let handler = lock(server).route(&mut request);
    let mut reply = handler.map_or_else(|refusal| refusal, |handler| handler(&request));
    let violations = spec::check(&request, &mut reply);
    lock(server).violations.extend(violations.iter().map(|violation| format!("{}: {violation}", request.line())));
    reply
}

impl Server {
    fn admit(&mut self, request: &Request) -> Option<Fault> {
        self.requests.push(request.clone());
        let planted = self.faults.iter_mut().find(|planted| {
            planted.times > 0 && planted.method == request.method && request.path.contains(&planted.path_part)
        })?;
        planted.times -= 1;
        Some(planted.fault)
    }

    fn route(&self, request: &mut Request) -> Result<Handler, Reply> {
        if request.token.is_none() {
            return Err(Reply::error(401, "Requires authentication"));
        }
        if self.read_only && request.method != "GET" {
            return Err(Reply::error(403, "Resource not accessible by integration"));
        }
        for (_, pattern, handler) in self.routes.iter().filter(|(method, ..)| *method == request.method) {
            if let Some(params) = exchange::captures(pattern, &request.path) {
                request.params = params;
                return Ok(handler.clone());
            }
        }
        Err(Reply::not_found())
    }
}
