//! Ordinary edits to a benchmark's file keep its series.

use serde_json::{Value, json};

use super::*;

/// Reports the number in the file `ms`, and is judged against history.
pub const BODY: &str = "run: echo t=$(cat ms)ms\nresults: {pattern: 't=(?<t>\\S+)'}\ncompare: history\n";
const FILE: &str = "benchmarks/a.yaml";

/// Runs everything as a nightly run would, and records it.
pub fn run_and_record(repo: &Repo) {
    std::fs::remove_dir_all(repo.root.join("bench-results")).ok();
    repo.bench(&["run", "--all", "--fail-on", "failure"]).exits(0);
    repo.bench(&["report", "--record", "history", "--fail-on", "failure"]).exits(0);
}

/// A repository in which `files` were recorded twice at 100 ms.
pub fn recorded(files: &[(&str, &str)]) -> Repo {
    let repo = Repo::with(&[files, &[("ms", "100")]].concat());
    run_and_record(&repo);
    repo.commit(&[]);
    run_and_record(&repo);
    repo
}

/// The result `id` of a run with `args` that takes twice as long.
pub fn slower(repo: &Repo, id: &str, args: &[&str]) -> Value {
    repo.write("ms", "200");
    repo.bench(&[&["run", "--all", "--fail-on", "failure"], args].concat()).exits(0);
    repo.write("ms", "100");
    repo.result(id)
}

/// Each metric's verdict, and how many records it saw.
pub fn seen(result: &Value) -> Vec<String> {
    let line = |metric: &Value| {
        format!("{} {}", metric["verdict"].as_str().unwrap(), metric["trend"].as_array().map_or(0, Vec::len))
    };
    result["metrics"].as_array().unwrap().iter().map(line).collect()
}

/// Rewrites the records as the first release wrote them.
fn as_first_released(repo: &Repo) {
    for path in records(repo) {
        let mut record: Value = serde_json::from_str(&repo.git(&["show", &format!("bench-data:{path}")])).unwrap();
        record.as_object_mut().unwrap().retain(|key, _| !["case_workloads", "attached"].contains(&key.as_str()));
        tamper(repo, &[(&path, &record.to_string())]);
    }
}

/// Commits the edit at hand, and checks `id` in its pull request, the nightly run after it, and a later push.
fn carries_on(repo: &Repo, id: &str) -> Value {
    repo.commit(&[]);
    let first = slower(repo, id, &["--base", "HEAD~1"]);
    assert_eq!(seen(&first)[0], "regressed 2");
    assert_eq!(seen(&slower(repo, id, &[]))[0], "regressed 2");
    run_and_record(repo);
    repo.commit(&[]);
    let later = slower(repo, id, &["--base", "HEAD~1"]);
    assert_eq!((seen(&later)[0].as_str(), &later["warnings"]), ("regressed 3", &Value::Null));
    first
}

/// The number of runs in each line of the dashboard.
fn lines(repo: &Repo) -> Vec<(String, usize)> {
    let mut timeline = bench_action::history::series::Timeline::default();
    let add = |record| {
        timeline.add(record);
        Ok(())
    };
    store(repo).each(None, add).unwrap();
    timeline.finish().benchmarks.into_iter().map(|benchmark| (benchmark.title, benchmark.runs.len())).collect()
}

#[test]
fn a_renamed_file_carries_on_and_says_so_once() {
    let repo = recorded(&[(FILE, BODY)]);
    as_first_released(&repo);
    repo.git(&["mv", FILE, "benchmarks/b.yaml"]);
    assert_eq!(carries_on(&repo, "b")["warnings"], json!(["its history was recorded as `a`"]));
    assert_eq!(lines(&repo), [("b".to_owned(), 3)]);

    repo.commit(&[("benchmarks/b.yaml", &format!("{BODY}name: c"))]);
    run_and_record(&repo);
    repo.commit(&[("benchmarks/b.yaml", &format!("{BODY}name: a"))]);
    assert_eq!(seen(&slower(&repo, "a", &[])), ["regressed 4"]);
}

