//! GPUs, through a stand-in for NVML.

use std::process::Command;

use serde_json::json;

use super::of_metrics;
use crate::{
    running::one,
    support::{Exits, Repo},
};

fn run_with_gpus(repo: &Repo) -> Command {
    repo.write("../nvml.c", include_str!("nvml.c"));
    repo.program("cc").args(["-shared", "-fPIC", "-o", "../libnvidia-ml.so.1", "../nvml.c"]).exits(0);
    let mut run = repo.bench(&["run"]);
    run.env("LD_LIBRARY_PATH", repo.beside(""));
    run
}

#[test]
fn energy_and_memory_are_those_of_the_visible_devices_and_do_not_gate() {
    for (visible, devices) in [("0,1", 2.0), ("1", 1.0)] {
        let repo = one(&format!(
            "env: {{CUDA_VISIBLE_DEVICES: '{visible}'}}\nrun: echo $$ > ~/gpu-1-process; echo 9000 > ~/gpu-1-used; sleep 0.5"
        ));
        run_with_gpus(&repo).exits(0).never_says("warning");
        let result = repo.result("a");
        let [joules, seconds, bytes] =
            ["gpu-energy", "time", "gpu-peak-memory"].map(|it| of_metrics(&result, it, "value")[0].as_f64().unwrap());
        let in_all = result["seconds"].as_f64().unwrap();
        assert!((seconds..in_all).contains(&(joules / 100.0 / devices)), "{joules} J in {seconds} s");
        assert_eq!((bytes, of_metrics(&result, "gpu-energy", "gate")), (8000.0 + 1000.0 * devices, json!([false])));
        assert_eq!(result["conditions"]["gpu_throttled_share"], 0.0);
    }
}

#[test]
fn throttling_and_another_process_are_conditions_and_warnings_but_the_power_cap_alone_is_not() {
    const POWER_CAP: &str = "4";
    let repo = one("run: 'true'");
    repo.write("../gpu-0-reasons", POWER_CAP);
    run_with_gpus(&repo).exits(0).never_says("throttled");
    repo.write("../gpu-0-clock", "700");
    repo.write("../gpu-1-process", std::process::id().to_string());
    run_with_gpus(&repo).exits(0).says("throttled by the power cap for 100%").says("another process was on a GPU");
    let conditions = &repo.result("a")["conditions"];
    assert_eq!(conditions["gpu_throttled_by"], json!(["the power cap"]));
    assert!(conditions["gpu_other_processes"][0].as_str().unwrap().contains(&std::process::id().to_string()));
}

#[test]
fn a_server_whose_memory_is_not_yet_freed_is_waited_for() {
    let repo = one("setup: (until test -e stopped; do sleep 0.1; done; sleep 2; rm ~/gpu-0-used) &\nrun: 'true'\n\
         teardown: test -e ~/gpu-0-used || touch freed\n\
         service: {run: 'trap \"touch stopped\" EXIT; echo 9000000000 > ~/gpu-0-used; echo up; sleep 600', ready: {log: up}}");
    run_with_gpus(&repo).exits(0);
    assert!(repo.root.join("freed").exists());
}
