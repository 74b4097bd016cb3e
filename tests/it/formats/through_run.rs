//! `results:` in a benchmark file, with real tools and with fixtures.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    process::Stdio,
    thread,
};

use serde_json::Value;

use super::fixture;
use crate::support::{Exits, Repo, rig};

/// Runs one benchmark, checks the exit code, and returns its `result.json`.
#[track_caller]
fn run(benchmark: &str, fixtures: &[&str], code: i32) -> Value {
    let repo = Repo::with(&[("benchmarks/tool.yaml", &format!("compare: none\nwarmup: 0\nrepeat: 1\n{benchmark}\n"))]);
    fixtures.iter().for_each(|path| repo.write(path, fixture(path)));
    repo.bench(&["run", "benchmarks/tool.yaml"]).exits(code);
    repo.result("tool")
}

#[track_caller]
fn metric<'a>(result: &'a Value, name: &str) -> &'a Value {
    let found = result["metrics"].as_array().unwrap().iter().find(|metric| metric["name"] == name);
    found.unwrap_or_else(|| panic!("no `{name}` in {result:#}"))
}

#[track_caller]
fn assert_gates(result: &Value, name: &str, unit: &str, better: &str, at_least: f64) {
    let metric = metric(result, name);
    assert_eq!(result["status"], "passed");
    assert!(metric["unit"] == unit && metric["better"] == better && metric["gate"] == true, "{metric}");
    assert!(metric["value"].as_f64().unwrap() >= at_least, "{metric}");
}

#[track_caller]
fn assert_invalid(result: &Value, problem: &str) {
    assert_eq!((&result["status"], result.get("verdict")), (&"invalid".into(), None), "{result:#}");
    assert!(result["problems"].to_string().contains(problem), "{result:#}");
}

#[test]
#[ignore = "needs tools"]
fn hyperfine_is_read_from_its_text_and_from_its_export() {
    rig::require("tools");
    let command = "run: hyperfine --runs 2 --export-json times.json 'sleep 0.02'";
    for results in ["auto", "{file: times.json}"] {
        assert_gates(&run(&format!("{command}\nresults: {results}"), &[], 0), "sleep 0.02", "s", "lower", 0.002);
    }
    let failing = "run: hyperfine -N --runs 2 --ignore-failure --export-json t.json false\nresults: {file: t.json}";
    assert_invalid(&run(failing, &[], 1), "all runs of `false` failed");
}

#[test]
#[ignore = "needs tools"]
fn fio_is_read_from_its_text_and_from_its_json() {
    rig::require("tools");
    for format in ["normal", "json"] {
        let command = format!("fio --name=scan --rw=read --bs=4k --size=1m --numjobs=2 --output-format={format}");
        let result = run(&format!("run: {command}\nresults: auto"), &[], 0);
        assert_gates(&result, "scan:read-bandwidth", "B/s", "higher", 4096.0);
        let value = |name| metric(&result, name)["value"].as_f64().unwrap();
        let block = value("scan:read-bandwidth") / value("scan:read-iops");
        assert!((block / 4096.0 - 1.0).abs() < 0.05, "{format} gives blocks of {block} bytes");
    }
}

/// Serves `status` to every request, for as long as the tests run.
fn serve(status: u16) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            for _ in BufReader::new(&stream).lines().map_while(Result::ok).filter(String::is_empty) {
                let _ = (&stream).write_all(format!("HTTP/1.1 {status} -\r\nContent-Length: 2\r\n\r\nok").as_bytes());
            }
        }
    });
    url
}

#[test]
#[ignore = "needs tools"]
fn wrk_is_valid_only_if_its_requests_succeed() {
    rig::require("tools");
    let benchmark = |status| format!("run: wrk -t1 -c1 -d2s --timeout 10s --latency {}\nresults: auto", serve(status));
    let result = run(&benchmark(200), &[], 0);
    assert_gates(&result, "request-throughput", "req/s", "higher", 0.1);
    assert_eq!(metric(&result, "p99-latency")["unit"], "s");
    assert_invalid(&run(&benchmark(503), &[], 1), "all requests failed");
}

