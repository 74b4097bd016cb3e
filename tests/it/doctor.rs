//! `doctor`

use std::process::Command;

use serde_json::{Value, json};

use crate::{
    running::one,
    ssh::FarSide,
    support::{
        Exits, Repo,
        github::{FakeGitHub, Reply},
    },
};

/// Returns each check by its name. Every failure must have its way out.
#[track_caller]
fn checks(command: &mut Command, code: i32) -> Value {
    let checks = command.arg("--json").exits(code).json()["checks"].as_array().unwrap().clone();
    assert!(checks.iter().all(|check| check["ok"] == true || check["advice"] != ""), "{checks:#?}");
    Value::Object(checks.into_iter().map(|check| (check["name"].as_str().unwrap().to_owned(), check)).collect())
}

fn names(checks: &Value, ok: bool) -> Vec<&str> {
    checks.as_object().unwrap().iter().filter(|(_, check)| check["ok"] == ok).map(|(name, _)| &**name).collect()
}

#[test]
fn only_what_the_files_need_is_checked_and_nothing_is_run() {
    let repo = one("run: touch ran");
    let found = checks(&mut repo.bench(&["doctor"]), 0);
    assert_eq!(names(&found, true), ["git", "files", "clone", "noise"]);
    assert!(found["noise"]["advice"].as_str().unwrap().contains("`compare: "));
    assert_eq!(repo.git(&["status", "--porcelain", "--ignored"]), "");
}

#[test]
fn each_thing_that_is_missing_fails() {
    let origin = Repo::with(&[
        (".github/bench.yaml", "runners: {default: {requires: no-such-program}}"),
        ("benchmarks/a.yaml", "run: x\nsecrets: HF_TOKEN\ncontainer: {image: x, devices: /dev/none}"),
        ("benchmarks/b.yaml", "run: x\nslurm: {partition: none}"),
    ]);
    origin.commit(&[]);
    let repo = origin.checkout("main");
    repo.git(&["remote", "set-url", "origin", "/nowhere"]);
    let mut doctor = repo.bench(&["doctor"]);
    doctor.env("DOCKER_HOST", "unix:///nowhere").env("SLURM_CONF", "/dev/null");
    let failed = ["clone", "engine", "devices: a", "programs: default", "slurm: none", "secrets"];
    assert_eq!(names(&checks(&mut doctor, 1), false), failed);
}

#[test]
fn with_a_path_the_noise_is_that_benchmarks() {
    let repo = one(
        "results: {pattern: 't=(?<t>.+)'}\nmetrics: {t: {gate: true}}\nrun: echo >> ~/runs; echo t=$((96 + $(wc -l < ~/runs)))ms",
    );
    let noise = &checks(&mut repo.bench(&["doctor", "benchmarks/a.yaml"]), 0)["noise: a"];
    assert!(noise["detail"].as_str().unwrap().starts_with("`t` varies by 3.0%"), "{noise}");
    assert!(noise["advice"].as_str().unwrap().contains("`compare: duet`"));
    assert!(!repo.root.join("bench-results").exists());
}

#[test]
fn in_a_workflow_the_token_and_the_labels_are_checked() {
    let (origin, github) = (one("runner: gpu\nrun: echo"), FakeGitHub::start());
    let repo = origin.checkout("main");
    let runners = json!([{"id": 1, "name": "one", "labels": [{"name": "self-hosted"}]}]);
    github.mount("GET", "/repos/{owner}/{repo}/actions/runners", move |it| {
        it.page_in("runners", runners.as_array().unwrap().clone())
    });
    github.mount("GET", "/orgs/{org}/actions/runners", |_| Reply::not_found());
    github.mount("POST", "/repos/{owner}/{repo}/labels", |_| Reply::error(422, "Validation Failed"));
    let doctor =
        || checks(repo.step("workflow_dispatch", &json!({}), &["doctor", "benchmarks/a.yaml"]).envs(github.env()), 1);
    assert_eq!(names(&doctor(), false), ["runner labels"]);
    assert!(
        repo.summary().contains("no runner has the labels self-hosted, gpu") && origin.git(&["branch"]) == "* main"
    );

    github.read_only();
    repo.git(&["config", "remote.origin.receivepack", "false"]);
    assert_eq!(names(&doctor(), false), ["token: history", "token: comments", "runner labels"]);
    // The request for a label is wrong on purpose.
    assert!(github.take_violations().iter().all(|violation| violation.contains("labels")));
}

#[test]
#[ignore = "needs sshd, root"]
fn a_login_is_tried_and_leaves_nothing_there() {
    let far = FarSide::start();
    let repo = far.repo("", "run: x");
    assert_eq!(checks(&mut far.bench(&repo, &["doctor"]), 0)["ssh: default"]["ok"], true);
    assert_eq!(far.path("").read_dir().unwrap().count(), 0);
    repo.write("known hosts", "");
    let advice = checks(&mut far.bench(&repo, &["doctor"]), 1)["ssh: default"]["advice"].to_string();
    assert!(advice.contains("StrictHostKeyChecking=ask"), "{advice}");
}
