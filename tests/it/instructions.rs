//! `measure: instructions`

use std::ffi::OsString;

use bench_action::run::instructions::hardware::{self, Event};
use serde_json::json;

use crate::{
    comparing::{judged, on_a_branch},
    running::metric,
    support::{
        Exits, Repo,
        rig::{self, BUSYBOX_IMAGE, DEBIAN_IMAGE},
    },
};

const COUNTED: &str = "measure: instructions\nthreshold: 1%\n";

fn two_percent_more_work_in_a_child_is_regressed(keys: &str) {
    let file = format!("{COUNTED}{keys}\nrun: head -c $(<size) /dev/zero | gzip > /dev/null");
    let repo = Repo::with(&[("benchmarks/a.yaml", &file), ("size", "2000000")]);
    on_a_branch(&repo, &[("size", "2044000")]);
    let result = judged(&repo, 1);
    assert_eq!(
        [&result["verdict"], &result["method"], &result["runs"]],
        [&json!("regressed"), &json!("exact"), &json!(4)]
    );
    let [count] = &result["metrics"].as_array().unwrap()[..] else { panic!("{result:#}") };
    assert!(count["name"] == "instructions" && (0.019..0.023).contains(&count["change"].as_f64().unwrap()), "{count}");

    on_a_branch(&repo, &[("unrelated", "edit")]);
    let result = judged(&repo, 0);
    assert_eq!(result["verdict"], "unchanged");
    assert!(metric(&result, "instructions")["change"].as_f64().unwrap().abs() < 0.001);
}

#[test]
#[ignore = "needs valgrind"]
fn a_count_sees_two_percent_on_the_host() {
    rig::require("valgrind");
    two_percent_more_work_in_a_child_is_regressed("");
}

#[test]
#[ignore = "needs docker"]
fn a_count_sees_two_percent_in_a_container_and_one_without_valgrind_is_told_how_to_get_it() {
    rig::require("docker");
    two_percent_more_work_in_a_child_is_regressed(&format!("container: {{image: {DEBIAN_IMAGE}, user: nobody}}"));
    let repo = Repo::with(&[("benchmarks/a.yaml", &format!("{COUNTED}container: {BUSYBOX_IMAGE}\nrun: seq 9"))]);
    repo.bench(&["run", "--all"]).exits(1).says("apt-get install valgrind");
}

#[test]
#[ignore = "needs valgrind"]
fn a_count_that_does_not_repeat_gives_no_verdict_but_a_cold_first_one_is_forgiven() {
    rig::require("valgrind");
    let judged_with = |script: &str| {
        let repo = Repo::with(&[("benchmarks/a.yaml", &format!("{COUNTED}run: |\n  {script}"))]);
        repo.bench(&["run", "--all", "--base", "HEAD"]).exits(0);
        repo.result("a")
    };
    let growing = judged_with("read -r n < n || n=0; echo $((n + 200)) > n; for ((i = 0; i < n; i++)); do :; done");
    assert_eq!([&growing["verdict"], &growing["not_compared"]], ["inconclusive", "unrepeatable"]);
    assert!(metric(&growing, "instructions")["note"].as_str().unwrap().contains("a fixed number of iterations"));
    let cached = judged_with("[ -e cache ] || for i in {1..900}; do : > cache; done; for i in {1..900}; do :; done");
    assert_eq!([&cached["verdict"], &cached["runs"]], [&json!("unchanged"), &json!(6)]);
}

#[test]
#[ignore = "needs valgrind"]
fn the_shells_own_work_counts_once_whatever_comes_after_it() {
    rig::require("valgrind");
    let work = |rounds: u32, more: &str| format!("for ((i = 0; i < {rounds}; i++)); do :; done; {more}");
    let file = format!("{COUNTED}run: . ./work.sh; /bin/true");
    let repo = Repo::with(&[("benchmarks/a.yaml", &file), ("work.sh", &work(3000, ""))]);
    on_a_branch(&repo, &[("work.sh", &work(3100, ""))]);
    assert_eq!(judged(&repo, 1)["verdict"], "regressed");
    on_a_branch(&repo, &[("work.sh", &work(3000, "x=$(echo forked)"))]);
    assert_eq!(judged(&repo, 0)["verdict"], "unchanged");
}

#[test]
#[ignore = "needs valgrind"]
fn the_change_that_starts_counting_is_compared_and_starts_a_series_of_its_own() {
    rig::require("valgrind");
    let run = "run: for i in {1..900}; do :; done\n";
    let repo = Repo::with(&[("benchmarks/a.yaml", run)]);
    let workload = |keys: &str| {
        repo.write("benchmarks/a.yaml", format!("{run}{keys}"));
        repo.bench(&["run", "--all"]).exits(0);
        repo.result("a")["workload"].clone()
    };
    assert_eq!(workload(""), workload("measure: time"));
    assert_ne!(workload(""), workload(COUNTED));
    assert_eq!(judged(&repo, 0)["verdict"], "unchanged");
}

#[test]
fn what_a_count_would_miss_is_refused() {
    for (keys, reason) in [
        ("results: go", "counting has slowed down"),
        ("service: {run: serve, ready: {tcp: 8000}}", "would not be in the count"),
        ("budget: 4 runs", "at least 8 runs"),
    ] {
        let repo = Repo::with(&[("benchmarks/a.yaml", &format!("{COUNTED}run: x\n{keys}"))]);
        repo.bench(&["check"]).exits(2).says(reason);
    }
}

/// Virtual machines have no hardware counters, so the same code counts one of the kernel's own events.
#[test]
#[ignore = "needs root"]
fn the_kernels_counter_takes_in_every_descendant() {
    rig::require("root");
    const PAGE_FAULTS: Event = Event(1, 2);
    let count = |script: &str| hardware::count(PAGE_FAULTS, &["sh", "-c", script].map(OsString::from)).unwrap();
    let ((code, alone), (_, with_children)) = (count("exit 3"), count("for _ in 1 2 3 4 5 6 7 8 9; do sh -c :; done"));
    assert!(code == 3 && with_children > 5 * alone, "{alone} {with_children}");
}
