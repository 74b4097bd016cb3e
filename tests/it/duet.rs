//! `compare: duet`, with real processes. `simulation/duet.rs` has its error rates.

use std::collections::HashSet;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::{
    comparing::{judged, on_a_branch},
    running::metric,
    support::{
        Exits, Repo,
        process::{Background, alive},
        rig::{self, BUSYBOX_IMAGE, DEBIAN_IMAGE},
        wait_until,
    },
};

/// Reports the file `cost` as a time, doubled on one core as a real tool's would be, and notes what it finds.
const WORK: &str = r#"cores=$(grep Cpus_allowed_list /proc/self/status | cut -f2)
echo "$BENCH_SIDE $cores ${TMPDIR:-none}" >> "$BENCH_OUTPUT/seen"
case $cores in *[-,]*) factor=1 ;; *) factor=2 ;; esac
printf '[{"name": "cost", "value": %s, "unit": "ms"}]' $(($(cat cost) * factor))
"#;

fn with_work(keys: &str) -> Repo {
    assert!(std::thread::available_parallelism().unwrap().get() > 1, "these tests tell a duet by its one core");
    // A wide threshold, so that no scheduling of a script this short looks like a wait.
    let file = format!("compare: duet\nbudget: 40 runs\nthreshold: 200%\nresults: json\nrun: sh work.sh\n{keys}");
    Repo::with(&[("benchmarks/a.yaml", &file), ("work.sh", WORK), ("cost", "100")])
}

/// The cores and the `TMPDIR` of each of a side's runs in duets.
fn seen_in_duets(repo: &Repo, folder: &str) -> Vec<(String, String)> {
    let seen = repo.read(format!("bench-results/{folder}/output/seen"));
    let words = seen.lines().map(|line| line.split(' ').map(str::to_owned).collect::<Vec<_>>());
    words.filter(|words| words[1].parse::<usize>().is_ok()).map(|words| (words[1].clone(), words[2].clone())).collect()
}

fn is_judged_by_duets_and_valued_alone(keys: &str) -> Repo {
    let repo = with_work(&format!("metrics: {{cost: {{max: 450ms}}}}\n{keys}"));
    on_a_branch(&repo, &[("cost", "400")]);
    let result = judged(&repo, 1);
    let cost = metric(&result, "cost");
    assert_eq!([&result["verdict"], &result["method"]], ["regressed", "duet"], "{result:#}");
    assert_eq!([&cost["value"], &cost["baseline"]["value"]], [0.4, 0.1]);
    assert!((cost["change"].as_f64().unwrap() - 3.0).abs() < 1e-9, "{cost}");
    let cores = |folder| seen_in_duets(&repo, folder).into_iter().map(|(core, _)| core).collect::<Vec<_>>();
    assert!(cores("a").len() >= 3 && cores("a") == cores("a/base"));
    repo
}

#[test]
fn the_ratio_comes_from_duets_on_one_core_and_the_value_from_a_run_alone() {
    let repo = is_judged_by_duets_and_valued_alone("");
    let folders: HashSet<_> = ["a", "a/base"].iter().flat_map(|it| seen_in_duets(&repo, it)).map(|it| it.1).collect();
    assert_eq!(folders.len(), 2, "each side has one TMPDIR of its own: {folders:?}");
    repo.bench(&["report", "bench-results"]).exits(1).says("Judged by duets, in ");
}

#[test]
#[ignore = "needs docker"]
fn so_it_does_in_containers_even_where_our_program_cannot_run() {
    rig::require("docker");
    for container in [format!("{{image: {DEBIAN_IMAGE}, user: nobody}}"), BUSYBOX_IMAGE.to_owned()] {
        is_judged_by_duets_and_valued_alone(&format!("container: {container}"));
    }
}

#[test]
fn the_sides_overlap_case_by_case_and_a_case_that_the_base_lacks_is_new() {
    // On one core, each side waits for the other to be in the same case.
    let meet = r#"[ $(nproc) != 1 ] || { echo $1 >> $HOME/$BENCH_SIDE; until cmp -s $HOME/base $HOME/head || [ -e $HOME/met-$(wc -l < $HOME/$BENCH_SIDE) ]; do sleep 0.01; done; touch $HOME/met-$(wc -l < $HOME/$BENCH_SIDE); }"#;
    let repo = with_work("cases: {size: [1, 3]}");
    let file = repo.read("benchmarks/a.yaml").replace("sh work.sh", "sh meet.sh {{ size }} && sh work.sh");
    repo.commit(&[("benchmarks/a.yaml", &file), ("meet.sh", meet)]);
    on_a_branch(&repo, &[("benchmarks/a.yaml", &file.replace("[1, 3]", "[1, 2, 3]"))]);
    let result = judged(&repo, 0);
    let verdicts: Vec<_> = result["metrics"].as_array().unwrap().iter().map(|it| &it["verdict"]).collect();
    assert_eq!(verdicts, ["unchanged", "new", "unchanged"]);
    assert!(repo.read("../head").starts_with("1\n3\n1\n3\n"));
}

