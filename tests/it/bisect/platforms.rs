//! Containers, services, duets, counts and Slurm.

use bench_action::run::job_id::{JobId, LABEL};
use nix::sys::signal::Signal;
use serde_json::json;

use super::{EXACT, FILE, bisect, commit, finds, history, noted, resuming, step_at};
use crate::{
    slurm::cluster::Cluster,
    support::{
        Exits, Repo,
        rig::{self, BUSYBOX_IMAGE, DEBIAN_IMAGE},
    },
};

const REPORT: &str = r#"printf '[{"name": "cost", "value": %s, "unit": "ms"}]'"#;

/// Commits `file` as the benchmark, and then four costs. Returns the good end and the culprit.
fn with_step(repo: &Repo, file: &str, [before, after]: [&str; 2]) -> [String; 2] {
    repo.write(FILE, file);
    let [good, _, culprit, _] = [before, before, after, after].map(|cost| commit(repo, cost));
    [good, culprit]
}

#[test]
#[ignore = "needs docker"]
fn an_image_bump_can_be_the_culprit() {
    rig::require("docker");
    let run = format!("run: |\n  {REPORT} $(test -e /etc/debian_version && echo 120 || echo 100)");
    let file = |image| format!("{EXACT}container: {{image: '{image}', network: none}}\nresults: json\n{run}");
    let repo = Repo::with(&[]);
    let commits =
        [BUSYBOX_IMAGE, BUSYBOX_IMAGE, DEBIAN_IMAGE, DEBIAN_IMAGE].map(|it| repo.commit(&[(FILE, &file(it))]));
    finds(&repo, &commits[0], &commits[2]);
}

#[test]
#[ignore = "needs docker"]
fn commits_do_not_share_a_build_in_a_containers_cache() {
    rig::require("docker");
    let container = format!("container: {{image: '{BUSYBOX_IMAGE}', network: none, caches: [/target]}}");
    let file = format!(
        "{EXACT}{container}\nsetup: cp cost /target/built\nresults: json\nrun: |\n  {REPORT} $(cat /target/built)"
    );
    let repo = Repo::with(&[]);
    let [good, culprit] = with_step(&repo, &file, ["100", "120"]);
    finds(&repo, &good, &culprit);
    let label = format!("label={LABEL}={}", JobId::new(None, None, &repo.root));
    assert_eq!(repo.program("docker").args(["volume", "ls", "--quiet", "--filter", &label]).exits(0).stdout, "");
}

#[test]
fn each_commit_is_measured_against_its_own_service() {
    let service = "service: {run: 'cp cost $HOME/served; echo up; exec sleep 600', ready: {log: up}}";
    let repo = Repo::with(&[]);
    let file = format!("{EXACT}{service}\nresults: json\nrun: |\n  {REPORT} $(cat $HOME/served)");
    let [good, culprit] = with_step(&repo, &file, ["100", "120"]);
    finds(&repo, &good, &culprit);
}

#[test]
#[cfg(target_os = "linux")]
fn duets_search_and_runs_in_turn_take_over_where_they_see_nothing() {
    assert!(std::thread::available_parallelism().unwrap().get() > 1, "this test tells a duet by its one core");
    let is_duet = "$(grep Cpus_allowed_list /proc/self/status | grep -cv '[-,]')";
    for (cost, in_the_end) in [("$(cat cost)".to_owned(), "1"), (format!("$(({is_duet} ? 100 : $(cat cost)))"), "0")] {
        let file = format!("compare: duet\nresults: json\nrun: |\n  echo {is_duet} >> $HOME/runs\n  {REPORT} {cost}");
        let repo = Repo::with(&[]);
        let [good, culprit] = with_step(&repo, &file, ["100", "120"]);
        finds(&repo, &good, &culprit);
        let runs = noted(&repo, "runs");
        assert_eq!([&runs[0], &runs[runs.len() - 1]], ["1", in_the_end]);
    }
}

#[test]
#[ignore = "needs valgrind"]
fn instructions_are_counted_without_pairs() {
    rig::require("valgrind");
    let repo = Repo::with(&[]);
    let file = "measure: instructions\nrun: for ((i = $(<cost); i > 0; i--)); do :; done";
    let [good, culprit] = with_step(&repo, file, ["1000", "1020"]);
    assert_eq!(finds(&repo, &good, &culprit)["ends"]["pairs"], 1);
}

#[test]
#[ignore = "needs slurm"]
fn on_slurm_one_job_searches_and_a_backfill_has_one_for_each_commit() {
    let cluster = Cluster::start();
    let folder = cluster.path("shared");
    let (repo, commits) = history(&format!("{EXACT}slurm: {{folder: {}}}", folder.display()), &step_at(7));
    let repo = repo.checkout("main");
    repo.write(FILE, repo.read(FILE).replace("setup: ", "setup: test $SLURM_JOB_ID && "));
    let found = cluster.reach(bisect(&repo, &commits[0])).exits(0).says("confirming").json();
    assert_eq!((&found["culprit"], &*cluster.states()), (&json!(commits[7]), "COMPLETED"));

    cluster.bench(&repo, &["history", "backfill", "HEAD~9..main", "--max-commits=2"]).exits(0).says("Recorded 2 runs");
    let exported = repo.bench(&["history", "export"]).exits(0).stdout;
    assert_eq!((exported.matches(r#""executor":"slurm""#).count(), cluster.states().split(' ').count()), (2, 3));
    assert!(exported.contains(&commits[1]) && std::fs::read_dir(folder).unwrap().count() == 0);
}

#[test]
#[ignore = "needs slurm"]
fn on_slurm_it_goes_on_after_ctrl_c_or_a_kill() {
    let cluster = Cluster::start();
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let (repo, commits) = history("", &step_at(3));
        resuming::hang_once(&repo, "slurm: {}");
        resuming::goes_on_after(signal, &repo, || cluster.reach(bisect(&repo, &commits[0])), &commits[3]);
    }
}