#[test]
fn a_copy_takes_nothing_and_a_rename_beside_a_twin_takes_only_its_own() {
    let repo = recorded(&[(FILE, BODY)]);
    repo.commit(&[("benchmarks/twin.yaml", BODY)]);
    assert_eq!(seen(&slower(&repo, "twin", &[])), ["new 0"]);
    run_and_record(&repo);
    repo.git(&["mv", FILE, "benchmarks/b.yaml"]);
    assert_eq!(seen(&slower(&repo, "b", &[])), ["regressed 3"]);
    assert_eq!(seen(&repo.result("twin")), ["regressed 1"]);

    repo.write("benchmarks/c.yaml", BODY);
    let doubtful = slower(&repo, "b", &[]);
    assert_eq!(seen(&doubtful), ["new 0"]);
    assert!(doubtful["warnings"].to_string().contains("the records of `a` were passed over"), "{doubtful}");
}

#[test]
fn a_namesake_in_another_file_shares_no_records() {
    let repo = recorded(&[(FILE, BODY)]);
    repo.commit(&[("other/a.yaml", BODY)]);
    repo.bench(&["run", "other/a.yaml"]).exits(0).says("give each a `name` of its own");
    assert_eq!(seen(&repo.result("a")), ["new 0"]);
}

#[test]
fn each_case_carries_on_by_its_own_command() {
    let file = |cases: &str, nine: &str| {
        let run = format!("echo t=$(cat ms)ms {{{{ n }}}} {{{{ '{nine}' if n == 9 else '' }}}}");
        format!("{}cases: {{n: {cases}}}", BODY.replace("echo t=$(cat ms)ms", &run))
    };
    for is_old in [false, true] {
        let repo = recorded(&[(FILE, &file("[1, 2, 9]", "old"))]);
        if is_old {
            as_first_released(&repo);
        } else {
            repo.write(FILE, file("[1, 9]", "new"));
            let partly = slower(&repo, "a", &[]);
            assert_eq!(seen(&partly), ["regressed 2", "incomparable 0"]);
            assert_eq!(partly["not_compared"], "incomparable");
        }
        repo.write(FILE, file("[9, 4, 1]", "old"));
        assert_eq!(seen(&carries_on(&repo, "a")), ["regressed 2", "new 0", "regressed 2"]);
        assert_eq!(lines(&repo), [("a".to_owned(), 3)]);
    }
}

#[test]
fn a_value_that_include_attaches_may_change_and_an_axis_may_not() {
    let file = |axis: &str, tag| format!("{BODY}matrix: {{tp: {axis}, include: [{{tag: {tag}}}]}}");
    let repo = recorded(&[(FILE, &file("[1, 2]", 7))]);
    as_first_released(&repo);
    repo.write(FILE, file("[1, 4]", 8));
    assert_eq!(seen(&slower(&repo, "a-tp-4-tag-8", &[])), ["new 0"]);
    carries_on(&repo, "a-tp-1-tag-8");
    repo.write(FILE, file("[1]", 7));
    assert_eq!(seen(&slower(&repo, "a-tp-1-tag-7", &[])), ["regressed 3"]);
    repo.write(FILE, format!("{BODY}matrix: {{tp: [1]}}"));
    assert!(seen(&slower(&repo, "a-tp-1", &[]))[0].starts_with("regressed"));
}

