//! Results that share a name: they stay apart, and each keeps its own base and its own history.

use serde_json::{Value, json};

use super::{headlines, lines, read, read_with, settings};
use crate::support::{Exits, Repo};

fn names(format: &str, text: &str) -> String {
    let parsed = read(format, text);
    assert_eq!(parsed.problems, [""; 0]);
    headlines(&parsed).join("; ")
}

#[test]
fn rows_that_differ_by_a_parameter_are_metrics_of_their_own() {
    for (table, expected) in [
        ("size,time (ms)\n10,1\n1000,150\n", "time (size=10); time (size=1000)"),
        ("time (ms)\tthreads\n9\t1\n5\t2\n", "time (threads=1); time (threads=2)"),
        ("alpha;took [s]\n0,5;1\n0,1;2\n", "took (alpha=0,5); took (alpha=0,1)"),
        ("widgets,result\n10,1.5\n20,2.5\n", "result (widgets=10); result (widgets=20)"),
        ("block size,rate (MB/s)\n4 KiB,1\n1 MiB,2\n", "rate (block size=4 KiB); rate (block size=1 MiB)"),
        (
            "test,n,run,time (s)\na,1,1,5\na,1,2,6\na,8,1,7\nb,1,1,8\n",
            "a:run (n=1); a:time (n=1); a:run (n=8); a:time (n=8); b:run; b:time",
        ),
        ("name,size,value,unit\nsort,10,1,ms\nsort,99,2,ms\n", "sort (size=10); sort (size=99)"),
        (
            "name,max_tokens,time (s)\ngen,16,1\ngen,128,2\ngen,1024,3\n",
            "gen:time (max_tokens=16); gen:time (max_tokens=128); gen:time (max_tokens=1024)",
        ),
        ("name,model_id,time (s)\ngen,small,1\ngen,large,2\n", "gen:time (model_id=small); gen:time (model_id=large)"),
        ("query_id,time (s)\n21,1\n22,2\n", "time (query_id=21); time (query_id=22)"),
        ("qps,latency (s)\n10,1\n100,2\n", "latency (qps=10); latency (qps=100)"),
        ("delay (ms),time (s)\n1,1\n10,2\n", "time (delay=1); time (delay=10)"),
        ("iterations,time (s)\n1000,1\n10000,2\n", "time (iterations=1000); time (iterations=10000)"),
        ("name,engine,value\nsort,old,1\nsort,new,2\n", "sort (engine=old); sort (engine=new)"),
    ] {
        assert_eq!(names("csv", table), expected, "{table}");
    }
    let sweep = read("csv", "size,time (s)\n10,1\n99,5\n10,3\n");
    assert_eq!(lines(&sweep), ["*time (size=10) = 2.0 s, lower, 2 samples", "*time (size=99) = 5.0 s, lower"]);
}

#[test]
fn true_repeats_stay_samples() {
    for (table, expected) in [
        ("run,time (ms)\n1,5\n2,6\n3,7\n", "run; time"),
        ("run_id,seed,time (ms)\n1,1,5\n2,42,6\n3,1000,7\n", "run_id; seed; time"),
        ("parse (ms),total (ms)\n5,10\n6,12\n14,19\n", "parse; total"),
        ("size,time (ms)\n10,5\n10,6\n", "size; time"),
        ("errors,time (ms)\n0,5\n3,6\n", "errors; time"),
        ("lookups,time (ms)\n1000,5\n1030,6\n", "lookups; time"),
        ("time (ms),widgets\n5,10\n6,30\n", "time; widgets"),
        ("latency,throughput\n1,10\n3,30\n", "latency; throughput"),
        ("name,value,stddev,when\nsort,1,1,2026-03-01\nsort,2,4,2026-03-02\n", "sort"),
    ] {
        assert_eq!(names("csv", table), expected, "{table}");
    }
    let chosen = settings(json!({"columns": ["size", "time"]}));
    assert_eq!(headlines(&read_with(&chosen, "size,time\n10,1\n99,2\n")), ["size", "time"]);
    let entries =
        json!([{"name": "a", "value": 1, "extra": "x", "seed": 1}, {"name": "a", "value": 2, "extra": "y", "seed": 9}]);
    assert_eq!(names("json", &entries.to_string()), "a");
}

