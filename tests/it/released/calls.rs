//! Exit codes, outputs, printed JSON and results: of the commands that a release answered, given again.

use std::collections::{BTreeMap, BTreeSet};

use bench_action::model::result::BenchResult;
use serde_json::Value;

use super::{
    Release,
    demo::{Answer, Call, Demo},
    json::{assert_keeps_fields, assert_keeps_values, assert_same_outcomes},
    plans::unpack,
    releases, results_below,
};
use crate::support::{Exits, rig};

/// By name. The results of each are in `results/NAME`.
pub type Calls = BTreeMap<String, (Call, Answer)>;

impl Release {
    pub fn calls(&self) -> Calls {
        self.json("calls.json")
    }
}

#[test]
fn each_call_has_the_same_exit_code_outputs_json_fields_and_outcomes() {
    for release in releases() {
        let demo = Demo::of(&release).with_history_of_this_machine();
        for (name, (call, released)) in release.calls() {
            let today = demo.answer(&call);
            assert_eq!(today.code, released.code, "{name}");
            assert_keeps_fields(&released.printed, &today.printed);
            for (output, was) in &released.outputs {
                let is = today.outputs.get(output).unwrap_or_else(|| panic!("{name} lacks the output {output}"));
                match output.as_str() {
                    "plan" => assert_keeps_fields(&unpack(was), &unpack(is)),
                    "matrix" => assert_keeps_fields(&was.parse().unwrap(), &is.parse().unwrap()),
                    _ => assert_eq!(is, was, "the output {output} of {name}"),
                }
            }
            let released: Vec<_> =
                results_below(&release.0.join("results").join(name)).into_iter().map(corrected).collect();
            assert_same_outcomes(&released, &demo.results());
        }
    }
}

/// Corrects the verdict of `added`, which the change makes twice as slow. The first release did not try a base without
/// the benchmark's file, and said `new`.
fn corrected(mut result: Value) -> Value {
    if result["id"] == "added" && result["verdict"] == "new" {
        result["verdict"] = "regressed".into();
        result["metrics"][0]["verdict"] = "regressed".into();
    }
    result
}

#[test]
#[ignore = "needs docker"]
fn a_run_in_a_container_has_the_same_outcome() {
    rig::require("docker");
    for release in releases() {
        let demo = Demo::of(&release);
        demo.command(&release.json("container/call.json")).exits(0);
        assert_same_outcomes(&results_below(&release.0.join("container")), &demo.results());
    }
}

#[test]
fn the_calls_gave_every_exit_code_status_and_verdict() {
    for release in releases() {
        let (calls, results) = (release.calls(), results_below(&release.0.join("results")));
        let codes = BTreeSet::from_iter(calls.values().map(|(_, answer)| answer.code));
        assert!(codes.is_superset(&[0, 1, 2, 3].into()), "{codes:?}");
        let words = results.iter().flat_map(|result| [&result["status"], &result["verdict"]]).filter_map(Value::as_str);
        // Only a report finds a benchmark `missing`.
        let reported = calls.values().filter_map(|(_, answer)| answer.outputs.get("status")).map(String::as_str);
        let words = BTreeSet::from_iter(words.chain(reported));
        let statuses = "passed cancelled missing invalid timed-out failed".split(' ');
        let verdicts = "new unchanged improved incomparable inconclusive suspect regressed out-of-bounds".split(' ');
        assert_eq!(Vec::from_iter(statuses.chain(verdicts).filter(|word| !words.contains(word))), [""; 0]);
    }
}

#[test]
fn each_result_is_read_whole_and_reported_as_what_it_is() {
    for release in releases() {
        let demo = Demo::of(&release);
        for released in results_below(&release.0) {
            let read: BenchResult = serde_json::from_value(released.clone()).unwrap();
            assert_keeps_values(&released, &serde_json::to_value(read).unwrap());

            let call = Call::nightly(
                released["commit"].as_str().unwrap(),
                "report --fail-on never --record none --notify none",
            );
            demo.command(&call.with_file("bench-results/a/result.json", &released.to_string())).exits(0);
            let outputs = demo.outputs();
            assert_eq!(outputs["status"], released["status"]);
            assert_eq!(outputs["verdict"], released["verdict"].as_str().unwrap_or_default());
        }
    }
}
