//! `convert`

use super::{TEMPLATE, each, plan, resolved};
use crate::support::{Exits, Repo};

#[test]
fn converted_files_plan_and_resolve_as_the_template_does() {
    let parsed =
        r#"{"a[K=v]": {"properties": ["x"], "container": "i", "awscurl": {"[C=1]": "6c73", "[C=0.50]": "6964"}}}"#;
    for template in [TEMPLATE, parsed] {
        let repo = Repo::with(&[
            ("template", template),
            (".github/bench.yaml", "djl: {extends: shared.yaml}"),
            (
                "shared.yaml",
                "runner: gpu\nthreshold: 3%\nmetrics: {p99-latency: {max: 2s, gate: yes}}\ninfo: {v: 3.10}",
            ),
        ]);
        repo.bench(&["convert", "template", "--into", "benchmarks"]).exits(0).says("Wrote benchmarks/");
        let (before, after) = (resolved(&repo.root, &["template"]), resolved(&repo.root, &[]));
        assert_eq!(before.len(), after.len());
        for (before, after) in before.iter().zip(&after) {
            assert_eq!(before.definition, after.definition);
            assert_eq!(format!("{:?}", before.cases), format!("{:?}", after.cases));
            assert_eq!(before.workload(), after.workload());
        }
        let (before, after) = (plan(&repo, &["template"]), plan(&repo, &[]));
        for field in ["id", "name", "runner"] {
            assert_eq!(each(&before["matrix"]["include"], field), each(&after["matrix"]["include"], field));
        }
    }
}

#[test]
fn it_prints_files_that_a_person_could_have_written() {
    let repo = Repo::new();
    repo.write("../outside.txt", TEMPLATE);
    insta::assert_snapshot!(repo.bench(&["convert", "../outside.txt"]).exits(0).stdout);
}

#[test]
fn it_writes_nothing_if_a_file_exists_or_the_template_has_a_mistake() {
    let repo = Repo::with(&[("t.txt", TEMPLATE), ("out/plain.yaml", "run: mine")]);
    repo.write("bad.txt", format!("{TEMPLATE}[test_name]\nunfinished\n"));
    repo.bench(&["convert", "t.txt", "--into=out"]).exits(2).says("`out/plain.yaml` exists");
    repo.bench(&["convert", "bad.txt", "--into=new"]).exits(2).says("has no command");
    repo.bench(&["convert", "out/plain.yaml"]).exits(2).says("not a DJL template");
    assert_eq!(repo.git(&["status", "--porcelain"]), "?? bad.txt");
}
