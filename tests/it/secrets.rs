//! Secrets reach only the benchmark that names them, and nothing that is kept or shown.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::{
    running::one,
    support::{Exits, Repo, process::Background},
};

#[test]
fn secrets_are_masked_everywhere_and_credentials_withheld() {
    // The secret's second half is written only once the write that ends in its first half has been read.
    let benchmark = r#"
secrets: [HF_TOKEN]
compare: none
artifacts: [kept]
timeout: 2m
run: |
  env | tee kept $BENCH_OUTPUT/env
  printf 'in halves\nhunt' > half; cat half
  until grep -q 'in halves' bench-results/a/run.log; do sleep 0.05; done
  echo er2-secret; false
"#;
    let repo = Repo::with(&[
        (".github/bench.yaml", "history: {repository: acme/data, token-env: DATA_KEY}"),
        ("benchmarks/a.yaml", benchmark),
    ]);
    let withheld = ["INPUT_TOKEN", "ACTIONS_RUNTIME_TOKEN", "AWS_SECRET_ACCESS_KEY", "DATA_KEY"];
    let mut step = repo.step("schedule", &json!({}), &["run"]);
    let ran = step
        .env("HF_TOKEN", "hunter2-secret")
        .env("ALIAS", "x ghs_credential")
        .envs(withheld.map(|name| (name, "ghs_credential")))
        .exits(1)
        .says("HF_TOKEN=***");
    assert!(repo.read("bench-results/a/run.log").ends_with("in halves\n***\n"));
    let kept = ["run.log", "result.json", "artifacts/kept", "output/env", "../summary.md"]
        .map(|file| repo.read(format!("bench-results/a/{file}")));
    for text in kept.into_iter().chain([ran.log(), repo.summary()]) {
        assert!(!text.contains("er2-secret"), "{text}");
    }
    let env = repo.read("kept");
    assert!(
        env.contains("hunter2-secret")
            && env.contains("BENCH_SIDE=head")
            && env.contains(&format!("BENCH_COMMIT={}", repo.head()))
    );
    assert!(withheld.iter().chain(&["ALIAS", "GITHUB_OUTPUT"]).all(|name| !env.contains(name)), "{env}");
    repo.bench(&["run"]).exits(1).says("the secret `HF_TOKEN` is not set");
}

/// Returns the name and the contents of every file among the results, without the zeros of UTF-16.
fn all_results(repo: &Repo) -> String {
    let entries = walkdir::WalkDir::new(repo.root.join("bench-results")).into_iter().flatten();
    let text =
        |path: &std::path::Path| String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).replace('\0', "");
    entries.map(|entry| format!("{}\n{}\n", entry.path().display(), text(entry.path()))).collect()
}

#[test]
fn a_secret_is_masked_before_it_is_cut_coloured_quoted_or_encoded_and_in_file_names() {
    let script = r#"
secrets: [KEY]
artifacts: ['kept-*']
results: auto
run: |
  (set -x; : "$KEY"; printf '%q\n' "$KEY" >&2)
  echo "$KEY" | grep --color=always o >&2
  echo "$KEY" | iconv -t utf-16 > "kept-$KEY"
  mkdir "$BENCH_OUTPUT/$KEY"; touch "$BENCH_OUTPUT/$KEY/file"
  printf '%0225d%s\n' 0 "$KEY"
"#;
    let repo = one(script);
    let log = repo.bench(&["run"]).env("KEY", "correct horse's staple!").exits(1).log();
    let everything = all_results(&repo) + &log;
    assert!(everything.contains("artifacts/kept-___\n") && everything.contains("output/___/file\n"), "{everything}");
    assert!(["rrect", "staple"].iter().all(|part| !everything.contains(part)), "{everything}");
}

#[test]
fn a_secret_reaches_no_other_benchmark_even_if_its_own_is_not_in_the_job() {
    let repo = Repo::with(&[
        (".github/bench.yaml", "runners: {default: {setup: 'echo $KEY > of-runner'}}"),
        ("benchmarks/a.yaml", "run: echo $KEY > of-a"),
        ("benchmarks/b.yaml", "secrets: [KEY]\nrun: 'true'"),
    ]);
    repo.bench(&["run", "benchmarks/a.yaml"]).env("KEY", "hunter2").exits(0);
    assert_eq!([repo.read("of-a"), repo.read("of-runner")], ["\n", "hunter2\n"]);
}

#[test]
fn a_kill_leaves_nothing_unmasked_for_an_upload() {
    let repo = Repo::with(&[
        ("benchmarks/a.yaml", "secrets: [KEY]\nrun: echo $KEY > .login"),
        ("benchmarks/b.yaml", "run: cat .login | tee $BENCH_OUTPUT/copy; echo > started; sleep 600"),
    ]);
    Background::until(repo.bench(&["run"]).env("KEY", "hunter2"), &repo, "started").end_with(Signal::SIGKILL);
    assert!(!all_results(&repo).contains("hunter2"));
}
