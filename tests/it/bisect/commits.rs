//! Which commits are measured, and with which definition.

use std::collections::HashSet;

use serde_json::json;

use super::{COSTING, EXACT, FILE, bisect, commit, finds, history, noted, step_at};
use crate::support::{Exits, Repo};

#[test]
fn it_builds_each_commit_once_and_leaves_the_checkout_alone() {
    let (repo, commits) = history("", &step_at(6));
    repo.write("cost", "999");
    let state =
        || [&["status", "--porcelain", "--ignored"][..], &["show-ref", "--head"], &["reflog"]].map(|it| repo.git(it));
    let before = state();
    let found = finds(&repo, &commits[0], &commits[6]);
    let builds = noted(&repo, "builds");
    assert_eq!((&found["builds"], &found["runs"]), (&json!(builds.len()), &json!(noted(&repo, "runs").len())));
    assert_eq!((HashSet::<_>::from_iter(&builds).len(), state()), (builds.len(), before));
    assert!((found["change"].as_f64().unwrap() - 0.2).abs() < 1e-9 && found["candidates"] == json!([commits[6]]));
    assert_eq!([&found["step"]["from"], &found["more_remains"]], [&json!(commits[5]), &json!(false)]);
}

#[test]
fn a_gain_is_found_and_told_with_its_progress() {
    let (repo, commits) = history(EXACT, &["100", "100", "99", "99"]);
    let ran = repo.bench(&["bisect", FILE, "--good=HEAD~3", "--bad=main"]).exits(0);
    let ran =
        ran.says(&format!("{:.7} changed `cost` by -1.0%.\n\n  {} change\n\nFresh runs: ", commits[2], commits[2]));
    ran.says(&format!("confirming {:.7} against {:.7}", commits[2], commits[1])).says("Cost: 6 runs, 4 builds");
}

