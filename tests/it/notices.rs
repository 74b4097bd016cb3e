//! What a change does to the check itself: benchmarks that are gone, and rules that are loosened.

use serde_json::{Value, json};

use crate::{
    report::job::{has, lacks},
    support::{Exits, Repo, github::FakeGitHub, repo::pull_request},
};

const A: &str = "benchmarks/a.yaml";
const PROJECT: &str = ".github/bench.yaml";

/// Each notice of the last commit's plan, as `KIND TITLE: TEXT`.
fn notices(repo: &Repo, flags: &[&str]) -> Vec<String> {
    let plan = repo.bench(&["plan", "--json", "--base=HEAD~1"]).args(flags).exits(0).json();
    let text = |notice: &Value, key: &str| notice[key].as_str().unwrap().to_owned();
    let line = |notice| format!("{} {}: {}", text(notice, "kind"), text(notice, "title"), text(notice, "text"));
    plan["notices"].as_array().into_iter().flatten().map(line).collect()
}

fn after_editing(repo: &Repo, before: &str, after: &str) -> Vec<String> {
    repo.commit(&[(A, &format!("{{run: x, results: auto, {before}}}"))]);
    repo.commit(&[(A, &format!("{{run: x, results: auto, {after}}}"))]);
    notices(repo, &[])
}

#[test]
fn each_way_to_loosen_a_benchmark_is_named_and_its_reverse_is_not() {
    let repo = Repo::with(&[]);
    for (strict, loose, text) in [
        ("", "threshold: 50%", "its threshold rose from 5% to 50%"),
        ("metrics: {time: {threshold: 1%}}", "", "the threshold of `time` rose from 1% to 5%"),
        (
            "metrics: {'p*': {threshold: 2%}}",
            "metrics: {'p*': {threshold: 2%}, p99: {threshold: 3%}}",
            "the threshold of `p99` rose from 2% to 3%",
        ),
        ("metrics: {time: {max: 900ms}}", "metrics: {time: {max: 2s}}", "the `max` of `time` went from 900 ms to 2"),
        ("metrics: {m: {min: 5, gate: true}}", "metrics: {m: {gate: true}}", "the `min` of `m`, 5"),
        ("", "metrics: {'*': {gate: false}}", "`*` has `gate: false`"),
        ("metrics: {m: {gate: true}}", "", "no rule makes `m` gate any more"),
        ("metrics: {m: {exact: true}}", "", "`m` is no longer `exact`"),
        ("", "compare: none", "`compare` is now `none`"),
        ("", "budget: 1m", "`budget` fell from 10m to 1m"),
        ("watch: [src]", "watch: [src/a]", "`watch` no longer covers `src`"),
        ("watch: [src]", "watch: [src, '!src/hot']", "`watch` no longer covers `src/hot`"),
        ("tags: [nightly]", "", "`tags` lost `nightly`"),
    ] {
        let found = after_editing(&repo, strict, loose);
        assert!(matches!(&found[..], [only] if only.starts_with(&format!("loosened a: {text}"))), "{text}: {found:?}");
        assert_eq!(after_editing(&repo, loose, strict), [""; 0], "{text}");
    }
    assert_eq!(
        after_editing(&repo, "", "metrics: {time: {better: higher}}"),
        ["loosened a: `time` now has `better: higher`"]
    );
    assert_eq!(after_editing(&repo, "", "metrics: {time: {better: lower}}"), [""; 0]);
}

#[test]
fn a_fragment_or_the_project_file_loosens_what_builds_on_it() {
    let shared = "benchmarks/_shared.yaml";
    let repo = Repo::with(&[(A, "{extends: _shared.yaml, run: x}"), (shared, "{}"), (PROJECT, "watch: [Cargo.lock]")]);
    repo.commit(&[(shared, "compare: none")]);
    assert_eq!(notices(&repo, &[A]), ["loosened a: `compare` is now `none`"]);
    repo.commit(&[(PROJECT, "{threshold: 9%, runners: {default: {skip: broken}}}")]);
    assert_eq!(
        notices(&repo, &[]),
        [
            "loosened the project file: `watch` no longer covers `Cargo.lock`",
            "loosened a: its threshold rose from 5% to 9%",
            "loosened a: it no longer runs, since the runner `default` has `skip`",
        ]
    );
    repo.commit(&[(PROJECT, "benchmarks: [perf/*.yaml]")]);
    has(&notices(&repo, &[]).concat(), "gone a: ");
}