#[test]
fn json_objects_and_matches_have_parameters_too() {
    let two = |one: fn(u32) -> Value| format!("{}\n{}\n", one(1), one(8));
    let entries = two(|threads| json!({"name": "sort", "value": 1, "threads": threads}));
    assert_eq!([names("json", &entries), names("custom-smaller", &entries)], ["sort (threads=1); sort (threads=8)"; 2]);
    let nested = two(|fan| json!({"name": "sort", "value": 1, "params": {"fan": fan}}));
    assert_eq!(names("json", &nested), "sort (params.fan=1); sort (params.fan=8)");
    let flat = two(|size| json!({"size": size, "time": 2}));
    let picked = read_with(&settings(json!({"pick": {"time": {"pointer": "/time"}}})), &flat);
    let matched = read_with(&settings(json!({"pattern": r"(?<size>\d+) in (?<time>.+)"})), "1 in 2 ms\n8 in 2 ms\n");
    for parsed in [read("json", &flat), picked, matched] {
        assert_eq!(headlines(&parsed), ["time (size=1)", "time (size=8)"]);
    }
}

fn criterion(targets: &[(&str, u32)]) -> String {
    let target = |(name, time): &(&str, u32)| {
        format!(
            "     Running benches/{name}.rs (target/release/deps/{name}-0f1e2d3c)\nsend  time:   [1 s {time} s 99 s]\n"
        )
    };
    targets.iter().map(target).collect()
}

#[test]
fn namesakes_are_named_by_what_differs_and_not_by_their_order() {
    let hyperfine = |depth| json!({"command": "scan", "mean": 1, "parameters": {"depth": depth}});
    let google =
        |program| json!({"context": {"executable": program}, "benchmarks": [{"name": "BM_A", "real_time": 1}]});
    let dotnet = |job| json!({"FullName": "A.B", "DisplayInfo": format!("A.B: {job}(X=1)"), "Statistics": {"Mean": 1}});
    let vllm =
        |clients| json!({"completed": 9, "request_throughput": 2, "max_concurrency": clients, "request_rate": 5});
    for (format, output, expected) in [
        ("criterion", criterion(&[("b", 1), ("a", 2)]), "send (target=b); send (target=a)"),
        ("criterion", criterion(&[("b", 1), ("b", 2)]), "send; send #2"),
        (
            "hyperfine",
            json!({"results": [hyperfine("1"), hyperfine("2")]}).to_string(),
            "scan (depth=1); scan (depth=2)",
        ),
        ("google-benchmark", format!("{}\n{}", google("./x"), google("./y")), "BM_A (program=x); BM_A (program=y)"),
        ("google-benchmark", format!("{}\n{}", google("./x"), google("./x")), "BM_A"),
        (
            "benchmarkdotnet",
            json!({"Benchmarks": [dotnet("Mono"), dotnet("Core")]}).to_string(),
            "A.B (job=Mono); A.B (job=Core)",
        ),
        (
            "vllm",
            format!("{}\n{}", vllm(4), vllm(8)),
            "request-throughput (concurrency=4); request-throughput (concurrency=8)",
        ),
    ] {
        assert_eq!(names(format, &output), expected);
    }
}

#[test]
fn a_go_benchmark_without_a_time_gates_on_a_figure_that_has_a_direction() {
    let output = "goarch: amd64\nBenchmarkA-8 1 20 depth 64 B/op 40 blocks/s 25 ms/block\n";
    assert_eq!(names("go", output), "BenchmarkA:depth; BenchmarkA:blocks/s");
}

/// Each metric that gates, with the value that it was compared with.
fn bases(repo: &Repo) -> Vec<String> {
    let result = repo.result("a");
    let gating = result["metrics"].as_array().unwrap().iter().filter(|metric| metric["gate"] == true);
    gating.map(|metric| format!("{} <- {}", metric["name"].as_str().unwrap(), metric["baseline"]["value"])).collect()
}

