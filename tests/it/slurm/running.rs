//! The lifecycle, in a job.

use serde_json::json;

use super::{Cluster, leftovers, repo_with, value};
use crate::support::{Exits, Repo, process::Background, rig, wait_until};

#[test]
#[ignore = "needs slurm"]
fn a_benchmark_runs_on_its_runners_nodes_and_may_call_srun() {
    let cluster = Cluster::start();
    let repo = Repo::with(&[
        (".github/bench.yaml", "runners: {default: {slurm: {partition: brief, nodes: 1}}}"),
        (
            "benchmarks/a.yaml",
            r#"
slurm: {nodes: 2, flags: ['--comment=two "words" # more']}
env: {WORD: hello}
setup: echo 42 > made
run: |
  srun sh -c 'echo $WORD $SLURMD_NODENAME' | sort > "$BENCH_OUTPUT/nodes"
  echo "{\"answer\": $(cat made)}"
results: json
teardown: echo tidying
artifacts: made
"#,
        ),
    ]);
    cluster.bench(&repo, &["run"]).exits(0).says("tidying");
    let result = repo.result("a");
    assert_eq!((&result["executor"], &result["machine"]["nodes"]), (&json!("slurm"), &json!(2)));
    assert_eq!(value(&result, "answer"), 42.0);
    assert_eq!(repo.read("bench-results/a/output/nodes"), "hello n1\nhello n2\n");
    assert_eq!(repo.read("bench-results/a/artifacts/made"), "42\n");
    assert!(repo.read("bench-results/summary.md").contains("2 nodes of "));
    let job = cluster.ask("squeue", &["-h", "-t", "all", "-o", "%T|%P|%l|%k"]);
    assert_eq!((&*job, leftovers(&repo)), (r#"COMPLETED|brief|20:00|two "words" # more"#, 0));
}

#[test]
#[ignore = "needs slurm"]
fn failures_and_timeouts_are_as_on_the_host() {
    let cluster = Cluster::start();
    let repo = Repo::with(&[
        ("benchmarks/a.yaml", "slurm: {}\nrun: echo last words; exit 3"),
        ("benchmarks/b.yaml", "slurm: {}\nrun: sleep 600\ntimeout: 1s"),
        ("benchmarks/c.yaml", "slurm: {nodes: 2, each-task: true}\nrun: echo on $SLURMD_NODENAME"),
    ]);
    cluster.bench(&repo, &["run"]).exits(1).says("on n1").says("on n2");
    let failed = repo.result("a");
    assert_eq!(
        (&failed["problems"], &failed["log_tail"]),
        (&json!(["`run` exited with code 3"]), &json!("last words"))
    );
    assert_eq!(["a", "b", "c"].map(|id| repo.result(id)["status"].clone()), ["failed", "timed-out", "passed"]);
    assert_eq!(cluster.states(), "FAILED FAILED COMPLETED");
    // Any processor time or memory would be `srun`'s own.
    assert!(matches!(&repo.result("c")["metrics"].as_array().unwrap()[..], [only] if only["name"] == "time"));
}

#[test]
#[ignore = "needs slurm"]
fn both_sides_of_a_pair_share_one_job() {
    let cluster = Cluster::start();
    let repo = repo_with("slurm: {}\ncompare: paired\nrun: cat cost\nresults: json");
    let cost = |cost| format!(r#"[{{"name": "cost", "value": {cost}, "unit": "ms"}}]"#);
    repo.commit(&[("cost", &cost(100))]);
    repo.commit(&[("cost", &cost(150))]);
    cluster.bench(&repo, &["run", "--all", "--base", "HEAD~"]).exits(1);
    let result = repo.result("a");
    assert_eq!(
        (&result["verdict"], &result["metrics"][0]["baseline"]["from"]),
        (&json!("regressed"), &json!("paired"))
    );
    assert!(result["runs"].as_u64().unwrap() > 2);
    assert_eq!(cluster.states(), "COMPLETED");
}

#[test]
#[ignore = "needs slurm"]
fn a_suspect_is_measured_again_in_the_same_job_even_if_it_is_detached() {
    let cluster = Cluster::start();
    let repo = repo_with("slurm: {}\ncompare: history\nrun: cat cost\nresults: json");
    let commit = |cost| repo.commit(&[("cost", &format!(r#"[{{"name": "cost", "value": {cost}, "unit": "ms"}}]"#))]);
    for cost in [100, 101, 99, 100, 101] {
        commit(cost);
        cluster.bench(&repo, &["run"]).exits(0);
        repo.bench(&["report", "--record", "history"]).exits(0);
    }
    commit(200);
    cluster.bench(&repo, &["run"]).exits(1);
    assert_eq!((&repo.result("a")["verdict"], &repo.result("a")["runs"]), (&json!("regressed"), &json!(3)));
    assert_eq!(cluster.states().split(' ').count(), 6);

    cluster.bench(&repo, &["run", "--detach"]).exits(0);
    cluster.bench(&repo, &["collect"]).exits(1);
    assert_eq!((&repo.result("a")["verdict"], &repo.result("a")["runs"]), (&json!("regressed"), &json!(3)));
}

#[test]
#[ignore = "needs slurm"]
fn the_queue_has_a_heartbeat_and_takes_nothing_from_the_timeout() {
    let cluster = Cluster::start();
    let repo = repo_with("slurm: {partition: paused}\nrun: 'true'\ntimeout: 14s");
    let mut run = cluster.bench(&repo, &["run"]);
    let mut run = run
        .stdout(std::process::Stdio::null())
        .stderr(std::fs::File::create(repo.beside("log")).unwrap())
        .spawn()
        .unwrap();
    wait_until("a heartbeat", || repo.read(repo.beside("log")).contains("is PENDING (PartitionDown), "));
    cluster.program("scontrol").args(["update", "PartitionName=paused", "State=UP"]).exits(0);
    assert!(run.wait().unwrap().success());
    assert!(value(&repo.result("a"), "time") < 14.0);
}

#[test]
#[ignore = "needs slurm"]
fn the_log_streams_and_the_job_outlives_a_restart_of_the_controller() {
    let mut cluster = Cluster::start();
    let repo = repo_with("slurm: {}\nrun: echo waiting; until [ -e go ]; do sleep 0.1; done");
    let mut run = Background::until(&mut cluster.bench(&repo, &["run"]), &repo, "bench-results/a/slurm.log");
    cluster.stop_controller();
    cluster.install("scontrol", "touch \"$HOME/asked\"; echo 'Unable to contact slurm controller' >&2; exit 1");
    wait_until("a poll fails", || repo.beside("asked").exists());
    std::fs::remove_file(cluster.path("bin/scontrol")).unwrap();
    cluster.start_controller();
    repo.write("go", "");
    assert_eq!(run.wait(), Some(0));
}

#[test]
#[ignore = "needs slurm"]
fn no_token_reaches_the_job_and_values_reach_it_as_text() {
    let cluster = Cluster::start();
    let repo = repo_with(&format!(
        r#"
slurm: {{folder: {}}}
vars: {{text: plain}}
env: {{TEXT: "{{{{ text }}}}"}}
secrets: KEY
run: |
  printf %s "$TEXT" > "$BENCH_OUTPUT/text"
  echo "key $KEY of ${{#KEY}} letters"
  scontrol show job "$SLURM_JOB_ID" > ../shown
  env > ../env
  ! grep -rIl -e 'ghs_[s]ecret' -e 'stray[-]value' .. || exit 1
  ! grep -rIl --exclude=env 'own[-]secret' .. || exit 2
  git rev-parse HEAD
"#,
        cluster.path("shared").display()
    ));
    repo.git(&["config", "http.extraheader", "AUTHORIZATION: ghs_secret_token"]);
    let text = "a 'b' \"c\" $(touch x) `d`\n#SBATCH --nodes=9";
    let mut run = cluster.bench(&repo, &["run", "--set", &format!("text={text}")]);
    run.envs([
        ("GITHUB_TOKEN", "ghs_secret_token"),
        ("OTHER", "stray-value"),
        ("KEY", "own-secret"),
        ("SBATCH_PARTITION", "none"),
    ]);
    run.exits(0).says("key *** of 10 letters").says(&repo.head()).never_says("own-secret");
    assert_eq!(repo.read("bench-results/a/output/text"), text);
}

#[test]
#[ignore = "needs slurm"]
fn the_module_command_reaches_the_job_with_nothing_loaded() {
    let cluster = Cluster::start();
    let repo = repo_with("slurm: {}\nrun: module load mpi");
    let mut run = cluster.bench(&repo, &["run"]);
    run.env("BASH_FUNC_module%%", r#"() { echo "$* from $MODULEPATH after ${LOADEDMODULES-nothing}"; }"#);
    run.envs([("MODULEPATH", "/modules"), ("LOADEDMODULES", "mpi")]);
    run.exits(0).says("load mpi from /modules after nothing");
}

#[test]
#[ignore = "needs slurm"]
fn a_job_may_be_another_users() {
    let cluster = Cluster::start();
    let folder = cluster.path("shared");
    let repo = repo_with(&format!(
        "slurm: {{user: nobody, folder: {}}}\nrun: touch made; until [ -e ../pulse ]; do sleep 0.1; done; test -r ../pulse; echo I am $(id -un)",
        folder.display()
    ));
    let mut run = cluster.reach(repo.program("sh"));
    run.args(["-c", r#"umask 077 && exec "$0" run"#]).arg(repo.bench(&[]).get_program());
    run.exits(0).says("I am nobody");
    assert_eq!(std::fs::read_dir(folder).unwrap().count(), 0);
}

#[test]
#[ignore = "needs slurm"]
fn a_service_runs_beside_it_on_the_first_node() {
    let cluster = Cluster::start();
    let repo = repo_with(
        "slurm: {}\nservice: {run: 'echo $SLURM_JOB_ID > up; echo ready; sleep 600', ready: {log: ready}}\nrun: grep -x $SLURM_JOB_ID up",
    );
    cluster.bench(&repo, &["run"]).exits(0);
}

#[test]
#[ignore = "needs slurm"]
fn a_file_from_a_url_goes_with_the_job() {
    let cluster = Cluster::start();
    let (served, port) = (repo_with("slurm: {}\nrun: echo in job $SLURM_JOB_ID"), rig::free_port());
    let mut server = served.program("python3");
    let _server = rig::Server::start(server.args(["-m", "http.server", "-b", "127.0.0.1", &port.to_string()]), port);
    let url = format!("http://127.0.0.1:{port}/benchmarks/");
    let repo = Repo::with(&[(".github/bench.yaml", &format!("remote: {{allow: '{url}'}}"))]);
    cluster.bench(&repo, &["run", &format!("{url}a.yaml")]).exits(0).says("in job 1");
}

#[test]
#[ignore = "needs slurm"]
fn secrets_reach_a_job_without_export_file_which_slurm_23_11_lacks() {
    let cluster = Cluster::start();
    cluster.install(
        "sbatch",
        r#"[[ $* != *--export-file* ]] || { echo "sbatch: unrecognized option '--export-file'" >&2 && exit 255; }
! grep -qs 'own[-]secret' /proc/$$/cmdline /proc/$PPID/cmdline || exit 1
PATH=${PATH#*:} exec sbatch "$@""#,
    );
    let secret = "own-secret 'a' \"b\" $(c) `d` \\ é\nsecond line";
    for user in ["root", "nobody"] {
        let repo = repo_with(&format!(
            "slurm: {{user: {user}, folder: {}}}\nsecrets: KEY\nrun: printf %s \"$KEY\" | sha256sum; test $HOME = ~{user} -o $USER = root",
            cluster.path("shared").display()
        ));
        let ran = cluster.bench(&repo, &["run"]).env("KEY", secret).exits(0);
        ran.says(&bench_action::model::text::sha256(secret)).never_says("own-secret");
    }
}

#[test]
#[ignore = "needs slurm"]
fn what_a_node_needs_to_pull_an_image_reaches_it() {
    let cluster = Cluster::start();
    let repo = repo_with("slurm: {}\nrun: env");
    let names = ["https_proxy", "NO_PROXY", "APPTAINER_TMPDIR", "SINGULARITY_CACHEDIR", "ENROOT_CONFIG_PATH"];
    let ran = cluster.bench(&repo, &["run"]).envs(names.map(|name| (name, "127.0.0.1:1"))).exits(0);
    names.iter().fold(ran, |ran, name| ran.says(&format!("{name}=127.0.0.1:1")));
}

#[test]
#[ignore = "needs slurm"]
fn a_token_that_a_job_comes_across_is_masked_in_all_that_comes_back() {
    let cluster = Cluster::start();
    let repo = repo_with("slurm: {}\nrun: git config http.extraheader | tee $BENCH_OUTPUT/header");
    repo.git(&["config", "http.extraheader", "bearer ghs_secret_token"]);
    cluster.bench(&repo, &["run"]).env("GITHUB_TOKEN", "ghs_secret_token").exits(0);
    assert_eq!(repo.read("bench-results/a/output/header"), "bearer ***\n");
    repo.program("grep").args(["-r", "ghs_secret_token", "bench-results"]).exits(1);
}
