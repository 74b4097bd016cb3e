//! The flags that change one run's threshold, budget and gates, or its head alone.

use serde_json::json;

use crate::{
    comparing::costed,
    running::metric,
    support::{Exits, Repo},
};

#[test]
fn threshold_budget_and_metric_hold_for_one_run() {
    let repo = costed("metrics: {cost: {threshold: 50%}, time: {gate: false}}");
    repo.write("cost", "120");
    let run = |flags: &[&str], code| repo.bench(&["run", "--base", "main"]).args(flags).exits(code);
    run(&[], 0);
    run(&["--threshold", "10%"], 1);
    run(&["--threshold", "10%", "--budget", "1ms"], 0);
    assert_eq!(repo.result("a")["not_compared"], "budget");
    run(&["--threshold", "10%", "--metric", "ti*", "--budget", "1ms"], 0);
    assert_eq!(["cost", "time"].map(|name| metric(&repo.result("a"), name)["gate"].clone()), [false, true]);
    run(&["--metric", "cots"], 1).says("`--metric cots` matches nothing; did you mean `cost`?");
    run(&["--threshold", "0%"], 2).says("noise alone");
}

#[test]
fn metric_leaves_a_benchmark_without_it_not_compared() {
    let repo = costed("");
    repo.commit(&[("benchmarks/b.yaml", "run: 'true'\nbudget: 1ms")]);
    repo.bench(&["run", "--all", "--base", "main", "--metric", "cost"]).exits(0).says("1 of 2 compared");
    assert_eq!(repo.result("b")["not_compared"], "nothing-gates");
}

/// A benchmark whose `cost` is the template `value`, beside one that has no variable.
fn templated(value: &str, keys: &str) -> Repo {
    let file = format!("results: go\nrun: echo BenchmarkA-2 10 {value} ns/op\n{keys}");
    Repo::with(&[("benchmarks/a.yaml", &file), ("benchmarks/other.yaml", "run: 'false'")])
}

#[test]
fn set_head_compares_two_values_on_one_commit() {
    for (keys, base, id) in [
        ("vars: {n: 100}", &[][..], "a"),
        ("vars: {n: 5}", &["--set", "n=100"], "a"),
        ("cases: {n: [100, 150]}", &["--set", "n=100"], "a"),
        ("matrix: {n: [100, 150]}", &["--set", "n=100"], "a-n-150"),
        ("matrix: {n: [100], m: [1, 2]}", &[], "a-n-150-m-2"),
    ] {
        let repo = templated("{{ n }}", keys);
        repo.bench(&["run", "--base", "HEAD", "--set-head", "n=150"]).args(base).exits(1);
        let result = repo.result(id);
        let change = result["metrics"][0]["change"].as_f64().unwrap();
        assert!(result["verdict"] == "regressed" && (change - 0.5).abs() < 1e-9, "{keys}: {result}");
        assert!(!repo.root.join("bench-results/other").exists());
    }
}

#[test]
fn set_head_hides_no_change_of_the_workload_and_reaches_a_base_that_lacks_the_file() {
    let repo = templated("{{ n }}", "vars: {n: 100}");
    let file = repo.read("benchmarks/a.yaml");
    repo.write("benchmarks/a.yaml", file.replace("BenchmarkA-2 10", "BenchmarkA-2 20"));
    repo.write("benchmarks/b.yaml", file.replace("BenchmarkA", "BenchmarkB"));
    repo.bench(&["run", "--base", "HEAD", "--set-head", "n=150"]).exits(1);
    assert_eq!(["a", "b"].map(|id| repo.result(id)["verdict"].clone()), [json!("incomparable"), json!("regressed")]);
}

#[test]
fn set_head_is_refused_where_it_leaves_the_base_open() {
    let repo = templated("{{ n }}", "matrix: {n: [100, 150]}");
    repo.bench(&["run", "--base", "HEAD", "--set-head", "n=150"]).exits(2).says("`--set n=VALUE`");
    repo.bench(&["run", "--base", "HEAD", "--set-head", "m=150"]).exits(2).says("names no variable");
    repo.bench(&["run", "--all", "--set", "n=100", "--set-head", "n=150"]).exits(2).says("add `--base HEAD`");
}

#[test]
fn a_misspelt_metric_is_refused_before_the_run_where_the_names_are_fixed() {
    let repo = crate::running::one("run: touch ran");
    repo.bench(&["run", "--metric=tiem"]).exits(2).says("`--metric tiem` matches nothing; did you mean `time`?");
    assert!(!repo.root.join("ran").exists());
    repo.bench(&["run", "--metric=cpu-*"]).exits(0);
}
