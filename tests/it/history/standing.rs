//! A regression that landed stays on its metric until it is mended.

use serde_json::{Value, json};

use super::*;

#[test]
fn it_stands_in_later_pushes_fails_none_and_clears_with_the_mend() {
    let exact = "run: echo t=$(cat ms)ms\nresults: {pattern: 't=(?<t>\\S+)'}\nmetrics: {t: {exact: true}}\n";
    for method in ["paired", "history"] {
        let repo = Repo::with(&[("benchmarks/a.yaml", &format!("{exact}compare: {method}")), ("ms", "1000")]);
        let push = |ms: &str, exit| {
            repo.commit(&[("ms", ms)]);
            repo.bench(&["run", "--all", "--base", "HEAD~1"]).exits(exit);
            repo.bench(&["report", "--record", "history"]).exits(exit);
            repo.result("a")["metrics"][0]["standing"].clone()
        };
        assert_eq!([push("1000", 0), push("2000", 1)], [Value::Null, Value::Null]);
        let standing = json!({"commit": repo.head(), "change": 1.0, "before": 1.0});
        for ms in ["2000", "1500", "1500"] {
            assert_eq!(push(ms, 0), standing, "{method}");
        }
        assert_eq!([push("1000", 0), push("1000", 0)], [Value::Null, Value::Null], "{method}");
    }
}

#[test]
fn accepting_a_smaller_regression_on_top_leaves_it_standing_until_its_own_share_is_mended() {
    let file = "run: echo t=$(cat ms)ms\nresults: {pattern: 't=(?<t>\\S+)'}\nmetrics: {t: {exact: true}}";
    let repo = Repo::with(&[("benchmarks/a.yaml", file), ("ms", "1000")]);
    let push = |ms: &str, flags: &[&str]| {
        repo.commit(&[("ms", ms)]);
        let ran = repo.bench(&["run", "--all", "--base", "HEAD~1", "--fail-on", "never"]).args(flags).exits(0);
        repo.bench(&["report", "--record", "history", "--fail-on", "never"]).exits(0);
        ran.stdout.contains("standing")
    };
    let standing = [push("3000", &[]), push("3300", &["--accept", "a +15%"]), push("3300", &[]), push("1100", &[])];
    assert_eq!(standing, [false, true, true, false]);
}
