//! Kinds of mistake that users of other tools have met.

use bench_action::formats::Reading;
use serde_json::json;

use super::{fixture, headlines, lines, read, refusal};

#[test]
fn direction_belongs_to_the_metric() {
    assert_eq!(
        lines(&read("go", "BenchmarkCopy-8 100 50 ns/op 200 MB/s")),
        ["*BenchmarkCopy = 5e-8 s, lower", "BenchmarkCopy:throughput = 200000000.0 B/s, higher"]
    );
    let jmh = |unit: &str| json!([{"benchmark": "a", "primaryMetric": {"score": 120, "scoreUnit": unit}}]).to_string();
    assert_eq!(lines(&read("jmh", &jmh("ops/s"))), ["*a = 120.0 op/s, higher"]);
    assert_eq!(lines(&read("jmh", &jmh("ops/min"))), ["*a = 2.0 op/s, higher"]);
    assert_eq!(lines(&read("jmh", &jmh("ms/op"))), ["*a = 0.12 s, lower"]);
}

#[test]
fn a_unit_that_changes_between_runs_changes_nothing_else() {
    let seconds = |time: &str| read("criterion", &format!("parse time: [{time} {time} {time}]")).metrics[0].value;
    for later in ["1.1 µs", "1.1 μs", "1.1 us", "1100000 ps"] {
        assert!((seconds(later) / seconds("990 ns") - 1.111).abs() < 0.001, "{later}");
    }
    assert_eq!(lines(&read("js-time", "a: 1:02.500 (m:ss.mmm)")), ["*a = 62.5 s, lower"]);
    assert_eq!(lines(&read("js-time", "a: 1:00:02.500 (h:mm:ss.mmm)")), ["*a = 3602.5 s, lower"]);
    assert_eq!(
        lines(&read("catch2", &fixture("catch2/no-analysis.txt").replace("46.304 ns", "1.5 m"))),
        ["*Strings/fill = 90.0 s, lower"]
    );
}

#[test]
fn thousands_separators_go_with_decimals() {
    let parsed = read("cargo", "test parse ... bench:   2,500,100.25 ns/iter (+/- 1,000.50)");
    assert_eq!(lines(&parsed), ["*parse = 0.00250010025 s, lower"]);
}

#[test]
fn a_result_keeps_its_name_when_the_benchmark_prints() {
    let parsed = read("cargo", "test parse ... \nWarning: slow\nbench:   12 ns/iter (+/- 1)");
    assert_eq!(lines(&parsed), ["*parse = 1.2e-8 s, lower"]);
}

#[test]
fn long_names_are_whole_and_each_case_has_its_own() {
    assert_eq!(
        headlines(&read("catch2", &fixture("catch2/v2.txt"))),
        [
            "Vectors/small/fill",
            "Vectors/small/fill a vector with a name so long that it has to wrap over the figures and then on below all three rows of them 2",
            "Vectors/small/a_single_word_that_is_wider_than_the_whole_column",
            "Strings/fill",
        ]
    );
    assert_eq!(
        headlines(&read("criterion", &fixture("criterion/report.txt")))[1],
        "a group with a long name/and a long input/1024"
    );
}

#[test]
fn go_names_do_not_change_with_the_core_count() {
    for cores in ["", "-2", "-128"] {
        for names in [&["BenchmarkA", "BenchmarkB/size-64"][..], &["BenchmarkB/size-64", "BenchmarkB/size-128"]] {
            let output: String = names.iter().map(|name| format!("{name}{cores} 10 5 ns/op\n")).collect();
            assert_eq!(headlines(&read("go", &output)), names, "{output}");
        }
    }
}

#[test]
fn go_names_do_not_change_when_a_package_is_added() {
    let package = |name: &str| format!("goos: linux\npkg: {name}\nBenchmarkCopy-4 10 5 ns/op\nPASS\n");
    let both = package("app/a") + &package("app/b");
    assert_eq!(headlines(&read("go", &package("app/b"))), ["BenchmarkCopy (app/b)"]);
    assert_eq!(headlines(&read("go", &both)), ["BenchmarkCopy (app/a)", "BenchmarkCopy (app/b)"]);
}

