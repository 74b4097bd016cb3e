//! The lifecycle, on the host.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{
    Exits, Repo,
    clock::{self, Timeline},
    process::{Background, alive},
    wait_until,
};

/// Leaves processes that ignore signals, leave the session, and drop their environment too.
const STUBBORN: &str = r#"
teardown: touch torn-down
run: |
  trap '' TERM INT
  sleep 600 & echo $! >> pids-$BENCH_ID
  set -m
  (sleep 600 & echo $! >> pids-$BENCH_ID)
  if command -v setsid; then (setsid env -i sleep 600 & echo $! >> pids-$BENCH_ID); fi
  echo $$ | tee -a pids-$BENCH_ID > started-$BENCH_ID
  wait
"#;

pub fn one(benchmark: &str) -> Repo {
    Repo::with(&[("benchmarks/a.yaml", benchmark)])
}

pub fn metric<'a>(result: &'a Value, name: &str) -> &'a Value {
    result["metrics"]
        .as_array()
        .unwrap()
        .iter()
        .find(|metric| metric["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {result:#}"))
}

#[test]
fn one_line_is_a_benchmark_that_measures_time() {
    let repo = one("run: head -c 1000000 /dev/urandom | cksum");
    repo.bench(&["run"]).exits(0).says("time").says("passed");
    let result = repo.result("a");
    assert_eq!(
        ["version", "status", "verdict", "runs", "commit", "branch", "dirty", "executor"]
            .map(|key| result[key].clone()),
        [
            json!(1),
            json!("passed"),
            Value::Null,
            json!(1),
            json!(repo.head()),
            json!("main"),
            json!(false),
            json!("host")
        ]
    );
    assert!(metric(&result, "time")["value"].as_f64().unwrap() > 0.0);
    assert_eq!(
        ["time", "cpu-time", "peak-memory"].map(|name| metric(&result, name)["gate"].clone()),
        [true, false, false]
    );
    assert!(repo.read("bench-results/summary.md").contains("time"));
}

#[test]
fn the_time_is_that_of_the_whole_script_and_of_neither_setup_nor_teardown() {
    let repo = one(&clock::timed("head -c 20000000 /dev/urandom | cksum"));
    repo.bench(&["run"]).exits(0);
    let seconds = metric(&repo.result("a"), "time")["value"].as_f64().unwrap();
    let bounds = Timeline::of(&repo).bounds("head-starts");
    assert!(bounds.contains(&seconds), "{seconds} is not in {bounds:?}");
}

#[test]
fn peak_memory_is_the_scripts_and_not_ours() {
    let repo = Repo::with(&[
        ("benchmarks/small.yaml", "run: 'true'"),
        ("benchmarks/large.yaml", "run: dd if=/dev/zero of=/dev/null bs=100000000 count=1"),
    ]);
    repo.bench(&["run"]).exits(0);
    let peak = |id| metric(&repo.result(id), "peak-memory")["value"].as_f64().unwrap();
    assert!(peak("small") < 15e6 && (100e6..130e6).contains(&peak("large")), "{} and {}", peak("small"), peak("large"));
}

