//! Services: waited for, watched and always stopped.

use std::net::{TcpListener, TcpStream};

use nix::sys::signal::Signal;
use serde_json::json;

use crate::{
    containers::containers_of,
    running::{metric, one},
    support::{
        Exits,
        process::{Background, alive},
        rig::{self, DEBIAN_IMAGE},
    },
};

#[test]
#[ignore = "needs docker"]
fn a_server_in_a_container_is_measured_by_wrk_in_three_cases() {
    rig::require("docker");
    for network in ["", "network: bridge"] {
        let port = rig::free_port();
        let repo = one(&format!(
            "service:\n  container: {{image: '{DEBIAN_IMAGE}', {network}}}\n  run: echo started; exec python3 -m http.server {port} {} 2>/dev/null\n  ready: {{http: 'http://127.0.0.1:{port}/'}}\n\
             container: {DEBIAN_IMAGE}\ncases: {{clients: [1, 2, 3]}}\nrun: wrk -t1 -c{{{{ clients }}}} -d1s --timeout 30s http://127.0.0.1:{port}/benchmarks/a.yaml\nresults: wrk",
            if network.is_empty() { "-b 127.0.0.1" } else { "" }
        ));
        repo.bench(&["run"]).exits(0);
        let result = repo.result("a");
        let throughputs = result["metrics"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|metric| metric["unit"] == "req/s" && metric["value"].as_f64() > Some(0.0));
        assert_eq!(throughputs.map(|metric| &metric["case"]["clients"]).collect::<Vec<_>>(), [1, 2, 3]);
        assert_eq!(
            (&metric(&result, "time-to-ready")["gate"], repo.read("bench-results/a/service.log")),
            (&json!(false), "started\n".into())
        );
        assert!(containers_of(&repo).is_empty() && TcpStream::connect(("127.0.0.1", port)).is_err());
    }
}

#[test]
fn services_start_in_order_and_serve_the_warmup_and_every_case() {
    let repo = one(r#"
env: {CLIENTS: "{{ clients }}"}
cases: {clients: [1, 8]}
warmup: 1
service:
  - name: db
    run: sleep 0.3; echo db $$ >> trace; echo $$ >> pids; echo "listening (on 5432)"; sleep 600
    ready: {log: "listening (on"}
  - name: api
    run: echo $$ >> pids; sleep 0.3; echo api >> trace; sleep 600
    ready: {run: grep -q api trace}
run: echo case $CLIENTS >> trace
"#);
    repo.bench(&["run"]).exits(0);
    let trace = repo.read("trace");
    assert!(trace.starts_with("db ") && trace.ends_with("\napi\ncase 1\ncase 8\ncase 1\ncase 8\n"), "{trace}");
    assert!(metric(&repo.result("a"), "api/time-to-ready")["value"].as_f64().unwrap() >= 0.3);
    assert!(alive(&repo.read("pids")) == 0 && repo.read("bench-results/a/service-db.log").contains("listening"));
}

#[test]
fn a_service_that_exits_stops_the_run_at_once_and_shows_its_log() {
    let while_waited_for = "service: {run: 'echo out of memory; exit 7', ready: {log: never}}\nrun: touch ran";
    let during_the_run = "service: {run: 'echo up; until test -e ran; do sleep 0.1; done; echo out of memory; exit 7', ready: {log: up}}\nrun: touch ran; sleep 3000";
    for (benchmark, ran) in [(while_waited_for, false), (during_the_run, true)] {
        let repo = one(benchmark);
        repo.bench(&["run"]).exits(1).says("the service exited with code 7");
        let result = repo.result("a");
        assert!(result["status"] == "failed" && result["log_tail"].as_str().unwrap().ends_with("out of memory"));
        assert_eq!(repo.root.join("ran").exists(), ran);
    }
}

#[test]
fn a_port_that_answers_already_is_someone_elses() {
    let stranger = TcpListener::bind("127.0.0.1:0").unwrap();
    let repo = one(&format!(
        "service: {{run: touch started, ready: {{tcp: {}}}}}\nrun: 'true'",
        stranger.local_addr().unwrap().port()
    ));
    repo.bench(&["run"]).exits(1).says("another server would be measured");
    assert!(!repo.root.join("started").exists());
}

#[test]
fn a_service_that_is_never_ready_times_out_and_is_stopped() {
    let repo = one(
        "service: {run: 'echo $$ > pid; echo loading; sleep 600', ready: {http: 'http://127.0.0.1:1/health', timeout: 2s}}\nrun: 'true'",
    );
    repo.bench(&["run"]).exits(1).says("not ready within 2s: http://127.0.0.1:1/health gave");
    assert_eq!(
        (&repo.result("a")["status"], &repo.result("a")["log_tail"], alive(&repo.read("pid"))),
        (&json!("timed-out"), &json!("loading"), 0)
    );
}

#[test]
fn a_ready_script_that_never_succeeds_has_its_last_words_shown() {
    let repo =
        one("service: {run: sleep 600, ready: {run: 'echo first; echo no model; exit 4', timeout: 3s}}\nrun: 'true'");
    repo.bench(&["run"]).exits(1).says("`ready.run` exited with code 4 (no model)");
}

#[test]
fn what_could_only_go_wrong_on_the_machine_is_a_mistake_in_the_file() {
    for (service, words) in [
        ("run: x, ready: {log: ''}", "would hold at once"),
        ("run: x, ready: {tcp: 80, run: ' '}", "would hold at once"),
        ("run: x, ready: {tcp: 'tcp://127.0.0.1:80'}", "is not a port"),
        ("run: x, ready: {tcp: 0}", "is not a port"),
        ("container: '', ready: {tcp: 80}", "image is empty"),
        ("container: {image: x, caches: ~/.cache}, ready: {tcp: 80}", "is not a full path"),
    ] {
        one(&format!("service: {{{service}}}\nrun: x")).bench(&["check"]).exits(2).says(words);
    }
}

#[test]
fn a_signal_stops_a_service_that_is_being_waited_for() {
    let repo = one("service: {run: 'echo $$ > pid; sleep 600', ready: {log: never}}\nrun: 'true'");
    Background::until(&mut repo.bench(&["run"]), &repo, "pid").end_with(Signal::SIGTERM);
    assert_eq!((&repo.result("a")["status"], alive(&repo.read("pid"))), (&json!("cancelled"), 0));
}

#[test]
fn in_pairs_a_service_restarts_for_each_measurement() {
    let repo = one(
        "compare: paired\nservice: {run: 'echo $BENCH_SIDE >> $HOME/starts; echo up; sleep 600', ready: {log: up}}\nrun: echo '{\"n\":1}'\nresults: json\nmetrics: {n: {better: lower, gate: true}}",
    );
    repo.bench(&["run", "--all", "--base", "main"]).exits(0);
    let (starts, runs) = (repo.read("../starts"), repo.result("a")["runs"].as_u64().unwrap() as usize);
    assert_eq!([starts.matches("base").count(), starts.matches("head").count()], [runs / 2; 2]);
    assert!(runs >= 12);
}
