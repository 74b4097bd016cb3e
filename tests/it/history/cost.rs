//! How often a run goes to the server, and what it leaves behind when it is stopped there.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use bench_action::{model::verdict::Status, report::folder::Trust};
use nix::sys::signal::Signal;

use super::*;
use crate::support::process::{Background, alive};

/// Returns how many fetches it takes to judge `benchmarks` against two recorded runs, after `edit` to their file.
fn fetches(benchmarks: usize, edit: fn(String) -> String) -> usize {
    let file = format!(
        "name: old\ncompare: history\nmatrix: {{n: {:?}}}\nrun: cat out.json # {{{{ n }}}}\nresults: json",
        Vec::from_iter(0..benchmarks)
    );
    let origin =
        Repo::with(&[("benchmarks/a.yaml", &file), ("out.json", r#"[{"name": "m", "value": 2, "unit": "s"}]"#)]);
    for _ in 0..2 {
        origin.commit(&[]);
        origin.bench(&["run", "--all"]).exits(0);
        origin.bench(&["report", "--record=history"]).exits(0);
    }
    origin.commit(&[("benchmarks/a.yaml", &edit(file))]);
    let job = origin.checkout("main");
    let mut night = job.step("schedule", &serde_json::json!({}), &["run"]);
    night.env("GIT_TRACE", job.beside("trace")).exits(0);
    let results = bench_action::report::folder::read(&job.root.join("bench-results"), Trust::Own).unwrap();
    assert_eq!(Vec::from_iter(results.iter().map(|it| it.result.metrics[0].trend.len())), vec![2; benchmarks]);
    job.read(job.beside("trace")).matches("built-in: git fetch").count()
}

#[test]
fn eight_benchmarks_take_as_many_fetches_as_two() {
    let edits: [fn(String) -> String; 2] = [|file| file, |file| file.replace("name: old", "name: new")];
    for edit in edits {
        assert_eq!(fetches(8, edit), fetches(2, edit));
    }
}

#[test]
fn a_server_that_is_down_is_not_asked_for_every_benchmark() {
    let repo = Repo::with(&[("benchmarks/a.yaml", "compare: history\nmatrix: {n: [1, 2, 3, 4, 5, 6]}\nrun: 'true'")]);
    repo.git(&["remote", "add", "origin", "http://127.0.0.1:1/gone.git"]);
    repo.step("schedule", &serde_json::json!({}), &["run"]).env("GIT_TRACE", repo.beside("trace")).exits(0);
    assert_eq!(repo.read(repo.beside("trace")).matches("built-in: git fetch").count(), 3);
    assert!(repo.result("a-n-6")["warnings"][0].to_string().contains("cannot fetch"));
}

/// A repository with something to record and to import, whose origin notes each push's hook and never answers it.
fn with_a_stuck_origin() -> (Repo, Repo) {
    let origin = Repo::with(&[("benchmarks/a.yaml", "run: 'true'"), ("data.js", &commands::data_js("m", &[1.0]))]);
    let (job, hook) = (origin.checkout("main"), origin.root.join(".git/hooks/pre-receive"));
    origin.write(&hook, format!("#!/bin/sh\necho $$ $PPID >> {}/pushing\nexec sleep 600\n", job.root.display()));
    fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();
    job.git(&["switch", "--quiet", "--create", "main"]);
    job.bench(&["run", "--all"]).exits(0);
    (origin, job)
}

fn temporary_repositories(repo: &Repo) -> Vec<PathBuf> {
    let paths = fs::read_dir(repo.beside("")).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.file_name().unwrap().to_string_lossy().starts_with("bench-history-")).collect()
}

#[test]
fn a_signal_ends_a_push_and_removes_the_private_repository() {
    let (_origin, job) = with_a_stuck_origin();
    for (command, signal) in [
        (&["report", "--record=history"][..], Signal::SIGTERM),
        (&["history", "import", "data.js"], Signal::SIGINT),
        (&["ci", "--all", "--record=history"], Signal::SIGTERM),
    ] {
        job.write("pushing", "");
        let mut pushing = Background::until(&mut job.bench(command), &job, "pushing");
        let modes = temporary_repositories(&job).into_iter().map(|it| it.metadata().unwrap().permissions().mode());
        assert_eq!(Vec::from_iter(modes), [0o40700]);
        assert_eq!(pushing.end_with(signal), Some(128 + signal as i32), "{command:?}");
        assert_eq!((temporary_repositories(&job), alive(&job.read("pushing"))), (vec![], 0), "{command:?}");
        assert_eq!(job.read("pushing").lines().count(), 1, "it pushed again");
    }
}

#[test]
fn the_next_command_removes_the_repository_of_a_killed_one_but_not_of_a_running_one() {
    let (_origin, job) = with_a_stuck_origin();
    let mut pushing = Background::until(&mut job.bench(&["report", "--record=history"]), &job, "pushing");
    job.bench(&["history", "export"]).exits(0);
    assert_eq!(temporary_repositories(&job).len(), 1);
    pushing.end_with(Signal::SIGKILL);
    let hook = job.read("pushing").split(' ').next().unwrap().parse().unwrap();
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(hook), Signal::SIGKILL).unwrap();
    job.bench(&["history", "export"]).exits(0);
    assert_eq!(temporary_repositories(&job), [] as [PathBuf; 0]);
}

#[test]
fn what_is_not_recorded_is_named() {
    let repo = Repo::with(&[]);
    let empty = BenchResult { id: "empty".into(), name: "empty".into(), metrics: Vec::new(), ..run(&repo.head(), 1.0) };
    let broken = BenchResult { status: Status::Invalid, ..run(&repo.head(), 1.0) };
    for result in [empty, broken] {
        repo.write(format!("bench-results/{}/result.json", result.id), serde_json::to_string(&result).unwrap());
    }
    repo.write("bench-results/_notices.json", "{\"notices\": [");
    repo.bench(&["report", "--record=history"])
        .exits(1)
        .says("leaves out 1 result that did not pass")
        .says("no metric to record for `empty`")
        .says("left out the notices in bench-results/_notices.json");

    repo.write("data.js", commands::data_js("parse", &[1.0, 2.0]).replace("\"value\": 2.0", "\"value\": \"n/a\""));
    repo.bench(&["history", "import", "data.js"]).exits(0).says("left out the values of `parse`");
}

#[test]
fn a_fresh_clone_judges_against_what_it_has_just_imported() {
    let (origin, clone) = (Repo::with(&[]), Repo::new());
    clone.git(&["clone", "--quiet", origin.root.to_str().unwrap(), "clone"]);
    clone.write("clone/data.js", commands::data_js("parse", &[100.0, 101.0, 102.0]));
    clone.write("clone/new.json", r#"[{"name": "parse", "value": 300, "unit": "ms"}]"#);
    let inside = clone.root.join("clone");
    clone.bench(&["history", "import", "data.js"]).current_dir(&inside).exits(0);
    let judge = ["run", "--from=new.json", "--name=Parser", "--fail-on=suspect"];
    clone.bench(&judge).current_dir(&inside).exits(1).says("101 ms").says("suspect");
}
