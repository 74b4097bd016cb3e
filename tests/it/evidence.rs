//! What `run` keeps of its runs when some fail, lack a metric or cost too much, and what it says it did not compare.

use serde_json::{Value, json};

use crate::{
    comparing::{COSTED, costed, judged, on_a_branch},
    running::metric,
    support::{Exits, Repo},
};

/// Prints Go's lines from `script`, in which `$run` counts this side's runs from 1.
fn scripted(script: &str, keys: &str) -> Repo {
    let count = "echo >> $HOME/$BENCH_SIDE; run=$(wc -l < $HOME/$BENCH_SIDE); cost=$(cat cost)";
    let file = format!("run: bash bench.sh\nresults: go\n{keys}");
    Repo::with(&[("benchmarks/a.yaml", &file), ("bench.sh", &format!("{count}\n{script}")), ("cost", "1000")])
}

const REPORT: &str = r#"echo "BenchmarkA-2 10 $((cost + run % 3)) ns/op""#;

fn warnings(result: &Value) -> String {
    result["warnings"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|warning| format!("{}\n", warning.as_str().unwrap()))
        .collect()
}

#[test]
fn a_run_or_a_setup_that_fails_once_is_tried_again_on_either_side() {
    let flaky_setup = "setup: test $BENCH_SIDE = head || test -e $HOME/tried || { touch $HOME/tried; exit 1; }";
    for (failure, keys, side) in
        [("base1", "", "base"), ("base3", "", "base"), ("head3", "", "head"), ("", flaky_setup, "base")]
    {
        let repo = scripted(&format!("[ $BENCH_SIDE$run = '{failure}' ] && exit 1\n{REPORT}"), keys);
        repo.write("cost", "1300");
        let result = judged(&repo, 1);
        assert_eq!([&result["verdict"], &result["not_compared"]], [&json!("regressed"), &Value::Null], "{failure}");
        assert!(warnings(&result).starts_with(&format!("the {side} failed once, and was tried again")), "{result}");
    }
}

#[test]
fn the_interval_of_a_change_that_was_shown_does_not_cross_zero() {
    for (usual, outlier, code, verdict, end) in [("1200", 90_000, 1, "regressed", 0), ("800", 10, 0, "improved", 1)] {
        let script = format!("[ $BENCH_SIDE$run = head2 ] && cost={outlier}\n{REPORT}");
        let repo = scripted(&script, "compare: paired");
        repo.write("cost", usual);
        let result = judged(&repo, code);
        let time = metric(&result, "BenchmarkA");
        assert_eq!((&time["verdict"], &time["interval"][end]), (&json!(verdict), &json!(0.0)), "{time}");
    }
}

#[test]
fn one_failure_costs_the_base_neither_the_heads_harness_nor_the_heads_definition() {
    let once = "test $BENCH_SIDE = head || test -e $HOME/tried || { touch $HOME/tried; exit 1; }";
    for (script, keys) in [(once, String::new()), ("", format!("setup: {once}\n"))] {
        let repo = scripted(&format!("{script}\n{REPORT}"), &format!("{keys}harness: [cost]"));
        repo.write("cost", "4000");
        let result = judged(&repo, 0);
        assert!(result["verdict"] == "unchanged" && warnings(&result).contains("failed once"), "{result}");

        let repo = scripted(&format!("{script}\n{REPORT}"), &keys);
        let file = repo.read("benchmarks/a.yaml");
        repo.git(&["rm", "--quiet", "benchmarks/a.yaml"]);
        repo.commit(&[]);
        on_a_branch(&repo, &[("benchmarks/a.yaml", &file), ("cost", "4000")]);
        assert_eq!(judged(&repo, 1)["verdict"], "regressed");
    }
}

#[test]
fn an_axis_with_one_value_leaves_the_base_its_own_definition() {
    let file = |axes: &str, cost: u32| format!("matrix: {{{axes}}}\nsetup: echo {cost} > cost");
    let repo = costed(&file("tp: [1]", 100));
    on_a_branch(&repo, &[("benchmarks/a.yaml", &format!("{COSTED}{}", file("tp: [1], dtype: [bf16]", 200)))]);
    repo.bench(&["run", "--base", "main"]).exits(1).never_says("is gone");
}

#[test]
fn a_gain_in_the_newest_record_that_the_head_may_undo_is_put_to_the_base() {
    let repo = costed("compare: history");
    for cost in ["1000", "1001", "999", "1000", "1002", "998", "100"] {
        repo.commit(&[("cost", cost)]);
        repo.bench(&["ci", "--all", "--record", "history", "--fail-on", "never"]).exits(0);
    }
    on_a_branch(&repo, &[("cost", "1000")]);
    assert_eq!(metric(&judged(&repo, 1), "cost")["baseline"]["from"], "paired");
}

#[test]
fn the_pairs_from_before_the_base_broke_are_shown_and_do_not_count_as_compared() {
    let repo = scripted(&format!("[ $BENCH_SIDE = base -a $run -gt 4 ] && exit 1\n{REPORT}"), "");
    repo.write("cost", "1300");
    let result = judged(&repo, 0);
    assert_eq!([&result["verdict"], &result["not_compared"]], ["suspect", "base-failed"]);
    assert_eq!(result["metrics"][0]["baseline"]["samples"].as_array().unwrap().len(), 4);
    assert!(warnings(&result).contains("after 4 pairs, which still count") && warnings(&result).contains("`a/base`"));
}

