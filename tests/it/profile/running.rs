//! When a profile is made, and what comes of it. The scripts here print their numbers and write their own stacks.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{reading::gzipped, rows};
use crate::{
    comparing::{judged, on_a_branch},
    support::{Exits, Repo, process::Background},
};

pub const COSTED: &str = "results: json\nmetrics: {cost: {exact: true, better: lower}}\n\
    run: |\n  echo \"{\\\"cost\\\": $(cat cost)}\"\n";

pub const STACKS: &str =
    "profile:\n  run: printf 'main;slow %s0\\nmain;same 500\\n' $(cat cost) > stacks\n  file: stacks\n";

/// Its cost goes from 100 on `main` to 200 on the branch, which also adds the `keys`.
pub fn slowed(keys: &str) -> Repo {
    let repo = Repo::with(&[("benchmarks/a.yaml", COSTED), ("cost", "100")]);
    on_a_branch(&repo, &[("benchmarks/a.yaml", &format!("{COSTED}{keys}")), ("cost", "200")]);
    repo
}

fn has(repo: &Repo, path: &str) -> bool {
    repo.root.join("bench-results/a").join(path).exists()
}

#[test]
fn a_regression_is_profiled_once_on_each_side_and_nothing_else_is() {
    let repo = slowed(&STACKS.replace("run: ", "run: echo $BENCH_SIDE >> $HOME/profiled; "));
    repo.bench(&["run", "--all", "--base", "HEAD"]).exits(0);
    assert!(repo.result("a").get("profile").is_none() && !repo.beside("profiled").exists());

    let ran = repo.bench(&["run", "--all", "--base", "main"]).exits(1);
    let result = repo.result("a");
    assert_eq!(repo.read(repo.beside("profiled")), "head\nbase\n");
    assert_eq!(
        [&result["verdict"], &result["runs"], &result["warnings"]],
        [&json!("regressed"), &json!(2), &json!(null)]
    );
    assert_eq!((&result["profile"]["unit"], rows(&result)), (&json!("samples"), vec!["slow", "main"]));
    let slow = &result["profile"]["rows"][0];
    let costs = ["base", "head", "base_inclusive", "head_inclusive"].map(|key| slow[key].as_f64().unwrap());
    assert_eq!(costs, [1000.0, 2000.0, 1000.0, 2000.0]);
    assert_eq!(repo.read("bench-results/a/profile/base/stacks"), "main;slow 1000\nmain;same 500\n");
    assert_eq!(repo.read("bench-results/a/profile/head/stacks"), "main;slow 2000\nmain;same 500\n");
    assert!(has(&repo, "profile/flamegraph.html"));

    let between = |text: &str, start: &str, end: &str| {
        let from_start = &text[text.find(start).unwrap_or_else(|| panic!("no {start} in {text}"))..];
        from_start[..from_start.find(end).unwrap() + end.len()].to_owned()
    };
    let summary = repo.read("bench-results/summary.md");
    let shown =
        [between(&ran.log(), "a: profile", ".html"), between(&summary, "<details open><summary>Profile", "</details>")];
    insta::assert_snapshot!(shown.join("\n\n"));
}

#[test]
fn a_profile_that_fails_in_any_way_is_a_warning_beside_the_same_verdict() {
    for (keys, warning) in [
        (
            "profile: {run: 'echo no; exit 3', file: x}",
            "`profile` exited with code 3. Its output is in `a/profile.log`",
        ),
        ("profile: {run: 'true', file: cost}", "`profile` wrote no file matching `cost`"),
        ("profile: {run: echo oops > x, file: x}", "cannot read `x`: as folded stacks: line 1"),
        ("profile: {run: echo a 1 > x, file: x, format: chrome}", "cannot read `x`: as a Chrome trace"),
        (
            "profile: {run: 'test $BENCH_SIDE = head; echo a 1 > x', file: x}",
            "on the base, `profile` exited with code 1",
        ),
        ("profile: {run: ': > x', file: x}", "the base's profile has no samples"),
        ("profile: {run: truncate -s 2G x, file: x}", "larger than the limit of 1 GB"),
        ("profile: perf\nenv: {PATH: $PWD}", "apt-get install linux-perf"),
        ("profile: callgrind\nenv: {PATH: $PWD}", "apt-get install valgrind"),
    ] {
        let repo = slowed("");
        let bare = repo.beside("bare");
        std::fs::create_dir(&bare).unwrap();
        for program in ["bash", "cat"] {
            std::os::unix::fs::symlink(which::which(program).unwrap(), bare.join(program)).unwrap();
        }
        repo.write("benchmarks/a.yaml", format!("{COSTED}{}", keys.replace("$PWD", bare.to_str().unwrap())));
        let result = judged(&repo, 1);
        assert_eq!([&result["status"], &result["verdict"]], ["passed", "regressed"], "{keys}");
        assert!(result.get("profile").is_none() && result["warnings"].to_string().contains(warning), "{result:#}");
        assert_eq!(repo.read("cost"), "200");
    }
}

