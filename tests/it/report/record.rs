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
        .on_pull_request(&["--record=history, bucket"])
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
    job.repo.bench(&["report", "--record=none,history"]).exits(2).says("names both `none` and a store");
    job.repo.bench(&["report", "--record=histroy"]).exits(2).says("a similar value exists: 'history'");
    let why = if cfg!(feature = "aws") { "`record.dynamodb` is not in" } else { "this build has no AWS support" };
    job.repo.bench(&["report", "--record=table"]).exits(2).says("cannot record to `dynamodb`").says(why);
}

#[cfg(feature = "aws")]
#[test]
#[ignore = "needs moto"]
fn a_push_goes_to_cloudwatch_although_the_table_is_missing() {
    crate::support::rig::require("moto");
    let moto = super::moto::S3::start();
    let job = Job::with_project("record: {cloudwatch: {namespace: Bench}, dynamodb: {table: Absent}}\n");
    job.results(&[with(judged("a", "new"), json!({"started": jiff::Timestamp::now()}))]);
    let push = |flags| job.on("push", &json!({}), flags).envs(moto.env()).exits(if flags.is_empty() { 3 } else { 0 });
    push(&["--dry-run"][..]).says("Would record 1 result to the DynamoDB table Absent.");
    push(&[]).says("1 data point to the CloudWatch namespace Bench").says("cannot record to the DynamoDB table Absent");
}

#[test]
fn a_benchmarks_secret_reaches_no_bucket_and_no_issue() {
    let job = Job::with_project("record: {bucket: {url: ../kept, files: '**'}}\nnotify: {issue: {}}\n");
    let benchmark = "secrets: [KEY]\nartifacts: [left.txt]\nrun: echo \"key $KEY\" | tee left.txt; exit 1\n";
    job.commit(&[("benchmarks/leaky.yaml", benchmark)], "Add a benchmark");
    job.repo.bench(&["run"]).env("KEY", "hunter2_|*secret").exits(1);
    job.on("schedule", &json!({}), &[]).exits(1);
    has(job.github.issues()[0]["body"].as_str().unwrap(), "key ***");
    has(&job.repo.read(job.repo.beside("kept/left.txt")), "key ***");
    job.repo.program("grep").args(["-r", "hunter2", "../kept"]).exits(1);
}
