//! More runs go only to the cases in doubt.

use super::{of_metrics, serving, trace, upset};
use crate::support::{Exits, Repo};

/// Twenty cases with two metrics each that gate, and five recorded runs.
fn with_history(keys: &str) -> Repo {
    let loads = Vec::from_iter(1..=20);
    let rules = "metrics: {latency: {gate: true}, rate: {better: higher, gate: true}}";
    let repo = serving(&format!("{keys}\n{rules}\ncases: {{clients: {loads:?}}}\nrun: CLIENT"));
    repo.bench(&["run"]).exits(0);
    for _ in 0..5 {
        let mut result = repo.result("a");
        result["commit"] = repo.commit(&[]).into();
        result["started"] = jiff::Timestamp::now().to_string().into();
        repo.write("bench-results/a/result.json", result.to_string());
        repo.bench(&["report", "--record=history"]).exits(0);
    }
    repo.write("../trace", "");
    repo
}

/// Returns how many starts and client runs both sides have had.
fn spent(repo: &Repo) -> (usize, usize) {
    let (starts, runs): (Vec<_>, Vec<_>) =
        repo.read("../trace").lines().map(|it| it.ends_with("start")).partition(|it| *it);
    (starts.len(), runs.len())
}

#[test]
fn one_regressed_case_of_twenty_takes_four_starts_and_half_a_sweep_more() {
    let repo = with_history("");
    repo.commit(&[("slow-at-7", "")]);
    repo.bench(&["run", "--all", "--base=HEAD~1"]).exits(1);
    let verdicts = of_metrics(&repo.result("a"), "latency", "verdict");
    let count = |verdict| verdicts.as_array().unwrap().iter().filter(|it| **it == verdict).count();
    assert_eq!((&verdicts[6], count("unchanged"), &*trace(&repo, "base")), (&"regressed".into(), 19, "start 7 7"));
    assert!(matches!(spent(&repo), (..=4, ..=30)), "{}", repo.read("../trace"));

    repo.commit(&[]);
    std::fs::remove_file(repo.root.join("slow-at-7")).unwrap();
    repo.commit(&[]);
    upset(&repo, "slow-once-at-9");
    repo.bench(&["run", "--all", "--base=HEAD"]).exits(0);
}

#[test]
fn with_a_count_of_runs_the_base_runs_only_what_history_has_not_cleared() {
    let repo = with_history("budget: 10 runs");
    repo.commit(&[("slow-at-7", "")]);
    repo.bench(&["run", "--all", "--base=HEAD~1"]).exits(1);
    assert!(trace(&repo, "base").split(' ').all(|word| word == "start" || word == "7"), "{}", trace(&repo, "base"));
    let verdicts = of_metrics(&repo.result("a"), "latency", "verdict");
    assert_eq!([&verdicts[0], &verdicts[6], &verdicts[19]], ["unchanged", "regressed", "unchanged"]);
}

#[test]
fn in_pairs_a_case_that_is_decided_is_left_out() {
    let repo = crate::running::one(
        "compare: paired\nbudget: 40 runs\ncases: {noise: [0, 50]}\nresults: {pattern: 't=(?<t>\\S+)'}\nmetrics: {t: {gate: true}}\n\
         run: echo >> $HOME/{{ noise }}; echo t=$((100 + $(wc -l < $HOME/{{ noise }}) % 3 * {{ noise }}))ms",
    );
    repo.bench(&["run", "--all", "--base=HEAD", "--fail-on=failure"]).exits(0).never_says("missing");
    assert_eq!(repo.read("../0").len(), 12);
    assert!(repo.read("../50").len() > 12);
}
