//! `image stage`

use std::{fs, os::unix::fs::PermissionsExt, process::Stdio};

use bench_action::{
    clients::docker::Engine,
    config::{project, tree::Tree},
    image::{RunTag, local},
};
use jiff::SignedDuration;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use super::{
    Project, dockerfile,
    front::Front,
    registry::{Answer, PASSWORD, Registry},
    require_engine_and_registry,
};
use crate::support::{BINARY, Exits, rig, wait_until};

const STAGE: [&str; 2] = ["image", "stage"];

fn start(steps: &str, settings: &str) -> (Registry, Project) {
    require_engine_and_registry();
    let registry = Registry::start();
    let files = [("stack/Dockerfile", &*dockerfile(&registry.host, steps))];
    let project = Project::new(&registry.host, &format!("context: stack\nbuild-network: none\n{settings}"), &files);
    (registry, project)
}

fn containers(project: &Project, registry: &Registry) -> String {
    project.docker(&["ps", "--all", "--quiet", "--filter", &format!("label=test={}", registry.host)])
}

#[test]
#[ignore = "needs docker, registry"]
fn an_image_is_built_tried_described_and_pushed() {
    let steps = "ARG VERSION\nWORKDIR /app\n\
        RUN mkdir -p /opt/lists/deep && echo $VERSION >/opt/v && ln -s ../opt/v /etc/v1 && echo b >/opt/lists/deep/b\n\
        ENTRYPOINT [\"false\"]\nFROM scratch AS unwanted\nCOPY nothing /";
    let settings = r#"target: wanted
build-args: {VERSION: "1.10-{{ run }}"}
manifest: [/etc/v1, /opt/lists/]
test:
  - ./smoke.sh
  - '[ "$PWD" = /app ] && [ -f "$BENCH_REPOSITORY/smoke.sh" ] && ! touch "$BENCH_REPOSITORY/new"'
  - {run: 'echo "$A $KEY [$REGISTRY_PASSWORD]"; [ -c /dev/kmsg ]', env: {A: 1.10}, secrets: KEY, devices: /dev/kmsg}"#;
    let (registry, project) = start(steps, settings);
    let repo = &project.repo;
    repo.write("stack/Dockerfile", repo.read("stack/Dockerfile").replacen('\n', " AS wanted\n", 1));
    repo.write("smoke.sh", "#!/bin/sh\ncat /opt/v");
    fs::set_permissions(repo.root.join("smoke.sh"), PermissionsExt::from_mode(0o755)).unwrap();
    repo.write("bench-results/_image/result.json", "of an earlier failure");

    let mut on_a_laptop = repo.bench(&STAGE);
    let ran = on_a_laptop.env("REGISTRY_PASSWORD", PASSWORD).env("KEY", "hunter2").exits(0).never_says("hunter2");
    let digest = registry.digest(&format!("bench-run-{:.7}", repo.head())).unwrap();
    assert_eq!(ran.stdout, format!("{}@{digest}\n", project.repository));
    let kept = ["manifest/v1", "manifest/lists/deep/b", "test-1.log", "test-3.log"];
    let kept = kept.map(|name| repo.read(format!("bench-results/_image/{name}")));
    assert_eq!(kept, ["1.10-0\n", "b\n", "1.10-0\n", "1.10 *** []\n"]);
    assert!(!repo.root.join("bench-results/_image/result.json").exists());
    assert_eq!(containers(&project, &registry), "");

    repo.bench(&["image", "discard"]).env("REGISTRY_PASSWORD", PASSWORD).exits(0);
    assert_eq!((registry.digest(&digest), project.on_engine()), (None, vec![]));
}