/// Commits `files` one after the other. Compares the last with its parent, or with the records of all before it.
fn after_edits(benchmark: &str, compare: &str, commits: &[&[(&str, &str)]]) -> Repo {
    let settings = format!("{benchmark}\ncompare: {compare}\nrepeat: 1\nwarmup: 0\n");
    let repo = Repo::with(&[("benchmarks/a.yaml", &settings), (".gitignore", "history\nout")]);
    for (index, files) in commits.iter().enumerate() {
        repo.commit(files);
        if compare == "history" && index + 1 < commits.len() {
            repo.bench(&["run", "--all"]).exits(0);
            repo.bench(&["report", "--record", "history"]).exits(0);
        }
    }
    repo.bench(&["run", "--all", "--base", "HEAD~1", "--fail-on", "failure"]).exits(0);
    repo
}

const CAT: &str = "run: cat log\nresults: auto\nmetrics: {'*': {exact: true}}";

#[test]
fn one_more_namesake_costs_the_others_nothing() {
    let go = |rows: &[(&str, u32)]| {
        rows.iter().map(|(cores, time)| format!("BenchmarkA{cores} 1 {time}e9 ns/op\n")).collect()
    };
    let cases: [(String, String, &[&str]); 4] = [
        (
            criterion(&[("queue", 10)]),
            criterion(&[("fanout", 90), ("queue", 10)]),
            &["send (target=fanout) <- null", "send (target=queue) <- 10.0"],
        ),
        (criterion(&[("queue", 10)]), criterion(&[("renamed", 10)]), &["send <- 10.0"]),
        (go(&[("-4", 2)]), go(&[("", 8), ("-4", 2)]), &["BenchmarkA <- null", "BenchmarkA-4 <- 2.0"]),
        (
            "name,size,value,unit\nsort,50,5,s\n".into(),
            "name,size,value,unit\nsort,10,1,s\nsort,50,5,s\n".into(),
            &["sort (size=10) <- null", "sort (size=50) <- 5.0"],
        ),
    ];
    for (before, after, expected) in cases {
        for compare in ["paired", "history"] {
            let repo = after_edits(CAT, compare, &[&[("log", &before)], &[("log", &after)]]);
            assert_eq!(bases(&repo), expected, "{compare}");
            assert!(!repo.result("a")["warnings"].to_string().contains("no longer"), "{compare} {after}");
        }
    }
}

#[test]
fn namesakes_that_only_order_tells_apart_are_not_paired_once_their_number_changes() {
    let (one, two) = (criterion(&[("a", 10)]), criterion(&[("a", 90), ("a", 10)]));
    for compare in ["paired", "history"] {
        let repo = after_edits(CAT, compare, &[&[("log", &one)], &[("log", &two)]]);
        assert_eq!(bases(&repo), ["send <- null", "send #2 <- null"]);
        assert!(
            repo.result("a")["warnings"].to_string().contains("which is which among those of one name"),
            "{compare}"
        );
    }
}

#[test]
fn a_lone_namesake_does_not_inherit_the_series_of_one_that_was_removed() {
    let logs =
        [&[("queue", 10)][..], &[("queue", 10)], &[("fanout", 90), ("queue", 10)], &[("fanout", 90)]].map(criterion);
    let logs = [0, 1, 2, 3].map(|index| format!("{}{index}\n", logs[index]));
    let commits = logs.each_ref().map(|log| [("log", log.as_str())]);
    let repo = after_edits(CAT, "history", &commits.each_ref().map(|files| &files[..]));
    assert_eq!(
        (bases(&repo), &repo.result("a")["metrics"][0]["trend"]),
        (vec!["send <- 90.0".to_owned()], &json!([90.0]))
    );
}

#[test]
fn numbered_names_go_on_in_history_and_in_rules() {
    // Without its `Running` lines, the output reads as it did before targets were known.
    let named = criterion(&[("a", 10), ("b", 90)]);
    let numbered = named.replace("Running", "Starting");
    let benchmark = "run: cat log\nresults: auto\nmetrics: {send: {max: 20s}, 'send #2': {threshold: 7%}}";
    let repo = after_edits(benchmark, "history", &[&[("log", &numbered)], &[("log", &named)]]);
    assert_eq!(bases(&repo), ["send (target=a) <- 10.0", "send (target=b) <- 90.0"]);
    assert_eq!(repo.result("a")["metrics"][1]["threshold"], 0.07);
    repo.bench(&["report", "--record", "history"]).exits(0);
    repo.bench(&["history", "site", "out"]).exits(0);
    assert!(!repo.read("out/index.html").contains("send #2"));
}