#[test]
fn nobody_is_named_without_a_difference_in_a_creep_or_past_the_budget() {
    let ended = |keys, costs: &[&str], budget| {
        let (repo, commits) = history(keys, costs);
        let ended = bisect(&repo, &commits[0]).args(["--budget", budget]).exits(1).json();
        assert!(ended["culprit"].is_null());
        format!("{} {}", ended["outcome"], ended["reason"])
    };
    assert!(ended("", &["5"; 3], "1h").starts_with(r#""no-difference" "The two ends show no difference"#));
    let creep = ["100", "101", "102", "103", "104", "105", "106", "107", "108"];
    assert!(ended(EXACT, &creep, "1h").starts_with(r#""creep" "`cost` changed by +8.0% in a slow creep"#));
    assert!(ended("", &step_at(4), "4 runs").starts_with(r#""budget" "The budget of 4 runs was spent before"#));
}

#[test]
fn of_two_steps_the_larger_is_named() {
    let (repo, commits) = history(EXACT, &["100", "110", "110", "110", "140", "140"]);
    let found = finds(&repo, &commits[0], &commits[4]);
    assert!(found["more_remains"] == true && found["reason"].as_str().unwrap().contains("More remains"), "{found:#}");
}

#[test]
fn commits_that_do_not_build_are_stepped_round_unless_they_hide_the_answer() {
    let (repo, commits) = history(EXACT, &["100", "100", "", "", "", "100", "120"]);
    assert_ne!(finds(&repo, &commits[0], &commits[6])["skipped"], json!([]));
    let (repo, commits) = history(EXACT, &["100", "100", "", "", "120", "120"]);
    let hidden = bisect(&repo, &commits[0]).exits(1).json();
    assert_eq!((&hidden["outcome"], &hidden["candidates"]), (&json!("hidden"), &json!(commits[2..=4])));
    bisect(&repo, &commits[2]).exits(1).says(&format!("needs {:.7}, which cannot be measured: `setup`", commits[2]));
}

#[test]
fn it_goes_into_a_guilty_merge_even_from_a_shallow_clone() {
    let (repo, main) = history(EXACT, &["100", "100"]);
    repo.git(&["switch", "--quiet", "--create", "feature", &main[0]]);
    let branch = ["100", "100", "120", "120"].map(|cost| commit(&repo, cost));
    repo.git(&["switch", "--quiet", "main"]);
    repo.git(&["merge", "--quiet", "--no-ff", "--no-edit", "feature"]);
    let merge = repo.head();
    assert_eq!(finds(&repo.checkout("main"), &main[1], &branch[2])["merges"], json!([merge]));
    (0..3).for_each(|_| _ = commit(&repo, "120"));
    for good in ["HEAD~4", &main[0][..9]] {
        finds(&repo.checkout("main"), good, &branch[2]);
    }
}

#[test]
fn a_merge_is_the_culprit_where_only_both_sides_together_are_slow() {
    let (repo, main) = history(EXACT, &["100", "100"]);
    repo.git(&["switch", "--quiet", "--create", "feature", &main[0]]);
    repo.commit(&[("other", "")]);
    repo.git(&["switch", "--quiet", "main"]);
    repo.git(&["merge", "--quiet", "--no-ff", "--no-commit", "feature"]);
    let merge = commit(&repo, "120");
    assert!(finds(&repo, &main[0], &merge)["reason"].as_str().unwrap().contains("It is a merge"));
}

#[test]
fn a_commit_uses_its_own_definition_where_that_does_the_same_work() {
    let with_setup =
        |cost: &str| format!("{EXACT}{}", COSTING.replace("cp cost built", &format!("echo {cost} > built")));
    let repo = Repo::with(&[(FILE, &with_setup("100"))]);
    let good = repo.head();
    let commits = ["100", "120", "120"].map(|cost| repo.commit(&[(FILE, &with_setup(cost))]));
    finds(&repo, &good, &commits[1]);
}

#[test]
fn todays_definition_and_harness_stand_in_for_one_that_is_missing_broken_or_of_other_work() {
    let repo = Repo::with(&[("cost", "100")]);
    let good = repo.head();
    repo.commit(&[(FILE, "run: [")]);
    repo.commit(&[(FILE, &format!("{EXACT}{}", COSTING.replace("$(cat built)", "5000")))]);
    let culprit = commit(&repo, "120");
    commit(&repo, "120");
    repo.write(FILE, format!("{EXACT}harness: [bench/**]\n{}", COSTING.replace("cp cost built", "sh bench/build")));
    repo.write("bench/build", "cp cost built");
    assert_eq!(finds(&repo, &good, &culprit)["skipped"], json!([]));
}

#[test]
fn commits_do_not_share_a_build_folder() {
    let (repo, _) = history("", &[]);
    let target = repo.beside("target");
    let file =
        COSTING.replace("cp cost", "mkdir -p $CARGO_TARGET_DIR; cp cost").replace("built", "$CARGO_TARGET_DIR/built");
    repo.write(FILE, format!("{EXACT}env: {{CARGO_TARGET_DIR: {}}}\n{file}", target.display()));
    let commits = ["100", "100", "120", "120"].map(|cost| commit(&repo, cost));
    finds(&repo, &commits[0], &commits[2]);
}

#[test]
fn commits_share_a_compilers_cache_although_the_user_has_none_yet() {
    let (repo, _) = history(EXACT, &[]);
    let note = "setup: cd $XDG_CACHE_HOME; pwd >> $HOME/caches; realpath go-build >> $HOME/caches; cd -; ";
    repo.write(FILE, repo.read(FILE).replace("setup: ", note));
    let [good, bad] = ["100", "120"].map(|cost| commit(&repo, cost));
    finds(&repo, &good, &bad);
    let caches = noted(&repo, "caches");
    assert!(caches[0] != caches[2] && caches[1] == caches[3], "{caches:?}");
}

#[test]
fn of_several_metrics_and_cases_the_regression_is_followed_unless_another_is_named() {
    let run = r#"run: |
  echo {{ n }} >> $HOME/runs
  printf '[{"name": "size", "value": %s, "unit": "B"}, {"name": "cost", "value": %s, "unit": "ms"}]' $(cat size) $((100 + $(cat cost) * {{ n }}))"#;
    let file = format!("cases: {{n: [0, 1]}}\nresults: json\nmetrics: {{'*': {{exact: true}}}}\n{run}");
    let repo = Repo::with(&[(FILE, &file), ("size", "10"), ("cost", "0")]);
    let good = repo.head();
    let [smaller, slower] = [("size", "5"), ("cost", "20")].map(|change| repo.commit(&[change]));
    assert_eq!(finds(&repo, &good, &slower)["metric"], "cost (n=1)");
    assert_eq!(noted(&repo, "runs").iter().filter(|case| *case == "0").count(), 2);
    assert_eq!(bisect(&repo, &good).arg("--metric=si*").exits(0).json()["culprit"], smaller);
    bisect(&repo, &good).arg("--metric=sise").exits(1).says("does not report the metric to follow, only `size (n=0)`");
}

#[test]
fn ends_that_cannot_be_bisected_are_refused_with_the_way_out() {
    let (repo, commits) = history("", &["1", "2"]);
    bisect(&repo, "HEAD").exits(2).says("name two that differ");
    bisect(&repo, "mian").exits(2).says("`--good` is `mian`, which is no commit");
    bisect(&repo, "HEAD").args(["--bad", &commits[0]]).exits(2).says("give the older commit as `--good`");
    repo.git(&["switch", "--quiet", "--create", "other", &commits[0]]);
    commit(&repo, "3");
    bisect(&repo, "main").exits(2).says(&format!("try their merge base, `--good {:.7}`", commits[0]));
    repo.write("benchmarks/b.yaml", "run: 'true'");
    bisect(&repo, &commits[0]).exits(2).says("there are `a`, `b`; name its file");
    assert_eq!(noted(&repo, "builds"), [""; 0]);
}
