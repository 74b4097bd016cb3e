//! Slurm, through its login node.

use super::{FarSide, ending::started};
use crate::{
    running::metric,
    slurm::cluster::Cluster,
    support::{Exits, Repo, wait_until},
};

/// Returns the repository, and a clone of it on another machine.
fn repos(far: &FarSide, benchmark: &str) -> (Repo, Repo) {
    let repo = far.repo("slurm: {}", benchmark);
    repo.commit(&[("size", "100")]);
    repo.commit(&[("size", "200")]);
    let clone = repo.checkout("main");
    (repo, clone)
}

#[test]
#[ignore = "needs sshd, root, slurm"]
fn a_job_is_submitted_there_and_a_detached_one_is_collected_from_another_machine() {
    let cluster = Cluster::start();
    let far = FarSide::login_node_of(&cluster);
    let benchmark = "results: {pattern: 'size=(?<size>.+)'}\nmetrics: {size: {exact: true, better: lower}}\n\
                     run: test $SLURM_JOB_ID; echo size=$(cat size)";
    let (repo, clone) = repos(&far, benchmark);
    far.bench(&repo, &["run", "--all", "--base=HEAD~1"]).exits(1).says("Submitted Slurm job");
    assert_eq!([&repo.result("a")["executor"], &repo.result("a")["via"]], ["slurm", "ssh"]);

    far.bench(&repo, &["run", "--all", "--base=HEAD~1", "--detach"]).exits(0);
    far.bench(&clone, &["collect"]).exits(1).says("regressed");
    assert_eq!(metric(&clone.result("a"), "size")["baseline"]["value"], 100.0);
    far.bench(&clone, &["collect"]).exits(0).says("No detached Slurm job");
    assert_eq!(far.path(".local/state/bench-action/slurm").read_dir().unwrap().count(), 0);
}

#[test]
#[ignore = "needs sshd, root, slurm"]
fn an_attached_job_ends_with_its_client_and_a_detached_one_with_cancel() {
    let cluster = Cluster::start();
    let far = FarSide::login_node_of(&cluster);
    let (repo, clone) = repos(&far, "run: touch ~/started; sleep 600");
    let is_idle = || cluster.ask("squeue", &["--noheader"]).trim().is_empty();
    let mut client = started(&far, &repo);
    client.kill().and_then(|()| client.wait()).unwrap();
    wait_until("the job has ended", is_idle);

    far.bench(&repo, &["run", "--detach"]).exits(0);
    assert!(!is_idle());
    clone.git(&["switch", "--quiet", "--force-create", "main"]);
    far.bench(&clone, &["cancel"]).exits(0).says("Cancelled 1 Slurm job over SSH");
    wait_until("the job has ended", is_idle);
}

#[test]
#[ignore = "needs sshd"]
fn a_login_node_that_is_down_is_named_and_gives_exit_code_3() {
    crate::support::rig::require("sshd");
    let ssh = "{host: 127.0.0.1, port: 1, config: none}";
    let repo =
        Repo::with(&[(".github/bench.yaml", &format!("runners: {{far: {{ssh: {ssh}, slurm: {{}}}}}}")), ("none", "")]);
    for command in ["collect", "cancel"] {
        repo.bench(&[command]).exits(3).says("cannot use 127.0.0.1");
    }
}

#[test]
#[ignore = "needs sshd"]
fn a_forks_configuration_is_never_used() {
    crate::support::rig::require("sshd");
    let project = "runners: {default: {labels: ubuntu-latest, ssh: {host: lab, config: config}, slurm: {}}}";
    let repo = Repo::with(&[
        (".github/bench.yaml", project),
        ("config", "ProxyCommand touch used"),
        ("benchmarks/a.yaml", "run: x"),
    ]);
    let from = |owner: &str| crate::support::repo::pull_request(&repo.head(), &repo.head(), &format!("{owner}/demo"));
    for command in [&["cancel"][..], &["collect"], &["run", "--all"]] {
        for event in ["pull_request", "pull_request_target"] {
            repo.step(event, &from("stranger"), command).output().unwrap();
            assert!(!repo.root.join("used").exists(), "{event} {command:?}");
        }
    }
    repo.step("pull_request", &from("acme"), &["cancel"]).exits(3);
    assert!(repo.root.join("used").exists());
}
