//! A repository between stand-ins for EC2 and GitHub, whose runners come online when their machines are up.

use std::{
    collections::HashMap,
    process::{Command, Stdio},
    sync::{Arc, Mutex, MutexGuard},
};

use axum::{
    extract::State,
    http::{HeaderMap, StatusCode},
};
use bench_action::model::plan::Plan;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::cloud::{Cloud, Form};
use crate::support::{
    Ran, Repo,
    github::{FakeGitHub, Reply, Request},
};

pub const NEW: &str = "runners: {gpu: {ec2: {types: g5.xlarge, ami: ami-0abc}}, cpu: {}}";
pub const PARKED: &str = "runners: {gpu: {labels: [lab], ec2: {instance: lab-a10}}}";

#[derive(Debug, Clone, Default)]
pub struct Runner {
    pub id: u64,
    pub name: String,
    pub labels: Vec<String>,
    /// `repos` or `orgs`
    pub scope: String,
}

#[derive(Default)]
pub struct World {
    pub cloud: Cloud,
    /// Where EC2's requests go in place of `cloud`. Runners are then online at once.
    pub moto: Option<String>,
    pub runners: Vec<Runner>,
    /// Runners stay offline if their machine has one of these types.
    pub broken_types: Vec<&'static str>,
    /// The status and latest attempt of each run.
    pub runs: HashMap<u64, (&'static str, u32)>,
    pub downloads: Vec<Value>,
    registered: u64,
    /// A signal for a process, once this many more requests have taken effect.
    ambush: Option<(Pid, Signal, usize)>,
}

impl World {
    fn count_request(&mut self) {
        if let Some((_, _, left)) = &mut self.ambush {
            *left -= 1;
        }
        if let Some((process, signal, _)) = self.ambush.take_if(|(.., left)| *left == 0) {
            kill(process, signal).unwrap();
        }
    }

    fn json_of(&self, runner: &Runner) -> Value {
        let has_machine = self.cloud.instances.iter().any(|instance| {
            let is_broken =
                instance.launch.get("InstanceType").is_some_and(|name| self.broken_types.contains(&&**name));
            let is_its = instance.tags.values().any(|value| *value == runner.name);
            is_its && instance.state == "running" && !is_broken
        });
        let status = if has_machine || self.moto.is_some() { "online" } else { "offline" };
        let labels: Vec<_> = runner.labels.iter().map(|name| json!({"name": name})).collect();
        json!({"id": runner.id, "name": runner.name, "status": status, "labels": labels})
    }

    fn list(&mut self, request: &Request) -> Reply {
        let in_scope = self.runners.iter().filter(|runner| request.path[1..].starts_with(&runner.scope));
        request.page_in("runners", in_scope.map(|runner| self.json_of(runner)).collect())
    }

    fn register(&mut self, request: &Request) -> Reply {
        let Some(name) = request.body["name"].as_str().map(str::to_owned) else { return Reply::error(422, "No name") };
        if self.runners.iter().any(|runner| runner.name == name) {
            return Reply::error(409, "Already exists");
        }
        self.registered += 1;
        let labels = serde_json::from_value(request.body["labels"].clone()).unwrap();
        let scope = request.path.split('/').nth(1).unwrap().to_owned();
        let runner = Runner { id: 100 + self.registered, name, labels, scope };
        let secret = format!("jit-secret-{}-{}", runner.id, "A".repeat(4200));
        let reply = Reply::created(json!({"runner": self.json_of(&runner), "encoded_jit_config": secret}));
        self.runners.push(runner);
        reply
    }

    fn remove(&mut self, request: &Request) -> Reply {
        match self.runners.iter().position(|runner| runner.id == request.number("id")) {
            Some(index) => (self.runners.remove(index), Reply::no_content()).1,
            None => Reply::not_found(),
        }
    }

