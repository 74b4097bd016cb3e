//! The container action: its image built by the real engine, and started as the runner starts it.

mod job;
mod paths;
mod remotes;
mod workflows;

use std::{
    os::unix::fs::{lchown, symlink},
    path::PathBuf,
    process::Stdio,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;

use self::job::{Image, Job, RUNNER, owner, paths_below};
use super::{docker, workflows::size};
use crate::{
    running::metric,
    support::{
        BINARY, Exits, Repo,
        rig::{self, BUSYBOX_IMAGE},
        wait_until,
    },
};

/// A benchmark of the exact figure in `size.json`, in a container of its own.
fn sizing() -> String {
    format!(
        "container: {{image: '{BUSYBOX_IMAGE}', network: none}}\nwatch: [size.json]\nrun: cat size.json\n\
         results: json\nmetrics: {{size: {{exact: true}}}}"
    )
}

/// Returns the `size` of the base and of the head.
#[track_caller]
fn sizes(result: &Value) -> [Option<f64>; 2] {
    let size = metric(result, "size");
    [size["baseline"]["value"].as_f64(), size["value"].as_f64()]
}

/// A benchmark that writes its container's id to `NAME.started`, and waits.
fn waiting(name: &str) -> String {
    format!("container: {BUSYBOX_IMAGE}\ncompare: none\nrun: hostname > {name}.started; sleep 300")
}

#[test]
#[ignore = "needs docker"]
fn the_image_works_as_the_runner_starts_it() {
    rig::require("docker");
    let image = Image::shared();
    a_sibling_container_reads_the_workspace_and_its_files_go_back_to_the_runner(&image);
    a_missing_host_program_points_at_the_ways_out(&image);
    a_client_reaches_its_service_on_loopback_wherever_each_runs(&image);
    in_a_job_container_the_host_action_finds_the_workspace_for_its_siblings(&image);
    an_interrupt_reaches_the_binary(&image);
    the_post_step_removes_what_a_killed_run_left_and_nothing_of_another_entry(&image);
}

fn a_sibling_container_reads_the_workspace_and_its_files_go_back_to_the_runner(image: &Image) {
    let benchmark = format!(
        "container: {BUSYBOX_IMAGE}\nwatch: [size.json]\nresults: json\nbudget: 5s\n\
         run: mkdir -p made/here && touch made/here/file && cat size.json"
    );
    let on_main = [("benchmarks/size.yaml", benchmark.as_str()), ("size.json", &size(100))];
    let job = Job::new(image, &on_main, &[("size.json", &size(150))]);
    let objects = || paths_below(&job.workspace.root.join(".git/objects")).count();
    let objects_before = objects();

    job.step(&[("command", "run"), ("fail-on", "failure")]).exits(0);
    let metric = &job.workspace.result("size")["metrics"][0];
    assert_eq!((metric["baseline"]["value"].as_f64(), metric["value"].as_f64()), (Some(100.0), Some(150.0)));
    assert_eq!(job.output("status"), "passed");
    // Later steps are outside the container.
    assert!(job.workspace.root.join(job.output("results")).join("size/result.json").exists());
    assert!(job.workspace.root.join("made/here/file").exists() && objects() > objects_before);
    assert_eq!(job.owned_by_root(), [] as [PathBuf; 0]);
    job.post_step(&[("command", "run"), ("fail-on", "failure")]).exits(0);
}

fn a_missing_host_program_points_at_the_ways_out(image: &Image) {
    let job = Job::new(image, &[], &[("benchmarks/a.yaml", "run: cargo bench")]);
    job.step(&[("command", "run")]).exits(1).says("`container`").says("host action");
    assert_eq!(job.owned_by_root(), [] as [PathBuf; 0]);

    job.step(&[("command", "plan"), ("fail-on", "never")]).exits(2).says("::error::`plan` does not take the input");
    assert_eq!(job.post_step(&[("command", "plan"), ("fail-on", "never")]).exits(0).log(), "");
}

fn a_client_reaches_its_service_on_loopback_wherever_each_runs(image: &Image) {
    let benchmark = |network: &str, client: &str| {
        let port = rig::free_port();
        format!(
            "service:\n  container: {{image: '{BUSYBOX_IMAGE}'{network}}}\n  run: httpd -f -p 127.0.0.1:{port}\n  \
             ready: {{http: 'http://127.0.0.1:{port}/answer.json'}}\nresults: json\n{}",
            client.replace("PORT", &port.to_string())
        )
    };
    let in_container = format!("container: {BUSYBOX_IMAGE}\nrun: wget -qO- http://127.0.0.1:PORT/answer.json");
    let in_action =
        r"run: exec 3<>/dev/tcp/127.0.0.1/PORT; printf 'GET /answer.json HTTP/1.0\r\n\r\n' >&3; tail -n 1 <&3";
    let benchmarks = [
        ("containers", benchmark("", &in_container)),
        ("containers-on-host-network", benchmark(", network: host", &in_container)),
        ("action", benchmark("", in_action)),
        ("action-and-host-network", benchmark(", network: host", in_action)),
    ];
    let paths = benchmarks.each_ref().map(|(name, _)| format!("benchmarks/{name}.yaml"));
    let files: Vec<_> = paths.iter().zip(&benchmarks).map(|(path, (_, text))| (path.as_str(), text.as_str())).collect();
    let job = Job::new(image, &[("answer.json", r#"{"answer": 42}"#)], &files);

    job.step(&[("command", "run")]).exits(0);
    for (name, _) in benchmarks {
        let result = job.workspace.result(name);
        let answer = result["metrics"].as_array().unwrap().iter().find(|metric| metric["name"] == "answer");
        assert_eq!(answer.unwrap()["value"].as_f64(), Some(42.0), "{name}");
    }
}

fn in_a_job_container_the_host_action_finds_the_workspace_for_its_siblings(image: &Image) {
    // The client is in the job's container, and its service is beside that.
    let benchmark = format!(
        "service:\n  container: {BUSYBOX_IMAGE}\n  run: httpd -f -p 127.0.0.1:8080\n  \
         ready: {{http: 'http://127.0.0.1:8080/answer.json'}}\nresults: json\n\
         run: exec 3<>/dev/tcp/127.0.0.1/8080; printf 'GET /answer.json HTTP/1.0\\r\\n\\r\\n' >&3; tail -n 1 <&3"
    );
    let job = Job::new(image, &[("answer.json", r#"{"answer": 42}"#)], &[("benchmarks/a.yaml", &benchmark)]);
    job.in_job_container(&["run", "--all"]).exits(0);
    assert_eq!(metric(&job.workspace.result("a"), "answer")["value"].as_f64(), Some(42.0));
}

fn an_interrupt_reaches_the_binary(image: &Image) {
    let job = Job::new(image, &[], &[("benchmarks/a.yaml", &waiting("a"))]);
    let mut client = job.step(&[("command", "run")]).stdout(Stdio::null()).spawn().unwrap();
    let sibling = job.wait_for("a");
    kill(Pid::from_raw(client.id() as i32), Signal::SIGINT).unwrap();
    client.wait().unwrap();
    assert_eq!(job.workspace.result("a")["status"], "cancelled");
    assert!(!job.exists(&sibling));
    assert_eq!(job.owned_by_root(), [] as [PathBuf; 0]);
}

fn the_post_step_removes_what_a_killed_run_left_and_nothing_of_another_entry(image: &Image) {
    let job = Job::new(image, &[], &[("benchmarks/a.yaml", &waiting("a")), ("benchmarks/b.yaml", &waiting("b"))]);
    job.step(&[("command", "plan")]).exits(0);
    let matrix: Value = serde_json::from_str(&job.output("matrix")).unwrap();
    let entries = [0, 1].map(|place| format!("{:#}", matrix["include"][place]));
    let inputs = entries.each_ref().map(|entry| [("command", "run"), ("job", entry.as_str())]);

    // The first entry's container dies. The second's outlives its `docker run`, which is all that the runner kills.
    let siblings = [(&inputs[0], "a"), (&inputs[1], "b")].map(|(inputs, name)| {
        let mut client = job.step(inputs).stdout(Stdio::null()).spawn().unwrap();
        let sibling = job.wait_for(name);
        match name {
            "a" => drop(docker(&["kill", &job.own_containers()[0]])),
            _ => client.kill().unwrap(),
        }
        client.wait().unwrap();
        sibling
    });
    assert!(siblings.iter().all(|sibling| job.exists(sibling)) && !job.owned_by_root().is_empty());

    job.post_step(&inputs[0]).exits(0);
    assert_eq!(siblings.each_ref().map(|sibling| job.exists(sibling)), [false, true]);
    job.post_step(&inputs[1]).exits(0);
    assert!(!job.exists(&siblings[1]));
    wait_until("the action's own container is gone", || job.own_containers().is_empty());
    assert_eq!(job.workspace.result("b")["status"], "cancelled");
    assert_eq!(job.owned_by_root(), [] as [PathBuf; 0]);
}

#[test]
#[ignore = "needs root"]
fn only_roots_files_in_the_runners_folders_change_hands_even_after_an_error() {
    rig::require("root");
    let repo = Repo::new();
    for file in ["written/deep", "someone-elses", "../outside/file", "../temp/written"] {
        repo.write(file, "");
    }
    symlink("../outside", repo.root.join("folder-link")).unwrap();
    symlink("../outside/file", repo.root.join("file-link")).unwrap();
    for (path, user) in [(".", RUNNER), ("../temp", RUNNER), ("someone-elses", 7)] {
        lchown(repo.root.join(path), Some(user), Some(user)).unwrap();
    }
    let owners = |paths: &[&str]| paths.iter().map(|path| owner(&repo.root.join(path))).collect::<Vec<_>>();
    let mut step = repo.bench(&[]);
    step.env("INPUT_COMMAND", "typo").env("GITHUB_WORKSPACE", &repo.root).env("RUNNER_TEMP", repo.beside("temp"));

    step.exits(2);
    assert_eq!(owners(&["written/deep"]), [0], "outside the container nothing changes");
    step.env("BENCH_ACTION_CONTAINER", "1").exits(2);
    assert_eq!(owners(&["written", "written/deep", ".git/HEAD", "file-link", "../temp/written"]), [RUNNER; 5]);
    assert_eq!(owners(&["someone-elses", "../outside", "../outside/file"]), [7, 0, 0]);
}

#[test]
fn the_post_step_needs_no_input_and_never_repeats_the_steps_arguments() {
    let repo = Repo::with(&[("benchmarks/a.yaml", "run: touch ran")]);
    let post = repo.beside("bench-action-post");
    symlink(BINARY, &post).unwrap();
    let post = || {
        let mut post = repo.program(&post);
        post.env("GITHUB_ACTIONS", "true");
        post
    };
    post().exits(0).says("Nothing of this job was left");
    post().args(["run", "--all"]).exits(0).says("Nothing of this job was left");
    assert!(!repo.root.join("ran").exists());
    assert_eq!(post().env("INPUT_WORKING-DIRECTORY", "typo").exits(0).log(), "");
}

#[test]
#[ignore = "needs docker"]
fn a_lock_is_the_hosts_and_is_freed_when_the_action_is_killed() {
    rig::require("docker");
    let (image, name) = (Image::shared(), rig::unique());
    let job = Job::new(
        &image,
        &[],
        &[("benchmarks/a.yaml", &format!("lock: '{name}'\ncompare: none\nrun: hostname > a.started; sleep 300"))],
    );
    let mut client = job.step(&[("command", "run")]).stdout(Stdio::null()).spawn().unwrap();
    let own = job.wait_for("a");
    let path = format!("/tmp/bench-action.{name}.lock");
    let file = std::fs::File::open(&path).unwrap();
    assert!(file.try_lock().is_err());
    docker(&["kill", &own]);
    client.wait().unwrap();
    wait_until("the lock is free", || file.try_lock().is_ok());
    job.post_step(&[("command", "run")]).exits(0);
    std::fs::remove_file(path).unwrap();
}
