//! `harness`: the benchmark's own source, which the base gets from the head.

use std::fs;

use super::{AGAINST_MAIN, assert_warns, branched, compare, costing, costs, warnings};
use crate::{
    slurm::cluster::Cluster,
    support::{Exits, Repo},
};

/// It builds only if there is no build, by joining the parts in `bench`.
const BUILT: &str = "setup: test -e app || { cat bench/* > app; sh app check; }\n";

fn with_harness(keys: &str) -> Repo {
    branched(&[
        (".gitignore", "app\n"),
        ("benchmarks/a.yaml", &format!("{}{BUILT}harness: [bench/**]\n{keys}", costing("sh app"))),
        ("bench/1", "set -e; n=1\n"),
        ("bench/2", "n=$((n + 1000))\n"),
        ("bench/9", "echo $((n * $(cat cost)))\n"),
        ("cost", "10"),
    ])
}

#[test]
fn the_base_gets_what_was_changed_added_and_deleted_committed_or_not() {
    let repo = with_harness("");
    repo.commit(&[("bench/1", "n=2\n"), ("cost", "11")]);
    fs::remove_file(repo.root.join("bench/2")).unwrap();
    repo.write("bench/3", "n=$((n + 1))\n");
    compare(&repo);
    assert_eq!((costs(&repo, "a"), &*warnings(&repo, "a")), ([30.0, 33.0], ""));

    repo.commit(&[]);
    repo.write("bench/3", "exit 1\n");
    repo.bench(&AGAINST_MAIN).args(["--head", "feature"]).exits(0);
    assert_eq!(costs(&repo, "a"), [30.0, 33.0]);
}

#[test]
fn a_base_that_cannot_build_or_run_it_uses_its_own_and_says_so() {
    for needs_the_change in [". ./api\n", "test \"$1\" = check || . ./api\n"] {
        let repo = with_harness("");
        repo.commit(&[("bench/2", &format!("{needs_the_change}n=2\n")), ("api", "")]);
        compare(&repo);
        assert_eq!(costs(&repo, "a"), [10010.0, 20.0]);
        assert_warns(&repo, "a", "so it uses its own");
        assert!(repo.root.join("bench-results/a/base-harness/setup.log").exists());
    }
}

#[test]
fn it_reaches_no_other_benchmark_and_no_definition() {
    let repo = with_harness("");
    let plain = format!("{}{BUILT}", costing("sh app"));
    let flagged = |flag| format!("{}harness: [benchmarks]\nenv: {{FLAG: {flag}}}", costing("echo $FLAG"));
    repo.git(&["switch", "--quiet", "main"]);
    repo.commit(&[("benchmarks/0.yaml", &plain), ("benchmarks/b.yaml", &plain), ("benchmarks/c.yaml", &flagged(1))]);
    repo.write("bench/2", "");
    repo.write("benchmarks/c.yaml", flagged(2));
    compare(&repo);
    let expected = [[10010.0, 10.0], [10.0, 10.0], [10010.0, 10.0], [1.0, 2.0]];
    assert_eq!(["0", "a", "b", "c"].map(|id| costs(&repo, id)), expected);
}

#[test]
fn its_change_selects_the_benchmark_and_it_may_not_be_everything() {
    let repo = with_harness("");
    repo.write("bench/2", "");
    repo.bench(&["plan", "--base", "main"]).exits(0).says("its harness has bench/2, which changed");
    for (harness, mistake) in [("'**'", "covers everything"), ("'!bench'", "covers nothing")] {
        repo.write("benchmarks/a.yaml", format!("run: 'true'\nharness: {harness}"));
        repo.bench(&["check"]).exits(2).says(mistake);
    }
}

#[test]
#[ignore = "needs slurm"]
fn on_slurm_the_base_gets_it_and_falls_back_too() {
    let cluster = Cluster::start();
    for (part, expected) in [("n=2\n", [20.0, 20.0]), (". ./api; n=2\n", [10010.0, 20.0])] {
        let repo = with_harness("slurm: {}");
        repo.commit(&[("bench/2", part), ("api", "")]);
        cluster.bench(&repo, &AGAINST_MAIN).exits(0);
        assert_eq!(costs(&repo, "a"), expected);
    }
}
