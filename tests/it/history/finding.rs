//! History is found where it exists, and what is passed over is said.

use std::{net::TcpListener, os::unix::fs::PermissionsExt};

use bench_action::history::Past;
use serde_json::Value;

use super::{
    edits::{BODY, recorded, run_and_record, seen, slower},
    *,
};

const FILES: &[(&str, &str)] = &[("benchmarks/a.yaml", BODY)];

fn day(number: u32) -> String {
    format!("2025-01-{number:02}T00:00:00Z")
}

/// Commits a new file on `date`, and records it on `branch` as taking `seconds`.
fn measured(repo: &Repo, branch: &str, date: u32, seconds: f64) -> String {
    let name = format!("file-{date}");
    repo.write(&name, "");
    repo.git(&["add", &name]);
    repo.program("git").args(["commit", "-qm", &name]).env("GIT_COMMITTER_DATE", day(date)).exits(0);
    record(repo, &[BenchResult { branch: Some(branch.into()), ..run(&repo.head(), seconds) }]);
    repo.head()
}

/// The values and the warnings that a run on top of `base` gets, which a remote job must get too.
fn found(repo: &Repo, branch: Option<&str>, base: &str) -> (Vec<f64>, String) {
    let (store, result) = (store(repo), run(&"f".repeat(40), 1.0));
    let query = Query { branch, base: Some(base), ..Query::default() };
    let answer = |past: Past| {
        let mut metrics = result.metrics.clone();
        past.records_for(&metrics).add_trends(&mut metrics);
        (metrics.remove(0).trend, past.annotate(result.clone(), true).warnings.join("\n"))
    };
    let carried = serde_json::to_string(
        &store.snapshot(&BenchResult { machine: Machine::default(), ..result.clone() }, query).unwrap(),
    );
    let carried: bench_action::history::Snapshot = serde_json::from_str(&carried.unwrap()).unwrap();
    let here = answer(store.past(&result, query).unwrap());
    assert_eq!(answer(carried.past(&result)), here);
    here
}

#[test]
fn a_clone_that_never_fetched_the_records_reads_them_on_a_branch_or_off_one() {
    let origin = recorded(FILES);
    let clone = origin.checkout("main");
    assert_eq!(seen(&slower(&clone, "a", &[])), ["regressed 2"]);
    clone.git(&["switch", "--quiet", "--create", "main"]);
    let result = slower(&clone, "a", &[]);
    assert_eq!((seen(&result), &result["warnings"]), (vec!["regressed 2".to_owned()], &Value::Null));
}

#[test]
fn an_origin_with_no_records_or_no_answer_costs_a_plain_run_at_most_a_line() {
    let origin = Repo::with(&[("benchmarks/a.yaml", "run: 'true'")]);
    let clone = origin.checkout("main");
    clone.bench(&["run", "--all"]).exits(0).never_says("history");

    // It accepts connections, and never answers.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    clone.git(&["remote", "set-url", "origin", &format!("git://{}/repo", silent.local_addr().unwrap())]);
    clone.bench(&["run", "--all"]).exits(0).says("history is left out").says("no answer within");
    assert_eq!(clone.result("a")["warnings"], Value::Null);
}

#[test]
fn a_plain_run_asks_for_no_password() {
    let server = server::Server::start();
    let clone = server.checkout("expired");
    clone.write("benchmarks/a.yaml", "run: 'true'");
    let askpass = clone.beside("askpass");
    clone.write(&askpass, "#!/bin/sh\ntouch \"$0.asked\"\n");
    std::fs::set_permissions(&askpass, std::fs::Permissions::from_mode(0o755)).unwrap();
    clone.bench(&["run", "--all"]).env("GIT_ASKPASS", &askpass).exits(0).says("history is left out");
    assert!(!clone.beside("askpass.asked").exists());
}

