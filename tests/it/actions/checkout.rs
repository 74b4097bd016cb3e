//! A checkout with `path`, and the input `working-directory`.

use std::{fs, path::PathBuf, process::Command};

use serde_json::json;

use super::{
    act::{self, Act},
    workflows::{WORKFLOW, benchmark, only_comment, size},
};
use crate::support::{Exits, Repo};

/// A step of `event` that starts above the checkout, which is in `repo`.
fn step(repo: &Repo, event: &str, inputs: &[(&str, &str)]) -> Command {
    let mut step = repo.step(event, &json!({}), &[]);
    let workspace = repo.root.parent().unwrap();
    step.current_dir(workspace).env("GITHUB_WORKSPACE", workspace);
    step.envs(inputs.iter().map(|(name, value)| (format!("INPUT_{}", name.to_uppercase()), value)));
    step
}

#[test]
fn a_step_above_the_checkout_is_told_of_the_input() {
    let repo = Repo::with(&[("benchmarks/a.yaml", "run: exit 0")]);
    let advice = "`working-directory: repo`";
    for (event, command) in [("workflow_dispatch", "plan"), ("push", "ci"), ("schedule", "history export")] {
        step(&repo, event, &[("command", command)]).exits(2).says(advice).never_says("add `actions/checkout`");
    }
    step(&repo, "schedule", &[("command", "run")]).exits(2).says(advice);
    step(&repo, "push", &[("command", "run"), ("all", "true")]).exits(2).says(advice);
    // What needs no repository goes on.
    step(&repo, "push", &[("command", "run"), ("paths", "repo/benchmarks/a.yaml")]).exits(0).says(advice);
    step(&repo, "push", &[("command", "schema")]).exits(0).never_says(advice);
    step(&repo, "push", &[("command", "plan"), ("working-directory", "typo")]).exits(2).says("`typo`");
}

#[test]
fn inputs_start_at_the_working_directory_and_outputs_at_the_workspace() {
    let repo = Repo::with(&[("benchmarks/a.yaml", "run: exit 0")]);
    let absolute = repo.beside("elsewhere");
    for (given, opened) in [
        ("", PathBuf::from("repo/bench-results")),
        ("../out", "out".into()),
        (absolute.to_str().unwrap(), absolute.clone()),
    ] {
        let inputs =
            [("command", "run"), ("working-directory", "repo"), ("paths", "benchmarks/a.yaml"), ("output-dir", given)];
        step(&repo, "schedule", &inputs).exits(0).never_says("working-directory");
        assert_eq!(PathBuf::from(&repo.outputs()["results"]), opened);
        assert!(fs::exists(repo.root.parent().unwrap().join(opened).join("a/result.json")).unwrap());
    }
}

#[test]
#[ignore = "needs act"]
fn the_host_action_compares_in_its_working_directory() {
    act::isolated(|| {
        let workflow = "on: pull_request
jobs:
  bench:
    runs-on: ubuntu-latest
    steps:
      - {uses: actions/checkout@v7, with: {path: app}}
      - {uses: org/bench-action/host@v1, with: {working-directory: app}}
";
        let repo = Repo::with(&[(WORKFLOW, workflow), ("benchmarks/a.yaml", &benchmark("a")), ("a.json", &size(100))]);
        let act = Act::new(&repo);
        act.command(&act.open_pull_request(&[("a.json", &size(50))])).exits(0);
        assert!(only_comment(&act).contains("improved"));
    });
}
