//! What happens when the machine itself lets a run down.

use std::{
    io,
    net::Shutdown,
    os::unix::net::{UnixListener, UnixStream},
    path::Path,
    process::Stdio,
    sync::{Arc, Mutex},
    thread,
};

use crate::{
    containers::containers_of,
    running::one,
    support::{
        BINARY, Exits, Ran, Repo,
        process::alive,
        rig::{self, BUSYBOX_IMAGE},
        wait_until,
    },
};

#[test]
#[ignore = "needs act"]
fn a_full_disk_fails_the_benchmark_with_its_cause_and_keeps_every_result() {
    // The rig that gives act its namespace can also mount a small disk in one.
    rig::require("act");
    let repo = Repo::with(&[
        ("benchmarks/a.yaml", "run: sleep 600 & echo $! > pid; head -c 2000000 < <(yes)"),
        ("benchmarks/b.yaml", "run: 'true'"),
    ]);
    let script = r#"mkdir small; mount -t tmpfs -o size=1m tmpfs small; "$0" run --output-dir small 2> log; code=$?; cp -r small bench-results; exit $code"#;
    repo.program("unshare")
        .args(["--map-root-user", "--mount", "bash", "-c", script, BINARY])
        .exits(1)
        .says("No space left on device");
    let failed = repo.result("a");
    assert!(
        failed["status"] == "failed" && failed["problems"][0].as_str().unwrap().contains("No space left"),
        "{failed}"
    );
    assert_eq!((&repo.result("b")["status"], alive(&repo.read("pid"))), (&"passed".into(), 0));
}

#[test]
#[ignore = "needs act"]
fn a_disk_that_a_script_fills_with_its_own_file_is_named_and_is_no_cancellation() {
    rig::require("act");
    let repo = one("run: cat /dev/zero 2>&- > big");
    let script = r#"mkdir ../small; mount -t tmpfs -o size=2m tmpfs ../small; cp -r . ../small; cd ../small
        "$0" run; code=$?; cp -r bench-results ../repo; exit $code"#;
    repo.program("unshare").args(["--map-root-user", "--mount", "bash", "-c", script, BINARY]).exits(1);
    assert_eq!(repo.result("a")["status"], "failed");
    assert!(repo.read("bench-results/summary.md").contains("is full"));
}

#[cfg(target_os = "linux")]
#[test]
fn data_that_cannot_be_printed_is_an_error_and_a_reader_who_leaves_is_none() {
    let repo = one("run: 'true'");
    for command in [&["schema"][..], &["plan", "--json"], &["run"]] {
        let full = std::fs::File::create("/dev/full").unwrap();
        repo.bench(command).stdout(full).exits(2).says("cannot write to standard output: No space left");
        repo.bench(command).stdout(io::pipe().unwrap().1).exits(0);
    }
}

#[test]
fn in_a_workflow_data_stays_as_it_is_and_cannot_command_the_runner() {
    let repo = Repo::with(&[("out.json", r###"[{"name": "##[error]x", "value": 1, "unit": "ms"}]"###)]);
    let ran = repo.step("schedule", &serde_json::json!({}), &["parse", "out.json"]).exits(0);
    let token = ran.stderr.lines().find_map(|line| line.strip_prefix("::stop-commands::")).unwrap();
    assert!(ran.stderr.ends_with(&format!("::{token}::\n")) && ran.json()["metrics"][0]["name"] == "##[error]x");
}

/// Passes connections on to the real engine, and returns them so that they can be cut.
fn relay_to_engine(socket: &Path) -> Arc<Mutex<Vec<UnixStream>>> {
    let (listener, connections) = (UnixListener::bind(socket).unwrap(), Arc::new(Mutex::new(Vec::new())));
    let open = connections.clone();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let engine = UnixStream::connect("/var/run/docker.sock").unwrap();
            for (from, to) in [(&client, &engine), (&engine, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                thread::spawn(move || io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Write)));
            }
            open.lock().unwrap().push(client);
        }
    });
    connections
}

#[test]
#[ignore = "needs docker"]
fn an_engine_that_goes_away_fails_the_benchmark_and_cancel_finishes_the_clean_up() {
    rig::require("docker");
    let repo = one(&format!("container: {BUSYBOX_IMAGE}\nrun: echo so far; touch started; sleep 600"));
    repo.write("benchmarks/b.yaml", "run: 'true'");
    let socket = repo.beside("engine.sock");
    let connections = relay_to_engine(&socket);
    let mut run = repo.bench(&["run"]);
    let running = run
        .env("DOCKER_HOST", format!("unix://{}", socket.display()))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until("its output arrives", || {
        std::fs::read(repo.root.join("bench-results/a/run.log")).is_ok_and(|log| !log.is_empty())
    });
    std::fs::remove_file(socket).unwrap();
    connections.lock().unwrap().iter().for_each(|connection| _ = connection.shutdown(Shutdown::Both));

    let ran = Ran::from(running.wait_with_output().unwrap());
    let left = containers_of(&repo).len();
    repo.bench(&["cancel"]).exits(0);
    assert_eq!((ran.code, left, containers_of(&repo).len()), (Some(1), 1, 0));
    ran.says("went away").says("`bench-action cancel`");
    assert_eq!(
        [&repo.result("a")["status"], &repo.result("a")["log_tail"], &repo.result("b")["status"]],
        ["failed", "so far", "passed"]
    );
}
