//! The base's checkout, under the user's git settings.

use super::{branched, compare, costing, costs, warnings};
use crate::support::{Exits, Repo};

#[test]
fn git_answers_on_the_base_whatever_a_new_repository_would_be() {
    let asks = "setup: test $(git describe --tags --dirty) = v1; git merge-base main HEAD; git fsck";
    for (key, value) in [("init.defaultRefFormat", "reftable"), ("init.defaultObjectFormat", "sha256")] {
        let repo = branched(&[("benchmarks/a.yaml", &(costing("echo 5") + asks))]);
        repo.git(&["tag", "v1"]);
        repo.git(&["config", "--global", key, value]);
        compare(&repo);
        assert_eq!((costs(&repo, "a"), &*warnings(&repo, "a")), ([5.0, 5.0], ""), "{key}");
    }
}

#[test]
fn the_base_has_the_line_endings_and_links_that_the_head_was_written_with() {
    let file = costing("cat same edited marked link | wc -c") + "setup: git diff --quiet --ignore-cr-at-eol";
    let files = [("benchmarks/a.yaml", &*file), ("same", "a\nb\n"), ("edited", "c\n"), ("marked", "d\n")];
    let settings = [("core.autocrlf", "true"), ("core.eol", "crlf"), ("core.symlinks", "false")];
    for (key, value, was_set) in settings.into_iter().flat_map(|(key, value)| [(key, value, false), (key, value, true)])
    {
        let repo = Repo::with(&files);
        std::os::unix::fs::symlink("edited", repo.root.join("link")).unwrap();
        repo.commit(&[(".gitattributes", "marked text\n")]);
        repo.git(&["switch", "--quiet", "--create", "feature"]);
        repo.commit(&[("edited", "C\n"), ("marked", "D\n")]);
        if was_set {
            repo.git(&["rm", "--quiet", "-r", "."]);
            repo.git(&["-c", &format!("{key}={value}"), "reset", "--quiet", "--hard"]);
            repo.write("benchmarks/a.yaml", costing("cat same edited marked link | wc -c"));
        } else {
            repo.git(&["config", "--global", key, value]);
        }
        compare(&repo);
        let [base, head] = costs(&repo, "a");
        assert_eq!((base, head > 10.0), (head, was_set), "{key} {was_set}");
    }
}

#[test]
fn a_filter_that_was_set_up_after_the_head_was_written_does_not_set_the_sides_apart() {
    let repo = branched(&[("benchmarks/a.yaml", &costing("wc -c < data")), ("data", "1234\n")]);
    repo.write(".git/info/attributes", "data filter=twice\n");
    repo.git(&["config", "filter.twice.smudge", "sed p"]);
    compare(&repo);
    assert_eq!(costs(&repo, "a"), [5.0, 5.0]);
    repo.write("data", "123456\n");
    compare(&repo);
    assert_eq!(costs(&repo, "a")[1], 7.0);
    assert_ne!(costs(&repo, "a")[0], 7.0);
}

#[test]
fn the_base_is_as_sparse_as_the_head_and_runs_no_hook_and_holds_no_token() {
    let file = costing("ls */file | wc -l") + "setup: git config --local --list > $BENCH_OUTPUT/config";
    let repo = branched(&[("benchmarks/a.yaml", &file), ("kept/file", ""), ("left/file", "")]);
    repo.git(&["sparse-checkout", "set", "benchmarks", "kept"]);
    repo.git(&["remote", "add", "origin", "http://user:s3cret@127.0.0.1:1/demo"]);
    repo.git(&["config", "http.extraheader", "AUTHORIZATION: s3cret"]);
    repo.write(".git/hooks/post-index-change", "#!/bin/sh\ntouch $HOME/hooked\n");
    repo.program("chmod").args(["+x", ".git/hooks/post-index-change"]).exits(0);
    compare(&repo);
    let config = repo.read("bench-results/a/base/output/config");
    assert!(config.contains("remote.origin.url=http://127.0.0.1:1/demo") && !config.contains("s3cret"), "{config}");
    assert_eq!((costs(&repo, "a"), repo.beside("hooked").exists()), ([1.0, 1.0], false));
}

#[test]
fn the_base_has_a_submodule_that_the_change_moved() {
    let library = Repo::with(&[("cost", "7")]);
    let repo = Repo::with(&[("benchmarks/a.yaml", &costing("cat */cost"))]);
    repo.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        "--quiet",
        library.root.to_str().unwrap(),
        "old",
    ]);
    repo.commit(&[]);
    repo.git(&["mv", "old", "new"]);
    compare(&repo);
    assert_eq!(costs(&repo, "a"), [7.0, 7.0]);
}

#[test]
fn a_base_that_descends_from_the_head_is_measured_if_both_are_named_and_is_otherwise_mentioned() {
    let repo = branched(&[("benchmarks/a.yaml", &costing("cat cost")), ("cost", "500")]);
    let later = repo.commit(&[("cost", "100")]);
    repo.bench(&["run", "--all", "--base", "feature", "--head", "main"]).exits(1);
    assert_eq!((costs(&repo, "a"), &repo.result("a")["base"]), ([100.0, 500.0], &later.into()));

    repo.git(&["switch", "--quiet", "main"]);
    repo.bench(&["run", "--all", "--base", "feature"]).exits(0).says("descends from the head");
    assert_eq!(costs(&repo, "a"), [500.0, 500.0]);
}
