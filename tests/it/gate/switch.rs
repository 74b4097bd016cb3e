//! `gate.enabled`

use super::{HOME, Scene, changed_gpu, chosen, reason_for};
use crate::support::{Exits, Repo};

#[test]
fn a_variable_switches_pull_requests_on_only_when_it_is_true() {
    let scene = Scene::new("gate: {enabled: $RUN_BENCHMARKS}", HOME, &[("benchmarks/gpu.yaml", &changed_gpu())]);
    let checkout = scene.checkout("pull_request");
    let with = |value: &str| {
        let mut step = scene.step(&checkout, "pull_request", &scene.pull_request, &["plan", "--json"]);
        step.env("RUN_BENCHMARKS", value).exits(0).json()
    };
    assert_eq!(chosen(&with("True")), ["gpu"]);
    for value in ["false", "", "ture"] {
        assert!(reason_for(&with(value), "gpu").contains("switched off, as `RUN_BENCHMARKS`"));
    }
    scene.nothing_gets_through("pull_request", &scene.pull_request, "not set in this job's environment");
}

#[test]
fn a_label_does_not_get_past_the_switch() {
    let scene =
        Scene::new("gate: {label: go, enabled: false}", HOME, &[(".github/bench.yaml", "gate: {enabled: true}")]);
    assert!(reason_for(&scene.on("pull_request", &scene.labeled("go"), &[]), "cpu").contains("switched off"));
    assert!(scene.github.comments(1)[0].contains("switched off"));
}

#[test]
fn a_workflows_expression_in_the_project_file_is_explained() {
    let repo = Repo::with(&[(".github/bench.yaml", "gate:\n  enabled: ${{ vars.GO }}\n")]);
    repo.bench(&["check"]).exits(2).says(".github/bench.yaml:2:").says("write `$NAME` here");
}