#[test]
fn a_cold_first_run_is_neither_the_value_nor_held_to_a_limit() {
    let repo = with_work("metrics: {cost: {max: 150ms}}");
    repo.commit(&[("work.sh", &format!("{WORK}echo 100 > cost")), ("cost", "300")]);
    assert_eq!(metric(&judged(&repo, 0), "cost")["value"], 0.1);
}

#[test]
fn a_head_that_is_worse_only_alone_is_regressed() {
    let repo = with_work("");
    on_a_branch(&repo, &[("work.sh", &WORK.replace("factor=1", "factor=5"))]);
    let result = judged(&repo, 1);
    assert_eq!([&result["verdict"], &result["method"]], ["regressed", "pairs"]);
    assert_eq!(metric(&result, "cost")["value"], 0.5);
}

#[test]
fn a_head_that_only_adds_a_sleep_is_not_unchanged() {
    let file = "compare: duet\nbudget: 30 runs\nrun: sh work.sh";
    let repo = Repo::with(&[("benchmarks/a.yaml", file), ("work.sh", "seq 100000 | gzip > /dev/null\n")]);
    on_a_branch(&repo, &[("work.sh", "seq 100000 | gzip > /dev/null\nsleep 0.5")]);
    repo.bench(&["run", "--all", "--base", "main", "--fail-on", "failure"]).exits(0);
    let result = repo.result("a");
    assert!(![json!("unchanged"), json!("improved"), Value::Null].contains(&result["verdict"]), "{result:#}");
}

#[test]
fn sides_that_cannot_run_at_once_are_compared_in_turn_and_neither_is_blamed() {
    let repo = with_work("");
    on_a_branch(&repo, &[("work.sh", &WORK.replace("factor=2", "echo address in use; exit 7"))]);
    let result = judged(&repo, 0);
    assert_eq!([&result["status"], &result["verdict"], &result["method"]], ["passed", "unchanged", "pairs"]);
    let warning = result["warnings"][0].as_str().unwrap();
    assert!(warning.contains("fail when run at once") && warning.ends_with("exited with code 7"), "{warning}");
}

#[test]
fn a_side_that_has_ended_keeps_the_core_busy_until_we_are_gone() {
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        // The wrapper is the parent of the stopwatch, which is the script's.
        let script = "[ $(nproc) != 1 ] || if [ $BENCH_SIDE = head ]; then cut -d' ' -f4 /proc/$PPID/stat > wrapper; \
                      else until [ -e $HOME/go ] || [ ! -d $HOME ]; do sleep 0.02; done; fi";
        let repo = Repo::with(&[("benchmarks/a.yaml", &format!("compare: duet\ntimeout: 1m\nrun: |\n  {script}"))]);
        let mut running = Background::until(&mut repo.bench(&["run", "--all", "--base", "HEAD"]), &repo, "wrapper");
        let wrapper = repo.read("wrapper");
        wait_until("the head's wrapper has used a tenth of a second", || {
            let stat = std::fs::read_to_string(format!("/proc/{}/schedstat", wrapper.trim())).unwrap();
            stat.split(' ').next().unwrap().parse::<u64>().unwrap() > 100_000_000
        });
        running.end_with(signal);
        wait_until("it has ended", || alive(&wrapper) == 0);
        repo.write("../go", "");
    }
}

#[test]
fn it_is_refused_with_the_reason_beside_a_service_or_a_gpu() {
    for (keys, reason) in [
        ("service: {run: serve, ready: {tcp: 8000}}", "a `service` does its work outside"),
        ("container: {image: a, devices: nvidia}", "a GPU"),
        ("runner: gpu", "a GPU"),
        ("env: {CUDA_VISIBLE_DEVICES: 0}", "a GPU"),
        ("slurm: {gpus-per-node: 1}", "a GPU"),
        ("slurm: {each-task: true}", "Slurm's tasks"),
        ("measure: instructions", "no noise"),
        ("budget: 3 runs", "at least 4 runs"),
    ] {
        let repo = Repo::with(&[("benchmarks/a.yaml", &format!("run: x\ncompare: duet\n{keys}"))]);
        repo.bench(&["check"]).exits(2).says(reason);
    }
    let hidden = "run: x\ncompare: duet\nrunner: gpu\nenv: {CUDA_VISIBLE_DEVICES: ''}";
    Repo::with(&[("benchmarks/a.yaml", hidden)]).bench(&["check"]).exits(0);
}

#[test]
fn the_time_spent_waiting_for_a_cpu_is_recorded() {
    // Three processes on one core wait for at least twice as long as they run, whatever else the machine does.
    let script = "core=$(taskset -cp $$ | grep -o '[0-9]*$'); for _ in 1 2 3; do taskset -c $core timeout 1 sh -c 'while :; do :; done' & done; wait";
    let repo = Repo::with(&[("benchmarks/a.yaml", &format!("run: |\n  {script}"))]);
    repo.bench(&["run", "--all"]).exits(0);
    let conditions = &repo.result("a")["conditions"];
    let [seconds, share] = ["cpu_wait_seconds", "cpu_wait_share"].map(|key| conditions[key].as_f64().unwrap());
    assert!(seconds > 1.0 && (0.6..1.0).contains(&share), "{conditions}");
}
