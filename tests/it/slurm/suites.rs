//! The suites: HPL and iperf3 for real, and the others with stand-ins for their tools.

use nix::sys::signal::Signal;

use super::{Cluster, repo_with, value};
use crate::{
    actions::project,
    support::{Exits, Repo, process::Background, rig, wait_until},
};

/// Keeps Open MPI on loopback, and lets two nodes share one machine's cores.
pub const LOOPBACK: &str =
    "env: {OMPI_MCA_oob_tcp_if_include: lo, OMPI_MCA_btl_tcp_if_include: lo, OMPI_MCA_btl: 'self,tcp',
  OMPI_MCA_hwloc_base_binding_policy: none, OMPI_MCA_mpi_yield_when_idle: 1, OMPI_MCA_rtc_hwloc_vmhole: none}";

/// Installs a tool that notes each call, and whose first task then runs `script`.
fn stand_in(cluster: &Cluster, name: &str, script: &str) {
    let fixtures = project().join("tests/fixtures/formats");
    cluster.install(
        name,
        &format!(
            r#"echo "$SLURMD_NODENAME${{UCX_NET_DEVICES:+ $UCX_NET_DEVICES}} {name} $*" >>"$HOME/calls"
[[ ${{OMPI_COMM_WORLD_RANK:-$SLURM_PROCID}} == 0 ]] || exit 0
cd '{}'
{script}"#,
            fixtures.display()
        ),
    );
}

fn calls(repo: &Repo) -> Vec<String> {
    let mut calls: Vec<_> = repo.read(repo.beside("calls")).lines().map(|call| call.trim().to_owned()).collect();
    calls.sort();
    calls
}

#[test]
#[ignore = "needs slurm"]
fn hpl_sizes_itself_to_the_partition_and_reaches_a_report() {
    let cluster = Cluster::start();
    let repo = repo_with(&format!("suite: {{name: hpl, memory: 0.01%, block-size: 32}}\n{LOOPBACK}"));
    cluster.bench(&repo, &["run"]).exits(0).says("PASSED");
    assert!(value(&repo.result("a"), "flops") > 0.0);
    // Two nodes of 2000 MB and two cores.
    let output = repo.read("bench-results/a/output/hpccoutf.txt");
    for fact in ["HPL_N=192", "HPL_NB=32", "HPL_nprow=2", "HPL_npcol=2"] {
        assert!(output.lines().any(|line| line == fact), "no {fact} in {output}");
    }
    repo.bench(&["report"]).exits(0).says("flop/s");
}

#[test]
#[ignore = "needs slurm"]
fn a_dry_run_on_the_cluster_has_the_partitions_limit() {
    let cluster = Cluster::start();
    let repo = repo_with("suite: network\nslurm: {partition: brief}");
    cluster.bench(&repo, &["run", "--dry-run"]).exits(0).says("#SBATCH --time=20\n").says("--cpus-per-task=2\n");
    assert_eq!(cluster.states(), "");
}

#[test]
#[ignore = "needs tools, slurm"]
fn network_measures_between_two_nodes_and_reaches_a_report() {
    rig::require("tools");
    let cluster = Cluster::start();
    let repo = repo_with(&format!("suite: {{name: network, duration: 1s, port: {}}}\nrepeat: 2", rig::free_port()));
    cluster.bench(&repo, &["run"]).exits(0);
    assert!(value(&repo.result("a"), "throughput") > 0.0);
    repo.bench(&["report"]).exits(0).says("bit/s");
}

