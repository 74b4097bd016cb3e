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