#[test]
fn a_base_that_never_runs_passes_only_below_the_highest_level() {
    let repo = costed("setup: test $BENCH_SIDE = head");
    assert_eq!(judged(&repo, 0)["not_compared"], "base-failed");
    repo.bench(&["run", "--all", "--base", "main", "--fail-on", "not-compared"]).exits(1).says("0 of 1 compared");
}

#[test]
fn a_metric_is_judged_on_the_runs_that_have_it_in_one_unit() {
    for other in ["", "&& echo 'BenchmarkB-2 10 7 widgets/op'", "&& echo 'BenchmarkB-2 10 7 ns/op'"] {
        let repo = scripted(&format!("echo 'BenchmarkC-2 10 5 ns/op'\n[ $run = 2 ] {other} && exit\n{REPORT}"), "");
        repo.write("cost", "1300");
        let result = judged(&repo, 1);
        assert!(warnings(&result).contains("so only the rest count"), "{result}");
    }
}

#[test]
fn the_change_is_that_of_the_median_pair() {
    // The machine slows down threefold half-way, between the two runs of one pair.
    let script = r#"echo >> $HOME/all; [ $(wc -l < $HOME/all) -gt 7 ] && cost=$((cost * 3))
        echo "BenchmarkA-2 10 $cost ns/op""#;
    let repo = scripted(script, "compare: paired");
    repo.write("cost", "1200");
    let result = judged(&repo, 1);
    let time = &result["metrics"][0];
    assert!((time["change"].as_f64().unwrap() - 0.2).abs() < 1e-9, "{time}");
    assert_eq!(time["samples"].as_array().unwrap().len(), time["baseline"]["samples"].as_array().unwrap().len());
}

#[test]
fn a_tripling_among_16_metrics_stops_the_runs_after_four_pairs() {
    let others = r#"for other in $(seq 15); do echo "BenchmarkOther${other}x-2 10 $((1000 + run * other * 37 % 300)) ns/op"; done"#;
    let repo = scripted(&format!("{REPORT}\n{others}"), "");
    repo.write("cost", "3000");
    assert_eq!(judged(&repo, 1)["runs"], 8);
}

#[test]
fn runs_that_stopped_at_a_regression_are_not_compared_once_that_is_accepted() {
    let repo = scripted(&format!("{REPORT}\necho BenchmarkB-2 10 $((1000 + run * 137 % 300)) ns/op"), "");
    repo.write("cost", "3000");
    judged(&repo, 1);
    repo.bench(&["report", "--accept", "a:BenchmarkA"]).exits(0).says("0 of 1 compared");
    repo.bench(&["report", "--accept", "a:BenchmarkA", "--fail-on", "not-compared"]).exits(1);
}

#[test]
fn a_metric_that_the_head_renamed_is_gone() {
    let repo = scripted(&format!("{REPORT}\necho Benchmark$(cat name)-2 10 5 ns/op"), "");
    repo.commit(&[("name", "Old")]);
    repo.write("name", "New");
    assert_eq!(judged(&repo, 0)["gone"], json!(["BenchmarkOld"]));
}

#[test]
fn a_budget_that_can_decide_nothing_is_not_compared_and_says_what_would_help() {
    for (compare, verdict) in [("auto", "new"), ("paired", "inconclusive")] {
        let repo = costed(&format!("compare: {compare}\nbudget: 1ms"));
        repo.write("cost", "200");
        let result = judged(&repo, 0);
        assert_eq!([&result["not_compared"], &result["verdict"]], ["budget", verdict]);
        assert!(format!("{}{}", warnings(&result), metric(&result, "cost")["note"]).contains("`budget`"), "{result}");
    }
}

#[test]
fn no_record_is_a_reason_only_for_a_benchmark_that_the_base_has() {
    let repo = costed("compare: history");
    on_a_branch(&repo, &[("benchmarks/b.yaml", &format!("{}compare: history", COSTED.replace("ms", "us")))]);
    assert_eq!(
        [&judged(&repo, 0)["not_compared"], &repo.result("b")["not_compared"]],
        [&json!("no-record"), &Value::Null]
    );
}

#[test]
fn pairs_after_the_first_show_progress_unless_all_output_is_asked_for() {
    let repo = scripted(&format!("echo chatter $BENCH_SIDE $run\n{REPORT}"), "compare: paired");
    let run = |flags: &[&str]| {
        ["head", "base"].into_iter().for_each(|side| repo.write(repo.beside(side), ""));
        repo.bench(&["run", "--all", "--base", "main"]).args(flags).exits(0)
    };
    run(&[]).says("chatter base 1").says("Pair 1, ").never_says("chatter base 2");
    assert!(repo.read("bench-results/a/base/run.log").contains("chatter base 2"));
    run(&["--verbose"]).says("chatter base 2");
}