#[test]
fn a_regression_against_history_has_its_base_set_up_for_the_profile_or_is_told_that_it_has_none() {
    let file = format!("{COSTED}compare: history\nsetup: cp cost built\n{}", STACKS.replace("cat cost", "cat built"));
    let repo = Repo::with(&[("benchmarks/a.yaml", &file), ("cost", "100")]);
    repo.bench(&["ci", "--record", "history"]).exits(0);
    repo.commit(&[("cost", "200")]);
    repo.bench(&["run", "--all", "--base", "HEAD~1"]).exits(1);
    assert_eq!(repo.result("a")["profile"]["rows"][0]["base"], 1000.0);
    repo.bench(&["run", "--all"]).exits(1).says("there is no profile: this run has no base");
}

#[test]
fn a_signal_during_the_profile_keeps_the_verdict() {
    let repo = slowed("profile: {run: 'echo now > started; sleep 600', file: x}");
    let mut running = Background::until(&mut repo.bench(&["run", "--all", "--base", "main"]), &repo, "started");
    running.end_with(Signal::SIGTERM);
    let result = repo.result("a");
    assert_eq!(
        [&result["verdict"], &result["warnings"][0]],
        ["regressed", "there is no profile: the run was cancelled"]
    );
}

#[test]
fn what_the_measured_runs_wrote_is_kept_as_they_wrote_it() {
    let write = |word: &str| format!("for file in $BENCH_OUTPUT/out kept report.md; do echo {word} > $file; done");
    let profile = format!("{}; echo a $(cat cost) > $BENCH_OUTPUT/stacks", write("profiled"));
    let keys = format!("artifacts: kept\nreport: report.md\nprofile: {{run: '{profile}', file: $BENCH_OUTPUT/stacks}}");
    let file = format!("{COSTED}  {}\n{keys}", write("measured"));
    let repo = Repo::with(&[("benchmarks/a.yaml", &file), ("cost", "100")]);
    on_a_branch(&repo, &[("cost", "200")]);
    let result = judged(&repo, 1);
    assert_eq!((rows(&result), &result["report"]), (vec!["a"], &json!("measured\n")));
    for path in ["output/out", "artifacts/kept", "base/output/out"] {
        assert_eq!(repo.read(format!("bench-results/a/{path}")), "measured\n");
    }
    assert!(has(&repo, "profile/head/stacks") && !has(&repo, "output/stacks"));
}

#[test]
fn a_sweep_is_profiled_in_its_worst_case_with_its_service_up_and_prepared() {
    let file = r#"
compare: paired
service:
  run: 'echo start >> $HOME/steps-$BENCH_SIDE; echo up; sleep 600'
  ready: {log: up}
  reset: echo reset >> $HOME/steps-$BENCH_SIDE
metrics: {cost: {exact: true, better: lower}}
phases:
  - {name: fill, run: 'echo fill >> $HOME/steps-$BENCH_SIDE', results: none}
  - name: speed
    cases: {size: [1, 9, 3]}
    run: |
      echo "{\"cost\": $((1000 + {{ size }} * $(cat cost)))}"
    results: json
    profile:
      run: 'echo profile >> $HOME/steps-$BENCH_SIDE; echo size{{ size }} $(cat cost) > $BENCH_CASE_OUTPUT/x'
      file: x
"#;
    let repo = Repo::with(&[("benchmarks/a.yaml", file), ("cost", "100")]);
    on_a_branch(&repo, &[("cost", "200")]);
    let result = judged(&repo, 1);
    assert_eq!((rows(&result), &result["profile"]["metric"]), (vec!["size9"], &json!("speed/cost (size=9)")));
    for side in ["base", "head"] {
        let steps = repo.read(repo.beside(&format!("steps-{side}")));
        assert!(steps.ends_with("start\nfill\nreset\nprofile\n"), "{steps}");
    }
}

