//! Which definition the base runs.

use std::fs;

use super::{AGAINST_MAIN, assert_warns, branched, compare, costing, costs, warnings};
use crate::support::{Exits, rig};

/// A benchmark that costs `flag`, so that the base's cost tells whose definition it ran.
fn flagged(flag: u32, keys: &str) -> String {
    format!("{}env:\n  FLAG: {flag}\n{keys}", costing("echo $FLAG"))
}

#[test]
fn a_base_without_the_benchmark_is_tried_with_the_heads_definition() {
    let repo = branched(&[("cost", "100")]);
    repo.write("cost", "500");
    repo.write("benchmarks/a.yaml", costing("cat cost"));
    repo.bench(&["run", "--all", "--base", "main"]).exits(1);
    assert_eq!(costs(&repo, "a"), [100.0, 500.0]);
    assert_warns(&repo, "a", "tried with the head's");
}

#[test]
fn a_base_on_which_the_heads_setup_fails_lacks_the_benchmark() {
    let repo = branched(&[]);
    repo.commit(&[("benchmarks/a.yaml", &(costing("echo 1") + "setup: cat added")), ("added", "")]);
    repo.bench(&["run", "--all", "--base", "main", "--fail-on", "not-compared"]).exits(0);
    assert_eq!(repo.result("a")["verdict"], "new");
    assert_warns(&repo, "a", "the base has no such benchmark, and the head's definition failed there");
}

#[test]
fn a_new_value_on_an_axis_is_tried_with_the_heads_definition() {
    let file = |sizes: &str| format!("{}matrix: {{size: {sizes}}}", costing("echo $(({{ size }} * $(cat cost)))"));
    let repo = branched(&[("benchmarks/a.yaml", &file("[1]")), ("cost", "10")]);
    repo.commit(&[("benchmarks/a.yaml", &file("[1, 3]")), ("cost", "20")]);
    compare(&repo);
    assert_eq!([costs(&repo, "a-size-1"), costs(&repo, "a-size-3")], [[10.0, 20.0], [30.0, 60.0]]);
}

#[test]
fn a_flag_that_changes_along_with_the_file_or_the_name_is_measured() {
    for (old_keys, file, keys, id) in [
        ("", "b", "", "b"),
        ("", "a", "name: c", "c"),
        ("name: c", "a", "name: d", "d"),
        ("name: c", "deep/b", "name: c", "c"),
        ("name: c", "b", "name: d", "d"),
    ] {
        let repo = branched(&[("benchmarks/a.yaml", &flagged(1, old_keys))]);
        fs::remove_file(repo.root.join("benchmarks/a.yaml")).unwrap();
        repo.write(format!("benchmarks/{file}.yaml"), flagged(2, keys));
        compare(&repo);
        assert_eq!((costs(&repo, id), &*warnings(&repo, id)), ([1.0, 2.0], ""), "{file} {keys}");
    }
}

#[test]
fn files_that_are_renamed_together_each_find_their_own_and_a_copy_finds_none() {
    let repo = branched(&[
        ("benchmarks/a.yaml", &flagged(1, "tags: small")),
        ("benchmarks/b.yaml", &flagged(2, "tags: large")),
    ]);
    repo.git(&["rm", "--quiet", "-r", "benchmarks"]);
    repo.commit(&[
        ("benchmarks/x.yaml", &flagged(3, "tags: large")),
        ("benchmarks/y.yaml", &flagged(1, "tags: small")),
        ("benchmarks/copy.yaml", &flagged(9, "tags: small")),
    ]);
    compare(&repo);
    assert_eq!(["x", "y", "copy"].map(|id| costs(&repo, id)), [[2.0, 3.0], [1.0, 1.0], [9.0, 9.0]]);
}

#[test]
fn names_that_are_swapped_stay_with_their_files() {
    let repo =
        branched(&[("benchmarks/a.yaml", &flagged(1, "name: x")), ("benchmarks/b.yaml", &flagged(2, "name: y"))]);
    repo.commit(&[("benchmarks/a.yaml", &flagged(1, "name: y")), ("benchmarks/b.yaml", &flagged(2, "name: x"))]);
    compare(&repo);
    assert_eq!(["y", "x"].map(|id| costs(&repo, id)), [[1.0, 1.0], [2.0, 2.0]]);
}

#[test]
fn a_second_benchmark_of_a_name_or_in_a_vacated_file_is_not_paired_with_the_first() {
    let repo = branched(&[("benchmarks/a.yaml", &flagged(1, "name: x"))]);
    repo.write("other/a.yaml", flagged(9, "name: x"));
    repo.bench(&["run", "other/a.yaml", "--base", "main"]).exits(0);
    assert_eq!(costs(&repo, "x"), [9.0, 9.0]);

    repo.commit(&[("benchmarks/moved.yaml", &flagged(2, "name: x")), ("benchmarks/a.yaml", &flagged(9, "name: y"))]);
    compare(&repo);
    assert_eq!(["x", "y"].map(|id| costs(&repo, id)), [[1.0, 2.0], [9.0, 9.0]]);
}

#[test]
#[ignore = "needs docker"]
fn a_borrowed_definition_keeps_the_files_image_when_the_head_gets_another() {
    rig::require("docker");
    let repo = branched(&[]);
    let file = costing("test -e /etc/debian_version && echo 2 || echo 1") + "container: " + rig::BUSYBOX_IMAGE;
    repo.write("benchmarks/a.yaml", file);
    repo.bench(&AGAINST_MAIN).args(["--image", rig::DEBIAN_IMAGE]).exits(0);
    assert_eq!(costs(&repo, "a"), [1.0, 2.0]);
}
