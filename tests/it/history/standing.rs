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
