//! Broken runs, beyond the `failed` fixtures.

use bench_action::formats::{self, MAX_OUTPUT_BYTES, Reading};
use serde_json::json;

use super::{fixture, read, read_with, refusal, settings};

#[test]
fn a_good_run_with_one_thing_wrong_is_invalid() {
    for (file, good, bad, problem) in [
        (
            "vllm/two-reports.txt",
            "Failed requests:                         0",
            "Failed requests: 3",
            "3 of 203 requests failed",
        ),
        ("vllm/two-reports.txt", "3200.00", "nan", "`output-throughput #2` is not a number"),
        ("vllm/embeddings.txt", "500", "0", "no requests completed"),
        ("vllm/embeddings.txt", "====\n", "====\nNamespace(seed=0, num_prompts=600)\n", "100 of 600 requests failed"),
        ("vllm/saved.json", "1267.2", "Infinity", "`output-throughput` is infinite"),
        ("vllm/saved.json", "25344", "0", "no tokens were generated"),
        ("sglang/saved.jsonl", r#"["", "","#, r#"["reset", "","#, "1 of 5 requests failed"),
        ("sglang/saved.jsonl", "450.0}", "45", "breaks off on line 2"),
        ("jetstream/printed.txt", "tokens: 90000", "tokens: 0", "no tokens were generated"),
        ("awscurl/printed.txt", "0, error rate: 0.00", "2, error rate: 2.00", "2 of 100 requests failed"),
        ("awscurl/no-tokens.json", "{", r#"{"tokenizer": "demo", "#, "no tokens were generated"),
        ("magpie/report.json", "true", "false", "`success` is false"),
        ("magpie/report.json", "640.0", "0", "no tokens were generated"),
        ("magpie/report.json", "\"completed_requests\": 80", "\"completed_requests\": 0", "no requests completed"),
        ("hpl/two-rows.txt", "2.30000000e-03 ...... PASSED", "9e9 ...... FAILED", "FAILED for N=20000, NB=256"),
        ("ior/summary.csv", "400.0000", "-nan", "`write-bandwidth` is not a number"),
        ("ior/summary.csv", "400.0000", "", "`write-bandwidth` is not a number"),
        ("ior/printed.txt", "Summary", "WARNING: Incorrect data on read (3 errors found).\n", "Incorrect data"),
        ("nccl/all-reduce.txt", "# Avg bus bandwidth    : 105.438", "", "ends before `Avg bus bandwidth`"),
        ("nccl/all-reduce.txt", "105.438", "105.438 FAILED", "below `NCCL_TESTS_MIN_BW`"),
        ("nccl/each-iteration.txt", "35.88       0", "35.88       7", "wrong values for 1048576 bytes"),
        ("stream/validates.txt", "Triad", "", "ends before `Triad`"),
        ("k6/machine-readable.json", "\"matches\": 2,", "\"matches\": 50,", "50 of 2000 requests failed"),
        (
            "vitest/version-5.json",
            r#""passed", "failureMessages": []"#,
            r#""failed", "failureMessages": ["a\nb"]"#,
            "`text parse` failed: a",
        ),
        (
            "vitest/version-5.json",
            r#""passed", "message": """#,
            r#""failed", "message": "no module""#,
            "`text.bench.ts` failed: no module",
        ),
        ("jmh/printed.txt", "200,000", "≈ 10⁻⁴", "JMH rounded `Text.print`"),
        ("benchmarkjs/suite.txt", "\n", "\nlost x 0 ops/sec ±0.00% (0 runs sampled)\n", "`lost` never completed"),
        ("iperf3/old-udp.json", "\"lost_percent\": 25", "\"lost_percent\": 100", "no data arrived"),
        ("speedtest/ookla.json", "12500000,", "0,", "the download moved no data"),
        ("wrk/wrk2.txt", "timeout 7", "timeout 7000", "7003 of 120003 requests failed"),
        ("wrk/wrk2.txt", "Requests/sec", "", "ends before `Requests/sec`"),
        ("k6/export.json", "false", "true", "threshold `p(95)<100`"),
        ("k6/export.json", "http_req_failed", "checks", "999 of 1000 checks failed"),
        ("k6/printed.txt", "✓", "✗", "threshold on `http_req_duration`"),
        ("hyperfine/version-2.json", "\"exit_code\": 0", "\"exit_code\": null", "all runs of `gzip` failed"),
        ("hpl/two-rows.txt", "1.8000e+02", "-nan", "`flops` is not a number"),
        ("k6/printed.txt", "1 out of", "11 out of", "11 of 1000 requests failed"),
        ("hyperfine/two-commands.txt", "Summary", "Warning: Ignoring non-zero exit code.", "`sleep 0.02` exited"),
        ("criterion/report.txt", "slow ", "thread 'main' panicked at a.rs:1:1:\nslow ", "panicked"),
        ("go/cpu-list.txt", "PASS", "panic: out of range", "panic: out of range"),
        ("catch2/v2.txt", "2 | 2 passed", "2 | 1 passed | 1 failed", "1 failed"),
        ("jmh/modes.json", "5000.0", "\"NaN\"", "`app.Text.print:thrpt` is not a number"),
        ("jmh/printed.txt", "Benchmark ", "# Benchmark: a.b\n<failure>\nBenchmark ", "`a.b` failed"),
        ("vitest/report.json", ", \"mean\": 0.25", "", "it has no result"),
        ("luau/report.txt", "SUCCESS: parse", "FAILED: 'a' on 'luau'\nSUCCESS: parse", "FAILED: 'a'"),
        ("json/list.json", "12.5", "null", "`parse` is not a number"),
        ("json/list.json", "12.5", "\"fast\"", "`parse` has no number"),
        ("json/list.json", "\"higher\"", "\"up\"", "must be `lower` or `higher`"),
        ("json/list.json", "accuracy", "parse", "`parse` is given in both `s` and"),
        ("csv/long.csv", "12.5", "failed", "`parse` is `failed`, which is not a number"),
        ("sglang/printed.txt", "16290", "0", "16384 tokens are counted, but the text that arrived has 0"),
        ("sglang/saved.jsonl", "1020", "2", "the text that arrived has 2"),
        ("sglang/printed.txt", "88.00", "0.00", "`median-ttft` is 0 s"),
        (
            "sglang/printed.txt",
            "====\n",
            "====\n100%|████| 90/90 [00:32<00:00,  2.81it/s]\n",
            "26 of 90 requests failed",
        ),
        ("vllm/saved.json", "25344", "12", "99 requests are counted, but only 12 tokens"),
        (
            "vllm/embeddings.txt",
            "Median E2EL (ms):                        31.00\n=========================",
            "-----",
            "cut off",
        ),
        ("lm-eval/results.json", "\"effective\": 400", "\"effective\": 0", "`gsm8k` was scored on no documents"),
        ("lm-eval/results.json", "0.625", "NaN", "`mmlu:acc` is not a number"),
        ("lm-eval/tables.txt", "|±  |   N/A|", "", "this row is not whole"),
        ("hpl/two-rows.txt", "2.30000000e-03", "0.00000000e+00", "nothing was solved"),
        ("hpl/two-rows.txt", "PASSED\n", "PASSED\n1 tests skipped because of illegal input values.\n", "were skipped"),
        ("osu/barrier.txt", "16.67", "16.67\nsrun: error: node2: task 1: Killed", "a task died"),
        ("osu/barrier.txt", "16.67", "16.67\n9.00", "breaks off in the row"),
        ("osu/barrier.txt", "9.00", "0.00", "is 0 s"),
        ("ior/summary.csv", "access", "Began : today\naccess", "ends before IOR's summary"),
        ("nccl/all-reduce.txt", "105.438", "0", "as with one rank"),
        ("fio/version-2.txt", "scan:", "fio: terminating on signal 15\nscan:", "terminating on signal"),
        (
            "fio/version-2.txt",
            "scan:",
            "idle: (groupid=0, jobs=1): err= 0: pid=9\nscan:",
            "`idle` read and wrote nothing",
        ),
        (
            "fio/servers.txt",
            "minf=12\n",
            "minf=12\nerrors    : total=3, first_error=5/<I/O error>\n",
            "failed with error 5",
        ),
        ("fio/version-2.txt", "iops=2560", "iops=0", "`--output-format=json` gives all digits"),
        ("iperf3/tcp.txt", "iperf Done.", "iperf3: interrupt - the client has terminated", "interrupt"),
        ("wrk/latency.txt", "Running", "unable to connect to demo:80 Connection refused\nRunning", "unable to connect"),
        (
            "k6/printed.txt",
            "     vus",
            "iterations...: 4  2/s\nERRO[0001] TypeError  source=stacktrace\n vus",
            "1 of 4 iterations",
        ),
        (
            "k6/export.json",
            "\"queue_depth\": {",
            "\"checks\": {\"passes\": 0, \"fails\": 0, ",
            "never reached its checks",
        ),
        ("k6/export.json", "\"queue_depth\": {", "\"checks\": {\"passes\": 0, \"fails\": 9, ", "all checks failed"),
        ("hyperfine/two-commands.txt", "Summary", "Benchmark 3: sleep 9", "`sleep 9` has no time"),
        ("cargo/libtest.txt", "9,329.59", "0.00", "`sum` is 0 s"),
        (
            "criterion/report.txt",
            "1.6000 s]",
            "1.6000 s]\nBenchmarking last: Warming up for 3 s",
            "the result of `last`",
        ),
        ("go/cpu-list.txt", "PASS", "  1000\t 5.0 ns/op\nPASS", "no benchmark's name"),
        ("go/cpu-list.txt", "PASS", "BenchmarkIdle \t 0\t 5.0 ns/op\nPASS", "made no iteration"),
        ("julia/group.json", "990.0", "0.001", "removed its work"),
        ("jmh/printed.txt", "200,000", "0,002", "JMH rounded `Text.print`"),
        ("jmh/printed.txt", "5    25,000 ±  0,500", "5    ? 10??", "JMH rounded `Text.parse`"),
        ("jmh/printed.txt", "±  0,500", "~  0,500", "this row cannot be read"),
        ("google-benchmark/rows.csv", "false", "true", "`BM_Gpu` failed: no device"),
        ("google-benchmark/rows.csv", "5000,2.5", "0,2.5", "made no iteration"),
        ("google-benchmark/rows.csv", ",3.25,us,2e+06,,,,,5", "", "is not whole"),
        (
            "catch2/report.xml",
            "<mean value=\"1250.5\"",
            "<failed message=\"no memory\"",
            "`List<int>/small/sort` failed: no memory",
        ),
        ("catch2/report.xml", "\"true\"", "\"false\"", "the case `List<int>` failed"),
        ("catch2/report.xml", "</Catch2TestRun>", "", "breaks off"),
        ("vitest/report.json", "\"hz\"", "\"sampleCount\": 0, \"hz\"", "has no samples"),
        ("dart/report.txt", "12.5", "0.0", "`Parse` is 0 s"),
        ("json/list.json", "12.5", "12.5, \"status\": \"FAILED\"", "its `status` is `FAILED`"),
    ] {
        let text = fixture(file);
        assert!(text.contains(good), "{file} has no {good:?}");
        let problems = read("auto", &text.replacen(good, bad, 1)).problems;
        assert!(problems.iter().any(|found| found.contains(problem)), "{file} with {bad:?}: {problems:?}");
    }
}

#[test]
fn a_run_that_shows_no_work_is_invalid() {
    for (output, problem) in [
        ("iteration_duration...: avg=35µs med=35µs\niterations...: 9  800/s\ndata_sent...: 0 B 0 B/s", "sent nothing"),
        ("BenchmarkA-2 \t 9\t 5.0 ns/op\nBenchmarkB-2 \t", "before the result of `BenchmarkB-2`"),
        ("running 3 tests\ntest a ... bench: 9 ns/iter (+/- 1)\ntest b ... ", "before 2 of its results"),
        ("Benchmark Time CPU Iterations\nBM_A 0.002 ms 0.002 ms 900", "`--benchmark_format=json`"),
        (r#"{"download": 0, "upload": 0, "ping": 9, "server": {}}"#, "moved any data"),
        ("name,value,status\nparse,5,ok\nprint,1,timeout", "`print` has the status `timeout`"),
    ] {
        let problems = read("auto", output).problems;
        assert!(problems.iter().any(|found| found.contains(problem)), "{output}: {problems:?}");
    }
}

#[test]
fn a_good_run_may_look_a_little_like_a_broken_one() {
    let report = fixture("sglang/printed.txt");
    for output in [
        "iteration_duration...: avg=1s med=1s\niterations...: 9  1/s\ndata_sent...: 0 B 0 B/s",
        r#"[{"name": "wait", "value": 0, "unit": "ms"}, {"name": "skew", "value": -2, "unit": "ms"}]"#,
        "BenchmarkA-2 \t 9\t 5.0 ns/op\nBenchmarkB\n--- SKIP: BenchmarkB\n",
        &report.replace("P99 TTFT (ms): ", "Median TPOT (ms): ").replace("310.00", "-0.00"),
        &format!("Loading: 100%|██| 900/900 [00:01<00:00]\n{report}"),
        &format!("100%|██| 90/90 [00:01<00:00]\n100%|██| 64/64 [00:32<00:00]\n{report}"),
        &format!("burn: (g=0): ioengine=cpuio\nburn: (groupid=0, jobs=1): err= 0:\n{}", fixture("fio/version-2.txt")),
    ] {
        assert_eq!(read("auto", output).problems, [""; 0], "{output}");
    }
}

#[test]
fn failures_may_reach_the_limit_but_not_pass_it() {
    let is_valid = |limit: &str, failed: u32| {
        let report = json!({"completed": 100 - failed, "failed": failed, "output_throughput": 5.0});
        read_with(&settings(json!({"max-errors": limit})), &report.to_string()).problems.is_empty()
    };
    assert!(is_valid("7%", 7) && !is_valid("7%", 8));
    assert!(is_valid("0", 0) && !is_valid("0", 1));
    assert!(is_valid("100%", 99) && !is_valid("100%", 100));
}

#[test]
fn a_value_that_does_not_gate_may_be_nan() {
    assert_eq!(read("vllm", &fixture("vllm/saved.json").replace("140.25", "NaN")).problems, [""; 0]);
}

#[test]
fn output_without_a_result_shows_what_was_sought_and_how_it_began() {
    let log = "\x1b[31mbash: wrk: command not found\x1b[0m\n";
    assert_eq!(
        refusal(&Reading::named("wrk").unwrap(), log),
        "found no `wrk` result: looked for a report with `Thread Stats` and `Requests/sec:`.\n\
         The output began:\n  | bash: wrk: command not found"
    );
    let detecting = refusal(&Reading::default(), log);
    assert!(detecting.contains("looked for vllm, sglang,") && detecting.ends_with("command not found"), "{detecting}");
    assert!(refusal(&Reading::default(), " \n").ends_with("The output is empty."));
    assert!(refusal(&Reading::default(), "[\n{\"name\": \"a\", \"value\": 1,}]").contains("malformed on line 2"));
}

#[test]
fn output_past_the_limit_is_refused() {
    let error = formats::read(&vec![0; MAX_OUTPUT_BYTES as usize + 1], &Reading::default()).unwrap_err();
    assert!(error.to_string().contains("larger than the limit of 256 MiB"));
}
