//! `bench-action diff`, and how often its test errs.

use std::fs::File;

use bench_action::{
    judge,
    model::{
        metric::{Baseline, Metric, Source},
        verdict::Verdict,
    },
};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

use crate::support::{Exits, Repo};

/// Go's output for benchmarks that each take about so many nanoseconds, and make so many allocations.
fn go(count: u32, benchmarks: &[(&str, f64, u32)]) -> String {
    let rows = benchmarks.iter().flat_map(|(name, time, allocations)| {
        let time = move |run: u32| time * (1.0 + f64::from(run * 7 % 10) / 1000.0);
        (0..count).map(move |run| format!("Benchmark{name}-8\t100\t{:.3} ns/op\t{allocations} allocs/op\n", time(run)))
    });
    rows.collect()
}

/// A folder that is no repository, with the files `old` and `new`.
fn sides(old: &str, new: &str) -> Repo {
    let repo = Repo::new();
    std::fs::remove_dir_all(repo.root.join(".git")).unwrap();
    repo.write("old", old);
    repo.write("new", new);
    repo
}

fn verdicts(result: &Value) -> Vec<String> {
    let gating = result["metrics"].as_array().unwrap().iter().filter(|metric| metric["gate"] == true);
    gating
        .map(|metric| format!("{} {}", metric["name"].as_str().unwrap(), metric["verdict"].as_str().unwrap()))
        .collect()
}

#[test]
fn the_table_has_every_metric_of_either_side_and_a_geometric_mean() {
    let old = go(10, &[("Parse", 100.0, 2), ("Print", 400.0, 0), ("Scan", 50.0, 1), ("Old", 9.0, 0)]);
    let new = go(10, &[("Parse", 400.0, 3), ("Print", 200.0, 0), ("Scan", 50.0, 1), ("New", 9.0, 0)]);
    let repo = sides(&old, &new);
    let input = File::open(repo.root.join("new")).unwrap();
    insta::assert_snapshot!(repo.bench(&["diff", "old", "-"]).stdin(input).exits(1).stdout);

    let result = repo.bench(&["diff", "old", "new", "--json", "--fail-on", "never"]).exits(0).json();
    let parse = &result["metrics"][0];
    assert_eq!((&result["verdict"], result.get("not_compared")), (&json!("regressed"), None));
    assert!((parse["change"].as_f64().unwrap() - 3.0).abs() < 1e-3, "{parse}");
    assert_eq!(parse["baseline"]["samples"].as_array().unwrap().len(), 10);
    repo.bench(&["diff", "old", "new", "--threshold", "400%"]).exits(0);
    repo.bench(&["diff", "old", "new", "--metric", "BenchmarkP?int"]).exits(0).says("1 gating metric: 1 improved");
}

#[test]
fn too_few_samples_are_neither_a_pass_nor_a_verdict() {
    for (count, after) in [(1, 100.0), (1, 900.0), (3, 900.0)] {
        let repo = sides(&go(count, &[("A", 100.0, 0)]), &go(count, &[("A", after, 0)]));
        repo.bench(&["diff", "old", "new"]).exits(0).says("it takes 5 a side").says("Not compared");
        let result = repo.bench(&["diff", "old", "new", "--json", "--fail-on", "not-compared"]).exits(1).json();
        assert_eq!([&result["verdict"], &result["not_compared"]], ["inconclusive", "too-few-samples"]);
    }
    let repo = sides(&go(5, &[("A", 100.0, 0)]), &go(5, &[("A", 900.0, 0)]));
    repo.bench(&["diff", "old", "new"]).exits(1);
    repo.write("new", go(5, &[("B", 900.0, 0)]));
    assert_eq!(repo.bench(&["diff", "old", "new", "--json"]).exits(0).json()["not_compared"], "nothing-in-common");
}

#[test]
fn a_count_that_never_varies_needs_no_test() {
    let repo = sides(&go(2, &[("A", 100.0, 0)]), &go(2, &[("A", 100.0, 1)]));
    repo.bench(&["diff", "old", "new", "--metric", "*:allocations"]).exits(1);
    let repo = sides("name,value,unit\nsize,1000,B\n", "name,value,unit\nsize,1001,B\n");
    repo.bench(&["diff", "old", "new", "--exact", "size"]).exits(0).says("1 unchanged");
    repo.bench(&["diff", "old", "new", "--exact", "size", "--threshold", "0%"]).exits(1);
    repo.bench(&["diff", "old", "new", "--threshold", "0%"]).exits(2).says("`--exact`");
}

#[test]
fn samples_are_a_tools_own_timings_or_its_output_repeated() {
    let times = |base: f64| Vec::from_iter((0..8).map(|run| base + f64::from(run) / 100.0));
    let hyperfine = |base| json!({"results": [{"command": "sort", "mean": base, "times": times(base)}]}).to_string();
    let jmh = |base| {
        let score = json!({"score": base, "scoreUnit": "ms/op", "rawData": [times(base)]});
        json!([{"benchmark": "sort", "mode": "avgt", "primaryMetric": score}]).to_string()
    };
    let libtest =
        |base| times(base).iter().map(|time| format!("test sort ... bench: {time} ns/iter (+/- 1)\n")).collect();
    let outputs: [&dyn Fn(f64) -> String; 3] = [&hyperfine, &jmh, &libtest];
    for output in outputs {
        let result = sides(&output(1.0), &output(2.0)).bench(&["diff", "old", "new", "--json"]).exits(1).json();
        assert_eq!(verdicts(&result), ["sort regressed"]);
        assert_eq!(result["metrics"][0]["samples"].as_array().unwrap().len(), 8);
    }
}

