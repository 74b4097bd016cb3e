//! `bench-action parse`

use std::fs::File;

use serde_json::json;

use super::fixture_path;
use crate::support::{Exits, Repo};

#[test]
fn a_valid_run_prints_its_metrics_and_exits_with_0() {
    let input = File::open(fixture_path("dart/report.txt")).unwrap();
    assert_eq!(
        Repo::new().bench(&["parse", "-"]).stdin(input).exits(0).json(),
        json!({"format": "dart", "valid": true, "problems": [], "metrics": [
            {"name": "Parse", "case": {}, "unit": "s", "better": "lower", "gate": true, "value": 12.5e-6, "samples": [12.5e-6]}
        ]})
    );
}

#[test]
fn an_invalid_run_exits_with_1_unless_its_failures_are_allowed() {
    let (repo, file) = (Repo::new(), fixture_path("vllm/failed.json"));
    let printed = repo.bench(&["parse"]).arg(&file).exits(1).says("88 of 100 requests failed").json();
    assert_eq!(printed["valid"], false);
    repo.bench(&["parse", "--max-errors", "90%"]).arg(&file).exits(0);
}

#[test]
fn patterns_and_pointers_can_be_tried_out() {
    let repo = Repo::new();
    repo.write("log", "took 5 ms\n{\"a\": {\"b\": 7}}");
    let value = |flag, text| repo.bench(&["parse", "log", flag, text]).exits(0).json()["metrics"][0]["value"].clone();
    assert_eq!(value("--pattern", r"took (?<time>.+)"), 0.005);
    assert_eq!(value("--pick", "b=/a/b"), 7.0);
}

#[test]
fn nothing_to_read_exits_with_2() {
    let repo = Repo::new();
    repo.write("log", "Segmentation fault\n");
    File::create(repo.root.join("huge")).unwrap().set_len((256 << 20) + 1).unwrap();
    assert_eq!(repo.bench(&["parse", "log"]).exits(2).says("| Segmentation fault").stdout, "");
    repo.bench(&["parse", "gone"]).exits(2).says("cannot read gone");
    repo.bench(&["parse", "huge"]).exits(2).says("larger than the limit of 256 MiB");
    repo.bench(&["parse", "--format", "critereon", "log"]).exits(2).says("did you mean `criterion`?");
}
