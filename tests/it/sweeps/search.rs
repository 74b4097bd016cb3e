//! The highest load within limits.

use serde_json::json;

use super::{of_metrics, serving, trace, upset};
use crate::support::{Exits, Repo};

/// The latency is 10 ms for each client.
fn searching(limit: &str, to: u32) -> Repo {
    serving(&format!(
        "run: CLIENT\nsearch: {{vary: clients, from: 1, to: {to}, within: {{latency: {{max: {limit}}}}}}}"
    ))
}

#[test]
fn it_is_found_in_fourteen_probes_although_one_of_them_is_slow() {
    let repo = searching("3005ms", 512);
    repo.bench(&["run"]).exits(0);
    let first = trace(&repo, "head").split(' ').nth(1).unwrap().to_owned();
    repo.write("../trace", "");
    upset(&repo, &format!("slow-once-at-{first}"));
    repo.bench(&["run"]).exits(0);
    let result = repo.result("a");
    assert_eq!(
        ["max-clients", "latency"].map(|name| of_metrics(&result, name, "value")),
        [json!([300.0]), json!([3.0])]
    );
    assert_eq!(
        ["max-clients", "latency"].map(|name| of_metrics(&result, name, "gate")),
        [json!([true]), json!([false])]
    );
    assert!(!repo.beside(&format!("slow-once-at-{first}")).exists() && trace(&repo, "head").split(' ').count() <= 15);
}

#[test]
fn a_load_that_kills_the_server_is_too_high() {
    let repo = searching("1m", 8);
    (6..=8).for_each(|load| upset(&repo, &format!("die-at-{load}")));
    repo.bench(&["run"]).exits(0).says("clients=6 counts as too high");
    assert_eq!(of_metrics(&repo.result("a"), "max-clients", "value"), json!([5.0]));
}

#[test]
fn it_says_when_the_answer_is_outside_the_range() {
    searching("5ms", 8).bench(&["run"]).exits(1).says("even the lowest load, clients=1, fails: `latency` is 10.0 ms");
    searching("1m", 8).bench(&["run"]).exits(0).says("the highest load, clients=8, is within the limits");
}
