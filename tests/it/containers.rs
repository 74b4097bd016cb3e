//! The lifecycle in Docker, against the real engine.

use std::os::unix::{fs::MetadataExt, process::CommandExt};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::{
    running::{metric, one},
    support::{
        BINARY, Exits, Ran, Repo,
        process::Background,
        rig::{self, BUSYBOX_IMAGE, DEBIAN_IMAGE},
    },
};

/// The containers that have this repository's files mounted.
pub fn containers_of(repo: &Repo) -> Vec<String> {
    let filter = format!("volume={}", repo.root.display());
    repo.program("docker")
        .args(["ps", "--all", "--quiet", "--filter", &filter])
        .exits(0)
        .stdout
        .lines()
        .map(str::to_owned)
        .collect()
}

#[test]
#[ignore = "needs docker"]
fn setup_and_run_share_a_container_that_gets_only_what_it_is_given() {
    rig::require("docker");
    for image in [DEBIAN_IMAGE, BUSYBOX_IMAGE] {
        let repo = one(&format!(
            "container: {image}\nenv: {{N: 1}}\nsecrets: [KEY]\nworkdir: benchmarks\nsetup: touch /installed\nrun: test -f /installed; test -f a.yaml; env | tee $BENCH_OUTPUT/env; sleep 0.3"
        ));
        repo.bench(&["run"])
            .envs([("KEY", "hunter2"), ("PRIVATE", "x")])
            .exits(0)
            .says("KEY=***")
            .says("N=1")
            .never_says("PRIVATE");
        let result = repo.result("a");
        assert!(
            metric(&result, "time")["value"].as_f64().unwrap() >= 0.3
                && metric(&result, "cpu-time")["value"].as_f64().unwrap() < 0.3
        );
        assert!(result["executor"] == "docker" && result["image"].as_str().unwrap().contains("@sha256:"));
        assert!(repo.read("bench-results/a/output/env").contains("KEY=***") && containers_of(&repo).is_empty());
    }
}

#[test]
#[ignore = "needs docker"]
fn only_the_command_is_timed_and_not_what_starts_it() {
    rig::require("docker");
    let slow_start = "files: {enter: \"#!/bin/sh\\nsleep 5; exec env ENTERED=yes \\\"$@\\\"\\n\"}";
    let repo = one(&format!(
        "container: {{image: '{DEBIAN_IMAGE}', entrypoint: ./enter}}\n{slow_start}\nrun: test $ENTERED = yes"
    ));
    repo.bench(&["run"]).exits(0);
    let result = repo.result("a");
    assert!(result["seconds"].as_f64().unwrap() - metric(&result, "time")["value"].as_f64().unwrap() >= 5.0);
    assert!(metric(&result, "peak-memory")["value"].as_f64().unwrap() > 1e5);
}

#[test]
#[ignore = "needs docker"]
fn the_engine_gets_every_setting() {
    rig::require("docker");
    let repo = one(&format!(
        "container:\n  image: {BUSYBOX_IMAGE}\n  user: '0:5'\n  network: none\n  shm: 1g\n  ipc: private\n  capabilities: [SYS_PTRACE]\n  \
         ulimits: {{nofile: '512:1024'}}\n  devices: [auto, /dev/zero]\n  mounts: ['benchmarks:/b:ro']\nrun: test -f /b/a.yaml; echo > started; sleep 600"
    ));
    let _running = Background::until(&mut repo.bench(&["run"]), &repo, "started");
    let inspected = repo.program("docker").arg("inspect").args(containers_of(&repo)).exits(0).json();
    let host = &inspected[0]["HostConfig"];
    let settings: Value =
        ["NetworkMode", "ShmSize", "IpcMode", "CapAdd", "Ulimits"].into_iter().map(|key| host[key].clone()).collect();
    assert_eq!(
        settings,
        json!(["none", 1 << 30, "private", ["SYS_PTRACE"], [{"Name": "nofile", "Soft": 512, "Hard": 1024}]])
    );
    assert!(host["Devices"].as_array().unwrap().iter().any(|device| device["PathOnHost"] == "/dev/zero"));
    assert!(
        inspected[0]["Config"]["User"] == "0:5"
            && host["Mounts"]
                .as_array()
                .unwrap()
                .iter()
                .any(|mount| mount["Target"] == "/b" && mount["ReadOnly"] == true)
    );
}

