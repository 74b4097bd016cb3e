//! The one comment on a pull request.

use serde_json::json;

use super::{
    job::{Job, has, lacks},
    samples::{BASE, HEAD, judged},
};
use crate::support::{
    Exits,
    github::{BOT, Fault, Reply},
    repo::pull_request,
};

fn passing() -> Job {
    let job = Job::new();
    job.results(&[judged("a", "unchanged")]);
    job
}

#[test]
fn a_second_push_edits_the_comment_wherever_it_is() {
    let job = Job::new();
    (0..130).for_each(|_| drop(job.github.data().add_comment(1, "reviewer", "Nice.")));
    job.results(&[judged("a", "regressed")]).on_pull_request(&[]).exits(1).says("Posted the comment");
    let second = job.commit(&[], "Mend it");
    job.results(&[judged("a", "unchanged")]).on_pull_request(&[]).exits(0).says("Updated the comment");
    let comments = job.github.comments(1);
    assert_eq!(comments.len(), 131);
    assert!(
        comments[130].starts_with(&format!("### ✅ Benchmarks: 1 unchanged at [`{}`]", &second[..7])),
        "{}",
        comments[130]
    );
}

#[test]
fn a_copy_in_another_authors_words_is_not_ours() {
    let job = passing();
    job.on_pull_request(&[]).exits(0);
    let ours = job.comment();
    job.github.data().comments.clear();
    job.github.data().add_comment(1, "reviewer", &ours);
    job.github.data().add_comment(1, "echo[bot]", &ours);
    job.github.data().add_comment(1, BOT, &format!("{ours}\n\nsaid another workflow"));
    job.results(&[judged("a", "improved")]).on_pull_request(&[]).exits(0);
    let improved: Vec<_> = job.github.comments(1).iter().map(|comment| comment.contains("1 improved")).collect();
    assert_eq!(improved, [false, false, false, true]);
}

#[test]
fn a_persons_token_and_an_apps_each_find_their_comment() {
    for login in ["bench-account", "bench-app[bot]"] {
        let job = passing();
        job.github.data().login = Some(login.into());
        job.github.fail("POST", "/comments", 1, Fault::LostReply);
        job.on_pull_request(&[]).exits(0);
        job.results(&[judged("a", "improved")]).on_pull_request(&[]).exits(0);
        has(&job.comment(), "1 improved");
    }
}

#[test]
fn no_failure_of_the_post_gives_two_comments() {
    for fault in [Fault::LostReply, Fault::StatusAfter(502), Fault::Status(502), Fault::RateLimit(0)] {
        let job = passing();
        job.github.fail("POST", "/comments", 1, fault);
        job.on_pull_request(&[]).exits(0);
        has(&job.comment(), "1 unchanged");
        assert!(job.github.writes().iter().all(|write| write.starts_with("POST")), "{fault:?}");
    }
}

#[test]
fn of_two_runs_that_both_found_no_comment_the_second_gives_way() {
    let job = passing();
    job.on_pull_request(&[]).exits(0);
    let first = job.github.data().comments[0].1.clone();
    let second = json!({"id": 1002, "user": first["user"], "body": first["body"]});
    let looks = std::sync::atomic::AtomicUsize::new(0);
    job.github.mount("GET", "/repos/{owner}/{repo}/issues/{number}/comments", move |_| {
        let is_first_look = looks.fetch_add(1, std::sync::atomic::Ordering::Relaxed) == 0;
        Reply::ok(if is_first_look { json!([]) } else { json!([first, second]) })
    });
    job.results(&[judged("a", "improved")]).on_pull_request(&[]).exits(0);
    has(&job.comment(), "1 improved");
    assert_eq!(job.github.writes().last().unwrap(), "DELETE /repos/acme/demo/issues/comments/1002");
}