#[test]
fn a_value_that_sets_nothing_apart_may_be_added_to_a_matrix_or_to_cases() {
    for (before, after, id) in [
        ("matrix: {include: [{e: x}, {e: y}]}", "matrix: {include: [{e: x, port: 80}, {e: y}]}", "a-e-x-port-80"),
        ("matrix: {tp: [1]}", "matrix: {tp: [1], dtype: [bf16]}", "a-tp-1-dtype-bf16"),
        ("cases: {n: [5]}", "cases: {n: [5], include: [{n: 5, note: big}]}", "a"),
        ("cases: {n: [5]}", "cases: {clients: [5]}", "a"),
    ] {
        let repo = recorded(&[(FILE, &format!("{BODY}{before}"))]);
        repo.commit(&[(FILE, &format!("{BODY}{after}"))]);
        assert_eq!(seen(&slower(&repo, id, &[])), ["regressed 2"], "{after}");
    }
    let repo = recorded(&[(FILE, &format!("{BODY}cases: {{n: [5]}}"))]);
    repo.commit(&[(FILE, &format!("{BODY}cases: {{n: [6]}}"))]);
    assert_ne!(slower(&repo, "a", &[])["verdict"], "regressed");
}

#[test]
fn a_metric_that_may_have_landed_unrecorded_is_not_compared() {
    let body = "run: cat out\nresults: go\ncompare: history";
    let (one, two) = ("BenchmarkA 1 5 ns/op\n", "BenchmarkA 1 5 ns/op\nBenchmarkB 1 5 ns/op\n");
    let repo = recorded(&[(FILE, body), ("out", one)]);
    repo.commit(&[("out", two)]);
    assert_eq!(slower(&repo, "a", &["--base", "HEAD~1"])["not_compared"], Value::Null);
    assert_eq!(slower(&repo, "a", &["--base", "HEAD"])["not_compared"], "no-record");
}

#[test]
fn identity_names_a_benchmark_and_carries_on_when_first_set() {
    let matrix = |tag| format!("{BODY}matrix: {{include: [{{engine: x, tag: {tag}}}, {{engine: y, tag: 0}}]}}\n");
    let repo = recorded(&[(FILE, &matrix(1))]);
    repo.write(FILE, matrix(2) + "identity: [engine]");
    carries_on(&repo, "a-engine-x");
    repo.write(FILE, matrix(3) + "identity: engine");
    assert_eq!(seen(&slower(&repo, "a-engine-x", &[])), ["regressed 3"]);
    assert_eq!(repo.result("a-engine-x")["vars"], json!({"engine": "x", "tag": 3}));

    for (file, says) in [
        (matrix(1) + "identity: [engin]", "the matrix has no value `engin`"),
        (matrix(0) + "identity: [tag]", "does not tell `engine=x, tag=0` from `engine=y, tag=0`"),
        (format!("{BODY}identity: [tag]"), "there is no `matrix`"),
        (format!("{BODY}series: ' '"), "`series` is empty"),
    ] {
        repo.write(FILE, file);
        repo.bench(&["check"]).exits(2).says(says);
    }
}

#[test]
fn series_carries_on_when_first_set_and_while_it_is_equal() {
    let file = |word: &str, series: &str| format!("{}series: {series}", BODY.replace("echo", &format!("echo {word}")));
    let repo = recorded(&[(FILE, BODY)]);
    as_first_released(&repo);
    repo.write(FILE, file("first", "small input"));
    let warnings = slower(&repo, "a", &[])["warnings"].to_string();
    assert!(warnings.contains("its new `series` says is the same work"), "{warnings}");
    repo.write(FILE, file("", "small input").replace("echo  ", "echo "));
    assert_eq!(carries_on(&repo, "a")["warnings"], Value::Null);

    repo.write(FILE, file("second", "small input"));
    assert_eq!(seen(&slower(&repo, "a", &[])), ["regressed 3"]);
    repo.write(FILE, format!("{BODY}series: large input"));
    assert_eq!(seen(&slower(&repo, "a", &[])), ["incomparable 0"]);
}

#[test]
fn the_hashes_that_records_keep_never_change() {
    let repo = Repo::with(&[(FILE, "run: 'true'\nseries: nothing\ncompare: none")]);
    repo.bench(&["run", "--all"]).exits(0);
    let result = repo.result("a");
    assert_eq!(
        json!([result["workload"], result["case_workloads"]]),
        json!(["fbf21f7006f34bb8", [{"command": "d3f6bc5c059ee4e3", "series": "6059ed72439aedb2"}]])
    );
}
