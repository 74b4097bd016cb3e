//! The DJL and Deep Lake examples plan what their workflows ask for.

use serde_json::json;

use super::{each, example, plan};
use crate::support::{Exits, repo::pull_request};

#[test]
fn a_dispatch_puts_a_templates_tests_on_one_machine_of_the_chosen_type() {
    let plan = plan(&example("djl"), &["templates/small.txt", "--instance-type=inf2.8xlarge", "--image=other"]);
    assert_eq!(each(&plan["benchmarks"], "runner"), ["accelerator"; 2]);
    assert_eq!(each(&plan["matrix"]["include"], "runner"), ["accelerator"]);
    assert_eq!(plan["overrides"], json!({"instance-type": "inf2.8xlarge", "image": "other"}));
}

#[test]
fn only_the_label_plans_the_parked_machine_and_for_at_most_twelve_hours() {
    let repo = example("deep-lake");
    let mut event = pull_request(&repo.head(), &repo.commit(&[("code.py", "")]), "acme/demo");
    let mut entries = |label: &str| {
        (event["action"], event["label"]) = ("labeled".into(), json!({"name": label}));
        repo.step("pull_request", &event, &["plan", "--json"]).exits(0).json()["matrix"]["include"].clone()
    };
    assert_eq!(entries("docs"), json!([]));
    let entry = &entries("run-benchmarks")[0];
    assert_eq!(entry["runs-on"], json!(["self-hosted", "linux_gpu_a10"]));
    assert!(entry["timeout-minutes"].as_u64().unwrap() <= 720, "{entry}");
}
