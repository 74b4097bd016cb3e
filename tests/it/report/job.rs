//! A workflow's report job: a checkout, the results that it downloaded, and GitHub.

use std::process::Command;

use serde_json::{Value, json};

use super::samples::{BASE, with};
use crate::support::{Repo, github::FakeGitHub, repo::pull_request};

pub struct Job {
    pub repo: Repo,
    pub github: FakeGitHub,
}

impl Job {
    pub fn new() -> Self {
        Self { repo: Repo::with(&[]), github: FakeGitHub::start() }
    }

    pub fn with_project(project: &str) -> Self {
        let job = Self::new();
        job.commit(&[(".github/bench.yaml", project)], "Add the project file");
        job
    }

    /// Commits, here and on GitHub.
    pub fn commit(&self, files: &[(&str, &str)], message: &str) -> String {
        let id = self.repo.commit(files);
        self.github.data().commits.push((id.clone(), message.to_owned()));
        id
    }

    /// Replaces the results folder with these results, of the current commit unless they say otherwise.
    pub fn results(&self, results: &[Value]) -> &Self {
        std::fs::remove_dir_all(self.repo.root.join("bench-results")).ok();
        for result in results {
            let id = result["id"].as_str().unwrap();
            self.put(&format!("bench-{id}/{id}"), result);
        }
        self
    }

    pub fn put(&self, folder: &str, result: &Value) {
        let result = with(json!({"commit": self.repo.head()}), result.clone());
        self.repo.write(format!("bench-results/{folder}/result.json"), result.to_string());
    }

    /// The `--plan` flag for a plan of the current commit with these benchmarks and `more`.
    pub fn plan(&self, ids: &[&str], more: Value) -> String {
        let benchmarks: Vec<_> = ids.iter().map(|id| json!({"id": id})).collect();
        format!("--plan={}", with(json!({"head": self.repo.head(), "benchmarks": benchmarks}), more))
    }

    pub fn on(&self, event: &str, payload: &Value, flags: &[&str]) -> Command {
        let mut step = self.repo.step(event, payload, &["report"]);
        step.args(flags).envs(self.github.env());
        step
    }

    /// Pull request 1, whose tip is the current commit.
    pub fn on_pull_request(&self, flags: &[&str]) -> Command {
        let event = pull_request(BASE, &self.repo.head(), "acme/demo");
        self.github.data().set_pull_request(&event);
        let mut step = self.on("pull_request", &event, flags);
        step.env("GITHUB_REF", "refs/pull/1/merge");
        step
    }

    /// A scheduled run that records nothing.
    pub fn nightly(&self, flags: &[&str]) -> Command {
        let mut step = self.on("schedule", &json!({}), flags);
        step.arg("--record=none");
        step
    }

    /// The only comment on pull request 1.
    #[track_caller]
    pub fn comment(&self) -> String {
        let mut comments = self.github.comments(1);
        assert_eq!(comments.len(), 1, "{comments:#?}");
        comments.remove(0)
    }
}

#[track_caller]
pub fn has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

#[track_caller]
pub fn lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "did not expect {part:?} in:\n{text}");
}