#[test]
fn scripts_run_in_order_and_only_the_kept_runs_count() {
    let repo = one(r#"
workdir: sub
files: {conf/n.txt: "{{ 6 * 7 }}", kept.txt: replaced}
setup: echo setup $(cat conf/n.txt kept.txt) $(ls -A "$BENCH_OUTPUT") >> trace
run: |
  echo run >> trace
  echo "{\"lines\": $(wc -l < trace)}"
teardown: echo teardown >> trace; echo out > "$BENCH_OUTPUT/o"
results: json
warmup: 2
repeat: 3
artifacts: [trace]
info: {precision: fp8, py: 3.10}
"#);
    repo.write("sub/kept.txt", "the user's");
    repo.bench(&["run"]).exits(0);
    assert_eq!(repo.read("bench-results/a/artifacts/trace"), "setup 42replaced\nrun\nrun\nrun\nrun\nrun\nteardown\n");
    let result = repo.result("a");
    assert_eq!(
        (&metric(&result, "lines")["samples"], &metric(&result, "lines")["value"], &result["runs"]),
        (&json!([4.0, 5.0, 6.0]), &json!(5.0), &json!(3))
    );
    assert_eq!(result["info"], json!({"precision": "fp8", "py": "3.10"}));
    assert_eq!(
        (repo.read("bench-results/a/output/o"), repo.read("sub/kept.txt")),
        ("out\n".into(), "the user's".into())
    );
}

#[test]
fn one_failure_stops_neither_its_teardown_nor_the_rest() {
    let repo = Repo::with(&[
        ("benchmarks/a.yaml", "run: echo why >&2; false | cat; echo unreached\nteardown: touch torn-down"),
        ("benchmarks/b.yaml", "run: 'true'"),
    ]);
    repo.bench(&["run"]).exits(1).never_says("unreached");
    let failed = repo.result("a");
    assert_eq!(
        [&failed["status"], &failed["problems"][0], &failed["log_tail"], &repo.result("b")["status"]],
        ["failed", "`run` exited with code 1", "why", "passed"]
    );
    assert!(repo.root.join("torn-down").exists());
    repo.bench(&["run", "--fail-on", "never"]).exits(0);
}

#[test]
fn a_results_file_from_before_is_never_read() {
    for file in ["out.json", "'*.json'"] {
        let repo = one(&format!("run: 'true'\nresults: {{format: json, file: {file}}}"));
        repo.write("out.json", r#"{"time": 1}"#);
        repo.bench(&["run"]).exits(1).says("one from before the run does not count");
        assert_eq!(
            (&repo.result("a")["status"], repo.read("out.json")),
            (&json!("invalid"), r#"{"time": 1}"#.to_owned())
        );
    }
    let only_once = one(
        "run: test -e done || echo '{\"n\":1}' > $BENCH_OUTPUT/r.json; touch done\nresults: {file: '*.json'}\nrepeat: 2",
    );
    only_once.bench(&["run"]).exits(1);
    let appending =
        one("run: echo n,$RANDOM | tr , '\\n' >> out.csv\nresults: {format: csv, file: out.csv}\nrepeat: 2");
    appending.bench(&["run"]).exits(0);
    assert_eq!(appending.read("out.csv").lines().count(), 2);
}

#[test]
fn a_benchmarks_output_cannot_command_the_runner() {
    let repo = one(
        "name: '##[error]name'\ncompare: none\nrun: |\n  printf '::error::x\\n  ::add-mask::y\\nz ##[error]z'; false",
    );
    let log = repo.step("schedule", &json!({}), &["run"]).exits(1).says("::add-mask::y").log();
    let mut resume = None;
    for line in log.lines() {
        match (&resume, line.strip_prefix("::stop-commands::")) {
            (Some(token), _) if line == token => resume = None,
            (Some(_), _) => {}
            (None, Some(token)) => resume = Some(format!("::{token}::")),
            (None, None) => {
                assert!(!line.trim_start().starts_with("::") && !line.contains("##["), "{line:?} is live in:\n{log}")
            }
        }
    }
    assert_eq!(resume, None);
}

#[test]
fn a_timeout_ends_the_whole_tree() {
    // On a busy machine the limit can pass before the tree has grown, which proves nothing. Then it is doubled.
    let repo = [1, 2, 4, 8, 16, 32].into_iter().find_map(|seconds| {
        let repo = one(&format!("timeout: {seconds}s{STUBBORN}"));
        repo.bench(&["run"]).exits(1).says(&format!("did not end within {seconds}s"));
        ["started-a", "torn-down"].iter().all(|file| repo.root.join(file).exists()).then_some(repo)
    });
    let repo = repo.expect("the script never started its tree, or its teardown never ran");
    assert_eq!((&repo.result("a")["status"], alive(&repo.read("pids-a"))), (&json!("timed-out"), 0));
}

#[test]
fn a_signal_ends_the_whole_tree_and_every_benchmark_still_has_a_result() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let repo = Repo::with(&[("benchmarks/a.yaml", STUBBORN), ("benchmarks/b.yaml", "run: touch b-ran")]);
        assert_eq!(Background::until(&mut repo.bench(&["run"]), &repo, "started-a").end_with(signal), Some(1));
        assert_eq!([&repo.result("a")["status"], &repo.result("b")["status"]], ["cancelled"; 2]);
        assert_eq!(alive(&repo.read("pids-a")), 0);
        assert!(repo.root.join("torn-down").exists() && !repo.root.join("b-ran").exists());
    }
}

/// Only Linux shows which signals a process ignores, and only GNU's `env` can undo a `nohup` around the tests.
#[cfg(target_os = "linux")]
#[test]
fn a_hangup_cancels_a_run_unless_it_is_under_nohup() {
    // A signal that is ignored is dropped as it is sent, so none can still be on its way.
    let hang_up = "run: read -r _ _ _ us _ < /proc/$PPID/stat; kill -HUP $us";
    let repo = one(&format!("{hang_up}; sed -n 's/^SigIgn:.//p' /proc/$us/status > ignored"));
    repo.program("nohup").args([crate::support::BINARY, "run"]).exits(0);
    let ignored = u64::from_str_radix(repo.read("ignored").trim(), 16).unwrap();
    assert_ne!(ignored & (1 << (Signal::SIGHUP as u64 - 1)), 0);

    let repo = one(&format!("{hang_up}; sleep 600"));
    repo.program("env").args(["--default-signal=HUP", crate::support::BINARY, "run"]).exits(1);
    assert_eq!(repo.result("a")["status"], "cancelled");
}

#[test]
fn cancel_ends_its_own_entry_and_no_siblings() {
    let sleeper = "compare: none\nrun: sleep 600 & echo $$ $! > started-$BENCH_ID; wait";
    let repo = Repo::with(&[("benchmarks/a.yaml", sleeper), ("benchmarks/b.yaml", sleeper)]);
    let matrix = repo.bench(&["plan", "--json"]).exits(0).json()["matrix"]["include"].clone();
    let step =
        |command, index: usize| repo.step("schedule", &json!({}), &[command, "--job", &matrix[index].to_string()]);
    let mut killed = Background::until(&mut step("run", 0), &repo, "started-a");
    let mut sibling = Background::until(step("run", 1).args(["--output-dir", "other"]), &repo, "started-b");
    let left = || ["started-a", "started-b"].map(|file| alive(&repo.read(file)));

    step("cancel", 0).env("GITHUB_RUN_ATTEMPT", "2").exits(0).says("Nothing");
    assert_eq!(left(), [2, 2]);
    killed.end_with(Signal::SIGKILL);
    step("cancel", 0).exits(0);
    assert_eq!((left(), &repo.result("a")["status"]), ([0, 2], &json!("cancelled")));
    step("cancel", 1).exits(0);
    assert_eq!((sibling.wait(), left()), (Some(1), [0, 0]));
}

#[test]
fn a_server_from_setup_lasts_for_the_benchmark_and_no_longer() {
    let repo = Repo::with(&[
        ("benchmarks/a.yaml", "setup: sleep 600 & echo $! > pid\nrun: kill -0 $(cat pid)\nrepeat: 2"),
        ("benchmarks/b.yaml", "run: if kill -0 $(cat pid); then false; fi"),
    ]);
    repo.bench(&["run"]).exits(0);
}

#[test]
fn a_second_run_in_one_folder_is_refused_and_other_files_are_safe() {
    let repo = one("run: echo > started; sleep 600");
    let _first = Background::until(&mut repo.bench(&["run"]), &repo, "started");
    repo.bench(&["run"]).exits(2).says("another run is writing");
    repo.write("a/precious", "work");
    repo.write("a/result.json", "{}");
    repo.bench(&["run", "--output-dir", "."]).exits(2).says("not results");
    assert_eq!(repo.read("a/precious"), "work");
}

#[test]
fn a_quiet_run_logs_a_heartbeat() {
    let repo = one("timeout: 2m\nrun: until grep -q 'still running' ../log; do sleep 0.2; done");
    let log = std::fs::File::create(repo.beside("log")).unwrap();
    repo.bench(&["run"]).stdout(log.try_clone().unwrap()).stderr(log).exits(0);
    assert!(repo.read("../log").contains("a: run: still running after"));
}

#[test]
fn a_missing_program_in_the_container_action_points_at_the_host_action() {
    one("run: no-such-program")
        .bench(&["run"])
        .env("BENCH_ACTION_CONTAINER", "1")
        .exits(1)
        .says("`container`, or use the host action");
}

#[test]
fn a_runner_checks_its_machine_and_sets_up_once() {
    let repo = one("run: 'true'\nmatrix: {n: [1, 2]}");
    let with_runner = |runner: &str| {
        repo.write(".github/bench.yaml", format!("runners: {{default: {runner}}}"));
        repo.bench(&["run"])
    };
    with_runner("{requires: [bash, no-such-client]}").exits(1).says("requires `no-such-client`");
    with_runner("{free-disk: 999999TB}").exits(1).says("of free disk");
    with_runner("{setup: 'echo >> once; touch client; chmod +x client', requires: ./client, free-disk: 1k}").exits(0);
    assert_eq!(repo.read("once"), "\n");
}

#[test]
fn a_report_from_before_is_not_published() {
    let repo = Repo::with(&[
        ("benchmarks/fresh.yaml", "report: new.md\nrun: echo mine > new.md"),
        ("benchmarks/stale.yaml", "report: old.md\nrun: 'true'"),
        ("old.md", "old"),
    ]);
    repo.program("touch").args(["-t", "202001010000", "old.md"]).exits(0);
    repo.bench(&["run"]).exits(0).says("from before this run");
    assert_eq!([&repo.result("fresh")["report"], &repo.result("stale")["report"]], [&json!("mine\n"), &Value::Null]);
}

#[test]
fn a_script_that_cleans_the_checkout_loses_no_result() {
    let repo = Repo::with(&[
        ("benchmarks/a.yaml", "run: 'true'"),
        ("benchmarks/b.yaml", "setup: git clean -fdx\nrun: touch $BENCH_OUTPUT/file"),
    ]);
    repo.bench(&["run"]).exits(0);
    assert_eq!([&repo.result("a")["status"], &repo.result("b")["status"]], ["passed"; 2]);
}

#[test]
fn a_script_longer_than_an_argument_may_be_runs_wherever_a_script_can_stand() {
    let padding = format!("    : '{}'\n", "x".repeat(70)).repeat(2000);
    let repo = one(&format!(
        "setup: |\n{padding}    touch set-up\nrun: |\n{padding}    touch ran\n\
         service:\n  run: |\n{padding}    sleep 600\n  ready:\n   run: |\n{padding}    touch ready\n"
    ));
    repo.bench(&["run"]).exits(0);
    assert!(["set-up", "ran", "ready"].iter().all(|file| repo.root.join(file).exists()));
}

#[test]
fn a_console_that_nobody_reads_holds_up_neither_the_script_nor_a_cancellation() {
    let repo = one("run: head -c 20000000 /dev/zero; echo > printed; sleep 600\nteardown: touch torn-down");
    let mut run = repo.bench(&["run"]).stderr(std::process::Stdio::piped()).spawn().unwrap();
    wait_until("the script has printed all", || repo.root.join("printed").exists());
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(run.id() as i32), Signal::SIGTERM).unwrap();
    wait_until("it has torn down", || repo.root.join("torn-down").exists());
    let console = std::io::read_to_string(run.stderr.take().unwrap()).unwrap();
    assert!(console.contains("came faster than this console is read"));
    assert_eq!((run.wait().unwrap().code(), repo.read("bench-results/a/run.log").len()), (Some(1), 20_000_000));
}

