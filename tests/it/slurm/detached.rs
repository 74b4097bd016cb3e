//! `run --detach` and `collect`.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{Cluster, leftovers, repo_with};
use crate::support::{Exits, process::Background, wait_until};

#[test]
#[ignore = "needs slurm"]
fn a_detached_pair_is_collected_after_the_workspace_was_wiped() {
    let cluster = Cluster::start();
    let repo = repo_with(
        "slurm: {partition: paused}\ncompare: paired\nsecrets: KEY\nsetup: git cat-file -e HEAD; echo $KEY\nrun: cat cost\nresults: json",
    );
    let cost = |cost| format!(r#"[{{"name": "cost", "value": {cost}, "unit": "ms"}}]"#);
    repo.commit(&[("cost", &cost(100))]);
    let head = repo.commit(&[("cost", &cost(50))]);
    cluster.bench(&repo, &["run", "--all", "--base", "HEAD~", "--detach"]).env("KEY", "own-secret").exits(0);
    assert_eq!(cluster.states(), "PENDING");
    assert!(!repo.root.join("bench-results/a").exists());

    std::fs::remove_dir_all(&repo.root).unwrap();
    std::fs::create_dir(&repo.root).unwrap();
    cluster.program("scontrol").args(["update", "PartitionName=paused", "State=UP"]).exits(0);
    cluster.bench(&repo, &["collect"]).exits(0).says("***").never_says("own-secret");
    let result = repo.result("a");
    assert_eq!((&result["verdict"], &result["commit"], leftovers(&repo)), (&json!("improved"), &json!(head), 0));
    cluster.bench(&repo, &["collect"]).exits(0).says("No detached Slurm job");
}

#[test]
#[ignore = "needs slurm"]
fn a_workflow_run_collects_its_own_jobs() {
    let cluster = Cluster::start();
    let repo = repo_with("slurm: {}\nrun: 'true'");
    let step = |run: &str, args: &[&str]| {
        cluster.reach(repo.step("workflow_dispatch", &json!({}), args)).env("GITHUB_RUN_ID", run).exits(0)
    };
    step("1", &["run", "--all", "--detach"]);
    step("2", &["run", "--all", "--detach"]);
    step("1", &["collect"]).says("Leaving 1 detached job");
    assert_eq!(repo.result("a")["workflow"]["run"], 1);
    step("3", &["collect"]);
    assert_eq!((&repo.result("a")["workflow"]["run"], &*repo.outputs()["status"]), (&json!(2), "passed"));
}

#[test]
#[ignore = "needs slurm"]
fn a_later_run_reports_on_the_commit_that_was_detached() {
    let cluster = Cluster::start();
    let repo = repo_with("slurm: {}\nrun: 'true'");
    let step = |run: &str, args: &[&str]| {
        cluster.reach(repo.step("schedule", &json!({}), args)).env("GITHUB_RUN_ID", run).exits(0)
    };
    let older = repo.head();
    step("1", &["run", "--detach"]);
    let newer = repo.commit(&[("benchmarks/b.yaml", "slurm: {}\nrun: 'true'")]);
    step("2", &["run", "benchmarks/b.yaml", "--detach"]);
    repo.commit(&[("later", "")]);

    for (run, id, commit) in [("3", "b", newer), ("4", "a", older)] {
        step(run, &["collect"]);
        assert_eq!(repo.result(id)["commit"], commit);
        step(run, &["report", "--plan", &repo.outputs()["plan"]]).says("Recorded 1 ");
        assert!(repo.summary().contains(&commit[..7]), "{}", repo.summary());
    }
    step("5", &["collect"]);
    assert!(!repo.outputs().contains_key("plan"));
}

#[test]
#[ignore = "needs slurm"]
fn a_forgotten_job_is_judged_by_the_accounts_or_else_by_what_it_left() {
    let accounts = tempfile::NamedTempFile::new().unwrap();
    let with_accounts = format!("JobCompType=jobcomp/filetxt\nJobCompLoc={}", accounts.path().display());
    for (settings, words) in [(&*with_accounts, "cancelled from outside"), ("", "Slurm has forgotten")] {
        let mut cluster = Cluster::with(settings, 0);
        let repo = repo_with("slurm: {}\nrun: 'true'");
        repo.commit(&[("benchmarks/b.yaml", "slurm: {partition: paused}\nrun: 'true'")]);
        cluster.bench(&repo, &["run", "--detach"]).exits(0);
        cluster.wait_for("COMPLETED PENDING");
        cluster.bench(&repo, &["cancel"]).exits(0).says("Cancelled 1 Slurm job");

        cluster.stop_controller();
        std::fs::remove_dir_all(cluster.path("state")).unwrap();
        cluster.start_controller();
        wait_until("the controller answers", || cluster.ask("scontrol", &["ping"]).contains("UP"));
        cluster.bench(&repo, &["collect"]).exits(1);
        assert_eq!(repo.result("a")["status"], "passed");
        assert!(repo.result("b")["problems"].to_string().contains(words), "{}", repo.result("b"));
    }
}

#[test]
#[ignore = "needs slurm"]
fn a_signal_takes_back_what_this_run_has_detached_and_nothing_earlier() {
    let cluster = Cluster::start();
    let repo = repo_with("slurm: {partition: paused}\nrun: 'true'");
    cluster.bench(&repo, &["run", "--detach"]).exits(0);
    repo.write("benchmarks/b.yaml", "run: echo up > up; sleep 600");
    Background::until(&mut cluster.bench(&repo, &["run", "--detach"]), &repo, "up").end_with(Signal::SIGTERM);
    assert_eq!(cluster.states(), "PENDING CANCELLED");
}
