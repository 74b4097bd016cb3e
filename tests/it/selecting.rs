//! Selection, for each event, in the checkout of one commit that a workflow gets.

use serde_json::{Value, json};

use crate::support::{Exits, Repo, repo::pull_request};

const ZERO: &str = "0000000000000000000000000000000000000000";

/// Benchmarks `a`, `b` and `c` on `main`, below a few commits of history.
fn origin() -> Repo {
    let repo = Repo::with(&[("old", "1")]);
    for age in 0..3 {
        repo.commit(&[("old", &age.to_string())]);
    }
    repo.commit(&[
        ("benchmarks/a.yaml", "run: 'true'"),
        ("benchmarks/b.yaml", "run: 'true'"),
        ("benchmarks/c.yaml", "run: 'true'"),
    ]);
    repo
}

fn touch(repo: &Repo, name: &str) -> String {
    let path = format!("benchmarks/{name}.yaml");
    repo.commit(&[(&path, &format!("run: echo {}", repo.head()))])
}

/// `feature` changes `a` and falls behind `main`, which changes `b`. Returns where they forked.
fn diverge(repo: &Repo) -> String {
    let fork = repo.head();
    repo.git(&["switch", "--quiet", "--create", "feature"]);
    touch(repo, "a");
    (0..3).for_each(|_| drop(repo.commit(&[])));
    repo.git(&["switch", "--quiet", "main"]);
    touch(repo, "b");
    (0..20).for_each(|_| drop(repo.commit(&[])));
    fork
}

fn plan_in(checkout: &Repo, event: &str, git_ref: &str, payload: &Value, args: &[&str]) -> Value {
    checkout.step(event, payload, &["plan", "--json"]).args(args).env("GITHUB_REF", git_ref).exits(0).json()
}

fn plan_for(origin: &Repo, event: &str, git_ref: &str, payload: &Value) -> Value {
    plan_in(&origin.checkout(git_ref), event, git_ref, payload, &[])
}

fn names(plan: &Value) -> Vec<&str> {
    plan["benchmarks"].as_array().unwrap().iter().map(|planned| planned["name"].as_str().unwrap()).collect()
}

fn merge_commit(origin: &Repo) -> String {
    origin.git(&["switch", "--quiet", "--detach", "main"]);
    origin.git(&["merge", "--quiet", "--no-ff", "--no-edit", "feature"]);
    origin.git(&["update-ref", "refs/pull/1/merge", "HEAD"]);
    origin.head()
}

#[test]
fn a_pull_request_is_compared_with_its_merge_commits_first_parent() {
    let origin = origin();
    let stale_base = diverge(&origin);
    let (main, tip, merge) = (origin.head(), origin.git(&["rev-parse", "feature"]), merge_commit(&origin));
    let checkout = origin.checkout("refs/pull/1/merge");
    let plan =
        plan_in(&checkout, "pull_request", "refs/pull/1/merge", &pull_request(&stale_base, &tip, "acme/demo"), &[]);
    assert_eq!(names(&plan), ["a"]);
    let mut entry = plan["matrix"]["include"][0].clone();
    entry.as_object_mut().unwrap().retain(|key, _| key != "details" && key != "timeout-minutes");
    assert_eq!(
        entry,
        json!({"id": "a", "name": "a", "config": "benchmarks/a.yaml", "runner": "default", "runs-on": ["ubuntu-latest"], "on-host": true, "benchmarks": ["a"], "base": main, "head": merge})
    );
    let commits =
        checkout.git(&["cat-file", "--batch-all-objects", "--batch-check=%(objecttype)"]).matches("commit").count();
    assert_eq!(commits, 2, "it fetches the base and nothing more");
    let outputs = checkout.outputs();
    assert_eq!(
        ["has-benchmarks", "has_benchmarks", "count", "attempt"].map(|name| outputs[name].as_str()),
        ["true", "true", "1", "1"]
    );
    assert_eq!(serde_json::from_str::<Value>(&outputs["matrix"]).unwrap(), plan["matrix"]);
    assert!(
        checkout.summary().contains("its file changed")
            && checkout.summary().contains("nothing that it watches changed")
    );
}

