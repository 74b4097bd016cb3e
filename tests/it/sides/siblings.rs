//! What one benchmark of a job does to the checkouts, and the next one finds.

use std::fs;

use walkdir::WalkDir;

use super::{assert_warns, branched, compare, costing, costs, warnings};
use crate::support::Repo;

/// `a` does `deed` as its `setup`, and then `b` costs what `command` prints.
fn after(deed: &str, keys_of_a: &str, command: &str) -> Repo {
    let a = format!("{}setup: '{deed}'\n{keys_of_a}", costing("echo 1"));
    branched(&[("benchmarks/a.yaml", &a), ("benchmarks/b.yaml", &costing(command)), ("in/cost", "100")])
}

#[test]
fn tracked_files_are_restored_on_whichever_side_they_were_changed() {
    let deeds = [
        "printf 500 > in/cost",
        "rm -r in",
        "cp -p in/cost $HOME/old; printf 500 > in/cost; touch -r $HOME/old in/cost",
        "rm in/cost; mkdir in/cost",
        "echo 500 > $HOME/other; ln -sf $HOME/other in/cost",
        "chmod +x in/cost",
    ];
    for (deed, side) in deeds.into_iter().flat_map(|deed| [(deed, "head"), (deed, "base")]) {
        let repo =
            after(&format!("if [ $BENCH_SIDE = {side} ]; then {deed}; fi"), "", "test -x in/cost || cat in/cost");
        compare(&repo);
        assert_eq!((costs(&repo, "b"), &*warnings(&repo, "b")), ([100.0, 100.0], ""), "{deed} on the {side}");
        assert_eq!(repo.git(&["status", "--porcelain"]), "");
    }
}

#[test]
fn the_users_edits_survive_whether_made_before_the_job_or_during_it() {
    let repo = after("git checkout in/cost; echo typed > .gitignore", "compare: none", "cat in/cost");
    repo.write("in/cost", "120");
    compare(&repo);
    assert_eq!((costs(&repo, "b"), &*repo.read("in/cost")), ([100.0, 120.0], "120"));
    let mut kept = WalkDir::new(repo.root.join(".git/bench-action")).into_iter().flatten();
    assert!(kept.any(|file| fs::read_to_string(file.path()).is_ok_and(|text| text == "typed\n")));
}

#[test]
fn a_file_that_is_left_on_one_side_is_away_for_the_next_benchmark_and_back_after_the_job() {
    for side in ["head", "base"] {
        let deed = format!("echo 1 > both; if [ $BENCH_SIDE = {side} ]; then mkdir left; echo 5 > left/over; fi");
        let repo = after(&deed, "", "cat left/over 2>/dev/null || cat both");
        repo.write("mine", "untracked");
        compare(&repo);
        assert_eq!((costs(&repo, "b"), &*warnings(&repo, "b")), ([1.0, 1.0], ""), "{side}");
        assert_eq!((repo.root.join("left/over").exists(), &*repo.read("mine")), (side == "head", "untracked"));
        assert!(!repo.root.join(".git/bench-action").exists());
    }
}

#[test]
fn an_ignored_build_of_the_head_alone_is_out_of_the_way_of_pairs() {
    for keys_of_b in ["", "setup: mkdir -p build"] {
        let repo = after("mkdir build; touch build/app", "compare: none", "echo 1");
        repo.git(&["switch", "--quiet", "main"]);
        let file = costing("{ echo; ls build || true; } | wc -l") + keys_of_b;
        repo.commit(&[(".gitignore", "build\n"), ("benchmarks/b.yaml", &file)]);
        compare(&repo);
        assert_eq!((costs(&repo, "b"), &*warnings(&repo, "b")), ([1.0, 1.0], ""), "{keys_of_b}");
        assert_eq!(repo.root.join("build/app").exists(), keys_of_b.is_empty());
    }
}

#[test]
fn what_cannot_be_undone_is_in_the_result() {
    let repo = after("git commit -q --allow-empty -m more", "compare: none", "cat in/cost");
    compare(&repo);
    assert_warns(&repo, "b", "changed `HEAD` in the checkout");
    assert_eq!(repo.result("b")["dirty"], true);

    let repo = after("test $BENCH_SIDE = base || echo 22 > data", "shared: data", "cat data");
    repo.write("benchmarks/b.yaml", costing("cat data") + "shared: data");
    repo.write("data", "1");
    compare(&repo);
    assert_warns(&repo, "b", "differ by `data` of `shared`");
}

#[test]
fn what_the_runners_setup_does_is_for_the_whole_job() {
    let repo = after("true", "", "cat in/cost made | wc -c");
    repo.write(".github/bench.yaml", "runners: {default: {setup: 'printf 1 > in/cost; printf 1 > made'}}");
    compare(&repo);
    assert_eq!(crate::running::metric(&repo.result("b"), "cost")["value"], 2.0);
}
