//! Which runs are recorded, and where.

use serde_json::json;

use super::{
    job::{Job, has},
    samples::{failed, judged, with},
};
use crate::support::Exits;

/// Whether history and the bucket hold anything.
fn recorded(job: &Job) -> [bool; 2] {
    [job.repo.git(&["for-each-ref"]).contains("bench-data"), job.repo.beside("kept").exists()]
}

#[test]
fn by_default_only_a_push_or_a_scheduled_run_without_overrides_records() {
    let (plain, overridden) = (json!({}), json!({"overrides": {"set": {"size": "9"}}}));
    for (event, git_ref, more, flags, expected) in [
        ("push", "refs/heads/main", &plain, &[][..], [true, true]),
        ("schedule", "refs/heads/main", &plain, &[], [true, true]),
        ("push", "refs/tags/v1", &plain, &[], [false, true]),
        ("push", "refs/heads/main", &overridden, &[], [false, false]),
        ("push", "refs/heads/main", &plain, &["--record=none"], [false, false]),
        ("push", "refs/heads/main", &plain, &["--dry-run"], [false, false]),
        ("workflow_dispatch", "refs/heads/main", &plain, &[], [false, false]),
        ("workflow_dispatch", "refs/heads/main", &overridden, &["--record=history"], [true, false]),
    ] {
        let job = Job::with_project("record: {bucket: ../kept}\n");
        job.results(&[with(judged("a", "new"), more.clone())])
            .on(event, &json!({}), flags)
            .env("GITHUB_REF", git_ref)
            .exits(0);
        assert_eq!(recorded(&job), expected, "{event} {git_ref} {more} {flags:?}");
    }
}

#[test]
fn what_passed_is_recorded_once_under_its_branch() {
    let job = Job::new();
    job.results(&[judged("a", "regressed"), failed("b")]);
    let push = || job.on("push", &json!({}), &[]).env("GITHUB_REF", "refs/heads/release").exits(1);
    push().says("Recorded 1 new run");
    push().says("Recorded 0 new runs");
    has(&job.repo.git(&["grep", "branch", "bench-data"]), "\"branch\":\"release\"");
}

#[test]
fn one_store_failing_stops_neither_the_others_nor_the_comment() {
    let job = Job::with_project("record: {bucket: ../kept}\n");
    job.repo.git(&["remote", "add", "origin", &format!("file://{}", job.repo.beside("gone").display())]);
    job.results(&[judged("a", "unchanged")])
        .on_pull_request(&["--record=history,bucket"])
        .exits(3)
        .says("cannot record to");
    assert_eq!(recorded(&job), [false, true]);
    has(&job.comment(), "1 unchanged");
}

#[test]
fn a_store_that_is_not_there_is_named() {
    let job = Job::new();
    job.results(&[judged("a", "unchanged")]);
    job.repo.bench(&["report", "--record=bucket"]).exits(2).says("`record.bucket` is not in the project file");
    let why = if cfg!(feature = "aws") { "`record.dynamodb` is not in" } else { "this build has no AWS support" };
    job.repo.bench(&["report", "--record=table"]).exits(2).says("cannot record to `dynamodb`").says(why);
}