#[test]
fn a_branch_behind_main_selects_only_its_own_changes() {
    let origin = origin();
    let fork = diverge(&origin);
    let (main, tip) = (origin.head(), origin.git(&["rev-parse", "feature"]));
    let pull = pull_request(&main, &tip, "acme/demo");
    for (event, git_ref, payload) in [
        ("pull_request", "refs/heads/feature", &pull),
        ("pull_request_target", "refs/heads/main", &pull),
        ("push", "refs/heads/feature", &json!({"before": ZERO})),
        ("workflow_dispatch", "refs/heads/feature", &json!({"inputs": null})),
    ] {
        let plan = plan_for(&origin, event, git_ref, payload);
        assert_eq!((names(&plan), &plan["base"], &plan["head"]), (vec!["a"], &json!(fork), &json!(tip)), "{event}");
    }
}

#[test]
fn a_branch_that_merged_main_is_compared_with_what_it_merged() {
    let origin = origin();
    diverge(&origin);
    let merged = origin.head();
    origin.git(&["switch", "--quiet", "feature"]);
    origin.git(&["merge", "--quiet", "--no-edit", "main"]);
    origin.git(&["switch", "--quiet", "main"]);
    touch(&origin, "c");
    let plan = plan_for(&origin, "workflow_dispatch", "refs/heads/feature", &json!({}));
    assert_eq!((names(&plan), &plan["base"]), (vec!["a"], &json!(merged)));
}

#[test]
fn a_push_selects_what_all_its_commits_changed() {
    let origin = origin();
    let before = origin.head();
    touch(&origin, "a");
    touch(&origin, "c");
    assert_eq!(names(&plan_for(&origin, "push", "refs/heads/main", &json!({"before": before}))), ["a", "c"]);
    let group = json!({"merge_group": {"base_sha": before, "base_ref": "refs/heads/main", "head_sha": origin.head()}});
    assert_eq!(names(&plan_for(&origin, "merge_group", "refs/heads/main", &group)), ["a", "c"]);
}

#[test]
fn a_force_push_is_right_whether_or_not_the_old_tip_survives() {
    let origin = origin();
    origin.git(&["switch", "--quiet", "--create", "feature"]);
    let dropped = touch(&origin, "b");
    origin.git(&["reset", "--quiet", "--hard", "main"]);
    touch(&origin, "a");
    for before in [dropped, "1".repeat(40)] {
        assert_eq!(
            names(&plan_for(&origin, "push", "refs/heads/feature", &json!({"before": before, "forced": true}))),
            ["a"]
        );
    }
}

#[test]
fn with_nothing_to_compare_with_everything_runs() {
    let origin = origin();
    for (event, payload) in
        [("schedule", json!({})), ("workflow_dispatch", json!({})), ("push", json!({"before": ZERO}))]
    {
        let plan = plan_for(&origin, event, "refs/heads/main", &payload);
        assert_eq!((names(&plan), &plan["base"]), (vec!["a", "b", "c"], &Value::Null), "{event}");
    }
    assert_eq!(
        names(&plan_in(
            &origin.checkout("main"),
            "workflow_dispatch",
            "refs/heads/main",
            &json!({}),
            &["benchmarks/b.yaml"]
        )),
        ["b"]
    );
    assert!(names(&plan_for(&origin, "push", "refs/heads/main", &json!({"deleted": true}))).is_empty());
}

#[test]
fn a_base_that_cannot_be_had_is_an_error_and_not_an_empty_plan() {
    let origin = origin();
    let before = origin.head();
    touch(&origin, "a");
    let checkout = origin.checkout("main");
    checkout.bench(&["plan", "--base", "mian"]).exits(2).says("`mian`");
    assert_eq!(names(&origin.checkout("main").bench(&["plan", "--json", "--base", "HEAD~1"]).exits(0).json()), ["a"]);
    checkout.git(&["remote", "set-url", "origin", "http://127.0.0.1:1/gone.git"]);
    checkout.step("push", &json!({"before": before}), &["plan"]).exits(3).says("cannot fetch");
}

#[test]
fn renames_deletions_and_odd_names_are_followed() {
    let origin = origin();
    let before = origin.head();
    origin.git(&["mv", "benchmarks/a.yaml", "benchmarks/größe eins.yaml"]);
    origin.git(&["rm", "--quiet", "benchmarks/b.yaml"]);
    origin.commit(&[]);
    assert_eq!(names(&plan_for(&origin, "push", "refs/heads/main", &json!({"before": before}))), ["größe eins"]);
}

