//! Following the newest regression in history, and telling its issue.

use serde_json::json;

use super::{EXACT, commit, history};
use crate::support::{Exits, github::FakeGitHub, repo::pull_request};

#[test]
fn with_no_ends_it_takes_the_newest_regression_that_was_not_accepted() {
    let (repo, commits) = history(EXACT, &["100", "120", "120", "120", "150", "150", "200"]);
    repo.bench(&["bisect"]).exits(1).says("History has no regression to follow");
    for (base, head, flags) in [(0, 2, &[][..]), (2, 5, &[]), (5, 6, &["--accept=a"])] {
        let ends = ["--base", &commits[base], "--head", &commits[head]];
        repo.bench(&["run", "--all", "--fail-on=never"]).args(ends).args(flags).exits(0);
        repo.bench(&["report", "--record=history", "--fail-on=never"]).exits(0);
    }
    let found = repo.bench(&["bisect", "--json"]).exits(0).json();
    assert_eq!([&found["good"], &found["bad"], &found["culprit"]], [&commits[2], &commits[5], &commits[4]]);
}

#[test]
fn after_a_nightly_regression_the_open_issue_is_told_once() {
    let (origin, _) = history(EXACT, &["100"]);
    origin.commit(&[(".github/bench.yaml", "notify: {issue: {}}")]);
    let github = FakeGitHub::start();
    let night = |args: &[&str], code| {
        let checkout = origin.checkout("main");
        checkout.step("schedule", &json!({}), args).envs(github.env()).exits(code);
        checkout
    };
    night(&["ci"], 0);
    commit(&origin, "100");
    origin.write("cost", "130");
    origin.git(&["commit", "--quiet", "--all", "--message=Ask @someone | <b>twice</b>"]);
    let culprit = origin.head();
    commit(&origin, "130");
    let mut merged = pull_request(&culprit, &culprit, "acme/demo");
    merged["pull_request"]["merged_at"] = json!("2026-01-02T03:04:05Z");
    merged["pull_request"]["merge_commit_sha"] = json!(culprit);
    github.data().set_pull_request(&merged);
    night(&["ci"], 1);

    for _ in 0..2 {
        let job = night(&["bisect"], 0);
        assert!(job.outputs()["culprit"] == culprit && job.summary().contains("by +30.0%"), "{}", job.summary());
    }
    let [comment] = &github.comments(1001)[..] else { panic!("{:#?}", github.comments(1001)) };
    for part in [&format!("/commit/{culprit})"), "/acme/demo/pull/1)", "| 100 ms | 130 ms |", "runs, 4 builds and"] {
        assert!(comment.contains(part), "expected {part:?} in:\n{comment}");
    }
    assert!(!comment.contains("@someone") && !comment.contains("<b>"), "{comment}");
}

#[test]
fn an_entry_of_a_matrix_follows_only_a_regression_of_its_own_commit() {
    let (repo, commits) = history(EXACT, &["100", "100", "130", "130"]);
    repo.bench(&["run", "--all", "--base", &commits[0]]).exits(1);
    repo.bench(&["report", "--record=history"]).exits(1);
    let entry = || repo.bench(&["plan", "--all", "--json"]).exits(0).json()["matrix"]["include"][0].to_string();
    assert_eq!(repo.bench(&["bisect", "--json", "--job", &entry()]).exits(0).json()["culprit"], commits[2]);
    commit(&repo, "130");
    repo.bench(&["bisect", "--job", &entry()]).exits(0).says("no regression to follow");
}
