//! `gate.label`

use serde_json::json;

use super::{GATE, HOME, Scene, changed_gpu, chosen, reason_for};
use crate::support::{Exits, github::Reply};

const TAKEN_OFF: &str = "DELETE /repos/acme/demo/issues/1/labels/run";

#[test]
fn the_label_runs_what_changed_and_is_taken_off() {
    let scene = Scene::new(GATE, HOME, &[("benchmarks/gpu.yaml", &changed_gpu())]);
    assert_eq!(chosen(&scene.on("pull_request", &scene.labeled("Run Benchmarks"), &[])), ["gpu"]);
    let writes = scene.github.writes();
    assert!(
        matches!(&writes[..], [only] if only.starts_with("DELETE /repos/acme/demo/issues/1/labels/Run")),
        "{writes:?}"
    );
}

#[test]
fn the_label_runs_everything_if_no_benchmark_changed() {
    let scene = Scene::new(GATE, HOME, &[]);
    for event in ["pull_request", "pull_request_target"] {
        assert_eq!(chosen(&scene.on(event, &scene.labeled("run benchmarks"), &[])), ["cpu", "gpu"]);
    }
    assert_eq!(chosen(&scene.on("pull_request", &scene.labeled("run benchmarks"), &["--tag=heavy"])), ["gpu"]);
}

#[test]
fn a_push_waits_for_the_label_even_if_it_is_still_on() {
    let scene = Scene::new(GATE, HOME, &[("benchmarks/gpu.yaml", &changed_gpu())]);
    let mut push = scene.pull_request.clone();
    push["pull_request"]["labels"] = json!([{"name": "run benchmarks"}]);
    assert!(reason_for(&scene.on("pull_request", &push, &[]), "gpu").contains("add the label `run benchmarks`"));
    scene.nothing_gets_through("pull_request", &push, "add the label");
    assert!(scene.github.writes().is_empty());
}

#[test]
fn another_label_or_taking_ours_off_starts_and_publishes_nothing() {
    let scene = Scene::new(GATE, HOME, &[("benchmarks/broken.yaml", "run: [")]);
    let mut taken_off = scene.labeled("run benchmarks");
    taken_off["action"] = "unlabeled".into();
    for event in [scene.labeled("docs"), taken_off] {
        assert_eq!(scene.on("pull_request", &event, &["--all"])["idle"], true);
        scene.nothing_gets_through("pull_request", &event, "only adding the label");
    }
    assert!(scene.github.writes().is_empty());
}

#[test]
fn a_pull_request_cannot_take_the_gate_away() {
    for project in ["{}", "gate: {label: docs}"] {
        let scene = Scene::new(GATE, HOME, &[(".github/bench.yaml", project)]);
        for event in ["pull_request", "pull_request_target"] {
            assert!(chosen(&scene.on(event, &scene.pull_request, &["--all"])).is_empty());
            assert!(chosen(&scene.on(event, &scene.labeled("docs"), &["--all"])).is_empty());
        }
    }
}

#[test]
fn pushes_schedules_and_dispatches_need_no_label() {
    let scene = Scene::new("gate: {label: go, enabled: false}", HOME, &[]);
    for event in ["push", "schedule", "workflow_dispatch"] {
        assert_eq!(chosen(&scene.on(event, &json!({}), &["--all"])), ["cpu", "gpu"]);
    }
}

#[test]
fn the_label_comes_off_although_a_file_has_a_mistake() {
    let scene = Scene::new(GATE, HOME, &[("benchmarks/broken.yaml", "rum: x")]);
    scene.step(&scene.checkout("pull_request"), "pull_request", &scene.labeled("run benchmarks"), &["plan"]).exits(2);
    assert!(scene.github.writes()[0].starts_with(TAKEN_OFF));
    assert!(scene.github.comments(1)[0].contains("unknown key `rum`"));
}

#[test]
fn a_label_that_is_gone_or_cannot_be_taken_off_stops_no_run() {
    let scene = Scene::new(GATE, HOME, &[]);
    let (checkout, event) = (scene.checkout("pull_request"), scene.labeled("run benchmarks"));
    scene.github.mount("DELETE", "/repos/{owner}/{repo}/issues/{number}/labels/{name}", |_| Reply::not_found());
    scene.step(&checkout, "pull_request", &event, &["plan"]).exits(0).never_says("::warning");
    scene.github.read_only();
    scene.step(&checkout, "pull_request", &event, &["plan"]).exits(0).says("::warning").says("pull-requests: write");
    assert_eq!(checkout.outputs()["count"], "2");
}

#[test]
fn the_run_job_of_a_labelled_plan_runs_and_writes_nothing() {
    let scene = Scene::new(GATE, HOME, &[]);
    let (checkout, event) = (scene.checkout("pull_request"), scene.labeled("run benchmarks"));
    let entry = scene.on("pull_request", &event, &[])["matrix"]["include"][1].to_string();
    scene.step(&checkout, "pull_request", &event, &["run", "--job", &entry]).exits(0);
    assert_eq!(checkout.result("gpu")["status"], "passed");
    assert_eq!(scene.github.writes().len(), 1);
}
