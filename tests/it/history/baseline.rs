//! Which recorded runs a run is compared with.

use bench_action::model::verdict::Verdict;

use super::*;

/// A repository with a commit for each date, the nth recorded as taking n seconds.
fn recorded_at(dates: &[&str]) -> (Repo, Vec<String>) {
    let repo = Repo::with(&[]);
    let commits: Vec<_> = dates.iter().map(|date| commit_at(&repo, date)).collect();
    let runs: Vec<_> = commits.iter().zip(1..).map(|(commit, seconds)| run(commit, f64::from(seconds))).collect();
    record(&repo, &runs);
    (repo, commits)
}

#[test]
fn nothing_newer_than_the_base_counts_whatever_the_clocks_say() {
    let [jan, feb, mar, dec] = ["01", "02", "03", "12"].map(|month| format!("2025-{month}-10T00:00:00Z"));
    for dates in [[&jan, &feb, &mar, &dec], [&jan, &jan, &jan, &jan], [&feb, &dec, &mar, &jan]] {
        let (origin, commits) = recorded_at(&dates.map(String::as_str));
        for repo in [&origin.checkout("main"), &origin] {
            let metric = judged(&store(repo), run(&commits[3], 1.0), Some(&commits[2]));
            assert_eq!(metric.trend, [1.0, 2.0, 3.0], "{dates:?}");
        }
    }
}

#[test]
fn a_late_run_of_an_old_commit_keeps_its_place_and_sees_no_future() {
    let (origin, commits) = recorded_at(&["2025-01-01T00:00:00Z", "2025-01-02T00:00:00Z", "2025-01-03T00:00:00Z"]);
    let old = origin.checkout(&commits[0]);
    record(&old, &[run(&commits[0], 1.5)]);
    assert_eq!(judged(&store(&old), run(&commits[0], 1.0), None).trend, [1.0, 1.5]);
    assert_eq!(judged(&store(&origin), run(&commits[2], 1.0), None).trend, [1.0, 1.5, 2.0, 3.0]);
}

#[test]
fn a_pull_request_is_never_compared_with_its_own_earlier_push() {
    let (repo, _) = recorded_at(&["2025-01-01T00:00:00Z"]);
    repo.git(&["switch", "--quiet", "--create", "feature"]);
    let push = commit_at(&repo, "2025-01-02T00:00:00Z");
    // A fork's branch may well be called `main` too.
    record(&repo, &[BenchResult { branch: Some("feature".into()), ..run(&push, 9.0) }, run(&push, 9.0)]);
    repo.git(&["switch", "--quiet", "main"]);
    let base = commit_at(&repo, "2025-01-03T00:00:00Z");
    assert_eq!(judged(&store(&repo.checkout("feature")), run(&push, 9.0), Some(&base)).trend, [1.0]);
}

#[test]
fn runs_from_years_and_hundreds_of_commits_ago_are_found() {
    let (origin, _) = recorded_at(&["2019-01-01T00:00:00Z", "2020-05-01T00:00:00Z", "2021-09-01T00:00:00Z"]);
    let commit = |second| format!("commit refs/heads/main\ncommitter t <t@example.test> {second} +0000\ndata 0\n");
    let later: String = (1_700_000_001..1_700_000_300).map(commit).collect();
    let script = format!("{}from {}\n{later}", commit(1_700_000_000), origin.head());
    Git::new(&origin.root).feed(&["fast-import", "--quiet"], script.as_bytes()).unwrap();
    let head = origin.head();
    assert_eq!(judged(&store(&origin.checkout("main")), run(&head, 1.0), Some(&head)).trend, [1.0, 2.0, 3.0]);
}

#[test]
fn another_setup_is_incomparable_says_what_differs_and_never_pollutes() {
    let (repo, commits) = recorded_at(&["2025-01-01T00:00:00Z"]);
    type Change = fn(&mut BenchResult);
    let changes: [(Change, &str); 7] = [
        (|run| run.machine.cpu = "EPYC".into(), "CPU Xeon (now EPYC)"),
        (|run| run.machine.cores = 4, "core count 8 (now 4)"),
        (|run| run.machine.accelerators = vec!["A10G".into(); 2], "accelerators none (now 2 × A10G)"),
        (|run| run.runner = "lab".into(), "runner default (now lab)"),
        (|run| run.workload = "w2".into(), "another workload"),
        (|run| run.overrides.set = [("n".into(), "9".into())].into(), "overrides none (now n=9)"),
        (|run| run.overrides.instance_type = Some("c7i.large".into()), "instance type none (now c7i.large)"),
    ];
    let store = store(&repo);
    let others = changes.map(|(change, says)| {
        let mut other = run(&commits[0], 7.0);
        change(&mut other);
        let metric = judged(&store, other.clone(), None);
        assert_eq!((metric.verdict, metric.baseline.unwrap().value), (Some(Verdict::Incomparable), 1.0));
        assert!(metric.note.as_ref().unwrap().contains(says), "{:?}", metric.note);
        other
    });
    store.record(&others).unwrap();
    assert_eq!(judged(&store, run(&commits[0], 1.0), None).trend, [1.0]);
}

#[test]
fn what_was_never_recorded_is_new_and_a_changed_unit_is_incomparable() {
    let empty = Repo::with(&[]);
    assert_eq!(judged(&store(&empty), run(&empty.head(), 1.0), None).verdict, Some(Verdict::New));

    let (repo, commits) = recorded_at(&["2025-01-01T00:00:00Z"]);
    let (store, known) = (store(&repo), run(&commits[0], 1.0));
    let with = |metric| BenchResult { metrics: vec![metric], ..known.clone() };
    for (result, verdict) in [
        (BenchResult { name: "zstd".into(), ..known.clone() }, Verdict::New),
        (with(Metric::new("size", 1.0, "B")), Verdict::New),
        (with(Metric::new("time", 1.0, "cycles")), Verdict::Incomparable),
    ] {
        assert_eq!(judged(&store, result, None).verdict, Some(verdict));
    }
}

#[test]
fn a_named_baseline_is_used_although_it_is_no_ancestor() {
    let (repo, _) = recorded_at(&["2025-01-01T00:00:00Z"]);
    repo.git(&["switch", "--quiet", "--create", "release"]);
    let release = commit_at(&repo, "2025-01-02T00:00:00Z");
    record(&repo, &[BenchResult { branch: Some("release".into()), ..run(&release, 5.0) }]);
    repo.git(&["switch", "--quiet", "main"]);
    let base = commit_at(&repo, "2025-01-03T00:00:00Z");
    let settings = serde_json::from_str(r#"{"baseline": "release"}"#).unwrap();
    let store = Store::open(&Git::new(&repo.root), &settings, None).unwrap();
    assert_eq!(judged(&store, run(&base, 1.0), Some(&base)).trend, [5.0]);
}

#[test]
fn a_store_of_format_version_1_is_still_found_and_read() {
    let (repo, commits) = recorded_at(&["2025-01-01T00:00:00Z"]);
    let sample = include_str!("version-1.json");
    let path = include_str!("version-1.path").trim();
    tamper(&repo, &[(path, sample)]);
    let result: BenchResult = serde_json::from_str(sample).unwrap();
    let today = BenchResult { commit: Some(commits[0].clone()), ..result.clone() };
    assert_eq!(judged(&store(&repo), today, None).trend, [1750.5]);
    assert_eq!(record(&repo, &[result]), Recorded { added: 0, known: 1 });
}
