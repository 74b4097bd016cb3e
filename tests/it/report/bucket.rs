//! Copies of the results in a folder, in moto's S3, and in a stand-in for Google Cloud Storage.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    http::{HeaderMap, Uri},
    routing::put,
};
use serde_json::json;

use super::{
    job::Job,
    moto::S3,
    samples::{BASE, failed, judged, with},
};
use crate::support::{Exits, github::TOKEN, rig};

const KEPT: [&str; 5] = ["_image/manifest.txt", "a/result.json", "a/run #1.log", "b/result.json", "summary.md"];

fn job(bucket: &str) -> Job {
    let job = Job::with_project(&format!("record: {{bucket: {bucket}}}\n"));
    job.results(&[judged("a", "unchanged"), failed("b"), with(failed("stale"), json!({"commit": BASE}))]);
    job.repo.write("bench-results/bench-a/a/run #1.log", format!("token {TOKEN} used"));
    job.repo.write("bench-results/bench-_image/_image/manifest.txt", "torch 2.9");
    job.repo.write("bench-results/bench-a/summary.md", "one job's");
    std::os::unix::fs::symlink(job.repo.root.join(".git/config"), job.repo.root.join("bench-results/link")).unwrap();
    job
}

fn record(job: &Job) -> std::process::Command {
    job.on("schedule", &json!({}), &["--record=bucket", "--fail-on=never"])
}

#[test]
fn a_folder_gets_the_whole_run_and_another_only_the_chosen_file() {
    let job = job("[../all, {url: ../latest, files: [manifest.txt, gone]}]");
    record(&job).arg("--dry-run").exits(0).says("Would copy 1 file to ../latest:\n  | manifest.txt");
    record(&job).arg("--dry-run").exits(0).says("Would copy 5 files");
    assert!(!job.repo.beside("all").exists());
    record(&job).exits(0).says("Copied 5 files").says("no file matches `gone`");
    let run = job.repo.beside("all").join(job.repo.head()).join("7-1");
    assert!(KEPT.iter().all(|name| run.join(name).is_file()));
    assert_eq!(job.repo.read(run.join(KEPT[2])), "token *** used");
    assert_eq!(job.repo.read(job.repo.beside("latest/manifest.txt")), "torch 2.9");
}

#[test]
#[ignore = "needs moto"]
fn s3_gets_small_and_large_files_once_however_often_they_are_sent() {
    rig::require("moto");
    let (s3, job) = (S3::start(), job("'s3://reports/bench/'"));
    let large: Vec<u8> = (0..11_u32 << 20).map(|place| (place % 251) as u8).collect();
    job.repo.write("bench-results/trace.bin", &large);
    for _ in 0..2 {
        record(&job).envs(s3.env()).exits(0);
    }
    let run = format!("bench/{}/7-1", job.repo.head());
    assert_eq!(s3.keys(), Vec::from_iter(KEPT.iter().chain(&["trace.bin"]).map(|name| format!("{run}/{name}"))));
    assert!(s3.read(&format!("{run}/trace.bin")) == large);

    job.repo.write(".github/bench.yaml", "record: {bucket: ['s3://absent', ../kept]}\n");
    record(&job).envs(s3.env()).exits(3).says("NoSuchBucket").says("Copied 6 files to ../kept");
}

#[test]
fn without_credentials_the_error_says_which_to_set() {
    let job = job("'s3://reports'");
    let endpoints = ["AWS_ENDPOINT_URL", "AWS_METADATA_ENDPOINT"].map(|name| (name, &job.github.url));
    record(&job).envs(endpoints).exits(2).says("set AWS_ACCESS_KEY_ID");
    assert!(job.github.requests().is_empty());
}

#[test]
fn google_gets_the_chosen_file_with_the_access_token() {
    let received = Arc::<Mutex<Vec<[String; 3]>>>::default();
    let inbox = received.clone();
    let handler = async move |uri: Uri, headers: HeaderMap, body: String| {
        inbox.lock().unwrap().push([uri.path().into(), headers["authorization"].to_str().unwrap().into(), body]);
        [("etag", "\"1\"")]
    };
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(axum::serve(listener, Router::new().fallback(put(handler))).into_future());

    let job = job("{url: 'gs://reports/nightly', files: manifest.txt}");
    record(&job).envs([("GOOGLE_BASE_URL", &*url), ("GOOGLE_BEARER_TOKEN", "access")]).exits(0);
    assert_eq!(*received.lock().unwrap(), [["/reports/nightly%2Fmanifest%2Etxt", "Bearer access", "torch 2.9"]]);
}
