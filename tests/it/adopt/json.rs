//! Benchmark files written as JSON.

use super::{each, plan, resolved};
use crate::support::{Exits, Repo};

const TABBED: &str =
    "{\n\t\"run\":\t\"echo \\ud83e\\udd80 a\\/b {{ n }}\",\n\t\"matrix\": {\n\t\t\"n\":[\n\t\t\t1,2\n\t\t]\n\t}\n}\n";

#[test]
fn json_with_tabs_and_escapes_works_by_name_by_folder_and_by_glob() {
    let repo = Repo::with(&[("perf/a.json", TABBED), ("perf/data.json", "[1]")]);
    assert_eq!(&*resolved(&repo.root, &["perf/a.json"])[0].cases[0].run, "echo 🦀 a/b 1");
    assert_eq!(each(&plan(&repo, &["perf"])["benchmarks"], "id"), ["a-n-1", "a-n-2"]);
    repo.write(".github/bench.yaml", "benchmarks: [perf/*.json, '!perf/data.json']");
    assert_eq!(each(&plan(&repo, &[])["benchmarks"], "id"), ["a-n-1", "a-n-2"]);
    repo.write("perf/a.json", TABBED.replace("matrix", "matirx"));
    repo.bench(&["check"]).exits(2).says("perf/a.json:3:").says("did you mean `matrix`?");
}
