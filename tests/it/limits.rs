//! What passes `plan` can run, within GitHub's and Linux's limits.

use bench_action::model::plan::{MatrixEntry, Plan};
use serde_json::{Value, json};

use crate::support::{Exits, Repo};

/// Plans in a workflow, checks the limits, and returns each entry as a step is given it.
fn entries(repo: &Repo, benchmarks: usize) -> Vec<String> {
    repo.step("schedule", &json!({}), &["plan"]).exits(0);
    let outputs = repo.outputs();
    assert!(2 * outputs.values().map(|value| value.encode_utf16().count()).sum::<usize>() <= 1_000_000);
    let matrix: Value = serde_json::from_str(&outputs["matrix"]).unwrap();
    let entries: Vec<_> = matrix["include"].as_array().unwrap().iter().map(|entry| format!("{entry:#}")).collect();
    for input in entries.iter().max_by_key(|entry| entry.len()).into_iter().chain([&outputs["plan"]]) {
        repo.bench(&["--version"]).env("INPUT_PLAN", input).exits(0);
    }

    let plan = Plan::parse(&outputs["plan"]).unwrap();
    assert!(plan.matrix.include == Vec::from_iter(entries.iter().map(|entry| MatrixEntry::parse(entry).unwrap())));
    let mut due: Vec<_> = plan.matrix.include.iter().flat_map(|entry| &entry.benchmarks).collect();
    let mut planned: Vec<_> = plan.benchmarks.iter().map(|planned| &planned.id).collect();
    due.sort();
    planned.sort();
    assert!(due == planned && due.len() == benchmarks);
    entries
}

fn sweep(lengths: usize) -> String {
    let (name, lengths) = ("a-model-with-quite-a-long-name", Vec::from_iter(0..lengths));
    format!("name: {name}\nrun: 'true'\nmatrix: {{prompt-length: {lengths:?}, concurrency: [1, 2, 4, 8, 16]}}")
}

#[test]
fn thousands_of_long_ids_fit_in_many_jobs_or_in_one() {
    let repo = Repo::with(&[("benchmarks/a.yaml", &sweep(1200))]);
    let many = entries(&repo, 6000);
    assert_eq!(many.len(), 256);
    repo.bench(&["run", "--dry-run", "--job", &many[0]]).exits(0).says("24 benchmarks");
    repo.commit(&[(".github/bench.yaml", "runners: {default: {labels: [self-hosted], max-jobs: 1}}")]);
    assert_eq!(entries(&repo, 6000).len(), 1);
}

#[test]
fn thousands_of_files_fit() {
    let repo = Repo::with(&[]);
    for files in [0..1000, 1000..3000] {
        files.clone().for_each(|n| repo.write(format!("benchmarks/team-{}/model-{n}.yaml", n % 9), "run: 'true'"));
        let entries = entries(&repo, files.end);
        let count = MatrixEntry::parse(&entries[0]).unwrap().benchmarks.len();
        repo.bench(&["run", "--dry-run", "--job", &entries[0]]).exits(0).says(&format!("{count} benchmarks"));
    }
}

#[test]
fn what_cannot_fit_is_refused_before_any_output() {
    let hashes: Vec<_> = (0..3000).map(|n| bench_action::model::text::short_hash(n.to_string(), 60)).collect();
    let repo = Repo::with(&[("benchmarks/a.yaml", &format!("run: 'true'\nmatrix: {{h: {hashes:?}}}"))]);
    repo.step("schedule", &json!({}), &["plan"]).exits(2).says("3000 benchmarks does not fit");
    assert!(repo.outputs().is_empty());
    repo.commit(&[(".github/bench.yaml", "runners: {default: {labels: [self-hosted], max-jobs: 1}}")]);
    repo.step("schedule", &json!({}), &["plan"]).exits(2).says("raise `max-jobs` of the runner `default`");
}

#[test]
fn a_steps_summary_never_passes_a_mebibyte() {
    let held: Vec<_> = (0..200).map(|n| format!("{n}-{}", "x".repeat(60))).collect();
    let repo = Repo::with(&[
        (".github/bench.yaml", "runners: {old: {skip: it is gone}}"),
        ("benchmarks/a.yaml", "run: 'true'\ncompare: none"),
        ("benchmarks/b.yaml", &format!("run: x\nrunner: old\nmatrix: {{n: {held:?}}}")),
    ]);
    for (written, is_cut) in [(975_000, false), (999_000, true)] {
        let mut ci = repo.step("workflow_dispatch", &json!({}), &["ci", "--all"]);
        repo.write(repo.beside("summary.md"), "\n".repeat(written));
        let (log, summary) = (ci.exits(0).log(), repo.summary());
        assert!(summary.len() <= 1_000_001 && summary.contains("Benchmarks: 1 passed"));
        assert_eq!(log.contains("summary is cut short"), is_cut);
        assert!(is_cut || (summary.contains("Why these benchmarks ran") && summary.ends_with("</details>\n")));
    }
}
