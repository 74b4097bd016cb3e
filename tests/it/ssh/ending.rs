//! Nothing is left running, however the connection ends.

use std::process::{Child, Stdio};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use super::{
    FarSide,
    relay::{BACK, Fault, THERE},
};
use crate::support::{
    Exits, Repo,
    rig::{self, BUSYBOX_IMAGE},
    wait_until,
};

const WAITING: &str = "run: setsid sleep 600 & touch ~/started; sleep 600\nteardown: touch ~/torn-down";

pub fn started(far: &FarSide, repo: &Repo) -> Child {
    let _ = std::fs::remove_file(far.path("started"));
    let mut client = far.bench(repo, &["run"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the benchmark starts", || {
        assert_eq!(client.try_wait().unwrap(), None, "{:#}", repo.result("a"));
        far.path("started").exists()
    });
    client
}

fn signal(client: &Child, signal: Signal) {
    kill(Pid::from_raw(client.id() as i32), signal).unwrap();
}

/// Returns the client's exit code and the result's status, once the far side runs nothing.
fn end(far: &FarSide, repo: &Repo, mut client: Child) -> (Option<i32>, String) {
    let code = client.wait().unwrap().code();
    wait_until("the far side is idle", || far.processes().is_empty());
    (code, repo.result("a")["status"].as_str().unwrap().to_owned())
}

#[test]
#[ignore = "needs sshd, root"]
fn a_signal_or_a_kill_at_either_end_ends_the_job() {
    let far = FarSide::start();
    let repo = far.repo("", WAITING);
    type Act = fn(&FarSide, &Child);
    let cases: [(Act, _, _); 4] = [
        (|_, client| signal(client, Signal::SIGINT), Some(1), "cancelled"),
        (|_, client| signal(client, Signal::SIGKILL), None, "cancelled"),
        (|far, _| far.kill("internal ssh-agent"), Some(3), "failed"),
        (|far, _| far.kill("internal ssh-job"), Some(3), "failed"),
    ];
    for (index, (act, code, status)) in cases.into_iter().enumerate() {
        let client = started(&far, &repo);
        act(&far, &client);
        assert_eq!(end(&far, &repo, client), (code, status.to_owned()), "{index}");
        assert_eq!(std::fs::remove_file(far.path("torn-down")).is_ok(), index < 3, "{index}");
    }
}

#[test]
#[ignore = "needs sshd, root, docker"]
fn silence_ends_the_job_and_its_container() {
    rig::require("docker");
    let far = FarSide::start();
    let mounts = format!("['{}:/out']", far.path("").display());
    let repo = far.repo("", &format!("container: {{image: '{BUSYBOX_IMAGE}', mounts: {mounts}}}\nrun: hostname > /out/id; touch /out/started; sleep 600"));
    let client = started(&far, &repo);
    far.network().is_silent = true;
    assert_eq!(end(&far, &repo, client), (Some(3), "failed".to_owned()));
    assert!(repo.result("a")["problems"][0].as_str().unwrap().contains("lost root@127.0.0.1"));
    repo.program("docker").args(["container", "inspect", far.read("id").trim()]).exits(1);
}

#[test]
#[ignore = "needs sshd, root"]
fn silence_while_the_program_is_sent_leaves_nothing() {
    let far = FarSide::start();
    let repo = far.repo("", WAITING);
    far.network().fault = Some((THERE, 1 << 20, Fault::Silence));
    let client = far.bench(&repo, &["run"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    assert_eq!((end(&far, &repo, client), far.cached("programs")), ((Some(3), "failed".to_owned()), 0));
}

#[test]
#[ignore = "needs sshd, root"]
fn a_finished_measurement_outlives_a_connection_that_drops_while_it_is_fetched() {
    let far = FarSide::start();
    let repo = far.repo("", "run: echo >> ~/runs; head -c 3000000 /dev/urandom > $BENCH_OUTPUT/large");
    far.network().fault = Some((BACK, 1 << 20, Fault::Cut));
    far.bench(&repo, &["run"]).exits(0).says("Connecting again");
    assert_eq!(
        (far.read("runs").len(), repo.root.join("bench-results/a/output/large").metadata().unwrap().len()),
        (1, 3_000_000)
    );

    let carried = far.network().carried[BACK];
    far.network().fault = Some((BACK, carried + (1 << 20), Fault::Silence));
    far.bench(&repo, &["run"]).exits(3).says("`run --resume` fetches its results");
    far.network().is_silent = false;
    far.bench(&repo, &["run", "--resume"]).exits(0);
    assert_eq!(far.read("runs").len(), 2);
}

#[test]
#[ignore = "needs sshd, root"]
fn a_sweep_goes_on_from_what_the_far_side_has() {
    let far = FarSide::start();
    let repo = far.repo(
        "",
        "cases: {n: [1, 2]}\nrun: printf {{ n }} >> ~/runs; [ $(cat ~/runs) != 12 ] || { touch ~/started; sleep 600; }",
    );
    let client = started(&far, &repo);
    signal(&client, Signal::SIGKILL);
    end(&far, &repo, client);
    far.bench(&repo, &["run", "--resume"]).exits(0);
    assert_eq!(far.read("runs"), "122");
}