#[test]
fn fragments_and_watched_paths_select_what_depends_on_them() {
    let repo = Repo::with(&[
        (".github/bench.yaml", "watch: [Cargo.lock]"),
        ("benchmarks/_base.yaml", "run: 'true'"),
        ("benchmarks/built.yaml", "extends: _base.yaml"),
        ("benchmarks/engine.yaml", "run: x\nwatch: [src/engine/**, '!**/*.txt']"),
        ("src/engine/old.rs", ""),
    ]);
    let after = |path: &str| {
        repo.commit(&[(path, "run: changed")]);
        repo.bench(&["plan", "--json", "--base", "HEAD~1"]).exits(0).json()
    };
    assert_eq!(names(&after("benchmarks/_base.yaml")), ["built"]);
    assert_eq!(after("src/engine/a/b.rs")["benchmarks"][0]["reason"], "it watches src/engine/a/b.rs, which changed");
    assert_eq!(names(&after("Cargo.lock")), ["built", "engine"]);
    assert!(names(&after("src/engine/notes.txt")).is_empty());
    assert_eq!(after("README.md")["notes"], json!([]));
    let note = after("src/other.rs")["notes"][0].to_string();
    assert!(note.contains("src/other.rs") && note.contains("`watch`"), "{note}");
    repo.git(&["mv", "src/engine/old.rs", "moved.rs"]);
    assert_eq!(names(&after("README.md")), ["engine"]);
}

#[test]
fn locally_the_head_is_the_working_tree() {
    let repo = origin();
    repo.write("benchmarks/a.yaml", "run: edited");
    repo.write("benchmarks/b.yaml", "run: 'true'");
    repo.write("benchmarks/untracked.yaml", "run: new");
    let index = std::fs::read(repo.root.join(".git/index")).unwrap();
    assert_eq!(names(&repo.bench(&["plan", "--json", "--base", "main"]).exits(0).json()), ["a", "untracked"]);
    assert_eq!(std::fs::read(repo.root.join(".git/index")).unwrap(), index);
}

#[test]
fn a_file_that_was_only_touched_has_not_changed() {
    let repo = Repo::with(&[("benchmarks/a.yaml", "run: x\nwatch: data"), ("data", "\0binary")]);
    repo.program("touch").args(["-t", "200001010000", "data"]).exits(0);
    assert!(names(&repo.bench(&["plan", "--json", "--base", "main"]).exits(0).json()).is_empty());
}

