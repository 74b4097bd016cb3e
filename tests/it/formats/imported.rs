//! Series from github-action-benchmark carry on under our readers.

use bench_action::formats::{Reading, from_github_action_benchmark};

use super::{fixture, line, lines, read_with};

#[test]
fn a_stored_bench_is_the_metric_that_the_same_output_gives() {
    let package = "BenchmarkCopy (example.test/app/codec)";
    for (tool, file, name, value, unit) in [
        ("cargo", "cargo/libtest.txt", "copy", 23447.02, "ns/iter"),
        ("go", "go/cpu-list.txt", package, 181.2, "ns/op"),
        ("go", "go/cpu-list.txt", package, 181.2, "ns/op\t 640 B/op\t 1 allocs/op"),
        ("go", "go/cpu-list.txt", &format!("{package} - ns/op"), 181.2, "ns/op"),
        ("go", "go/two-packages.txt", &format!("{package} - B/op"), 640.0, "B/op"),
        ("go", "go/two-packages.txt", &format!("{package} - allocs/op"), 1.0, "allocs/op"),
        ("go", "go/two-packages.txt", "BenchmarkCopy (example.test/app/cache) - MB/s", 1007.0, "MB/s"),
        ("benchmarkjs", "benchmarkjs/suite.txt", "split x 2", 1_250_000.0, "ops/sec"),
        ("pytest", "pytest/parameters.json", "test_sort.py::test_sort[10]", 1.0 / 1.509000033668902e-6, "iter/sec"),
        ("googlecpp", "google-benchmark/repetitions.txt", "BM_Copy/64", 0.025, "us/iter"),
        ("googlecpp", "google-benchmark/repetitions.txt", "BM_Copy/64_median", 0.025, "us/iter"),
        ("catch2", "catch2/no-analysis.txt", "fill", 46.304, "ns"),
        ("julia", "julia/group.json", "text/parse", 990.0, "ns"),
        ("jmh", "jmh/modes.json", r#"app.Text.parse ( {"size":"10","kind":"flat"} )"#, 2.5, "ops/ms"),
        ("benchmarkdotnet", "benchmarkdotnet/report.json", "App.Text.Parse(Size: 10)", 990.0, "ns"),
        ("benchmarkluau", "luau/report.txt", "parse", 12.5, "ms"),
        ("customBiggerIsBetter", "custom-bigger/list.json", "free memory", 150.0, "MB"),
        ("customSmallerIsBetter", "custom-smaller/list.json", "wake-ups", 50.0, "ops/s"),
    ] {
        let reading = Reading { short_names: tool == "catch2", ..Reading::named(tool).unwrap() };
        let mut parsed = read_with(&reading, &fixture(file));
        parsed.metrics.iter_mut().for_each(|metric| metric.samples.clear());
        let imported = line(&from_github_action_benchmark(tool, name, value, unit, None).unwrap());
        assert!(lines(&parsed).contains(&imported), "{imported} is not in {:#?}", lines(&parsed));
    }
}

#[test]
fn aggregates_and_unknown_tools_give_nothing() {
    let google = |name, extra| from_github_action_benchmark("googlecpp", name, 1.0, "ns/iter", Some(extra));
    assert_eq!(google("BM_Copy_stddev", "iterations: 3\ncpu: 1 ns"), None);
    assert_eq!(google("BM_mean", "iterations: 500000\ncpu: 1 ns").unwrap().name, "BM_mean");
    assert_eq!(from_github_action_benchmark("abacus", "a", 1.0, "s", None), None);
}
