//! The check run and JUnit's XML.

use serde_json::{Value, json};

use super::{
    job::Job,
    samples::{failed, judged, with},
};
use crate::support::{Exits, github::Reply};

fn in_file(result: Value) -> Value {
    with(result, json!({"config": "benchmarks/a.yaml"}))
}

/// Returns the check run that a report on `results` creates.
fn check_run(results: &[Value], code: i32) -> Value {
    let job = Job::new();
    job.github.mount("POST", "/repos/{owner}/{repo}/check-runs", |_| Reply::created(json!({"id": 1})));
    job.results(results);
    job.on_pull_request(&["--check-run", "--comment=never"]).exits(code);
    let created = job.github.requests().into_iter().find(|request| request.path.ends_with("check-runs")).unwrap().body;
    assert_eq!((&created["head_sha"], &created["name"]), (&json!(job.repo.head()), &json!("Benchmarks")));
    created
}

#[test]
fn a_check_run_fails_passes_or_is_neutral_and_marks_the_files() {
    assert_eq!(check_run(&[judged("a", "unchanged")], 0)["conclusion"], "success");
    assert_eq!(check_run(&[judged("a", "new")], 0)["conclusion"], "neutral");

    let many = Vec::from_iter((0..60).map(|number| in_file(judged(&format!("a{number}"), "regressed"))));
    let created = check_run(&many, 1);
    let annotations = created["output"]["annotations"].as_array().unwrap();
    assert_eq!((&created["conclusion"], annotations.len()), (&json!("failure"), 50));
    let first = ["path", "annotation_level", "message"].map(|key| annotations[0][key].as_str().unwrap());
    assert_eq!(first, ["benchmarks/a.yaml", "failure", "regressed: 412 ms, base 371 ms, +11.0%"]);
}

#[test]
fn without_the_permission_there_is_a_warning() {
    let job = Job::new();
    job.github.read_only();
    job.results(&[judged("a", "unchanged")]);
    job.on_pull_request(&["--check-run", "--comment=never"]).exits(0).says("`checks: write`");
}

#[test]
fn junit_has_a_case_for_each_benchmark_and_gating_metric_and_fails_as_the_check_does() {
    const CASES: &str = "import xml.etree.ElementTree as xml\n\
        for case in xml.parse('out.xml').iter('testcase'): print(case.get('classname'), case.get('name'), case[0].tag)";
    let job = Job::new();
    let odd = with(failed("d"), json!({"name": "d<&\"", "problems": ["]]>\u{0}\u{1b}[31m\u{ffff}</failure>"]}));
    job.results(&[judged("a", "regressed"), judged("b", "unchanged"), judged("c", "inconclusive"), odd]);
    let cases = |level: &str, code| {
        job.repo.bench(&["report", "--junit=out.xml", "--fail-on", level]).exits(code);
        job.repo.program("python3").args(["-c", CASES]).exits(0).log()
    };
    let expected = "a run system-out\na time failure\nb run system-out\nb time system-out\n\
                    c run system-out\nc time skipped\nd<&\" run failure\n";
    assert_eq!(cases("regression", 1), expected);
    assert_eq!(cases("never", 0), expected.replace("failure", "skipped"));
}