#[test]
#[ignore = "needs slurm"]
fn osu_runs_its_three_tests_with_each_nodes_own_device() {
    let cluster = Cluster::start();
    stand_in(&cluster, "osu_latency", "head -n 5 osu/three-tests.txt");
    stand_in(
        &cluster,
        "osu_bibw",
        r"printf '# OSU MPI Bi-Directional Bandwidth Test v7.4\n# Size  Bandwidth (MB/s)\n1024  20.0\n'",
    );
    stand_in(&cluster, "osu_alltoall", "tail -n 5 osu/three-tests.txt");
    let repo = repo_with("suite: {name: osu, mpi: none, ucx-affinity: 'mlx5_0:1|mlx5_1:1'}");
    cluster.bench(&repo, &["run"]).exits(0);
    let on = |node| ["alltoall", "bibw", "latency"].map(|test| format!("{node} osu_{test}"));
    assert_eq!(calls(&repo), [on("n1 mlx5_0:1"), on("n2 mlx5_1:1")].concat());
    assert_eq!(value(&repo.result("a"), "bi-directional-bandwidth/1024"), 20e6);
}

#[test]
#[ignore = "needs slurm"]
fn ior_measures_each_folder_in_its_own_way_and_takes_a_path_as_text() {
    let cluster = Cluster::start();
    stand_in(&cluster, "ior", r#"for word; do [[ $word != summaryFile=* ]] || cp ior/summary.csv "${word#*=}"; done"#);
    let repo = repo_with(&format!(
        "vars: {{disk: x}}\nsuite: {{name: ior, storage: [/shared, {{path: '{{{{ disk }}}}', local: true}}]}}\n{LOOPBACK}"
    ));
    cluster.bench(&repo, &["run", "--set", "disk=/it's $(touch x)"]).exits(0);
    let calls = calls(&repo);
    let count = |words: &str| calls.iter().filter(|call| call.contains(words)).count();
    assert_eq!(count("-a MPIIO -c -C -w -r -e -i 5 -t 2097152 -b 5368709120 -o /shared/bench-ior-1 "), 4, "{calls:?}");
    assert_eq!(count("-a POSIX -F -w -r -e -i 5 -t 2097152 -b 5368709120 -o /it's $(touch x)/bench-ior-1 "), 4);
    assert_eq!(value(&repo.result("a"), "shared/write-bandwidth"), 200.0 * 1024.0 * 1024.0);
}

#[test]
#[ignore = "needs slurm"]
fn iors_data_goes_from_every_node_however_its_run_ends() {
    let cluster = Cluster::start();
    // Each node has a disk of its own, which the tasks of the other cannot empty.
    let (shared, local) = (cluster.path("shared"), cluster.path("login-only"));
    cluster.install(
        "ior",
        r#"while [[ $1 != -o ]]; do shift; done
touch "$2" "$2.0000000$SLURM_PROCID" "${2}0"
echo up >"$HOME/$SLURMD_NODENAME.up"
sleep 600"#,
    );
    let found = || {
        let script = format!("find {} {} -type f -printf '%f\\n'", shared.display(), local.display());
        let listed = cluster.ask("srun", &["--nodes=2", "--chdir=/", "sh", "-c", &script]);
        cluster.ask("srun", &["--nodes=2", "--chdir=/", "sh", "-c", &format!("{script} -delete")]);
        listed.lines().map(str::to_owned).collect::<Vec<_>>()
    };
    let endings =
        [(&shared, false, "signal"), (&local, true, "timeout"), (&local, true, "signal"), (&local, true, "scancel")];
    for (folder, is_local, ending) in endings {
        let repo = repo_with(&format!(
            "suite: {{name: ior, mpi: none, storage: [{{path: {}, local: {is_local}}}]}}\ntimeout: {}",
            folder.display(),
            if ending == "timeout" { "15s" } else { "5m" }
        ));
        let mut run = Background::until(&mut cluster.bench(&repo, &["run"]), &repo, "../n1.up");
        wait_until("both nodes have data", || repo.beside("n2.up").exists());
        let job = cluster.ask("squeue", &["-h", "-o", "%i"]);
        match ending {
            "signal" => drop(run.end_with(Signal::SIGINT)),
            "scancel" => drop((cluster.program("scancel").arg(&job).exits(0), run.wait())),
            _ => drop(run.wait()),
        }
        wait_until("the queue is empty", || cluster.ask("squeue", &["-h"]).is_empty());
        // Only what is named after another job stays.
        assert_eq!(found(), [format!("bench-ior-{job}0"), format!("bench-ior-{job}0")], "{ending}");
        let names = cluster.ask("squeue", &["-h", "-t", "all", "-o", "%j"]);
        assert_eq!(names.contains(&format!("bench-cleanup-{job}")), is_local && ending != "timeout", "{names}");
    }
}

#[test]
#[ignore = "needs slurm"]
fn a_suite_leaves_a_node_the_cores_and_memory_that_it_keeps_for_itself() {
    let cluster = Cluster::of_nodes("Sockets=1 CoresPerSocket=4 CoreSpecCount=1 MemSpecLimit=1000", "", 0);
    stand_in(&cluster, "speedtest", "cat speedtest/ookla.json");
    let repo = repo_with("suite: {name: hpl, memory: 10%, block-size: 100}");
    cluster.bench(&repo, &["run", "--dry-run"]).exits(0).says("--ntasks-per-node=3\n").says("\n5000         Ns");
    repo.write("benchmarks/a.yaml", "suite: speedtest");
    cluster.bench(&repo, &["run"]).exits(0);
}

#[test]
#[ignore = "needs slurm"]
fn nccl_has_a_task_for_each_gpu_and_speedtest_one_in_all() {
    let cluster = Cluster::with("", 1);
    stand_in(&cluster, "all_reduce_perf", "cat nccl/all-reduce.txt");
    stand_in(&cluster, "speedtest", "cat speedtest/ookla.json");
    let repo = repo_with("suite: nccl");
    repo.commit(&[("benchmarks/b.yaml", "suite: speedtest\nslurm: {flags: --nodelist=n2}")]);
    cluster.bench(&repo, &["run"]).exits(0);
    let reduce = |node| format!("{node} all_reduce_perf -b 8 -e 1073741824 -f 2 -g 1");
    let speedtest = "n2 speedtest --accept-license --accept-gdpr --format=json".to_owned();
    assert_eq!(calls(&repo), [reduce("n1"), reduce("n2"), speedtest]);
    assert!(value(&repo.result("a"), "mean-bus-bandwidth") > 0.0 && value(&repo.result("b"), "download") > 0.0);
}

#[test]
#[ignore = "needs linters"]
fn every_suites_script_passes_shellcheck() {
    rig::require("linters");
    let with_mpi = ["hpl", "osu", "ior", "nccl"].into_iter().flat_map(|name| {
        ["", ", launcher: mpirun", ", mpi: pmi2, ucx-affinity: a|b, program: /my tools, arguments: [-x, a b]"]
            .map(|options| format!("{name}{options}"))
    });
    let repo = Repo::with(&[]);
    for (index, suite) in with_mpi.chain(["speedtest", "network", "network, port: 5201"].map(String::from)).enumerate()
    {
        let shape = "slurm: {nodes: 2, gpus-per-node: 2, cpus-per-node: 8, memory-per-node: 64G}";
        repo.write(format!("benchmarks/s{index}.yaml"), format!("{shape}\nsuite: {{name: {suite}}}"));
    }
    let printed = repo.bench(&["run", "--dry-run"]).exits(0).stdout;
    let parts: Vec<_> = printed.split("# ==> ").filter_map(|part| part.split_once(" <==\n")).collect();
    assert_eq!(parts.iter().filter(|(title, _)| title.ends_with(": run")).count(), 15);
    let mut shellcheck = repo.program("shellcheck");
    for (title, script) in parts {
        repo.write(title, script);
        shellcheck.arg(title);
    }
    shellcheck.arg("--shell=bash").exits(0);
}

#[test]
#[ignore = "needs slurm"]
fn hpl_also_starts_through_srun() {
    let cluster = Cluster::start();
    let suite = "suite: {name: hpl, memory: 0.01%, block-size: 32, launcher: srun}";
    let repo = repo_with(&format!("{suite}\nslurm: {{tasks-per-node: 1}}\ntimeout: 1m\n{LOOPBACK}"));
    cluster.bench(&repo, &["run"]).exits(0).says("HPL_nprow=2").says("HPL_npcol=1");
}