#[test]
fn cargos_targets_are_known_from_standard_error() {
    // Each line waits for the one before it to be in the log, as a benchmark's would by taking its time.
    let script = r#"run: |
  logged() { until grep -q "$1" "$BENCH_OUTPUT/../run.log"; do sleep 0.01; done; }
  for target in 1 2; do
    echo "Running unittests src/lib.rs (target/release/deps/crate$target-00ff)" >&2; logged "crate$target"
    echo "test send ... bench: $target ns/iter (+/- 1)"; logged "bench: $target"
  done
results: cargo"#;
    assert_eq!(
        bases(&after_edits(script, "none", &[&[("x", "")]])),
        ["send (target=crate1) <- null", "send (target=crate2) <- null"]
    );
}

#[test]
fn another_results_file_or_a_time_in_its_name_loses_nothing() {
    let benchmark = r#"run: for f in *.in; do cp $f $BENCH_OUTPUT/${f%.in}-20260301-$(printf %06d $RANDOM).json; done
results: {file: '*.json'}
metrics: {time: {exact: true}}"#;
    for compare in ["paired", "history"] {
        let repo = after_edits(
            benchmark,
            compare,
            &[
                &[("b.in", r#"[{"name": "time", "value": "2 s"}]"#)],
                &[("a.in", r#"[{"name": "time", "value": "9 s"}]"#)],
            ],
        );
        assert_eq!(bases(&repo), ["a/time <- null", "b/time <- 2.0"], "{compare}");
    }
}

#[test]
fn the_folder_of_a_checkout_is_no_part_of_a_name() {
    let benchmark = r#"run: echo "{\"name\":\"$PWD/tool\",\"value\":\"2 s\"}"
results: json
metrics: {'*': {exact: true}}"#;
    assert_eq!(bases(&after_edits(benchmark, "paired", &[&[("x", "1")], &[("x", "2")]])), ["./tool <- 2.0"]);
}

#[test]
fn a_name_with_a_secret_in_it_has_its_history_and_its_rule() {
    let benchmark = "run: cat log\nresults: csv\ncompare: history\nmetrics: {walrus-read: {exact: true}}\n";
    let table =
        |time| format!("name,size,value,unit\nwalrus-read,1,{time},s\nwalrus-write,1,1,s\nwalrus-write,9,3,s\n");
    let repo = Repo::with(&[("benchmarks/a.yaml", &format!("{benchmark}secrets: [DB_USER]")), ("log", &table(5))]);
    repo.bench(&["run", "--all"]).env("DB_USER", "walrus").exits(0);
    repo.bench(&["report", "--record", "history"]).exits(0);
    repo.commit(&[("log", &table(50))]);
    repo.bench(&["run", "--all", "--base", "HEAD~1"]).env("DB_USER", "walrus").exits(1).never_says("walrus");
    assert_eq!(bases(&repo), ["***-read <- 5.0", "***-write (size=1) <- 1.0", "***-write (size=9) <- 3.0"]);
    assert!(!repo.read("bench-results/a/result.json").contains("walrus"));

    repo.write("benchmarks/a.yaml", benchmark);
    repo.bench(&["run", "--all", "--base", "HEAD~1"]).exits(1);
    assert_eq!(bases(&repo)[0], "walrus-read <- 5.0");
}

#[test]
fn a_watch_is_read_as_a_workflows_filter_and_check_tells_where_it_cannot_be() {
    let benchmark = "{run: 'true', watch: ['**.go', '**.tsx?', '!**_test.go', '!docs/*']}";
    let files = ["pkg/a.go", "pkg/a_test.go", "web/a.ts", "docs/api/gen.go"];
    let repo = Repo::with(&[&[("benchmarks/a.yaml", benchmark)], &files.map(|file| (file, ""))[..]].concat());
    let selected = files.map(|file| {
        repo.commit(&[(file, "changed")]);
        repo.bench(&["plan", "--base", "HEAD~1", "--json"]).exits(0).json()["benchmarks"].as_array().unwrap().len()
    });
    assert_eq!(selected, [1, 0, 1, 0]);
    repo.bench(&["check"]).exits(0).says("excludes `docs/api/gen.go` where GitHub's `paths` would keep it");
}
