//! Recording loses nothing and touches nothing else.

use std::{fs, os::unix::fs::PermissionsExt};

use bench_action::model::{error::Exit, verdict::Status};

use super::*;

#[test]
fn recording_twice_adds_nothing_and_only_passed_runs_are_kept() {
    let repo = Repo::with(&[]);
    let results = [run(&repo.head(), 1.0), BenchResult { status: Status::Invalid, ..run(&repo.head(), 2.0) }];
    assert_eq!(record(&repo, &results), Recorded { added: 1, known: 0 });
    assert_eq!(record(&repo, &results), Recorded { added: 0, known: 1 });
    assert_eq!((records(&repo).len(), repo.git(&["rev-list", "--count", "bench-data"]).as_str()), (1, "1"));
}

#[test]
fn a_record_keeps_no_profile() {
    let repo = Repo::with(&[]);
    record(&repo, &[BenchResult { profile: Some(Default::default()), ..run(&repo.head(), 1.0) }]);
    assert!(!repo.git(&["show", &format!("bench-data:{}", records(&repo)[0])]).contains("profile"));
}

#[test]
fn twenty_jobs_recording_at_once_lose_nothing() {
    let origin = Repo::with(&[]);
    let (job, head) = (origin.checkout("main"), origin.head());
    std::thread::scope(|scope| {
        for seconds in 1..=20 {
            let (job, head) = (&job, &head);
            scope.spawn(move || record(job, &[run(head, f64::from(seconds))]));
        }
    });
    assert_eq!(records(&origin).len(), 20);
    origin.git(&["fsck", "--strict"]);
}

#[test]
fn the_checkout_is_left_exactly_as_it_was() {
    let origin = Repo::with(&[("a", "1")]);
    let base = origin.head();
    record(&origin, &[run(&base, 1.0)]);
    let head = origin.commit(&[("a", "2")]);
    let job = origin.checkout("main");
    let snapshot = || -> Vec<_> {
        let files = walkdir::WalkDir::new(&job.root).sort_by_file_name().into_iter().map(Result::unwrap);
        files.map(|file| (fs::read(file.path()).ok(), file.into_path())).collect()
    };
    let before = snapshot();
    assert_eq!(judged(&store(&job), run(&head, 1.0), Some(&base)).trend, [1.0]);
    record(&job, &[run(&head, 1.0), run(&base, 2.0)]);
    assert!(before == snapshot());
    assert_eq!(judged(&store(&job), run(&head, 1.0), Some(&base)).trend, [1.0, 2.0]);
}

#[test]
fn a_push_that_dies_part_way_leaves_the_store_whole() {
    let origin = Repo::with(&[]);
    let (job, results) = (origin.checkout("main"), [run(&origin.head(), 2.0), run(&origin.head(), 3.0)]);
    record(&job, &[run(&origin.head(), 1.0)]);
    let hook = origin.root.join(".git/hooks/pre-receive");
    origin.write(&hook, "#!/bin/sh\nkill -9 $PPID\n");
    fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();
    let error = store(&job).record(&results).unwrap_err();
    assert_eq!(Exit::of(&error), Exit::Service);
    assert!(format!("{error:#}").contains("`contents: write`"), "{error:#}");
    assert_eq!(records(&origin).len(), 1);

    fs::remove_file(hook).unwrap();
    assert_eq!(record(&job, &results).added, 2);
    origin.git(&["fsck", "--strict"]);
}

#[test]
fn an_unreadable_or_newer_record_is_skipped_and_never_overwritten() {
    let repo = Repo::with(&[]);
    let results = [1.0, 2.0, 3.0].map(|seconds| run(&repo.head(), seconds));
    record(&repo, &results);
    let (paths, newer) = (records(&repo), r#"{"version": 2, "id": "gzip", "status": "passed"}"#);
    tamper(&repo, &[(&paths[0], "{\"vers"), (&paths[1], newer), ("notes.txt", "mine")]);
    assert_eq!(judged(&store(&repo), run(&repo.head(), 1.0), None).trend.len(), 1);
    assert_eq!(record(&repo, &[&results[..], &[run(&repo.head(), 4.0)]].concat()), Recorded { added: 1, known: 3 });
    assert_eq!(repo.git(&["show", &format!("bench-data:{}", paths[1])]), newer);
    assert_eq!(repo.git(&["show", "bench-data:notes.txt"]), "mine");
}

#[test]
fn another_repository_can_hold_the_records() {
    let (code, data) = (Repo::with(&[]), Repo::with(&[]));
    let server = format!("file://{}", data.root.parent().unwrap().display());
    fs::create_dir_all(data.beside("acme")).unwrap();
    std::os::unix::fs::symlink(&data.root, data.beside("acme/perf")).unwrap();
    let settings = serde_json::from_str(r#"{"repository": "acme/perf"}"#).unwrap();
    let store = Store::open(&Git::new(&code.root), &settings, Some(&server)).unwrap();
    store.record(&[run(&code.head(), 1.0)]).unwrap();
    assert_eq!((records(&data).len(), code.git(&["branch", "--list", "bench-data"]).as_str()), (1, ""));
    assert_eq!(judged(&store, run(&code.head(), 1.0), None).trend, [1.0]);
}

#[test]
fn records_never_go_onto_the_branch_that_is_measured() {
    let repo = Repo::with(&[]);
    let settings = serde_json::from_str(r#"{"branch": "main"}"#).unwrap();
    let error = Store::open(&Git::new(&repo.root), &settings, None).unwrap().record(&[run(&repo.head(), 1.0)]);
    assert!(error.unwrap_err().to_string().contains("a branch of their own"));
}
