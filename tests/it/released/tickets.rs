//! Slurm jobs that a release detached, and today's binary collects.

use std::fs;

use serde_json::{Value, json};

use super::{
    demo::{Demo, HOME, SLURM_STATE},
    files_below,
    json::{assert_keeps_values, assert_same_outcomes},
    plans::unpack,
    releases, results_below,
};
use crate::{slurm::cluster::Cluster, support::Exits};

pub const DETACH: &str = "run --all --tag cluster --detach";
pub const COLLECT: &str = "collect --fail-on never";

#[test]
#[ignore = "needs slurm"]
fn a_ticket_is_collected_whole_and_its_open_question_is_answered_from_the_releases_history() {
    let cluster = Cluster::start();
    for release in releases() {
        let demo = Demo::of(&release);
        let (frozen, state) = (release.0.join("slurm/state"), demo.beside(SLURM_STATE));
        let mut jobs = Vec::new();
        for path in files_below(&frozen) {
            let text = release.text(frozen.join(&path)).replace(HOME, demo.home());
            demo.write(state.join(&path), &text);
            if path.ends_with("delivery.json") {
                let job = path.parent().unwrap().to_owned();
                // In place of the job's copy of the checkout.
                demo.git(&[
                    "clone",
                    "--quiet",
                    "--branch=feature",
                    ".",
                    state.join(&job).join("head").to_str().unwrap(),
                ]);
                jobs.push((job, text.parse::<Value>().unwrap()));
            }
        }
        assert!(jobs.iter().any(|(_, delivery)| delivery["unanswered"]["Screen"].is_object()));

        demo.command_on(&cluster, &demo.on_pull_request(COLLECT)).exits(0).never_says("::warning");
        assert_same_outcomes(&results_below(&release.0.join("slurm/collected")), &demo.results());
        for (job, delivery) in jobs {
            let id = delivery["result"]["id"].as_str().unwrap();
            assert_keeps_values(&delivery["result"], &demo.result(id));
            let left = frozen.join(job).join("results").join(id);
            for path in files_below(&left).iter().filter(|path| !path.ends_with("result.json")) {
                assert_eq!(demo.read(format!("bench-results/{id}/{}", path.display())), release.text(left.join(path)));
            }
        }
        assert_keeps_values(&unpack(&release.plans()["collect"]), &unpack(&demo.outputs()["plan"]));
        assert_eq!(fs::read_dir(state).unwrap().count(), 0);
    }
}

#[test]
#[ignore = "needs slurm"]
fn a_job_of_today_has_the_same_outcome_and_carries_on_the_releases_series() {
    let cluster = Cluster::start();
    for release in releases() {
        let demo = Demo::of(&release).with_history_of_this_machine();
        for line in [DETACH, COLLECT] {
            demo.command_on(&cluster, &demo.on_pull_request(line)).exits(0);
        }
        // A job now carries its history, so it settles what the first release had to leave suspect.
        let mut settled = results_below(&release.0.join("slurm/collected"));
        for result in settled.iter_mut().filter(|result| result["verdict"] == "suspect") {
            result["verdict"] = json!("regressed");
            result["metrics"][0]["verdict"] = json!("regressed");
            result["metrics"][0].as_object_mut().unwrap().remove("note");
        }
        assert_same_outcomes(&settled, &demo.results());
    }
}