    fn run(&mut self, request: &Request) -> Reply {
        let run = self.runs.get(&request.number("id"));
        run.map_or_else(Reply::not_found, |(status, attempt)| {
            Reply::ok(json!({"status": status, "run_attempt": attempt}))
        })
    }
}

/// Serves a world: its machines as EC2 does, and its runners and runs as GitHub does.
pub struct Services {
    pub aws_url: String,
    world: Arc<Mutex<World>>,
    _server: Runtime,
}

impl Services {
    pub fn start(github: &FakeGitHub) -> Self {
        let world = Arc::<Mutex<World>>::default();
        let mount = |method, pattern: &str, handler: fn(&mut World, &Request) -> Reply| {
            let world = world.clone();
            github.mount(method, pattern, move |request| {
                let mut world = world.lock().unwrap();
                (handler(&mut world, request), world.count_request()).0
            });
        };
        for owner in ["/repos/acme/demo", "/orgs/acme"] {
            mount("GET", &format!("{owner}/actions/runners"), World::list);
            mount("POST", &format!("{owner}/actions/runners/generate-jitconfig"), World::register);
            mount("DELETE", &format!("{owner}/actions/runners/{{id}}"), World::remove);
        }
        mount("GET", "/repos/acme/demo/actions/runners/downloads", |world, _| Reply::ok(json!(world.downloads)));
        mount("GET", "/repos/acme/demo/actions/runs/{id}", World::run);

        let server = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = server.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let aws_url = format!("http://{}", listener.local_addr().unwrap());
        server
            .spawn(axum::serve(listener, axum::Router::new().fallback(serve).with_state(world.clone())).into_future());
        Self { aws_url, world, _server: server }
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    /// Adds a stopped machine, and its runner of the same name.
    pub fn park(&self, name: &str, labels: &[&str]) {
        let (mut world, labels) = (self.world(), labels.iter().map(ToString::to_string).collect());
        world.cloud.add("stopped", &[("Name", name)]);
        world.runners.push(Runner { id: 1, name: name.into(), labels, scope: "repos".into() });
    }
}

pub struct Scene {
    pub repo: Repo,
    pub github: FakeGitHub,
    services: Services,
}

impl Scene {
    pub fn new(project: &str) -> Self {
        let github = FakeGitHub::start();
        Self { repo: Repo::with(&[(".github/bench.yaml", project)]), services: Services::start(&github), github }
    }

    /// A stopped machine named `lab-a10`, whose runner has the label `lab`.
    pub fn parked(project: &str) -> Self {
        let scene = Self::new(project);
        scene.services.park("lab-a10", &["LAB"]);
        scene
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.services.world()
    }

    /// A step of run 7.
    pub fn step(&self, args: &[&str]) -> Command {
        let mut command = self.repo.step("workflow_dispatch", &json!({}), args);
        command.envs(self.github.env()).envs(aws_env(&self.services.aws_url)).env("BENCH_EC2_POLL", "20ms");
        command
    }

    /// `runner start` for a plan with one entry for each `ID:RUNNER`.
    pub fn start(&self, entries: &[&str]) -> Command {
        let entry = |text: &&str| {
            let (id, runner) = text.split_once(':').unwrap();
            json!({"id": id, "name": id, "runner": runner, "runs-on": ["lab"], "timeout-minutes": 60, "benchmarks": [id]})
        };
        let include: Vec<_> = entries.iter().map(entry).collect();
        let benchmarks: Vec<_> = include.iter().map(|entry| json!({"id": entry["id"]})).collect();
        let plan = json!({"matrix": {"include": include}, "benchmarks": benchmarks});
        self.step(&["runner", "start", "--plan", &plan.to_string()])
    }

    pub fn stop(&self) -> Command {
        self.step(&["runner", "stop"])
    }

    pub fn sweep(&self) -> Command {
        let mut command = self.step(&["runner", "sweep"]);
        command.env("GITHUB_RUN_ID", "999");
        command
    }

    /// The `plan` output of the last step.
    pub fn plan(&self) -> Plan {
        Plan::parse(&self.repo.outputs()["plan"]).unwrap()
    }

    /// Signals `command` once that many of its requests have taken effect. `None` if it made fewer.
    pub fn interrupt(&self, mut command: Command, signal: Signal, requests: usize) -> Option<Ran> {
        let mut world = self.world();
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        world.ambush = Some((Pid::from_raw(child.id() as i32), signal, requests));
        drop(world);
        let ran = child.wait_with_output().unwrap().into();
        // A request that was cut short is unlike GitHub's description, through no fault of ours.
        self.github.take_violations();
        self.world().ambush.take().is_none().then_some(ran)
    }

    #[track_caller]
    pub fn assert_nothing_is_left(&self) {
        let world = self.world();
        assert!(world.cloud.states().iter().all(|state| *state == "terminated"), "{:?}", world.cloud.states());
        assert!(world.runners.is_empty(), "{:?}", world.runners);
    }
}

/// Keeps the SDK on loopback.
pub fn aws_env(url: &str) -> [(&'static str, &str); 5] {
    [
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_ENDPOINT_URL", url),
        ("AWS_REGION", "us-east-1"),
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "test"),
    ]
}

async fn serve(State(world): State<Arc<Mutex<World>>>, headers: HeaderMap, body: String) -> (StatusCode, String) {
    let moto = world.lock().unwrap().moto.clone();
    let reply = match moto {
        Some(url) => {
            let client = bench_action::clients::http::builder().no_proxy().build().unwrap();
            let reply = client.post(url).headers(headers).body(body).send().await.unwrap();
            Some((reply.status().as_u16(), reply.text().await.unwrap()))
        }
        None => {
            let as_query = reqwest::Url::parse(&format!("http://host/?{body}")).unwrap();
            world.lock().unwrap().cloud.serve(&as_query.query_pairs().into_owned().collect::<Form>())
        }
    };
    world.lock().unwrap().count_request();
    // Ends the connection's task, without a panic's message.
    let (status, body) = reply.unwrap_or_else(|| std::panic::resume_unwind(Box::new(())));
    (StatusCode::from_u16(status).unwrap(), body)
}