#[test]
fn a_stacked_or_renamed_branch_has_its_ancestors_records_but_no_merged_or_later_ones() {
    let repo = Repo::new();
    measured(&repo, "master", 1, 1.0);
    measured(&repo, "merged", 2, 9.0);
    let fork = measured(&repo, "master", 3, 2.0);
    measured(&repo, "master", 4, 8.0);
    repo.git(&["switch", "--quiet", "--create", "lower", &fork]);
    let base = commit_at(&repo, &day(5));
    let warning = "its history was recorded on `master`, since `lower` has no such run";
    assert_eq!(found(&repo.checkout("lower"), Some("lower"), &base), (vec![1.0, 2.0], warning.to_owned()));
    let base = measured(&repo, "lower", 6, 3.0);
    assert_eq!(found(&repo, Some("lower"), &base), (vec![1.0, 2.0, 3.0], String::new()));
}

#[test]
fn another_branchs_records_are_found_hundreds_of_commits_back() {
    let repo = Repo::new();
    let first = measured(&repo, "master", 1, 1.0);
    let commit = |second| format!("commit refs/heads/main\ncommitter t <t@example.test> {second} +0000\ndata 0\n");
    let later: String = (1_750_000_001..1_750_000_300).map(commit).collect();
    let script = format!("{}from {first}\n{later}", commit(1_750_000_000));
    Git::new(&repo.root).feed(&["fast-import", "--quiet"], script.as_bytes()).unwrap();
    assert_eq!(found(&repo.checkout("main"), Some("main"), &repo.head()).0, [1.0]);
}

#[test]
fn a_rebased_commit_keeps_its_record_and_a_dropped_one_is_passed_over() {
    let repo = Repo::new();
    let first = measured(&repo, "main", 1, 1.0);
    let second = measured(&repo, "main", 2, 2.0);
    measured(&repo, "main", 3, 9.0);
    repo.git(&["reset", "--quiet", "--hard", &first]);
    let base = repo.commit(&[("inserted", "")]);
    let (values, warning) = found(&repo, Some("main"), &base);
    assert!(values == [1.0] && warning.starts_with("passed over 2 newer records"), "{values:?} {warning}");

    repo.git(&["cherry-pick", &second]);
    for repo in [&repo.checkout("main"), &repo] {
        let (values, warning) = found(repo, Some("main"), &repo.head());
        assert!(values == [1.0, 2.0] && warning.contains("before the branch was rewritten"), "{values:?} {warning}");
    }
}

#[test]
fn after_a_rewrite_of_everything_the_old_records_go_by_date_and_keep_counting() {
    let repo = Repo::new();
    measured(&repo, "main", 1, 1.0);
    measured(&repo, "main", 2, 2.0);
    repo.git(&["switch", "--quiet", "--orphan", "squashed"]);
    let base = commit_at(&repo, &day(3));
    let (values, warning) = found(&repo, Some("main"), &base);
    assert!(values == [1.0, 2.0] && warning.contains("rewritten"), "{values:?} {warning}");
    let base = measured(&repo, "main", 4, 3.0);
    assert_eq!(found(&repo, Some("main"), &base), (vec![1.0, 2.0, 3.0], String::new()));
}

#[test]
fn a_record_that_was_marked_failed_or_moved_by_hand_is_skipped_with_a_warning() {
    let repo = recorded(FILES);
    for _ in 0..3 {
        run_and_record(&repo);
    }
    let paths = records(&repo);
    let text = repo.git(&["show", &format!("bench-data:{}", paths[0])]);
    let (failed, foreign) =
        (text.replace("\"passed\"", "\"failed\""), text.replace("\"name\":\"a\"", "\"name\":\"z\""));
    tamper(&repo, &[(&paths[0], &failed), (&paths[1], &foreign)]);
    repo.git(&["switch", "--quiet", "bench-data"]);
    repo.git(&["mv", &paths[2], &paths[2].replace(".json", "_old.json")]);
    repo.git(&["mv", &paths[3], &format!("{}/..", paths[3].rsplit_once('/').unwrap().0)]);
    repo.git(&["commit", "--quiet", "--message=tidy"]);
    repo.git(&["switch", "--quiet", "main"]);

    let result = slower(&repo, "a", &[]);
    assert_eq!(seen(&result), ["regressed 1"]);
    assert!(result["warnings"][0].as_str().unwrap().starts_with("skipped 4 unreadable records"), "{result}");
    repo.bench(&["history", "export"]).exits(0).says("skipped 3 unreadable records").says("renamed or moved");
}