#[test]
fn an_older_commits_run_never_overwrites_a_newer_ones() {
    let job = Job::new();
    let [old, new, newest] = ["old", "new", "newest"].map(|message| job.commit(&[], message));
    let report = |commit: &str, run: &str, tip: &str| {
        job.repo.git(&["checkout", "--quiet", commit]);
        job.github.data().set_pull_request(&pull_request(BASE, tip, "acme/demo"));
        let event = pull_request(BASE, commit, "acme/demo");
        job.results(&[judged("a", "unchanged")]).on("pull_request", &event, &[]).env("GITHUB_RUN_ID", run).exits(0);
        job.comment()
    };
    has(&report(&new, "8", &new), &new);
    // By the tip, whatever the run's id; then by the run's id, once the tip has moved past both.
    lacks(&report(&old, "9", &new), &old);
    lacks(&report(&old, "7", &newest), &old);
    // A force push back makes the old commit the newest.
    has(&report(&old, "7", &old), &old);
}

#[test]
fn workflows_jobs_and_titles_keep_separate_comments() {
    let job = passing();
    for _ in 0..2 {
        job.on_pull_request(&[]).exits(0);
        job.on_pull_request(&[]).env("GITHUB_WORKFLOW", "gpu").exits(0);
        job.on_pull_request(&[]).env("GITHUB_JOB", "sizes").exits(0);
        job.on_pull_request(&["--title=Arm"]).exits(0);
    }
    assert_eq!(job.github.writes(), ["POST /repos/acme/demo/issues/1/comments"; 4]);
    has(&job.github.comments(1)[3], "### ✅ Arm: 1 unchanged");
}

#[test]
fn an_empty_plan_posts_nothing_but_replaces_what_is_out_of_date() {
    let job = Job::new();
    let empty = job.plan(&[], json!({}));
    job.on_pull_request(&[&empty]).exits(0);
    assert!(job.github.writes().is_empty());
    job.results(&[judged("a", "regressed")]).on_pull_request(&[]).exits(1);
    job.results(&[]).on_pull_request(&[&empty]).exits(0);
    has(&job.comment(), "none to run");
}

#[test]
fn the_comment_can_be_kept_for_trouble_or_switched_off() {
    let job = passing();
    job.on_pull_request(&["--comment=attention"]).exits(0);
    job.results(&[judged("a", "inconclusive")]).on_pull_request(&["--comment=never"]).exits(0);
    job.on_pull_request(&["--dry-run"])
        .exits(0)
        .says("Would post or update the comment on pull request 1:\n  | ### ⚠️");
    assert!(job.github.writes().is_empty());
    job.on_pull_request(&["--comment=attention"]).exits(0);
    has(&job.comment(), "1 inconclusive");
}

#[test]
fn the_plan_names_the_pull_request_of_a_comments_run() {
    let job = passing();
    let plan = job.plan(&["a"], json!({"pull_request": {"number": 5, "head": HEAD, "branch": "feature"}}));
    job.on("issue_comment", &json!({}), &[&plan]).exits(0);
    has(&job.github.comments(5)[0], "1 unchanged at [`e83c516`]");
}

#[test]
fn a_read_only_token_is_a_warning_and_an_outage_is_exit_3() {
    let job = passing();
    job.github.read_only();
    job.on_pull_request(&[]).exits(0).says("::warning::the token may not comment");
    has(&job.repo.summary(), "1 unchanged");
    job.github.fail("GET", "/comments", usize::MAX, Fault::RateLimit(3000));
    job.on_pull_request(&[]).exits(3).says("rate limit is reached for another 3000 s");
    has(&job.repo.summary(), "1 unchanged");
    job.results(&[judged("a", "regressed")]).on_pull_request(&[]).exits(1);
}

#[test]
fn a_post_that_github_finishes_late_is_waited_for() {
    let job = passing();
    job.github.fail("POST", "/comments", 1, Fault::FinishedAfter(2));
    job.on_pull_request(&[]).exits(0);
    has(&job.comment(), "1 unchanged");
    assert_eq!(job.github.writes().len(), 1);
}

#[test]
fn one_that_came_later_still_is_removed_by_the_next_report() {
    let job = passing();
    job.on_pull_request(&[]).exits(0);
    let late = job.comment();
    job.on_pull_request(&[]).env("GITHUB_JOB", "sizes").exits(0);
    job.github.data().add_comment(1, BOT, &late);
    job.results(&[judged("a", "improved")]).on_pull_request(&[]).exits(0).says("Removed a second comment");
    let improved: Vec<_> = job.github.comments(1).iter().map(|comment| comment.contains("1 improved")).collect();
    assert_eq!(improved, [true, false]);
}