#[test]
fn repeated_rows_are_samples_and_aggregates_are_not_benchmarks() {
    let go = read("go", "BenchmarkA-4 10 30 ns/op\nBenchmarkA-4 10 10 ns/op\nBenchmarkA-4 10 14 ns/op");
    assert_eq!((go.metrics[0].value, &go.metrics[0].samples[..]), (14e-9, &[30e-9, 10e-9, 14e-9][..]));
    for file in ["repetitions.json", "repetitions.txt"] {
        let parsed = read("google-benchmark", &fixture(&format!("google-benchmark/{file}")));
        assert_eq!((headlines(&parsed), parsed.metrics[0].samples.len()), (vec!["BM_Copy/64"], 3));
    }
    let own_name = read("google-benchmark", "Benchmark Time CPU Iterations\nBM_mean 5 ns 5 ns 100");
    assert_eq!(headlines(&own_name), ["BM_mean"]);
    let own_statistic =
        fixture("google-benchmark/repetitions.txt").replace("_mean", "_max") + "BM_Copy/64_big 9 us 9 us 70\n";
    assert_eq!(headlines(&read("google-benchmark", &own_statistic)), ["BM_Copy/64", "BM_Copy/64_big"]);
    let by_scenario = fixture("k6/failed.txt") + "█ SCENARIO: browse\nhttp_req_duration...: avg=9ms p(95)=9ms\n";
    assert_eq!(read("k6", &by_scenario), read("k6", &fixture("k6/failed.txt")));
    let totals = "a 1.000000 0.000000 1.000000 ( 1.000000)\n>total: 1.000000 0.000000 1.000000 ( 1.000000)";
    assert_eq!(headlines(&read("ruby", totals)), ["a"]);
}

#[test]
fn several_reports_in_one_log_are_separate_results() {
    for file in [
        "sglang/printed.txt",
        "awscurl/printed.txt",
        "wrk/latency.txt",
        "fio/two-processes.txt",
        "k6/printed.txt",
        "iperf3/tcp.txt",
        "ior/printed.txt",
        "nccl/all-reduce.txt",
        "mlperf/server.txt",
    ] {
        let once = lines(&read("auto", &fixture(file)));
        let again = once.iter().map(|line| line.replacen(" = ", " #2 = ", 1));
        let twice = lines(&read("auto", &fixture(file).repeat(2)));
        assert_eq!(twice, once.iter().cloned().chain(again).collect::<Vec<_>>(), "{file}");
    }
    assert!(headlines(&read("auto", &fixture("osu/three-tests.txt").repeat(2))).contains(&"latency/1 #2"));
}

#[test]
fn where_two_formats_fit_the_error_names_both() {
    let both = fixture("cargo/libtest.txt") + &fixture("criterion/report.txt");
    assert!(refusal(&Reading::default(), &both).contains("more than one format: `cargo`, `criterion`"));
    assert_eq!(headlines(&read("cargo", &both)), ["copy", "sum"]);
}

#[test]
fn a_tool_wins_over_stray_json_and_timers_in_its_log() {
    let log = format!("{{\"port\": 8080}}\nstartup: 1.250ms\n{}", fixture("wrk/latency.txt"));
    assert_eq!(read("auto", &log).format, "wrk");
}

#[test]
fn a_name_that_looks_like_a_prefix_stays() {
    assert_eq!(lines(&read("auto", "parse: 1.000ms\nparse: 3.000ms\n")), ["*parse = 0.002 s, lower, 2 samples"]);
    let in_a_loop = "parse: 2.000ms\n".repeat(5) + "print: 1.000ms\n";
    assert_eq!(headlines(&read("auto", &in_a_loop)), ["parse", "print"]);
    let sizes = "[10] sort x 9 ops/sec ±1% (5 runs sampled)\n[20] sort x 4 ops/sec ±1% (5 runs sampled)\n";
    assert_eq!(headlines(&read("auto", sizes)), ["[10] sort", "[20] sort"]);
}

#[test]
fn a_report_is_found_in_the_log_of_a_container_that_says_less_than_another() {
    let report: String = fixture("wrk/latency.txt").lines().map(|line| format!("client  | {line}\n")).collect();
    let log = "server  | GET / 200\n".repeat(100) + &report;
    assert_eq!(read("auto", &log), read("wrk", &fixture("wrk/latency.txt")));
}

#[test]
fn a_data_set_with_a_size_of_its_own_is_not_held_to_num_prompts() {
    let problems =
        |before: &str| read("sglang", &format!("{before}\n{}", fixture("sglang/printed.txt"))).problems.len();
    assert_eq!(problems("Namespace(dataset_name='random', num_prompts=1000)"), 1);
    assert_eq!(problems("Namespace(dataset_name='generated-shared-prefix', num_prompts=1000)"), 0);
    assert_eq!(problems("Namespace(num_prompts=1000)\nBenchmarking with a total number of 64 requests"), 0);
}
