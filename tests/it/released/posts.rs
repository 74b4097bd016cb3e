//! The comments and the issue that a release posted, and the ref on which it noted how a run went.

use serde_json::Value;

use super::{
    Release,
    demo::{Call, Demo},
    json::assert_keeps_values,
    releases,
};
use crate::support::{
    Exits,
    github::{BOT, FakeGitHub},
};

/// The reports that keep a comment each.
pub const REPORTS: [&str; 2] = ["report --fail-on never", "report --fail-on never --title 'GPU --> speed'"];

/// A scheduled run of the benchmark `alarm`, which fails if `is_broken`.
pub fn night(demo: &Demo, github: &FakeGitHub, revision: &str, run: u32, is_broken: bool) {
    let mut call = Call::nightly(revision, "ci benchmarks/alarm.yaml --record none");
    call.files.extend(is_broken.then(|| ("broken".into(), String::new())));
    demo.command(&call).envs(github.env()).env("GITHUB_RUN_ID", run.to_string()).exits(is_broken.into());
}

fn marker(body: &str) -> Value {
    let line = body.lines().next_back().unwrap();
    line.strip_prefix("<!-- bench-action ").unwrap().strip_suffix(" -->").unwrap().parse().unwrap()
}

/// GitHub with the release's comments on pull request 1.
fn with_comments(release: &Release) -> (FakeGitHub, Vec<String>) {
    let (github, comments) = (FakeGitHub::start(), release.json::<Vec<String>>("comments.json"));
    for body in &comments {
        github.data().add_comment(1, BOT, body);
    }
    (github, comments)
}

#[test]
fn each_comment_is_updated_and_no_second_one_is_posted() {
    for release in releases() {
        let (demo, (github, released)) = (Demo::of(&release), with_comments(&release));
        for line in REPORTS {
            let report = demo.on_pull_request(line).with_results(&release, "results/cancelled");
            demo.command(&report).envs(github.env()).exits(0).says("Updated the comment");
        }
        let today = github.comments(1);
        assert_eq!(today.len(), released.len());
        for (released, today) in released.iter().zip(&today) {
            assert!(today.contains("cancelled") && !released.contains("cancelled"), "{today}");
            assert_keeps_values(&marker(released), &marker(today));
        }
    }
}

#[test]
fn an_earlier_run_of_another_commit_leaves_the_comment_alone() {
    for release in releases() {
        let (demo, (github, released)) = (Demo::of(&release), with_comments(&release));
        demo.git(&["branch", "--force", "feature", "main"]);
        let mut report = demo.command(&demo.on_pull_request(REPORTS[0]));
        report.envs(github.env()).env("GITHUB_RUN_ID", "6").exits(0).says("about a newer commit");
        assert_eq!(github.comments(1), released);
    }
}

#[test]
fn the_issue_is_updated_while_the_failure_lasts_and_then_closed() {
    for release in releases() {
        let (demo, github, released) = (Demo::of(&release), FakeGitHub::start(), release.json::<Value>("issue.json"));
        // So that only the issue can tell of the last good commit.
        demo.git(&["update-ref", "-d", &demo.git(&["for-each-ref", "--format=%(refname)", "refs/bench-action"])]);
        let number = github.data().add_issue(BOT, &released)["number"].as_u64().unwrap();

        night(&demo, &github, "main", 8, true);
        let [today] = github.issues().try_into().unwrap();
        let mut expected = marker(released["body"].as_str().unwrap());
        expected["run"] = 8.into();
        assert_keeps_values(&expected, &marker(today["body"].as_str().unwrap()));
        assert_eq!(github.comments(number), [""; 0], "the same failure is no news");

        night(&demo, &github, "main", 9, false);
        let [today] = github.issues().try_into().unwrap();
        assert_eq!(today["state"], "closed");
    }
}

#[test]
fn the_note_of_the_last_run_is_found_and_carried_on() {
    for release in releases() {
        let (demo, github) = (Demo::of(&release), FakeGitHub::start());
        let note =
            || demo.git(&["for-each-ref", "--format=%(contents)", "refs/bench-action"]).parse::<Value>().unwrap();
        let mut expected = note();
        assert!(expected["last-good"].is_string(), "{expected}");

        night(&demo, &github, "main", 6, true);
        assert!(github.issues().is_empty(), "a later run has reported already");
        night(&demo, &github, "main", 8, true);
        assert_eq!(marker(github.issues()[0]["body"].as_str().unwrap())["last-good"], expected["last-good"]);
        expected["run"] = 8.into();
        assert_keeps_values(&expected, &note());
    }
}