#[test]
fn a_search_is_profiled_at_the_load_that_the_head_bore() {
    let file = r#"
search: {vary: clients, from: 1, to: 16, within: {cost: {max: 800}}}
metrics: {max-clients: {exact: true}}
run: |
  echo "{\"cost\": $(({{ clients }} * $(cat cost)))}"
results: json
profile: {run: 'echo at{{ clients }} $(cat cost) > x', file: x}
"#;
    let repo = Repo::with(&[("benchmarks/a.yaml", file), ("cost", "100")]);
    on_a_branch(&repo, &[("cost", "200")]);
    assert_eq!(rows(&judged(&repo, 1)), ["at4"]);
}

#[test]
fn each_side_of_a_flag_is_profiled_with_its_own_value() {
    let file = COSTED.replace("$(cat cost)", "{{ cost }}")
        + "vars: {cost: 100}\nprofile: {run: 'echo a {{ cost }} > x', file: x}";
    let repo = Repo::with(&[("benchmarks/a.yaml", &file)]);
    repo.bench(&["run", "--all", "--base", "HEAD", "--set-head", "cost=300"]).exits(1);
    let profile = &repo.result("a")["profile"];
    assert_eq!([&profile["base"], &profile["head"]], [100.0, 300.0]);
}

#[test]
fn a_name_is_text_and_a_secret_is_in_no_file_even_a_packed_one() {
    let name = "</script><img src=x>|@team `x` [a](b) hunter2-hunter2";
    let repo = slowed("secrets: TOKEN\nprofile: {run: cp $HOME/$BENCH_SIDE.gz x.gz, file: '*.gz'}");
    for (side, count) in [("base", 100), ("head", 900)] {
        repo.write(repo.beside(&format!("{side}.gz")), gzipped(format!("{name} {count}").as_bytes()));
    }
    repo.bench(&["run", "--all", "--base", "main"]).env("TOKEN", "hunter2-hunter2").exits(1).never_says("hunter2");
    assert_eq!(rows(&repo.result("a")), [name.replace("hunter2-hunter2", "***")]);
    let unpacked = repo.program("gzip").args(["-dc", "bench-results/a/profile/head/x.gz"]).exits(0).stdout;
    assert!(unpacked.ends_with("*** 900"), "{unpacked}");
    let [summary, page] =
        ["summary.md", "a/profile/flamegraph.html"].map(|it| repo.read(format!("bench-results/{it}")));
    assert!(
        summary.contains("<code>&#60;/script&#62;&#60;img src=x&#62;&#124;@team &#96;x&#96; &#91;a&#93;(b)"),
        "{summary}"
    );
    assert!([summary, page].iter().all(|text| !text.contains("hunter2") && !text.contains("<img")));
}

#[test]
fn a_mistake_in_the_key_is_found_before_any_run() {
    for (keys, mistake) in [
        ("run: x\nprofile: pref", "did you mean `perf`?"),
        ("run: x\nprofile: {run: x}", "`file` is missing"),
        ("run: x\nprofile: {file: x}", "`run` is missing"),
        ("run: x\nprofile: {tool: perf, file: x}", "takes no other key"),
        ("run: x\nprofile: {run: x, file: ../x}", "../x"),
        ("run: x\nprofile: {run: x, file: x, format: prof}", "did you mean `pprof`?"),
        ("suite: hpl\nprofile: perf", "would see only"),
    ] {
        Repo::with(&[("benchmarks/a.yaml", keys)])
            .bench(&["check"])
            .exits(2)
            .says(mistake)
            .says("a.yaml:2")
            .says("1 mistake");
    }
}
