//! A tool's less usual output is read as its usual one, or refused with the flag that gives that.

use bench_action::formats::Reading;
use serde_json::json;

use super::{fixture, lines, read, refusal};

#[test]
fn a_rounded_table_is_refused_with_the_flag_for_the_exact_form() {
    for (format, table, flag) in [
        ("pytest", "Name (time in ms)   Min   Max   Mean\ntest_a   1.0   2.0   1.5\n", "--benchmark-json"),
        ("benchmarkdotnet", "| Method | Mean |\n|---|---:|\n| Find | 12.5 ns |\n", "--exporters json"),
        ("vitest", " ✓ a.bench.ts > a 900ms\n name  hz  mean  rme  samples\n · b  5.0  200  ±1%  10\n", "--outputJson"),
        ("jmh", "\"Benchmark\",\"Mode\",\"Score\"\n\"a.b\",\"avgt\",5.0\n", "-rf json"),
        ("hyperfine", "| Command | Mean [ms] |\n|:---|---:|\n| `ls` | 1.5 ± 0.1 |\n", "--export-json"),
    ] {
        for reading in [Reading::default(), Reading::named(format).unwrap()] {
            let error = refusal(&reading, table);
            assert!(error.contains(&format!("this is `{format}` output")) && error.contains(flag), "{error}");
        }
    }
}

#[test]
fn a_markdown_table_is_a_table() {
    let table =
        "# Nightly\n\n| step | time (ms) |\n|:-----|----------:|\n| load | 2.5 |\n| save | 4 |\n| Total | 6.5 |\n";
    assert_eq!(lines(&read("csv", table)), ["*load:time = 0.0025 s, lower", "*save:time = 0.004 s, lower"]);
    assert_eq!(lines(&read("auto", "name | value\n--- | ---\nrows | 5\n")), ["*rows = 5.0"]);
}

#[test]
fn numbers_that_a_log_line_quotes_are_no_result() {
    for log in ["spawned {\"Buyer\": 4} (4 users)\nstopping\n", "starting with {\"batch\": 8}\nKilled\n"] {
        assert!(refusal(&Reading::default(), log).contains("found no"), "{log}");
    }
    assert_eq!(lines(&read("json", "last: {\"rows\": 8}\n")), ["*rows = 8.0"]);
}

#[test]
fn what_a_go_benchmark_prints_hides_no_result() {
    let output =
        "warming upBenchmarkA-4   \t     100\t   2.0 ns/op\nBenchmarkB-4   \t...     100\t   3.0 ns/op\nPASS\n";
    assert_eq!(lines(&read("auto", output)), ["*BenchmarkA = 2e-9 s, lower", "*BenchmarkB = 3e-9 s, lower"]);
}

#[test]
fn an_iperf3_server_that_sends_knows_only_what_it_sent() {
    let end = json!({"sum_sent": {"bits_per_second": 5e6}, "sum_received": {"bits_per_second": 0}});
    let of =
        |side: &str| read("auto", &json!({"start": {side: {}, "test_start": {"reverse": 1}}, "end": end}).to_string());
    assert_eq!(lines(&of("accepted_connection"))[0], "*throughput = 5000000.0 bit/s, higher");
    assert_eq!(of("connecting_to").problems, ["no data arrived"]);
    let printed = fixture("iperf3/server-output.txt");
    assert_eq!(
        lines(&read("auto", printed.split_once("output:").unwrap().1))[0],
        "*throughput = 5240000.0 bit/s, higher"
    );
}

#[test]
fn text_and_json_of_one_run_give_the_same_metrics() {
    assert_eq!(
        lines(&read("auto", &fixture("lm-eval/tables.txt"))),
        lines(&read("auto", &fixture("lm-eval/results.json")))
    );
    let printed = "Successful requests: 4\nOutput token throughput (tok/s): 9.00\nAcceptance rate (%): 62.50\nAcceptance length: 2.25\n";
    let saved = json!({"completed": 4, "output_throughput": 9, "spec_decode_acceptance_rate": 62.5, "spec_decode_acceptance_length": 2.25});
    let saved = lines(&read("auto", &saved.to_string()));
    assert_eq!(saved[2..], ["accept-rate = 62.5 %, higher", "accept-length = 2.25, higher"]);
    assert_eq!(lines(&read("auto", printed)), saved);
}
