//! Jobs that do not start, or do not end by themselves.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{Cluster, leftovers, repo_with};
use crate::support::{Exits, Repo, process::Background, wait_until};

const WAITS: &str = "slurm: {}\nrun: echo $$ > $BENCH_ID.up; while [ -e $BENCH_ID.up ]; do sleep 0.2; done\nteardown: echo done > $BENCH_ID.down";

#[track_caller]
fn assert_ended(repo: &Repo, id: &str, status: &str, words: &str) {
    let result = repo.result(id);
    assert!(result["status"] == status && result["problems"].to_string().contains(words), "{result:#}");
}

#[test]
#[ignore = "needs slurm"]
fn a_job_that_cannot_start_fails_with_slurms_reason() {
    let cluster = Cluster::with("PartitionName=single Nodes=n1,n2 MaxNodes=1", 0);
    let repo = Repo::with(&[
        ("benchmarks/a.yaml", "slurm: {partition: single, nodes: 2}\nrun: 'true'"),
        ("benchmarks/b.yaml", "slurm: {partition: none}\nrun: 'true'"),
        ("benchmarks/c.yaml", "slurm: {partition: brief, time-limit: 1h}\nrun: 'true'"),
        ("benchmarks/d.yaml", "slurm: {partition: paused, queue-timeout: 2s}\nrun: 'true'"),
    ]);
    cluster.bench(&repo, &["run"]).exits(1);
    assert_ended(&repo, "a", "failed", "can never start (Partition");
    assert_ended(&repo, "b", "failed", "Invalid partition name");
    assert_ended(&repo, "c", "failed", "can never start (Partition");
    assert_ended(&repo, "c", "failed", "`slurm.time-limit` is 1h");
    assert_ended(&repo, "d", "timed-out", "did not start within 2s");
    assert_eq!(repo.result("a")["machine"]["cpu"], "");
    cluster.bench(&repo, &["run", "benchmarks/a.yaml", "--detach"]).exits(1).says("can never start");
    assert_eq!((&*cluster.states(), leftovers(&repo)), ("CANCELLED CANCELLED CANCELLED CANCELLED", 0));
}

#[test]
#[ignore = "needs slurm"]
fn a_job_waits_out_a_reason_that_may_pass() {
    let cluster = Cluster::start();
    let repo = repo_with("slurm: {partition: 'brief,paused', time-limit: 1h}\nrun: 'true'");
    repo.commit(&[("benchmarks/b.yaml", "slurm: {partition: paused}\nrun: 'true'")]);
    // The reason of the one partition that is too brief, and the one that a controller without slurmdbd gives.
    cluster.install(
        "scontrol",
        r#"PATH=${PATH#*:}
scontrol "$@" | sed -E '/PENDING/ { s/Reason=[^ ]+/Reason=InvalidAccount/; /Partition=[^ ]+,/ s/InvalidAccount/PartitionTimeLimit/ }'"#,
    );
    cluster.bench(&repo, &["run", "--detach"]).exits(0);
    assert_eq!(cluster.states(), "PENDING PENDING");
    cluster.program("scontrol").args(["update", "PartitionName=paused", "State=UP"]).exits(0);
    cluster.bench(&repo, &["collect"]).exits(0);
}

#[test]
#[ignore = "needs slurm"]
fn a_job_waits_for_a_node_that_is_drained() {
    let cluster = Cluster::start();
    let repo = repo_with("slurm: {nodes: 2, queue-timeout: 4s}\nrun: 'true'");
    cluster.program("scontrol").args(["update", "NodeName=n2", "State=DRAIN", "Reason=test"]).exits(0);
    cluster.bench(&repo, &["run"]).exits(1);
    assert_ended(&repo, "a", "timed-out", "did not start within 4s");
}

#[test]
#[ignore = "needs slurm"]
fn nodes_that_cannot_see_the_folder_or_run_the_program_say_so() {
    let cluster = Cluster::start();
    let repo = Repo::with(&[
        ("benchmarks/a.yaml", &format!("slurm: {{folder: {}}}\nrun: 'true'", cluster.path("login-only").display())),
        ("benchmarks/b.yaml", "slurm: {program: /etc/passwd}\nrun: 'true'"),
    ]);
    cluster.bench(&repo, &["run"]).exits(1);
    assert_ended(&repo, "a", "failed", "the nodes cannot see that folder");
    assert_ended(&repo, "b", "failed", "`slurm.program`");

    let local = cluster.path("login-only/checkout");
    repo.commit(&[("benchmarks/c.yaml", "slurm: {}\nrun: 'true'")]);
    repo.git(&["clone", "--quiet", ".", local.to_str().unwrap()]);
    let mut run = cluster.bench(&repo, &["run", "benchmarks/c.yaml"]);
    run.current_dir(local).exits(1).says("the nodes cannot see the checkout");
}

