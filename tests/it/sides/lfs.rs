//! Files in Git LFS, with the real git-lfs.

use super::{AGAINST_MAIN, assert_warns, compare, costing, costs};
use crate::support::{Exits, Repo, rig};

/// On `main`, two LFS files have 2000 and 3000 bytes. On `feature`, which is checked out, the second has 4000.
fn origin(keys: &str) -> Repo {
    rig::require("lfs");
    let repo = Repo::with(&[]);
    repo.git(&["lfs", "install"]);
    repo.git(&["lfs", "track", "*.bin"]);
    let file = costing("cat *.bin | wc -c") + keys;
    repo.commit(&[("benchmarks/a.yaml", &file), ("same.bin", &"a".repeat(2000)), ("edited.bin", &"b".repeat(3000))]);
    repo.git(&["switch", "--quiet", "--create", "feature"]);
    repo.commit(&[("edited.bin", &"c".repeat(4000))]);
    repo
}

/// A checkout of `feature` alone, which has pointers.
fn clone_of(origin: &Repo) -> Repo {
    let clone = origin.checkout("feature");
    clone.git(&["lfs", "install", "--skip-repo"]);
    clone
}

#[test]
#[ignore = "needs lfs"]
fn the_base_has_contents_where_the_head_does_though_smudging_is_off() {
    let repo = origin("setup: git describe --always --dirty | grep -v dirty");
    repo.bench(&AGAINST_MAIN).env("GIT_LFS_SKIP_SMUDGE", "1").exits(0);
    assert_eq!(costs(&repo, "a"), [5000.0, 6000.0]);
    repo.git(&["lfs", "install", "--skip-smudge"]);
    repo.git(&["mv", "edited.bin", "moved.bin"]);
    repo.commit(&[]);
    repo.git(&["switch", "--quiet", "--detach"]);
    compare(&repo);
    assert_eq!(costs(&repo, "a"), [5000.0, 6000.0]);
}

#[test]
#[ignore = "needs lfs"]
fn contents_that_only_the_base_needs_are_fetched_or_else_it_is_not_measured() {
    let origin = origin("");
    let [clone, cut_off] = [(); 2].map(|()| {
        let clone = clone_of(&origin);
        clone.git(&["lfs", "pull"]);
        clone.git(&["lfs", "install", "--skip-smudge", "--skip-repo"]);
        std::fs::remove_dir_all(clone.root.join(".git/lfs/objects")).unwrap();
        clone
    });
    clone.bench(&AGAINST_MAIN).env("GIT_LFS_SKIP_SMUDGE", "1").exits(0);
    assert_eq!(costs(&clone, "a"), [5000.0, 6000.0]);

    std::fs::remove_dir_all(origin.root.join(".git/lfs/objects")).unwrap();
    compare(&cut_off);
    assert_warns(&cut_off, "a", "cannot get the LFS file `edited.bin`");
}

#[test]
#[ignore = "needs lfs"]
fn the_base_has_pointers_where_the_head_does_and_its_setup_can_pull() {
    let plain = origin("");
    let clone = clone_of(&plain);
    compare(&clone);
    let [base, head] = costs(&clone, "a");
    assert!(base == head && head < 1000.0, "{base} {head}");

    let pulling = origin("setup: git lfs pull");
    let clone = clone_of(&pulling);
    compare(&clone);
    assert_eq!(costs(&clone, "a"), [5000.0, 6000.0]);
}

#[test]
#[ignore = "needs lfs"]
fn contents_that_are_here_need_no_git_lfs() {
    let repo = origin("");
    // git itself needs the filter for a file that is no older than the index.
    assert!(repo.program("touch").args(["-d", "yesterday", "same.bin", "edited.bin"]).status().unwrap().success());
    repo.git(&["update-index", "--refresh"]);
    repo.git(&["config", "filter.lfs.process", "git-lfs-is-not-installed"]);
    compare(&repo);
    assert_eq!(costs(&repo, "a"), [5000.0, 6000.0]);
}