#[test]
#[ignore = "needs docker"]
fn a_privileged_container_gets_what_the_engine_gives_dockers_own() {
    rig::require("docker");
    let script = "grep CapEff /proc/self/status";
    let repo = one(&format!("container: {{image: '{BUSYBOX_IMAGE}', privileged: true}}\nrun: {script}"));
    let reference = Ran::from(
        repo.program("docker")
            .args(["run", "--rm", "--privileged", BUSYBOX_IMAGE, "sh", "-c", script])
            .output()
            .unwrap(),
    );
    // An engine that is itself in a sandbox refuses privilege, and then must refuse us alike.
    match reference.stderr.lines().next().and_then(|refusal| refusal.split_once("daemon: ")) {
        Some((_, reason)) => repo.bench(&["run"]).exits(1).says(reason.trim_end_matches('.')),
        None => repo.bench(&["run"]).exits(0).says(reference.stdout.trim()),
    };
}

#[test]
fn a_missing_device_is_an_error_before_the_engine_is_asked() {
    for (device, named) in
        [("/dev/no-such", "/dev/no-such"), ("nvidia:999", "NVIDIA GPU"), ("vendor.test/gpu=0", "vendor.test/gpu")]
    {
        let repo = one(&format!("container: {{image: none-such, devices: '{device}'}}\nrun: 'true'"));
        repo.bench(&["run"]).env("DOCKER_HOST", "tcp://127.0.0.1:1").exits(1).never_says("Docker engine").says(named);
        assert_eq!(repo.result("a")["status"], "failed");
    }
}

#[test]
fn the_machine_is_described_with_its_gpus_and_their_driver() {
    let repo = one("run: 'true'");
    repo.write(
        "bin/nvidia-smi",
        "#!/bin/sh\necho 'NVIDIA A10G, GPU-a, 550.90.07'; echo 'NVIDIA A10G, GPU-b, 550.90.07'\n",
    );
    repo.program("chmod").args(["+x", "bin/nvidia-smi"]).exits(0);
    repo.bench(&["run"])
        .env("PATH", format!("{}/bin:{}", repo.root.display(), std::env::var("PATH").unwrap()))
        .exits(0);
    let machine = &repo.result("a")["machine"];
    assert_eq!(
        (&machine["accelerators"], &machine["driver"]),
        (&json!(["NVIDIA A10G", "NVIDIA A10G"]), &json!("550.90.07"))
    );
}

#[test]
fn an_engine_that_is_not_there_fails_the_benchmark_and_is_blamed() {
    let repo = one("container: debian\nrun: 'true'");
    for (level, code) in [("regression", 1), ("never", 3)] {
        repo.bench(&["run", "--fail-on", level])
            .env("DOCKER_HOST", "tcp://127.0.0.1:1")
            .exits(code)
            .says("cannot reach the Docker engine");
    }
}

#[test]
#[ignore = "needs docker"]
fn what_setup_leaves_may_go_on_printing_and_what_run_leaves_is_ended() {
    rig::require("docker");
    let scripts =
        "setup: echo set up; (while :; do echo tick; echo tock >&2; echo >> /ticks; sleep 0.1; done) & echo $! > /kept
repeat: 2
run: |
  while [ $(wc -l < /ticks) -lt 50 ]; do kill -0 $(cat /kept); sleep 0.1; done
  if [ -e /left ]; then while grep -qs '(sleep) S' /proc/$(cat /left)/stat; do sleep 0.1; done; fi
  rm -f /left; setsid sh -c 'echo $$ > /left; exec sleep 600' >/dev/null 2>&1 &
  until [ -s /left ]; do sleep 0.1; done";
    for image in [DEBIAN_IMAGE, BUSYBOX_IMAGE] {
        one(&format!("container: {image}\ntimeout: 2m\n{scripts}")).bench(&["run"]).exits(0).says("set up");
    }
}

