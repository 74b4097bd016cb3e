//! What the container action writes outlives it, and later steps can open it.

use std::{fs, os::unix::fs::symlink, path::PathBuf};

use super::{Image, Job, size, sizes, sizing};
use crate::support::{Exits, rig};

const REFUSAL: &str = "the runner does not share";

#[test]
#[ignore = "needs docker"]
fn nothing_is_written_where_it_would_vanish() {
    rig::require("docker");
    let image = Image::shared();
    let job = Job::new(&image, &[], &[("benchmarks/a.yaml", "run: touch ran")]);
    symlink("/tmp", job.workspace.root.join("link")).unwrap();
    symlink("/mnt/share", job.workspace.root.join("dangling")).unwrap();
    let on_runner = job.workspace.beside("kept").display().to_string();
    for place in [&on_runner, "../out", "new/../../out", "link/out", "dangling", "/dev/shm/out"] {
        job.step(&[("command", "run"), ("output-dir", place)]).exits(2).says(REFUSAL).says(place).says("host action");
    }
    for inputs in [
        &[("command", "ci"), ("output-dir", "/tmp/out")][..],
        &[("command", "collect"), ("output-dir", "/tmp/out")],
        &[("command", "image stage"), ("output-dir", "/tmp/out")],
        &[("command", "report"), ("paths", "/tmp/out")],
        &[("command", "history site"), ("paths", "/tmp/out")],
        &[("command", "history export"), ("output", "/tmp/out")],
        &[("command", "convert"), ("paths", "template.txt"), ("into", "/tmp/out")],
        &[("command", "init"), ("working-directory", "/tmp")],
    ] {
        job.step(inputs).exits(2).says(REFUSAL);
    }

    let bucket = |folder: &str| job.workspace.write(".github/bench.yaml", format!("record: {{bucket: ['{folder}']}}"));
    let recording = |command| [("command", command), ("record", "bucket"), ("comment", "never")];
    bucket(&on_runner);
    job.step(&recording("ci")).exits(2).says("record.bucket").says(REFUSAL);
    job.stage(&["--env=GITHUB_EVENT_NAME=schedule"], &[]).exits(2).says("record.bucket").says(REFUSAL);
    assert!(!job.workspace.root.join("ran").exists(), "each refusal comes before the measurement");

    // A pull request records nothing by default.
    job.step(&[("comment", "never")]).exits(0);
    job.step(&recording("report")).exits(2).says(REFUSAL).never_says("Copied");
    bucket("reports");
    job.step(&recording("report")).exits(0).says("Copied");
    assert_eq!(fs::read_dir(job.workspace.root.join("reports")).unwrap().count(), 1);
}

#[test]
#[ignore = "needs docker"]
fn the_results_output_opens_on_the_runner() {
    rig::require("docker");
    let image = Image::shared();
    let on_main = [("benchmarks/size.yaml", &*sizing()), ("size.json", &size(100))];
    let job = Job::new(&image, &on_main, &[("size.json", &size(90))]).with_checkout_in("my app");
    job.step(&[("command", "run")]).exits(2).says("`working-directory: my app`");

    // The runner has put the container's paths in place of its own.
    for (given, opened) in [
        ("", PathBuf::from("my app/bench-results")),
        ("../beside", "beside".into()),
        ("/github/workspace/out", "out".into()),
        ("/github/runner_temp/out", job.temp.join("out")),
        ("/github/home/out", job.temp.join("_github_home/out")),
    ] {
        job.step(&[("command", "run"), ("working-directory", "my app"), ("output-dir", given)]).exits(0);
        assert_eq!(PathBuf::from(job.output("results")), opened);
        let result = fs::read(job.mounted.join(opened).join("size/result.json")).unwrap();
        assert_eq!(sizes(&serde_json::from_slice(&result).unwrap()), [Some(100.0), Some(90.0)]);
    }
    assert_eq!(job.owned_by_root(), [] as [PathBuf; 0]);
}
