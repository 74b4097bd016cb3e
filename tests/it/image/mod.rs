//! `image stage`, `promote` and `discard`, against the real engine and a real registry with a login.

mod context;
mod example;
mod front;
mod login;
mod night;
mod pulling;
mod registry;
mod staging;
mod tags;

use std::process::Command;

use serde_json::json;

use self::registry::{PASSWORD, USER};
use crate::support::{Exits, Repo, rig};

/// A repository whose project file stages into `repository`. What it leaves on the engine goes with it.
pub struct Project {
    pub repo: Repo,
    pub repository: String,
}

impl Project {
    /// `settings` are more lines below `image`.
    pub fn new(host: &str, settings: &str, files: &[(&str, &str)]) -> Self {
        let project = Self { repo: Repo::with(files), repository: format!("{host}/{}", registry::NAME) };
        project.configure(&format!("username: {USER}\npassword-env: REGISTRY_PASSWORD\n{settings}"));
        project
    }

    pub fn configure(&self, settings: &str) {
        let settings: String = settings.lines().map(|line| format!("  {line}\n")).collect();
        self.repo.commit(&[(".github/bench.yaml", &format!("image:\n  repository: {}\n{settings}", self.repository))]);
    }

    /// A step of the scheduled run `run`, with the registry's password.
    pub fn step(&self, run: u64, args: &[&str]) -> Command {
        let mut step = self.repo.step("schedule", &json!({}), args);
        step.env("GITHUB_RUN_ID", run.to_string()).env("REGISTRY_PASSWORD", PASSWORD);
        step
    }

    /// Stages, and returns the digest.
    #[track_caller]
    pub fn stage(&self, run: u64, flags: &[&str]) -> String {
        self.step(run, &["image", "stage"]).args(flags).exits(0);
        self.repo.outputs()["image"].strip_prefix(&format!("{}@", self.repository)).unwrap().to_owned()
    }

    /// `image promote`, after a plan of one benchmark that passed on `digest` on that day of March 2020.
    pub fn promote(&self, run: u64, day: u8, digest: &str) -> Command {
        let (image, head) = (format!("{}@{digest}", self.repository), self.repo.head());
        let result = json!({"version": 1, "id": "a", "status": "passed", "image": image, "commit": head,
            "workflow": {"run": run, "attempt": 1}, "started": format!("2020-03-{day:02}T23:59:00Z")});
        self.repo.write("bench-results/bench-a/a/result.json", result.to_string());
        let plan = json!({"benchmarks": [{"id": "a"}], "head": head, "overrides": {"image": image}});
        self.step(run, &["image", "promote", "--plan", &plan.to_string()])
    }

    #[track_caller]
    pub fn docker(&self, args: &[&str]) -> String {
        self.repo.program("docker").env("DOCKER_BUILDKIT", "0").args(args).exits(0).stdout.trim().to_owned()
    }

    /// The names under which the engine has images of this repository, whose port makes it this test's own.
    pub fn on_engine(&self) -> Vec<String> {
        let format = "{{.Repository}}:{{.Tag}}\n{{.Repository}}@{{.Digest}}";
        let listed = self.repo.program("docker").args(["images", "--digests", "--format", format]).output();
        let listed = listed.map(|listed| String::from_utf8_lossy(&listed.stdout).into_owned()).unwrap_or_default();
        let is_ours = |name: &&str| name.starts_with(&self.repository) && !name.ends_with("<none>");
        listed.lines().filter(is_ours).map(str::to_owned).collect()
    }

    pub fn clear_engine(&self) {
        for name in self.on_engine() {
            self.repo.program("docker").args(["rmi", &name]).output().ok();
        }
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        if std::env::var("BENCH_TEST_RIG").is_ok_and(|rig| rig.contains("docker")) {
            self.clear_engine();
        }
    }
}

/// A Dockerfile whose layers no other test shares, so that each may remove its own.
pub fn dockerfile(host: &str, steps: &str) -> String {
    format!("FROM {}\nLABEL test={host}\n{steps}\n", rig::BUSYBOX_IMAGE)
}

pub fn require_engine_and_registry() {
    rig::require("docker");
    rig::require("registry");
}