#[cfg(target_os = "linux")]
#[test]
fn the_clock_stops_with_the_script_although_bench_action_is_suspended() {
    let repo = one("run: read -r _ _ _ us _ < /proc/$PPID/stat; kill -STOP $us; echo $PPID > supervisor");
    let started = std::time::Instant::now();
    let mut run = Background::until(&mut repo.bench(&["run"]), &repo, "supervisor");
    wait_until("the script has been timed", || alive(&repo.read("supervisor")) == 0);
    let before_resuming = started.elapsed();
    std::thread::sleep(before_resuming);
    assert_eq!(run.end_with(Signal::SIGCONT), Some(0));
    assert!(metric(&repo.result("a"), "time")["value"].as_f64().unwrap() < before_resuming.as_secs_f64());
}

#[test]
fn names_that_an_upload_refuses_are_changed_and_no_file_is_lost() {
    let repo = one("artifacts: ['x*']\nrun: |\n  echo 1 > x:1; echo 2 > x_1; cd $BENCH_OUTPUT\n  \
         mkdir 'a|b'; echo 3 > 'a|b/12:30?'; echo 4 > 'a|b/12_30_'; mkfifo pipe");
    repo.bench(&["run"]).exits(0);
    let kept = ["artifacts/x_1.2", "artifacts/x_1", "output/a_b/12_30_.2", "output/a_b/12_30_"];
    assert_eq!(kept.map(|file| repo.read(format!("bench-results/a/{file}"))).concat(), "1\n2\n3\n4\n");
    assert!(!repo.root.join("bench-results/a/output/pipe").exists());
}
