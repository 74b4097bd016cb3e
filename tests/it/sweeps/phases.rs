//! Phases, resets and derived metrics.

use serde_json::json;

use super::{of_metrics, outcomes, serving, trace};
use crate::{running::one, support::Exits};

const WARM: &str = "  - {name: warm, run: '$GET 127.0.0.1:$BENCH_PORT/warm', results: none}";

#[test]
fn phases_share_one_start_and_each_entry_has_its_own_cases() {
    let repo = serving(&format!(
        r#"matrix:
  include: [{{tp: 2, loads: [1, 4], long: []}}, {{tp: 4, loads: [8], long: [64]}}]
identity: [tp]
phases:
{WARM}
  - {{name: speed, cases: {{clients: "{{{{ loads }}}}"}}, run: 'CLIENT'}}
  - {{name: long, cases: {{clients: "{{{{ long }}}}"}}, run: 'CLIENT'}}
metrics:
  latency: {{max: 100ms}}
  speed/per-gpu: {{value: "{{{{ rate / tp }}}}", unit: tok/s}}
  per-client: {{value: "{{{{ latency * 1000 / clients }}}}", unit: ms}}
"#
    ));
    repo.bench(&["run"]).exits(1).says("long/latency (clients=64)");
    assert_eq!(trace(&repo, "head"), "start warm 1 4 start warm 8 64");
    let (small, large) = (repo.result("a-tp-2"), repo.result("a-tp-4"));
    assert_eq!((outcomes(&small), &small["cases"][1]["phase"]), ("passed:1 passed:1 passed:1".into(), &json!("speed")));
    assert_eq!(of_metrics(&small, "speed/per-gpu", "value"), json!([50.0, 50.0]));
    assert_eq!(of_metrics(&large, "long/per-client", "value"), json!([0.01]));
    assert_eq!(of_metrics(&large, "long/per-gpu", "value"), json!([]));
    assert_eq!(of_metrics(&large, "long/latency", "verdict"), json!(["out-of-bounds"]));
}

#[test]
fn a_reset_or_a_restart_keeps_a_warm_cache_from_flattering_a_repeat() {
    for (key, expected, samples) in [
        ("restart: never", "start 4 4", [0.04, 0.01]),
        ("reset: $GET 127.0.0.1:$BENCH_PORT/reset", "start reset 4 reset 4", [0.04; 2]),
        ("restart: case", "start 4 start 4", [0.04; 2]),
        ("restart: run", "start 4 start 4", [0.04; 2]),
    ] {
        let repo = serving(&format!("  {key}\nrepeat: 2\ncases: {{clients: [4]}}\nrun: CLIENT"));
        repo.write("has-cache", "");
        repo.bench(&["run"]).exits(0);
        assert_eq!(
            (&*trace(&repo, "head"), of_metrics(&repo.result("a"), "latency", "samples")),
            (expected, json!([samples]))
        );
    }
}

#[test]
fn one_more_load_or_phase_costs_the_others_nothing() {
    let file =
        |phases: &str| format!("compare: paired\nmetrics: {{latency: {{exact: true, gate: true}}}}\nphases:\n{phases}");
    let speed = |loads| format!("  - {{name: speed, cases: {{clients: {loads}}}, run: 'CLIENT'}}\n");
    let repo = serving(&file(&speed("[1]")));
    let edited =
        serving(&file(&format!("{WARM}\n{}  - {{name: more, run: 'CLIENT', cases: {{clients: 1}}}}", speed("[1, 2]"))));
    repo.write("benchmarks/a.yaml", edited.read("benchmarks/a.yaml"));
    repo.bench(&["run", "--base=HEAD"]).exits(0);
    let verdicts = ["speed/latency", "more/latency"].map(|name| of_metrics(&repo.result("a"), name, "verdict"));
    assert_eq!(verdicts, [json!(["unchanged", "new"]), json!(["new"])]);
}

#[test]
fn each_run_of_a_case_keeps_its_own_files_and_log() {
    let repo = one("cases: {n: [1, 2]}\nrepeat: 2\nresults: {pattern: 't=(?<t>\\S+)', file: $BENCH_OUTPUT/all}\n\
         run: echo case {{ n }}; ls $BENCH_CASE_OUTPUT > seen; cp seen $BENCH_CASE_OUTPUT; echo t={{ n }}ms >> $BENCH_OUTPUT/all");
    repo.bench(&["run"]).exits(0);
    assert_eq!(repo.result("a")["cases"][0]["folder"], "cases/case-n-1");
    let kept =
        ["run.log", "1/all", "2/all", "2/seen"].map(|it| repo.read(format!("bench-results/a/cases/case-n-1/{it}")));
    assert_eq!(kept, ["case 1\ncase 1\n", "t=1ms\n", "t=1ms\n", ""]);
}

#[test]
fn a_score_is_judged_by_its_standard_error_in_one_run_a_side() {
    let scores = |accuracy: f64, error: f64| {
        let task = json!({"alias": "sums", "acc,none": accuracy, "acc_stderr,none": error});
        json!({"results": {"sums": task}, "versions": {"sums": 1}, "n-shot": {"sums": 0}}).to_string()
    };
    for (error, verdict, code) in [(0.01, "regressed", 1), (0.05, "inconclusive", 0)] {
        let repo = one("run: cat scores.json\nresults: lm-eval");
        repo.commit(&[("scores.json", &scores(0.8, error))]);
        repo.write("scores.json", scores(0.72, error));
        repo.bench(&["run", "--all", "--base=HEAD"]).exits(code);
        assert_eq!((&repo.result("a")["verdict"], &repo.result("a")["runs"]), (&json!(verdict), &json!(2)));
    }
}

#[test]
fn mistakes_are_found_before_anything_runs() {
    let search = |keys| format!("run: x\nresults: vllm\nsearch: {{vary: n, from: 1, {keys}}}");
    for (file, words) in [
        ("run: x\nphases: [{name: a, run: x}]", "`run` cannot stand beside `phases`"),
        ("phases: [{name: a, run: x}, {name: a, run: x}]", "two phases have this name"),
        ("phases: [{run: x}]", "needs a plain `name`"),
        ("phases: [{name: a, run: x, result: vllm}]", "did you mean `results`?"),
        ("phases: [{name: a, run: x, results: none}]", "no phase measures anything"),
        ("phases: [{name: a, run: '{{ n }}'}]", "`n` is not defined"),
        ("phases: [{name: a, run: x, results: vllm}]\nmetrics: {a/p99-tft: {max: 1s}}", "did you mean `p99-ttft`?"),
        ("run: x\nresults: vllm\nmetrics: {x: {value: '{{ output_througput }}'}}", "did you mean `output_throughput`?"),
        ("run: x\nmetrics: {x: {value: time}}", "a `value` is a template"),
        ("run: x\nservice: {run: x, ready: {tcp: $BENCH_PORT_DB}}", "no service has the port `BENCH_PORT_DB`"),
        ("run: x\nlock: ../gpu", "a lock's name is one word"),
        (&search("to: 1, within: {p99-ttft: {max: 1s}}"), "`to` must be above `from`"),
        (&search("to: 9, within: {}"), "`within` gives metrics a `min` or a `max`"),
        (&search("to: 9, within: {p99-tft: {max: 1s}}"), "did you mean `p99-ttft`?"),
        (&search("to: 9, within: {p99-ttft: {max: 500}}"), "needs a unit"),
    ] {
        one(file).bench(&["check"]).exits(2).says(words);
    }
}