#[test]
#[ignore = "needs docker, registry"]
fn every_failure_is_listed_and_nothing_is_pushed() {
    let settings = "manifest: /gone
test:
  - echo no CUDA; false | true
  - {name: hangs, run: sleep 600, timeout: 1s}
  - 'true'
  - {run: 'true', devices: /dev/no-such-device}
  - {name: private, run: 'true', secrets: UNSET}";
    let (registry, project) = start("", settings);
    project.step(7, &STAGE).exits(1).says("::error::the image is not staged");
    let result = project.repo.result("_image");
    let problems: Vec<String> = serde_json::from_value(result["problems"].clone()).unwrap();
    let expected = [
        "the image has no /gone",
        "`echo no CUDA; false | true` exited with 1",
        "`hangs` did not end in 1s",
        "could not start: this machine has no device",
        "`private` could not start: its secret UNSET",
    ];
    assert_eq!(problems.len(), expected.len(), "{problems:?}");
    assert!(problems.iter().zip(expected).all(|(problem, words)| problem.contains(words)), "{problems:?}");
    assert_eq!(result["log_tail"], "no CUDA");
    assert!(project.repo.outputs().is_empty() && registry.tags().is_empty());
    assert_eq!(containers(&project, &registry), "");

    project.repo.bench(&["report"]).exits(1).says("image stage").says("did not end in 1s");
    project.step(7, &["image", "discard"]).exits(0).says("from this machine").says("Nothing to discard");
    assert_eq!(project.on_engine(), [""; 0]);
}

#[test]
#[ignore = "needs docker, registry"]
fn a_build_that_cannot_be_done_says_why() {
    let (registry, project) = start("RUN echo no compiler && exit 3", "");
    project.step(7, &STAGE).env("REGISTRY_PASSWORD", "wrong").exits(3).never_says("Building");
    project.step(7, &STAGE).exits(1).says("the build failed").says("non-zero code: 3");
    assert!(project.repo.result("_image")["log_tail"].as_str().unwrap().contains("no compiler"));
    assert_eq!(containers(&project, &registry), "");
    let half_built = project.docker(&["images", "--quiet", "--filter", &format!("label=test={}", registry.host)]);
    project.docker(&["rmi", &half_built]);

    project.repo.write("stack/Dockerfile", format!("FROM {}\nCOPY --link . /", rig::BUSYBOX_IMAGE));
    project.step(7, &STAGE).exits(2).says("if the Dockerfile needs BuildKit");
    project.repo.write("stack/.dockerignore", "ok\n[");
    project.step(7, &STAGE).exits(2).says("`[` on line 2 is not a pattern");
    fs::remove_file(project.repo.root.join("stack/Dockerfile")).unwrap();
    project.step(7, &STAGE).exits(2).says("there is no `stack/Dockerfile`");
}