#[test]
#[ignore = "needs docker"]
fn a_setup_that_is_cancelled_can_still_print_as_it_cleans_up() {
    rig::require("docker");
    let setup = "trap 'echo releasing; echo again; rm started' EXIT; echo > started; sleep 600";
    let repo = one(&format!("container: {DEBIAN_IMAGE}\nsetup: {setup}\nrun: 'true'"));
    assert_eq!(Background::until(&mut repo.bench(&["run"]), &repo, "started").end_with(Signal::SIGTERM), Some(1));
    assert!(repo.read("bench-results/a/setup.log").contains("releasing") && !repo.root.join("started").exists());
}

#[test]
#[ignore = "needs docker"]
fn a_cache_outlives_the_job_and_any_user_can_write_to_it_and_to_a_new_mount() {
    rig::require("docker");
    let repo = one(&format!(
        "container: {{image: '{BUSYBOX_IMAGE}', user: 1000, caches: [/cache], mounts: 'out:/out'}}\nrun: echo >> /cache/runs; cp /cache/runs /out/seen; grep -o 'bench-cache-[0-9a-f]*' /proc/self/mountinfo > /out/volume"
    ));
    (0..2).for_each(|_| drop(repo.bench(&["run"]).exits(0)));
    repo.program("docker").args(["volume", "rm", repo.read("out/volume").trim()]).exits(0);
    assert_eq!(repo.read("out/seen"), "\n\n");
}

#[test]
#[ignore = "needs docker"]
fn a_timeout_a_signal_or_cancel_removes_this_jobs_container_and_no_other() {
    rig::require("docker");
    let stubborn =
        format!("container: {BUSYBOX_IMAGE}\nrun: trap '' TERM; echo > started; sleep 600\nteardown: ps > torn-down\n");
    let (bystander, signalled, killed, slow) =
        (one(&stubborn), one(&stubborn), one(&stubborn), one(&format!("{stubborn}timeout: 2s")));
    let start = |repo: &Repo| Background::until(&mut repo.bench(&["run"]), repo, "started");
    let _bystander = start(&bystander);

    slow.bench(&["run"]).exits(1);
    assert!(slow.result("a")["status"] == "timed-out" && !slow.read("torn-down").contains("sleep 600"));
    assert_eq!(start(&signalled).end_with(Signal::SIGINT), Some(1));
    assert_eq!(signalled.result("a")["status"], "cancelled");
    start(&killed).end_with(Signal::SIGKILL);
    assert_eq!(containers_of(&killed).len(), 1);
    killed.bench(&["cancel"]).exits(0).says("1 container");
    assert_eq!([&bystander, &signalled, &killed, &slow].map(|repo| containers_of(repo).len()), [1, 0, 0, 0]);
}

#[test]
#[ignore = "needs docker"]
fn what_root_wrote_in_the_container_goes_back_to_the_user() {
    const USER: u32 = 54321;
    rig::require("docker");
    let repo = one(&format!(
        "container: {BUSYBOX_IMAGE}\nresults: {{format: json, file: file}}\nrepeat: 2\nrun: mkdir -p built; touch built/file; umask 77; echo '{{\"a\":1}}' > $BENCH_OUTPUT/file"
    ));
    let copy = repo.beside("bench-action");
    std::fs::copy(BINARY, &copy).unwrap();
    let mut run = repo.program(copy);
    let mut owner = nix::unistd::geteuid().as_raw();
    if owner == 0 {
        owner = USER;
        repo.program("chown").args(["-R", &USER.to_string(), ".."]).exits(0);
        run.uid(USER).gid(std::fs::metadata("/var/run/docker.sock").unwrap().gid());
    }
    run.arg("run").exits(0);
    for path in ["built", "built/file", "bench-results/a/output/file"] {
        assert_eq!(std::fs::metadata(repo.root.join(path)).unwrap().uid(), owner, "{path}");
    }
}

#[test]
#[ignore = "needs docker"]
fn the_image_flag_replaces_the_heads_image_only() {
    rig::require("docker");
    let repo = one(&format!(
        "container: {BUSYBOX_IMAGE}\nresults: json\nmetrics: {{debian: {{exact: true, better: lower, threshold: 0%}}}}\nrun: |\n  echo \"{{\\\"debian\\\": $(test -f /etc/debian_version && echo 2 || echo 1)}}\""
    ));
    repo.bench(&["run", "--all", "--base", "main", "--image", DEBIAN_IMAGE]).exits(1);
    assert_eq!(metric(&repo.result("a"), "debian")["change"], 1.0);
}
