//! Series from github-action-benchmark carry on under our readers.

use bench_action::{
    formats::{StoredBench, from_github_action_benchmark, renamed_metrics},
    history::import,
};
use serde_json::{Value, json};

use super::{fixture, line, lines, read};
use crate::support::{Exits, Repo};

/// The metrics of one stored run, from each bench's name, value, unit and `extra`.
fn imported(tool: &str, benches: &[(&str, f64, &str, &str)]) -> Vec<String> {
    let benches: Vec<_> =
        benches.iter().map(|&(name, value, unit, extra)| StoredBench { name, value, unit, extra }).collect();
    from_github_action_benchmark(tool, &benches).unwrap().iter().map(line).collect()
}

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
        ("julia", "julia/group.json", "text/parse", 990.0, "ns"),
        ("jmh", "jmh/modes.json", r#"app.Text.parse ( {"size":"10","kind":"flat"} )"#, 2.5, "ops/ms"),
        ("benchmarkdotnet", "benchmarkdotnet/report.json", "App.Text.Parse(Size: 10)", 990.0, "ns"),
        ("benchmarkluau", "luau/report.txt", "parse", 12.5, "ms"),
        ("customBiggerIsBetter", "custom-bigger/list.json", "free memory", 150.0, "MB"),
        ("customSmallerIsBetter", "custom-smaller/list.json", "wake-ups", 50.0, "ops/s"),
    ] {
        let mut parsed = read(tool, &fixture(file));
        parsed.metrics.iter_mut().for_each(|metric| metric.samples.clear());
        let imported = &imported(tool, &[(name, value, unit, "")])[0];
        assert!(lines(&parsed).contains(imported), "{imported} is not in {:#?}", lines(&parsed));
    }
}

#[test]
fn aggregates_and_unknown_tools_give_nothing() {
    let benches =
        [("BM_Copy_stddev", 1.0, "s/iter", "iterations: 3"), ("BM_mean", 2.0, "s/iter", "iterations: 500000")];
    assert_eq!(imported("googlecpp", &benches), ["*BM_mean = 2.0 s, lower"]);
    assert_eq!(from_github_action_benchmark("abacus", &[]), None);
}

#[test]
fn benchmarks_that_were_stored_under_one_name_stay_apart() {
    let twice = [("copy", 1.0, "s/iter", ""), ("copy", 9.0, "s/iter", "")];
    assert_eq!(imported("cargo", &twice), ["*copy = 1.0 s, lower", "*copy #2 = 9.0 s, lower"]);
    let modes = [("a.b", 5.0, "ops/s", ""), ("a.b", 0.2, "s/op", "")];
    assert_eq!(imported("jmh", &modes), ["*a.b:thrpt = 5.0 op/s, higher", "*a.b:avgt = 0.2 s, lower"]);
    let go = |extras: [&str; 2]| imported("go", &extras.map(|extra| ("BenchmarkA", 1e9, "ns/op", extra)));
    assert_eq!(go(["9 times", "9 times\n4 procs"]), ["*BenchmarkA = 1.0 s, lower", "*BenchmarkA-4 = 1.0 s, lower"]);
    assert_eq!(go(["9 times\n4 procs"; 2]), ["*BenchmarkA = 1.0 s, lower, 2 samples"]);
}

#[test]
fn a_name_without_its_package_or_case_passes_only_to_a_sure_heir() {
    let heirs = |tool, stored: &[&str], current: &[&str]| {
        let names = renamed_metrics(tool, &stored.iter().copied().collect(), &current.iter().copied().collect());
        let mut names: Vec<_> = names.iter().map(|(old, new)| format!("{old} -> {new}")).collect();
        names.sort();
        names
    };
    assert_eq!(
        heirs(
            "go",
            &["BenchmarkA:memory", "BenchmarkB"],
            &["BenchmarkA (a):memory", "BenchmarkB (a)", "BenchmarkB (b)"]
        ),
        ["BenchmarkA:memory -> BenchmarkA (a):memory"]
    );
    assert_eq!(
        heirs("catch2", &["sort/64", "64", "fill", "fill #2"], &["Lists/sort/64", "Lists/small/64", "Lists/fill"]),
        ["64 -> Lists/small/64", "sort/64 -> Lists/sort/64"]
    );
    assert_eq!(heirs("cargo", &["parse"], &["text/parse"]), [""; 0]);
}

#[test]
fn one_name_in_two_units_is_two_series() {
    let twice = [("page", 2.0, "s", ""), ("page", 64.0, "bytes", "")];
    assert_eq!(
        imported("customSmallerIsBetter", &twice),
        ["*page (unit=s) = 2.0 s, lower", "*page (unit=B) = 64.0 B, lower"]
    );
}

#[test]
fn a_run_without_a_tool_is_known_by_its_units_and_what_is_left_out_is_named() {
    let read = |benches: Value| {
        import::read(json!({"entries": {"a": [{"date": 1, "benches": benches}]}}).to_string().as_bytes())
    };
    let bench = |name: &str, value: Value, unit: &str| json!({"name": name, "value": value, "unit": unit});
    let imported = read(json!([bench("a", json!(8), "iter/sec"), bench("b", json!("slow"), "iter/sec")])).unwrap();
    assert_eq!(Vec::from_iter(imported.records[0].result.metrics.iter().map(line)), ["*a = 0.125 s, lower"]);
    assert_eq!(Vec::from_iter(imported.unread), ["b"]);
    let error = read(json!([bench("a", json!(8), "points")])).unwrap_err();
    assert!(format!("{error:#}").contains("names no tool"), "{error:#}");
}

#[test]
fn an_import_warns_of_a_value_that_it_leaves_out() {
    let benches = json!([{"name": "load", "value": 2, "unit": "s"}, {"name": "save", "value": null, "unit": "s"}]);
    let data = json!({"entries": {"a": [{"date": 1, "benches": benches}]}}).to_string();
    let repo = Repo::with(&[("data.json", &data)]);
    repo.bench(&["history", "import", "data.json"]).exits(0).says("left out the values of `save`");
}