#[test]
#[ignore = "needs docker, registry"]
fn a_cancelled_staging_leaves_no_container() {
    let (registry, project) = start("", "test: echo started; sleep 600");
    let mut staging = project.step(7, &STAGE).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let log = project.repo.root.join("bench-results/_image/test-1.log");
    wait_until("the test starts", || fs::read_to_string(&log).is_ok_and(|log| log.contains("started")));
    kill(Pid::from_raw(staging.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!(staging.wait().unwrap().code(), Some(1));
    assert_eq!(containers(&project, &registry), "");
    assert_eq!(project.repo.result("_image")["status"], "cancelled");
}

#[test]
#[ignore = "needs docker, registry"]
fn an_image_from_the_teams_own_script_keeps_its_tag_and_its_other_platforms() {
    let (registry, project) = start("", "test: 'true'");
    let own = format!("{}-own:latest", project.repository);
    project.step(7, &STAGE).args(["--image", &own]).exits(2).says("the engine has no image");
    project.docker(&["build", "--quiet", "--tag", &own, "stack"]);
    let native = project.stage(7, &["--image", &own]);

    let architecture = project.docker(&["version", "--format", "{{.Server.Arch}}"]);
    let index = registry.index("candidate", &[(&architecture, &native), ("s390x", &registry.image(None, "other"))]);
    project.step(7, &["image", "discard"]).exits(0).says("`candidate` holds it too");
    assert_eq!(project.on_engine(), [own]);
    project.clear_engine();

    assert_eq!(project.stage(8, &["--image", &format!("{}@{index}", project.repository)]), index);
    project.promote(8, 9, &index).exits(0);
    assert_eq!(registry.tags(), ["candidate", "nightly", "nightly-20200309"]);
    assert_eq!(registry.digest("nightly"), Some(index));
}

#[test]
#[ignore = "needs docker, registry"]
fn a_private_base_image_is_pulled_with_the_login() {
    let (registry, project) = start("", "pull: true\nno-cache: true");
    let own = format!("{}:base", project.repository);
    project.docker(&["build", "--quiet", "--tag", &own, "stack"]);
    registry.tag("base", &project.stage(7, &["--image", &own]));
    project.clear_engine();
    project.repo.write("stack/Dockerfile", format!("FROM {own}\nRUN date >/built"));
    let (first, second) = (project.stage(8, &[]), project.stage(9, &[]));
    assert_ne!(first, second);

    project.configure("context: stack\nbuild-network: none\npull: true");
    project.step(10, &STAGE).arg("--dry-run").exits(1).says("no basic auth credentials");
    super::login::store_login(&project.repo, &registry.host, PASSWORD);
    project.stage(10, &[]);
}

#[test]
#[ignore = "needs docker, registry"]
fn a_push_that_is_refused_inside_the_engines_stream_gives_no_image() {
    require_engine_and_registry();
    let registry = Registry::start();
    let front = Front::start(&registry, |asked, _| {
        let refusal = serde_json::json!({"errors": [{"code": "DENIED", "message": "over quota"}]});
        (asked.method == "POST").then(|| Answer { status: 403, ..Answer::json(&refusal) })
    });
    let project = Project::new(&front.host, "", &[("Dockerfile", &dockerfile(&front.host, ""))]);
    project.step(7, &STAGE).exits(3).says("cannot push").says("over quota").never_says("Pushing again");
    assert!(project.repo.outputs().is_empty());
    assert_eq!(project.repo.result("_image")["status"], "failed");
}

#[test]
#[ignore = "needs docker, registry"]
fn only_the_old_tags_of_runs_are_removed_from_the_engine() {
    let (_registry, project) = start("", "");
    project.step(7, &STAGE).arg("--dry-run").exits(0);
    let name = |rest: &str| format!("{}{rest}", project.repository);
    let mut others = [name("-other:bench-run-6"), name(":nightly")];
    others.iter().for_each(|other| drop(project.docker(&["tag", &name(":bench-run-7"), other])));
    project.step(8, &STAGE).arg("--dry-run").exits(0);
    assert_eq!(project.on_engine().len(), 4);

    let settings = project::Project::load(&Tree::Folder(project.repo.root.clone())).unwrap().image.unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let engine = Engine::connect().await.unwrap();
        local::remove_earlier_runs(&engine, &RunTag::new(&settings, 9, None), SignedDuration::ZERO).await;
    });
    let mut left = project.on_engine();
    left.sort();
    others.sort();
    assert_eq!(left, others);
}

#[test]
#[ignore = "needs docker, registry"]
fn the_container_action_stages_with_the_projects_login_and_the_hosts_paths() {
    let (registry, project) = start("", "test: test -f $BENCH_REPOSITORY/stack/Dockerfile");
    let socket = std::env::var("DOCKER_HOST").unwrap_or("/var/run/docker.sock".into()).replace("unix://", "");
    let flags = [
        format!("--volume={socket}:/var/run/docker.sock"),
        format!("--volume={BINARY}:/usr/local/bin/bench-action:ro"),
        format!("--volume={}:/github/workspace", project.repo.root.display()),
        format!("--env=REGISTRY_PASSWORD={PASSWORD}"),
    ];
    let fixed = "run --rm --network=host --workdir=/github/workspace --env=BENCH_ACTION_CONTAINER=1 \
        --env=GITHUB_ACTIONS=true --env=GITHUB_RUN_ID=7 --env=GITHUB_WORKSPACE=/github/workspace";
    let mut step = project.repo.program("docker");
    step.args(fixed.split_whitespace()).args(flags).args([
        "--env=INPUT_COMMAND=image stage",
        rig::DEBIAN_IMAGE,
        "bench-action",
    ]);
    step.exits(0).says(&registry.digest("bench-run-7").unwrap());
}