#[test]
#[ignore = "needs slurm"]
fn a_signal_or_cancel_ends_this_entrys_job_and_no_neighbours() {
    let cluster = Cluster::start();
    let repo = Repo::with(&[("benchmarks/a.yaml", WAITS), ("benchmarks/b.yaml", WAITS), ("benchmarks/c.yaml", WAITS)]);
    let plan = repo.bench(&["plan", "--json"]).exits(0).json();
    let step = |command: &str, index: usize| {
        let entry = plan["matrix"]["include"][index].to_string();
        cluster.reach(repo.step("workflow_dispatch", &json!({}), &[command, "--job", &entry]))
    };
    let start = |index: usize, id: &str| {
        let mut run = step("run", index);
        Background::until(run.arg("--output-dir").arg(repo.beside(id)), &repo, &format!("{id}.up"))
    };
    let (mut first, mut second, _third) = (start(0, "a"), start(1, "b"), start(2, "c"));

    assert_eq!(first.end_with(Signal::SIGINT), Some(1));
    cluster.wait_for("CANCELLED RUNNING RUNNING");
    assert!(repo.read(repo.beside("a/a/result.json")).contains(r#""status": "cancelled""#));
    assert_eq!(repo.read("a.down"), "done\n");

    second.end_with(Signal::SIGKILL);
    step("cancel", 1).exits(0).says("Cancelled 1 Slurm job");
    cluster.wait_for("CANCELLED CANCELLED RUNNING");
}

#[test]
#[ignore = "needs slurm"]
fn a_job_that_slurm_ends_is_judged_by_its_state() {
    let cluster = Cluster::start();
    let repo = repo_with(WAITS);
    for (interference, status, words) in [
        (&["scancel", "1"][..], "cancelled", "cancelled from outside"),
        (&["scontrol", "update", "JobId=2", "EndTime=now+1seconds"], "timed-out", "(TIMEOUT)"),
        (&["scontrol", "update", "NodeName=n1,n2", "State=DOWN", "Reason=test"], "failed", "lost a node"),
    ] {
        repo.write("a.up", "");
        let mut run = Background::until(&mut cluster.bench(&repo, &["run"]), &repo, "a.up");
        cluster.program(interference[0]).args(&interference[1..]).exits(0);
        assert_eq!(run.wait(), Some(1));
        assert_ended(&repo, "a", status, words);
    }
}

#[test]
#[ignore = "needs slurm"]
fn a_job_that_is_preempted_fails_and_is_not_requeued() {
    let settings =
        "PreemptType=preempt/partition_prio\nPreemptMode=REQUEUE\nPartitionName=urgent Nodes=n1,n2 PriorityTier=5";
    let cluster = Cluster::with(settings, 0);
    let repo = repo_with(WAITS);
    let mut run = Background::until(&mut cluster.bench(&repo, &["run"]), &repo, "a.up");
    let urgent = ["--partition=urgent", "--nodes=2", "--exclusive", "--output=/dev/null", "--wrap=true"];
    cluster.program("sbatch").args(urgent).exits(0);
    assert_eq!(run.wait(), Some(1));
    assert_ended(&repo, "a", "failed", "was preempted");
    cluster.wait_for("PREEMPTED COMPLETED");
}

#[test]
#[ignore = "needs slurm"]
fn a_job_that_was_suspended_gives_no_numbers() {
    let cluster = Cluster::start();
    let repo = repo_with(WAITS);
    let mut run = Background::until(&mut cluster.bench(&repo, &["run"]), &repo, "a.up");
    let status = format!("/proc/{}/status", repo.read("a.up").trim());
    cluster.program("scontrol").args(["suspend", "1"]).exits(0);
    wait_until("the script is stopped", || repo.read(&status).contains("(stopped)"));
    cluster.program("scontrol").args(["resume", "1"]).exits(0);
    std::fs::remove_file(repo.root.join("a.up")).unwrap();
    assert_eq!(run.wait(), Some(1));
    assert_ended(&repo, "a", "invalid", "suspended");
    assert_eq!(repo.result("a")["metrics"], json!([]));
}

#[test]
#[ignore = "needs slurm; the job waits three minutes for a sign of life"]
fn a_job_ends_by_itself_once_its_run_is_killed() {
    let cluster = Cluster::start();
    let repo = repo_with(WAITS);
    Background::until(&mut cluster.bench(&repo, &["run"]), &repo, "a.up").end_with(Signal::SIGKILL);
    std::thread::sleep(std::time::Duration::from_secs(120));
    cluster.wait_for("FAILED");
    assert_eq!(repo.read("a.down"), "done\n");
}

#[test]
#[ignore = "needs slurm"]
fn the_files_of_a_killed_run_are_removed_by_a_much_later_one() {
    let cluster = Cluster::start();
    let repo = repo_with(WAITS);
    Background::until(&mut cluster.bench(&repo, &["run"]), &repo, "a.up").end_with(Signal::SIGKILL);
    cluster.program("scancel").arg("1").exits(0);
    cluster.wait_for("CANCELLED");
    repo.write("benchmarks/a.yaml", "slurm: {}\nrun: 'true'");
    cluster.bench(&repo, &["run"]).exits(0);
    assert_eq!(leftovers(&repo), 2);

    let files = std::fs::read_dir(repo.beside(".local/state/bench-action/slurm")).unwrap();
    let file = files.map(|file| file.unwrap().path()).find(|path| path.is_file()).unwrap();
    let mut ticket: serde_json::Value = serde_json::from_str(&repo.read(&file)).unwrap();
    ticket["submitted"] = "2020-01-01T00:00:00Z".into();
    repo.write(file, ticket.to_string());
    cluster.bench(&repo, &["run"]).exits(0);
    assert_eq!(leftovers(&repo), 0);
}
