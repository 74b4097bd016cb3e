//! Several jobs on one machine.

use std::net::TcpListener;

use nix::sys::signal::Signal;

use crate::{
    running::one,
    support::{Exits, process::Background, rig, wait_until},
};

#[test]
fn each_service_has_a_port_of_its_own() {
    let service = |name| {
        format!(
            "  - {{name: {name}, run: 'python3 -m http.server -b 127.0.0.1 $BENCH_PORT', ready: {{tcp: $BENCH_PORT}}}}\n"
        )
    };
    let repo = one(&format!(
        "service:\n{}{}run: echo $BENCH_PORT_MY_DB $BENCH_PORT_API $BENCH_PORT > ports",
        service("my-db"),
        service("api")
    ));
    repo.bench(&["run"]).exits(0);
    let ports = Vec::from_iter(repo.read("ports").split_whitespace().map(|port| port.parse::<u16>().unwrap()));
    assert!(ports[0] != ports[1] && ports[1] == ports[2], "{ports:?}");
}

/// A neighbour takes the port while the service is loading.
fn a_neighbour_is_not_measured(keys: &str) {
    let port = rig::free_port();
    let repo =
        one(&format!("service: {{{keys} run: 'echo > loading; sleep 600', ready: {{tcp: {port}}}}}\nrun: touch ran"));
    let mut run = Background::until(&mut repo.bench(&["run"]), &repo, "loading");
    let _neighbour = TcpListener::bind(("127.0.0.1", port)).unwrap();
    assert_eq!((run.wait(), repo.root.join("ran").exists()), (Some(1), false));
    assert!(repo.result("a")["problems"][0].as_str().unwrap().contains("another program than the service"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_neighbour_who_answers_for_a_service_on_the_host_is_not_measured() {
    a_neighbour_is_not_measured("");
}

#[test]
#[ignore = "needs docker"]
fn a_neighbour_who_answers_for_a_service_in_a_container_is_not_measured() {
    rig::require("docker");
    a_neighbour_is_not_measured(&format!("container: {},", rig::BUSYBOX_IMAGE));
}

#[test]
fn a_lock_is_waited_for_and_freed_when_its_holder_is_killed() {
    let name = format!("test-{}", rig::unique());
    let holder = one(&format!("name: first\nlock: {name}\nrun: echo $$ > pid; sleep 600"));
    let mut holding = Background::until(&mut holder.bench(&["run"]), &holder, "pid");
    let waiter =
        one(&format!("lock: {name}\nrun: '! grep -s ^State:.[RS] /proc/{}/status'", holder.read("pid").trim()));
    let log = std::fs::File::create(waiter.beside("log")).unwrap();
    let mut waiting = waiter.bench(&["run"]).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
    wait_until("it says whom it waits for", || waiter.read("../log").contains("Waiting for first (process"));
    holding.end_with(Signal::SIGKILL);
    assert_eq!(waiting.wait().unwrap().code(), Some(0));
    std::fs::remove_file(format!("/tmp/bench-action.{name}.lock")).unwrap();
}

#[test]
fn a_service_gets_its_stop_timeout_unless_the_job_is_cancelled() {
    let slow_to_stop = |seconds, run| {
        let script =
            format!("trap \"sleep {seconds}; touch saved; exit\" TERM; echo up; while sleep 0.1 || :; do :; done");
        one(&format!(
            "service: {{run: '{script}', ready: {{log: up}}, stop-timeout: 20m}}\nteardown: touch torn-down\nrun: {run}"
        ))
    };
    let repo = slow_to_stop(3, "'true'");
    repo.bench(&["run"]).exits(0);
    assert!(repo.root.join("saved").exists());

    let repo = slow_to_stop(600, "echo > started; sleep 600");
    Background::until(&mut repo.bench(&["run"]), &repo, "started").end_with(Signal::SIGTERM);
    assert_eq!(repo.result("a")["problems"][0], "the run was cancelled");
}
