//! Who may start a run, from events' payloads.

mod comment;
mod forks;
mod label;
mod switch;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{
    Exits, Repo,
    github::{FakeGitHub, Reply},
    repo::pull_request,
};

const GATE: &str = "gate: {label: run benchmarks, comment: /bench}\n";
const HOME: &str = "acme/demo";
const FORK: &str = "outside/demo";

/// Reports the number in the file `speed`, times `factor`.
const MEASURE: &str = r#"
vars: {factor: 1}
run: |
  echo "{\"speed\": $(( $(cat speed) * {{ factor }} ))}"
results: json
compare: none
"#;

/// A repository with the benchmarks `cpu` (hosted) and `gpu` (self-hosted), and pull request 1 open against it.
struct Scene {
    origin: Repo,
    github: FakeGitHub,
    pull_request: Value,
    head: String,
}

impl Scene {
    fn new(project: &str, from: &str, changes: &[(&str, &str)]) -> Self {
        let origin = Repo::with(&[
            (".github/bench.yaml", project),
            ("benchmarks/cpu.yaml", MEASURE),
            ("benchmarks/gpu.yaml", &format!("{MEASURE}runner: gpu\ntags: [heavy]\n")),
            ("speed", "100"),
        ]);
        let base = origin.head();
        origin.git(&["switch", "--quiet", "--create", "feature"]);
        let head = origin.commit(&[&[("speed", "250")], changes].concat());
        origin.git(&["switch", "--quiet", "--create", "merged", "main"]);
        origin.git(&["merge", "--quiet", "--no-ff", "--message=merge", "feature"]);
        origin.git(&["switch", "--quiet", "main"]);

        let (github, pull_request) = (FakeGitHub::start(), pull_request(&base, &head, from));
        github.data().set_pull_request(&pull_request);
        github.mount("GET", "/repos/{owner}/{repo}/collaborators/{login}/permission", |request| {
            match request.param("login") {
                "stranger" => Reply::not_found(),
                login => Reply::ok(json!({"permission": login, "role_name": login})),
            }
        });
        github.mount("DELETE", "/repos/{owner}/{repo}/issues/{number}/labels/{name}", |_| Reply::ok(json!([])));
        github.mount("POST", "/repos/{owner}/{repo}/issues/comments/{id}/reactions", |request| {
            Reply::created(json!({"content": request.body["content"]}))
        });
        Self { origin, github, pull_request, head }
    }

    fn labeled(&self, name: &str) -> Value {
        let mut event = self.pull_request.clone();
        (event["action"], event["label"]) = ("labeled".into(), json!({"name": name}));
        event
    }

    /// What `actions/checkout` gives a job of this event.
    fn checkout(&self, event: &str) -> Repo {
        self.origin.checkout(if event == "pull_request" { "merged" } else { "main" })
    }

    fn step(&self, checkout: &Repo, event: &str, payload: &Value, args: &[&str]) -> Command {
        let mut step = checkout.step(event, payload, args);
        let sha = self.origin.git(&["rev-parse", if event == "pull_request" { "merged" } else { "main" }]);
        step.envs(self.github.env()).env("GITHUB_SHA", sha);
        step
    }

    fn on(&self, event: &str, payload: &Value, flags: &[&str]) -> Value {
        let args = [&["plan", "--json"], flags].concat();
        self.step(&self.checkout(event), event, payload, &args).exits(0).json()
    }

    fn reactions(&self) -> Vec<String> {
        let requests = self.github.requests();
        requests.iter().filter_map(|request| request.body["content"].as_str().map(str::to_owned)).collect()
    }

    /// Checks that no command or flag gets `gpu` to run on this event, and that `run --job` gives this reason.
    fn nothing_gets_through(&self, event: &str, payload: &Value, reason: &str) {
        let checkout = self.origin.checkout("feature");
        let entry = json!({"id": "gpu", "config": "benchmarks/gpu.yaml", "benchmarks": ["gpu"]}).to_string();
        self.step(&checkout, event, payload, &["run", "--job", &entry]).exits(2).says(reason);
        for args in [&["run", "benchmarks/gpu.yaml"][..], &["ci", "--tag=heavy", "--head", &self.head]] {
            self.step(&checkout, event, payload, args).exits(0).says(reason);
        }
        assert!(!checkout.root.join("bench-results/gpu").exists());
        assert_eq!(chosen(&self.on(event, payload, &["--all", "--runner=gpu"])), [""; 0]);
    }
}

/// A new comment on pull request 1. The stand-in gives `author` the permission of that name.
fn comment(author: &str, body: &str) -> Value {
    json!({"action": "created", "issue": {"number": 1, "pull_request": {"url": "https://github.example.test/1"}},
           "comment": {"id": 55, "body": body, "user": {"login": author}, "author_association": "MEMBER"}})
}

fn chosen(plan: &Value) -> Vec<&str> {
    plan["benchmarks"].as_array().unwrap().iter().map(|benchmark| benchmark["id"].as_str().unwrap()).collect()
}

#[track_caller]
fn reason_for<'a>(plan: &'a Value, id: &str) -> &'a str {
    let skipped = plan["skipped"].as_array().unwrap().iter().find(|skipped| skipped["id"] == id);
    skipped.unwrap_or_else(|| panic!("{id} is not skipped in {plan}"))["reason"].as_str().unwrap()
}

fn changed_gpu() -> String {
    format!("{MEASURE}runner: gpu\ntags: [heavy]\nwarmup: 1\n")
}