#[test]
fn a_lost_combination_or_case_is_gone_and_a_new_axis_or_name_loses_nothing() {
    let repo = Repo::with(&[]);
    for (before, after, gone) in [
        ("matrix: {n: [1, 2]}", "matrix: {n: [1]}", Some("gone a (n=2)")),
        ("matrix: {n: [1, 2]}", "matrix: {n: [1, 2], exclude: [{n: 1}]}", Some("gone a (n=1)")),
        ("cases: {load: [1, 8]}", "cases: {load: [1, 4]}", Some("gone a at load=8")),
        ("matrix: {n: [1]}", "matrix: {n: [1], m: [1, 2]}", None),
        ("", "cases: {load: [1, 8]}", None),
        ("matrix: {n: [1, 2]}", "matrix: {n: [1, 2]}, name: b", None),
    ] {
        let found = after_editing(&repo, before, after);
        assert_eq!(
            Vec::from_iter(found.iter().filter_map(|line| line.split(':').next())),
            Vec::from_iter(gone),
            "{after}"
        );
    }
    repo.commit(&[(A, "run: x")]);
    repo.git(&["rm", "--quiet", A]);
    repo.commit(&[("benchmarks/c.yaml", "{run: x, threshold: 6%}")]);
    assert_eq!(notices(&repo, &[]), ["loosened c: its threshold rose from 5% to 6%"]);
}

#[test]
fn a_deleted_file_reaches_the_comment_although_nothing_runs() {
    let repo = Repo::with(&[(A, "run: x"), ("benchmarks/b.yaml", "{run: y, tags: [fast]}")]);
    let base = repo.head();
    repo.git(&["rm", "--quiet", A]);
    let head = repo.commit(&[]);
    assert_eq!(notices(&repo, &["--tag=fast"]), [""; 0]);

    repo.bench(&["run", "--base=HEAD~1"]).exits(0).says("a is gone");
    let report = repo.bench(&["report"]).exits(0).stdout;
    assert!(report.starts_with("### ⚠️ Benchmarks: none to run; 1 gone"), "{report}");

    let (github, event) = (FakeGitHub::start(), pull_request(&base, &head, "acme/demo"));
    let plan = repo.step("pull_request", &event, &["plan", "--json"]).exits(0).stdout;
    has(&repo.summary(), "a is gone");
    let report = ["report", "nothing-downloaded", "--comment=attention", "--plan", &plan];
    repo.step("pull_request", &event, &report).envs(github.env()).exits(0);
    has(&github.comments(1)[0], "**a** gone: the base defines it in <code>benchmarks/a.yaml</code>");
}

#[test]
fn a_report_without_a_plan_has_the_notices_of_its_own_commit() {
    let limits_only = |more: &str| format!("{{run: 'exit 0', compare: none, {more}}}");
    let repo =
        Repo::with(&[(A, &limits_only("")), ("benchmarks/b.yaml", &limits_only("")), ("benchmarks/c.yaml", "run: z")]);
    repo.git(&["rm", "--quiet", "benchmarks/c.yaml"]);
    repo.commit(&[(A, &limits_only("threshold: 500%"))]);
    let report = |folder: &str| repo.bench(&["report", folder]).exits(0).stdout;

    let entry = repo.bench(&["plan", "--json", "--base=HEAD~1"]).exits(0).json()["matrix"]["include"][0].to_string();
    repo.bench(&["run", "--job", &entry, "--output-dir=../downloaded/job"]).exits(0);
    has(&report("../downloaded"), "1 gone; 1 loosened");

    repo.bench(&["run", A, "--base=HEAD~1"]).exits(0);
    repo.bench(&["run", "benchmarks/b.yaml", "--base=HEAD~1"]).exits(0);
    has(&report("bench-results"), "**a** loosened: its threshold rose from 5% to 500%");

    repo.commit(&[]);
    repo.step("schedule", &json!({}), &["run"]).exits(0);
    lacks(&report("bench-results"), "loosened");
}
