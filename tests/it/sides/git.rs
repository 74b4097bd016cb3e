//! An old git, and one that refuses to work.

use std::{
    ffi::OsString,
    fs,
    os::unix::fs::{chown, symlink},
};

use super::{AGAINST_MAIN, branched, costing, costs};
use crate::support::{Exits, Repo, rig};

fn changed() -> Repo {
    let repo = branched(&[("benchmarks/a.yaml", &costing("cat cost")), ("cost", "100"), ("out.json", r#"{"a": 1}"#)]);
    repo.commit(&[("cost", "150")]);
    repo
}

/// Each command that needs git fails with `words` and no other advice, and the others go on.
#[track_caller]
fn assert_refused(repo: &Repo, path: Option<OsString>, words: &str) {
    let bench = |args: &[&str]| {
        let mut bench = repo.bench(args);
        bench.envs(path.iter().map(|path| ("PATH", path)));
        bench
    };
    for args in [&AGAINST_MAIN[..], &["plan", "--head", "main"], &["history", "export"], &["init"]] {
        bench(args).exits(2).says(words).never_says("actions/checkout").never_says("git init");
    }
    bench(&["check"]).exits(0).says("warning").says(words);
    bench(&["parse", "out.json"]).exits(0).never_says(words);
}

#[test]
#[ignore = "needs root"]
fn another_users_checkout_is_refused_in_gits_words() {
    rig::require("root");
    let repo = changed();
    chown(&repo.root, Some(65534), None).unwrap();
    assert_refused(&repo, None, "safe.directory");
    repo.bench(&["run", "--all"]).exits(0).says("dubious ownership");
}

#[test]
fn a_damaged_repository_or_a_missing_git_is_called_that() {
    for (file, contents, words) in [
        (".git/config", "[core", "bad config line"),
        (".git/config", "[core]\nrepositoryformatversion = 1\n[extensions]\nfuture = true", "future"),
        (".git/HEAD", "", ".git is damaged"),
    ] {
        let repo = changed();
        repo.write(file, contents);
        assert_refused(&repo, None, words);
    }
    let repo = changed();
    assert_refused(&repo, Some(repo.beside("empty").into()), "cannot start `git`");
    fs::remove_dir_all(repo.root.join(".git")).unwrap();
    repo.bench(&["check"]).exits(0).never_says("warning");
    repo.write(".git", "gitdir: /moved/away");
    assert_refused(&repo, None, "/moved/away");
}

fn path_with_git(repo: &Repo, version: &str) -> OsString {
    rig::require("old-git");
    let folder = repo.beside(version);
    fs::create_dir(&folder).unwrap();
    symlink(which::which(format!("git-{version}")).unwrap(), folder.join("git")).unwrap();
    std::env::join_paths([folder].into_iter().chain(std::env::split_paths(&std::env::var_os("PATH").unwrap()))).unwrap()
}

#[test]
#[ignore = "needs old-git"]
fn the_oldest_git_compares_and_keeps_history_and_an_older_one_is_named() {
    let origin = changed();
    let clone = origin.checkout("feature");
    let path = path_with_git(&clone, "2.30.2");
    clone.bench(&AGAINST_MAIN).env("PATH", &path).exits(0).never_says("warning");
    assert_eq!(costs(&clone, "a"), [100.0, 150.0]);

    clone.git(&["switch", "--quiet", "--create", "feature"]);
    for args in [&["run", "--all"][..], &["report", "--record", "history"], &["run", "--all"]] {
        clone.bench(args).env("PATH", &path).exits(0).never_says("warning");
    }
    clone.bench(&["history", "export"]).env("PATH", &path).exits(0).says(&clone.head());

    assert_refused(&origin, Some(path_with_git(&origin, "2.29.2")), "is 2.29, and bench-action needs 2.30");
}