#[test]
fn results_folders_are_matched_benchmark_by_benchmark() {
    let benchmark = |file: &str| format!("{{run: cat {file}, results: go, compare: none, repeat: 1, warmup: 0}}");
    let repo = Repo::with(&[("benchmarks/a.yaml", &benchmark("a")), ("benchmarks/b.yaml", &benchmark("b"))]);
    for (folder, time) in [("before", 100.0), ("after", 150.0)] {
        repo.write("a", go(6, &[("X", 100.0, 0)]));
        repo.write("b", go(6, &[("X", time, 0)]));
        repo.bench(&["run", "--all", "--output-dir", folder]).exits(0);
    }
    let result = repo.bench(&["diff", "before", "after", "--json"]).exits(1).json();
    assert_eq!(verdicts(&result), ["a/BenchmarkX unchanged", "b/BenchmarkX regressed"]);
    repo.bench(&["diff", "before/b/result.json", "b"]).exits(1).says("1 regressed");
    repo.bench(&["diff", "before", "before"]).exits(0).says("one and the same run of `a`");
    repo.write("a", "");
    repo.bench(&["run", "benchmarks/a.yaml", "--output-dir", "after"]).exits(1);
    repo.bench(&["diff", "before", "after"]).exits(1).says("the new `a` has the status").says("1 regressed");
}

#[test]
fn a_broken_side_fails_and_a_mistake_says_what_is_wrong() {
    let good = go(10, &[("A", 100.0, 0)]);
    let repo = sides(&good, &format!("{good}--- FAIL: BenchmarkB\n"));
    repo.bench(&["diff", "old", "new"]).exits(1).says("the new `new` has the status `invalid`").never_says("unchanged");
    repo.bench(&["diff", "old", "gone"]).exits(2).says("cannot read gone");
    repo.bench(&["diff", "old", "."]).exits(2).says("there is no result.json");
    repo.bench(&["diff", "-", "-"]).exits(2).says("only one side");
    repo.bench(&["diff", "old", "old", "--metric", "BenchmarkB"]).exits(2).says("did you mean `BenchmarkA`?");
}

/// Makes a sample around 1.
type Noise = fn(&mut StdRng) -> f64;

fn normal(random: &mut StdRng, deviation: f64) -> f64 {
    ((0..12).map(|_| random.random::<f64>()).sum::<f64>() - 6.0) * deviation
}

/// Returns in how many of `trials` some metric regressed, where the first is `slowdown` times slower.
fn red(trials: u64, count: usize, noise: Noise, slowdown: f64) -> usize {
    let is_red = |seed: &u64| {
        let mut random = StdRng::seed_from_u64(*seed);
        let mut samples = |factor: f64| Vec::from_iter((0..10).map(|_| factor * noise(&mut random)));
        let metric = |index| Metric {
            baseline: Some(Baseline { from: Source::Unpaired, value: 1.0, samples: samples(1.0) }),
            samples: samples(if index == 0 { slowdown } else { 1.0 }),
            ..Metric::new("time", 1.0, "s").headline()
        };
        let mut metrics: Vec<_> = (0..count).map(metric).collect();
        judge::judge_unpaired(&mut metrics, |_| false);
        judge::overall(&metrics) == Some(Verdict::Regressed)
    };
    (0..trials).filter(is_red).count()
}

#[test]
fn rates_of_false_alarms_and_of_misses() {
    let quiet: Noise = |random| normal(random, 0.03).exp();
    let noisy: Noise = |random| normal(random, 0.2).exp();
    let slow_mode: Noise = |random| normal(random, 0.03).exp() * if random.random_bool(0.3) { 1.5 } else { 1.0 };
    let coarse: Noise = |random| (normal(random, 0.2).exp() * 4.0).round();
    // A false alarm rate of just 1% exceeds these bounds less than once in a hundred sets of seeds.
    for (what, trials, count, noise, slowdown, allowed) in [
        ("no change, 20% noise", 1000, 10, noisy, 1.0, 0..=18),
        ("no change, a coarse clock", 300, 10, coarse, 1.0, 0..=8),
        ("no change, a slow mode", 100, 300, slow_mode, 1.0, 0..=4),
        ("10% slower, 3% noise", 300, 1, quiet, 1.1, 297..=300),
        ("10% slower, 3% noise", 100, 30, quiet, 1.1, 90..=100),
        ("twice as slow, 3% noise", 20, 500, quiet, 2.0, 20..=20),
    ] {
        let red = red(trials, count, noise, slowdown);
        println!("| {what} | {count} | {red} of {trials} |");
        assert!(allowed.contains(&red), "{what}, {count} metrics: {red} of {trials}");
    }
}
