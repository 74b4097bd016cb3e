//! Packed plans, which one job of a workflow hands to the next.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use bench_action::model::plan::Plan;
use flate2::read::ZlibDecoder;
use serde_json::Value;

use super::{
    Release,
    demo::{Call, Demo},
    json::assert_keeps_values,
    releases,
};
use crate::support::Exits;

/// Reads the released form without the product's help: `z1.`, then zlib in URL-safe base64 with dots strewn in.
pub fn unpack(packed: &str) -> Value {
    let compressed = BASE64_URL_SAFE_NO_PAD.decode(packed.strip_prefix("z1.").unwrap().replace('.', "")).unwrap();
    serde_json::from_reader(ZlibDecoder::new(&compressed[..])).unwrap()
}

impl Release {
    /// The `plan` outputs, by the name of what gave each.
    pub fn plans(&self) -> BTreeMap<String, String> {
        self.json("plans.json")
    }
}

/// The `plan` output of `runner start`, run by `binary` against the stand-in for EC2.
#[cfg(feature = "aws")]
pub fn with_a_machine(binary: &std::path::Path) -> String {
    let mut scene = crate::ec2::scene::Scene::new(crate::ec2::scene::NEW);
    scene.repo.binary = binary.to_owned();
    scene.start(&["a:gpu"]).exits(0);
    scene.repo.outputs()["plan"].clone()
}

#[test]
fn each_plan_is_read_whole_and_what_it_has_no_result_of_is_missing() {
    for release in releases() {
        let demo = Demo::of(&release);
        for packed in release.plans().values() {
            let released = unpack(packed);
            for text in [packed, &released.to_string()] {
                assert_keeps_values(&released, &serde_json::to_value(Plan::parse(text).unwrap()).unwrap());
            }
            let (planned, is_idle) = (released["benchmarks"].as_array().unwrap(), released["idle"] == true);
            let report = Call::nightly("feature", &format!("report --record none --notify none --plan {packed}"));
            demo.command(&report).exits(if is_idle { 0 } else { 1 });
            assert_eq!(demo.outputs()["status"], if is_idle { "passed" } else { "missing" });
            let summary = demo.summary();
            assert!(planned.iter().all(|planned| summary.contains(planned["name"].as_str().unwrap())), "{summary}");
        }
    }
}

#[cfg(feature = "aws")]
#[test]
fn a_plan_describes_its_machines_with_the_same_fields() {
    let today = unpack(&with_a_machine(crate::support::BINARY.as_ref()));
    for release in releases() {
        super::json::assert_keeps_fields(&unpack(&release.plans()["runner-start"]), &today);
    }
}