#[test]
fn a_sparse_checkout_has_the_benchmarks_and_the_project_file_that_it_leaves_out() {
    let repo = Repo::with(&[
        (".github/bench.yaml", "runners: {own: {labels: [x]}}"),
        (
            "benchmarks/a.yaml",
            "runner: own\nrun: cat src/size\nresults: json\nmetrics: {size: {exact: true, better: lower, gate: true}}",
        ),
        ("src/size", r#"{"size": 1}"#),
    ]);
    let (origin, edited) = (&repo, repo.read("benchmarks/a.yaml") + "\ntags: new");
    origin.commit(&[("src/size", r#"{"size": 2}"#), ("benchmarks/a.yaml", &edited)]);
    origin.git(&["config", "uploadpack.allowFilter", "true"]);
    let repo = Repo::new();
    repo.git(&["remote", "add", "origin", &format!("file://{}", origin.root.display())]);
    repo.git(&["fetch", "--quiet", "--filter=blob:none", "origin"]);
    repo.git(&["sparse-checkout", "set", "src"]);
    repo.git(&["checkout", "--quiet", "--detach", "origin/main"]);
    assert!(!repo.root.join("benchmarks").exists() && !repo.root.join(".github").exists());
    repo.bench(&["run", "--base", "HEAD~1"]).exits(1);
    assert_eq!(repo.result("a")["verdict"], "regressed");
    repo.bench(&["plan", "--runner", "other"]).exits(2).says("the project file has no runner");
}

#[test]
fn a_named_head_is_its_commit_whatever_the_working_tree_holds() {
    let repo = origin();
    repo.write("benchmarks/untracked.yaml", "run: new");
    let planned = || names(&repo.bench(&["plan", "--json", "--all", "--head", "HEAD"]).exits(0).json()).join(" ");
    assert_eq!(planned(), "a b c");
    repo.write("benchmarks/a.yaml", "half edited: [");
    assert_eq!(planned(), "a b c");
}

#[test]
fn files_that_are_read_in_parallel_keep_their_order_and_every_mistake() {
    let repo = Repo::with(&[("benchmarks/_base.yaml", "run: x")]);
    let all = Vec::from_iter((100..400).map(|number| format!("b{number}")));
    for name in &all {
        repo.write(format!("benchmarks/{name}.yaml"), "extends: _base.yaml");
    }
    repo.commit(&[]);
    repo.write("benchmarks/b100.yaml", "run: x\nfirst: 1");
    repo.write("benchmarks/b399.yaml", "run: x\nlast: 1");
    assert_eq!(names(&repo.bench(&["plan", "--json", "--all", "--head", "HEAD"]).exits(0).json()), all);
    repo.bench(&["plan", "--all"]).exits(2).says("`first`").says("`last`").says("2 mistakes");
}

#[test]
fn a_change_behind_links_selects_alike_from_a_commit_and_from_the_working_tree() {
    let repo = Repo::with(&[
        ("real/x.yaml", "run: x"),
        ("real/_y.yaml", "run: y"),
        ("benchmarks/y.yaml", "extends: ../door/_y.yaml"),
    ]);
    for (link, target) in [("door", "real"), ("benchmarks/x.yaml", "../door/x.yaml")] {
        std::os::unix::fs::symlink(target, repo.root.join(link)).unwrap();
    }
    repo.commit(&[]);
    for (changed, selected) in [("real/x.yaml", "x"), ("real/_y.yaml", "y")] {
        repo.commit(&[(changed, "run: changed")]);
        for head in [&[][..], &["--head", "HEAD"]] {
            let plan = repo.bench(&["plan", "--json", "--base", "HEAD~1"]).args(head).exits(0).json();
            assert_eq!(names(&plan), [selected], "{head:?}");
        }
    }
}

#[test]
fn select_definition_skips_the_combinations_that_did_not_change() {
    let repo = Repo::with(&[
        (".github/bench.yaml", "select: definition"),
        ("benchmarks/a.yaml", "run: echo {{ n }}\nmatrix: {n: [1, 2]}"),
    ]);
    repo.commit(&[(
        "benchmarks/a.yaml",
        "# Wider.\nmatrix:\n  n: [1, 2, 3]\nrun: |\n  echo {{ n }}{{ '!' if n == 2 else '' }}\n",
    )]);
    let plan = repo.bench(&["plan", "--json", "--base", "HEAD~1"]).exits(0).json();
    assert_eq!(
        plan["benchmarks"].as_array().unwrap().iter().map(|planned| &planned["id"]).collect::<Vec<_>>(),
        ["a-n-2", "a-n-3"]
    );
    assert_eq!(plan["skipped"][0]["reason"], "its resolved definition did not change");
}

#[test]
fn a_fork_is_validated_but_never_sent_to_a_self_hosted_runner() {
    let origin = origin();
    let base = origin.head();
    let tip = origin
        .commit(&[("benchmarks/gpu.yaml", "run: touch ran\nrunner: gpu"), ("benchmarks/a.yaml", "run: touch ran")]);
    let (checkout, payload) = (origin.checkout("main"), pull_request(&base, &tip, "stranger/demo"));
    for args in [&[][..], &["benchmarks/a.yaml", "benchmarks/gpu.yaml"]] {
        assert_eq!(names(&plan_in(&checkout, "pull_request", "refs/pull/1/merge", &payload, args)), ["a"]);
        assert!(checkout.summary().contains("never sent to a self-hosted runner"));
    }
    assert!(names(&plan_in(&checkout, "pull_request_target", "refs/heads/main", &payload, &["--all"])).is_empty());
    checkout.step("pull_request", &payload, &["ci", "--all"]).env("RUNNER_ENVIRONMENT", "self-hosted").exits(0);
    assert!(!checkout.root.join("ran").exists());
}

#[test]
fn ten_thousand_benchmarks_are_packed_into_a_matrix_and_a_plan_that_fit() {
    let values = format!("{:?}", (0..100).collect::<Vec<_>>());
    let repo = Repo::with(&[("benchmarks/a.yaml", &format!("run: x\nmatrix: {{x: {values}, y: {values}}}"))]);
    let plan = plan_in(&repo, "schedule", "refs/heads/main", &json!({}), &[]);
    let entries = plan["matrix"]["include"].as_array().unwrap();
    let ids: std::collections::HashSet<_> =
        entries.iter().flat_map(|entry| entry["benchmarks"].as_array().unwrap()).collect();
    assert_eq!((entries.len(), ids.len()), (256, 10_000));
    let outputs = repo.outputs();
    assert!(outputs["plan"].len() < 128 * 1024 && 2 * (outputs["plan"].len() + outputs["matrix"].len()) < 1_000_000);
    repo.bench(&["report", "--plan", &outputs["plan"]]).exits(1).says("missing");
}

#[test]
fn runners_give_labels_aliases_limits_and_reasons_to_skip() {
    let repo = Repo::with(&[
        (
            ".github/bench.yaml",
            "runners:\n  big: {labels: [self-hosted, x], aliases: [gfx950], max-jobs: 2}\n  old: {skip: no runner yet}",
        ),
        ("benchmarks/a.yaml", "run: x\nrunner: GFX950\ncontainer: debian\nmatrix: {n: [1, 2, 3]}"),
        ("benchmarks/b.yaml", "run: x\nrunner: old"),
    ]);
    let plan = repo.bench(&["plan", "--json"]).exits(0).json();
    let entries: Value = plan["matrix"]["include"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| json!([entry["runner"], entry["runs-on"], entry["on-host"], entry["benchmarks"]]))
        .collect();
    assert_eq!(
        entries,
        json!([
            ["big", ["self-hosted", "x"], false, ["a-n-1", "a-n-2"]],
            ["big", ["self-hosted", "x"], false, ["a-n-3"]]
        ])
    );
    assert!(plan["skipped"][0]["reason"].to_string().contains("no runner yet"));
}

#[test]
fn an_empty_plan_is_green_and_says_so() {
    let origin = origin();
    let before = origin.head();
    origin.commit(&[("README.md", "")]);
    let checkout = origin.checkout("main");
    checkout.step("push", &json!({"before": before}), &["plan"]).exits(0).says("No benchmarks to run");
    assert_eq!(
        (&*checkout.outputs()["has-benchmarks"], &*checkout.outputs()["matrix"]),
        ("false", r#"{"include":[]}"#)
    );
    assert!(!checkout.summary().trim().is_empty());
    checkout.step("push", &json!({"before": before}), &["ci"]).exits(0);
}

#[test]
fn an_entry_carries_its_overrides_and_refuses_another_checkout() {
    let repo = Repo::with(&[("elsewhere/a.yaml", "vars: {word: default}\nrun: echo {{ word }} > seen")]);
    let entry = repo.bench(&["plan", "--json", "elsewhere/a.yaml", "--set", "word=us-east-1"]).exits(0).json()["matrix"]["include"][0].to_string();
    assert!(!entry.contains("us-east-1"));
    repo.bench(&["run", "--job", &entry]).exits(0);
    assert_eq!(
        (repo.read("seen"), &repo.result("a")["overrides"]),
        ("us-east-1\n".to_owned(), &json!({"set": {"word": "us-east-1"}}))
    );
    repo.commit(&[]);
    repo.bench(&["run", "--job", &entry]).exits(2).says("ref: ${{ matrix.head }}");
}

#[test]
fn a_submodule_a_linked_folder_and_the_project_file_select_too() {
    let repo = Repo::with(&[
        ("benchmarks/lib.yaml", "run: x\nwatch: [vendor/lib/src/**]\nrunner: gpu"),
        ("real/x.yaml", "run: x"),
        ("more/y.yaml", "run: x"),
    ]);
    std::os::unix::fs::symlink("../real", repo.root.join("benchmarks/link")).unwrap();
    repo.commit(&[(".github/bench.yaml", "runners: {gpu: {labels: [old]}}")]);
    let selected = || names(&repo.bench(&["plan", "--json", "--base", "HEAD~1"]).exits(0).json()).join(" ");
    repo.commit(&[("real/x.yaml", "run: y")]);
    assert_eq!(selected(), "link/x");
    repo.commit(&[(".github/bench.yaml", "benchmarks: [benchmarks, more]\nrunners: {gpu: {labels: [new]}}")]);
    assert_eq!(selected(), "lib y");
    repo.commit(&[(".gitmodules", "[submodule \"lib\"]\npath = vendor/lib\nurl = ./lib\nignore = all\n")]);
    repo.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{},vendor/lib", repo.head())]);
    repo.git(&["commit", "--quiet", "--message=bump"]);
    std::fs::create_dir_all(repo.root.join("vendor/lib")).unwrap();
    assert_eq!(selected(), "lib");
}

#[test]
fn an_override_that_would_change_nothing_is_pointed_out() {
    let repo = origin();
    repo.bench(&["plan", "--image", "debian"]).exits(0).says("none of the selected benchmarks has a `container`");
    repo.bench(&["plan", "--instance-type", "g5.xlarge"]).exits(0).says("`ec2`");
}

#[test]
fn a_watch_sees_through_links() {
    let repo = Repo::with(&[
        ("benchmarks/door.yaml", "run: x\nwatch: ['current/**.c', '!current/old']"),
        ("benchmarks/folder.yaml", "run: x\nwatch: app"),
        ("v1/a.c", ""),
        ("v2/a.c", ""),
        ("app/main.c", ""),
    ]);
    let link = |link: &str, target: &str| {
        std::fs::remove_file(repo.root.join(link)).ok();
        std::os::unix::fs::symlink(target, repo.root.join(link)).unwrap();
    };
    [("current", "stable"), ("stable", "v1"), ("app/a.c", "../v2/a.c")].iter().for_each(|(at, to)| link(at, to));
    repo.commit(&[]);
    let after = |files: &[(&str, &str)], selected: &[&str]| {
        repo.commit(files);
        for head in [&[][..], &["--head", "HEAD"]] {
            let plan = repo.bench(&["plan", "--json", "--base", "HEAD~1"]).args(head).exits(0).json();
            assert_eq!(names(&plan), selected, "{files:?} {head:?}");
        }
    };
    after(&[("v1/a.c", "1")], &["door"]);
    after(&[("v2/a.c", "1")], &["folder"]);
    after(&[("v1/old/a.c", "1"), ("v1/a.h", "1"), ("v2/b.c", "1")], &[]);
    link("stable", "v2");
    after(&[], &["door"]);
    repo.bench(&["check"]).exits(0).never_says("warning");
}

#[test]
fn benchmark_files_in_a_submodule_are_those_of_the_commit_that_the_head_pins() {
    let shared = Repo::with(&[("a.yaml", "run: x"), ("_base.yaml", "run: x")]);
    let repo =
        Repo::with(&[("benchmarks/own.yaml", "run: x"), ("benchmarks/built.yaml", "extends: shared/_base.yaml")]);
    let url = shared.root.to_str().unwrap();
    repo.git(&["-c", "protocol.file.allow=always", "submodule", "add", "--quiet", url, "benchmarks/shared"]);
    let old = repo.commit(&[]);
    let seen = repo.beside("seen");
    shared.commit(&[("a.yaml", &format!("run: echo new > {}\ncompare: none", seen.display())), ("b.yaml", "run: x")]);
    repo.git(&["-C", "benchmarks/shared", "pull", "--quiet"]);
    let new = repo.commit(&[]);
    let planned = |args: &[&str]| names(&repo.bench(&["plan", "--json"]).args(args).exits(0).json()).join(" ");
    assert_eq!(planned(&["--all", "--head", &old]), "built own shared/a");
    assert_eq!(planned(&["--base", &old]), "built shared/a shared/b");

    repo.git(&["checkout", "--quiet", "--recurse-submodules", &old]);
    assert_eq!(planned(&["--base", &old, "--head", &new]), "built shared/a shared/b");
    repo.bench(&["run", "--head", &new, "benchmarks/shared/a.yaml"]).exits(0);
    assert_eq!(repo.read(seen), "new\n");
}

#[test]
fn packing_keeps_an_image_and_a_file_together() {
    let repo = Repo::with(&[
        (".github/bench.yaml", "runners: {default: {labels: [self-hosted], max-jobs: 2}}"),
        ("benchmarks/a.yaml", "run: x\ncontainer: one"),
        ("benchmarks/b.yaml", "run: x\ncontainer: two\nmatrix: {n: [1, 2]}"),
        ("benchmarks/c.yaml", "run: x\ncontainer: one"),
    ]);
    let plan = repo.bench(&["plan", "--json"]).exits(0).json();
    let jobs: Value = plan["matrix"]["include"].as_array().unwrap().iter().map(|it| it["benchmarks"].clone()).collect();
    assert_eq!(jobs, json!([["a", "c"], ["b-n-1", "b-n-2"]]));
}
