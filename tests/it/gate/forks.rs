//! A fork's code stays on hosted runners, and its results come back as data.

use serde_json::{Value, json};

use super::{FORK, GATE, Scene, chosen, comment, reason_for};
use crate::support::Exits;

const NO_SECRETS: &str = "never runs in a job that has this repository";
const NO_HARDWARE: &str = "never sent to a self-hosted runner";

fn finished(scene: &Scene) -> Value {
    json!({"workflow_run": {"id": 7, "name": "bench", "event": "pull_request", "conclusion": "success", "pull_requests": [],
                            "head_sha": scene.head, "head_branch": "feature", "head_repository": {"full_name": FORK}}})
}

#[test]
fn a_label_sends_a_fork_only_to_hosted_runners_and_the_reply_says_so() {
    let scene = Scene::new(GATE, FORK, &[]);
    let event = scene.labeled("run benchmarks");
    let plan = scene.on("pull_request", &event, &[]);
    assert_eq!(chosen(&plan), ["cpu"]);
    assert!(reason_for(&plan, "gpu").contains(NO_HARDWARE));
    assert!(scene.github.comments(1)[0].contains(NO_HARDWARE));
    scene.nothing_gets_through("pull_request", &event, NO_HARDWARE);

    let checkout = scene.checkout("pull_request");
    scene.step(&checkout, "pull_request", &event, &["ci"]).env("RUNNER_ENVIRONMENT", "self-hosted").exits(0);
    assert!(!checkout.root.join("bench-results/cpu").exists());
}

#[test]
fn a_fork_never_runs_in_a_job_with_secrets() {
    let scene = Scene::new(GATE, FORK, &[]);
    for (event, payload) in [
        ("issue_comment", comment("admin", "/bench cpu")),
        ("pull_request_target", scene.labeled("run benchmarks")),
        ("workflow_run", finished(&scene)),
    ] {
        assert!(chosen(&scene.on(event, &payload, &["--all"])).is_empty(), "{event}");
    }
    let replies = scene.github.comments(1);
    assert!(replies.len() == 2 && replies.iter().all(|reply| reply.contains(NO_SECRETS)), "{replies:?}");
    scene.nothing_gets_through("issue_comment", &comment("admin", "/bench"), NO_SECRETS);
    scene.nothing_gets_through("pull_request_target", &scene.labeled("run benchmarks"), NO_SECRETS);
    scene.nothing_gets_through("workflow_run", &finished(&scene), NO_SECRETS);
}

#[test]
fn a_deleted_fork_is_still_a_fork() {
    let scene = Scene::new(GATE, FORK, &[]);
    let mut event = scene.labeled("run benchmarks");
    event["pull_request"]["head"]["repo"] = Value::Null;
    assert_eq!(chosen(&scene.on("pull_request", &event, &[])), ["cpu"]);
}

#[test]
fn a_forks_results_reach_its_pull_request_through_workflow_run() {
    let scene = Scene::new("watch: [speed]", FORK, &[]);
    let (theirs, ours) = (scene.checkout("pull_request"), scene.checkout("workflow_run"));
    scene.step(&theirs, "pull_request", &scene.pull_request, &["run"]).exits(0);
    assert!(scene.github.writes().is_empty());

    let downloaded = theirs.root.join("bench-results");
    scene.step(&ours, "workflow_run", &finished(&scene), &["report", downloaded.to_str().unwrap()]).exits(0);
    let report = scene.github.comments(1).pop().unwrap();
    assert!(["250", "could not be verified", &scene.head[..7]].iter().all(|part| report.contains(part)), "{report}");
    assert!(!scene.origin.git(&["branch"]).contains("bench-data"));
}

#[test]
fn a_forks_image_is_not_staged_where_its_benchmarks_would_not_run() {
    let repo =
        crate::support::Repo::with(&[(".github/bench.yaml", "image: {repository: '127.0.0.1:1/t/x', test: ['true']}")]);
    let payload = crate::support::repo::pull_request(&repo.head(), &repo.head(), "stranger/demo");
    for (event, runner) in [("pull_request", "self-hosted"), ("pull_request_target", "github-hosted")] {
        let mut stage = repo.step(event, &payload, &["image", "stage"]);
        stage
            .envs([("RUNNER_ENVIRONMENT", runner), ("DOCKER_HOST", "tcp://127.0.0.1:1")])
            .exits(0)
            .says("not staged: a fork's code");
    }
}
