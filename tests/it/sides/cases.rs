//! Each case is compared by its own command.

use serde_json::{Value, json};

use super::{assert_warns, branched, compare, costing, costs, warnings};
use crate::support::Repo;

/// Compares the definition `head` with `base`, across a change that doubles the file `cost`.
fn doubled(base: &str, head: &str) -> Repo {
    let repo = branched(&[("benchmarks/a.yaml", base), ("cost", "10")]);
    repo.commit(&[("benchmarks/a.yaml", head), ("cost", "20")]);
    compare(&repo);
    repo
}

fn swept(load: &str, keys: &str) -> String {
    costing(&format!("echo $BENCH_SIDE {load} >> $HOME/ran; echo $(({load} * $(cat cost)))")) + keys
}

fn verdicts(repo: &Repo) -> Value {
    repo.result("a")["metrics"].as_array().unwrap().iter().map(|metric| metric["verdict"].clone()).collect()
}

#[test]
fn a_load_that_is_added_or_dropped_costs_the_others_nothing() {
    let repo = doubled(&swept("{{ n }}", "cases: {n: [1, 2, 3]}"), &swept("{{ n }}", "cases: {n: [2, 1, 4]}"));
    assert_eq!(verdicts(&repo), json!(["regressed", "regressed", "new"]));
    assert_warns(&repo, "a", "cases that are gone: `n=3`");
    assert!(!repo.read("../ran").contains("base 3"));
}

#[test]
fn a_case_is_found_by_its_command_under_a_new_axis() {
    for base in [swept("1", ""), swept("{{ old }}", "cases: {old: [1]}")] {
        let repo = doubled(&base, &swept("{{ n }}", "cases: {n: [1, 2]}"));
        assert_eq!(verdicts(&repo), json!(["regressed", "new"]));
    }
}

#[test]
fn only_a_case_whose_own_command_changed_is_incomparable() {
    let keys = "cases: {n: [1, 2]}";
    let repo = doubled(&swept("{{ n }}", keys), &swept("{{ n * n }}", keys));
    assert_eq!(verdicts(&repo), json!(["regressed", "incomparable"]));
    let repo = doubled(&swept("{{ n }}", keys), &swept("{{ n + 1 }}", keys));
    assert_eq!(repo.result("a")["verdict"], "incomparable");
}

#[test]
fn a_series_keeps_a_reworded_command_comparable_while_it_is_equal() {
    let [plain, reworded] = ["cat cost", "cat ./cost"].map(costing);
    for (base, head, is_warned) in [
        (format!("{plain}series: s"), format!("{reworded}series: s"), false),
        (plain.clone(), format!("{plain}series: s"), false),
        (plain.clone(), format!("{reworded}series: s"), true),
    ] {
        let repo = doubled(&base, &head);
        assert_eq!((costs(&repo, "a"), verdicts(&repo)), ([10.0, 20.0], json!(["regressed"])));
        assert_eq!(warnings(&repo, "a").contains("`series`"), is_warned);
    }
    let repo = doubled(&format!("{plain}series: s"), &format!("{plain}series: t"));
    assert_eq!(verdicts(&repo), json!(["incomparable"]));
}