#[test]
#[ignore = "needs tools"]
fn iperf3_is_read_over_tcp_and_udp() {
    rig::require("tools");
    for (flags, own_metric) in
        [("--json", "retransmits"), ("", "retransmits"), ("--udp --json", "jitter"), ("--udp", "jitter")]
    {
        let (repo, port) = (Repo::new(), rig::free_port().to_string());
        let mut server = repo.program("iperf3");
        server.args([
            "--server",
            "--one-off",
            "--idle-timeout=120",
            "--forceflush",
            "--bind=127.0.0.1",
            "--port",
            &port,
        ]);
        let mut server = server.stdout(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(server.stdout.take().unwrap()).lines();
        assert!(log.any(|line| line.unwrap().contains("listening")));
        let result = run(&format!("run: iperf3 -c 127.0.0.1 -p {port} -t 1 -b 10M {flags}\nresults: auto"), &[], 0);
        server.wait().unwrap();
        assert_gates(&result, "throughput", "bit/s", "higher", 1000.0);
        assert_eq!(metric(&result, own_metric)["better"], "lower");
    }
}

#[test]
fn a_list_of_readings_gathers_standard_output_and_files() {
    let benchmark = r"
run: |
  cat dart/report.txt
  echo 'loaded in 1.5 s'
  mkdir -p out/run-7 && cp magpie/report.json out/run-7/
  printf 'size,time (ms)\n64,2\n' > sizes.csv
results:
  - dart
  - pattern: 'loaded in (?<load>.+)'
  - {file: out/run-*/report.json, prefix: cold/}
  - file: out/*/report.json
    pick: {done: /throughput/completed_requests, tail: {pointer: /latency/ttft/p99_ms, unit: ms}}
  - {file: sizes.csv, name-columns: size}";
    let result = run(benchmark, &["dart/report.txt", "magpie/report.json"], 0);
    let expected = [
        ("Parse", 12.5e-6),
        ("load", 1.5),
        ("cold/output-throughput", 640.0),
        ("done", 80.0),
        ("tail", 0.4),
        ("64:time", 0.002),
    ];
    for (name, value) in expected {
        assert_eq!(metric(&result, name)["value"], value, "{name}");
    }
}

#[test]
fn metrics_can_set_a_direction_and_a_unit() {
    let benchmark = "run: cat json/flat.json\nresults: json\nmetrics: {rows: {better: higher, unit: ms}}";
    let result = run(benchmark, &["json/flat.json"], 0);
    assert_gates(&result, "rows", "s", "higher", 1.2);
    assert_eq!(metric(&result, "rows")["value"], 1.2);
}

#[test]
fn a_broken_run_is_invalid_and_fails_the_check_although_the_tool_exits_with_0() {
    let with =
        |settings: &str, code| run(&format!("run: cat vllm/failed.json\n{settings}"), &["vllm/failed.json"], code);
    assert_invalid(&with("results: vllm", 1), "88 of 100 requests failed");
    assert_eq!(with("results: {max-errors: 90%}", 0)["status"], "passed");
    assert_invalid(&with("results: {max-errors: 90%}\nmetrics: {p99-ttft: {max: 1s}}", 1), "p99-ttft");
    assert_invalid(&with("results: wrk", 1), "found no `wrk` result");
}

#[test]
fn a_nan_is_invalid_once_metrics_make_it_gate() {
    let benchmark = "run: sed s/140.25/NaN/ vllm/saved.json\nresults: vllm\nmetrics: {p99-ttft: {threshold: 10%}}";
    assert_invalid(&run(benchmark, &["vllm/saved.json"], 1), "p99-ttft");
}

#[test]
fn existing_output_is_taken_as_the_measurement() {
    let repo = Repo::with(&[("good.txt", &fixture("wrk/latency.txt")), ("bad.txt", &fixture("wrk/failed.txt"))]);
    repo.bench(&["run", "--from", "good.txt", "--name", "good"]).exits(0);
    assert_gates(&repo.result("good"), "request-throughput", "req/s", "higher", 16405.59);
    repo.bench(&["run", "--from", "bad.txt", "--name", "bad", "--format", "wrk2"]).exits(1);
    assert_invalid(&repo.result("bad"), "all requests failed");
}

#[test]
fn failures_that_only_standard_error_shows_make_the_run_invalid() {
    let benchmark = "run: |\n  echo '100%|##| 90/90 [00:32<00:00]' >&2\n  until grep -q 90/90 $BENCH_OUTPUT/../run.log; do sleep 0.01; done\n  cat sglang/printed.txt\nresults: sglang";
    assert_invalid(&run(benchmark, &["sglang/printed.txt"], 1), "26 of 90 requests failed");
}

#[test]
fn the_files_of_one_glob_share_the_limit_on_metrics() {
    let benchmark =
        "run: for f in a b; do seq -f $f'%g(RunTime):'' 2' 25001 >$f.log; done\nresults: {format: dart, file: '*.log'}";
    assert_invalid(&run(benchmark, &[], 1), "limit of 50,000 metrics");
}
