//! What needs no cluster: checking, planning and `--dry-run`.

use super::repo_with;
use crate::support::{Exits, Repo};

const SHAPE: &str = "slurm: {nodes: 2, gpus-per-node: 4, cpus-per-node: 64, memory-per-node: 128460MB}";

#[test]
fn a_dry_run_prints_the_job_and_hpls_input() {
    let repo = repo_with(&format!("{SHAPE}\nsuite: {{name: hpl, memory: 25%, trace: true, ucx-transport: 'rc,sm'}}"));
    let ran = repo.bench(&["run", "--dry-run"]).exits(0);
    for line in [
        "#SBATCH --nodes=2",
        "#SBATCH --ntasks-per-node=4",
        "#SBATCH --cpus-per-task=16",
        "#SBATCH --gpus-per-node=4",
        "#SBATCH --mem=128460M",
        "#SBATCH --exclusive",
        "export OMPI_MCA_pml=ucx",
        "export UCX_TLS='rc,sm'",
        "export NCCL_DEBUG=TRACE",
        "89600        Ns",
        "512          NBs",
        "4            Ps",
        "2            Qs",
    ] {
        assert!(ran.stdout.lines().any(|printed| printed == line), "no {line} in {}", ran.log());
    }
    assert!(!repo.root.join("bench-results").exists());
}

#[test]
fn an_entry_is_on_the_host_of_a_self_hosted_runner_and_waits_out_the_queue() {
    let repo = Repo::with(&[
        (".github/bench.yaml", "runners: {default: {slurm: {queue-timeout: 2h, time-limit: 1h}}}"),
        ("benchmarks/a.yaml", "container: debian\nrun: 'true'"),
    ]);
    let entry = &repo.bench(&["plan", "--json"]).exits(0).json()["matrix"]["include"][0];
    assert_eq!((&entry["on-host"], &entry["runs-on"][0]), (&true.into(), &"self-hosted".into()));
    assert_eq!(entry["timeout-minutes"], 120 + 60 + 15);
}

#[test]
fn what_does_not_combine_is_a_mistake() {
    for (definition, words) in [
        ("suite: hpl\nrun: x", "brings its own `run`"),
        ("suite: linpack", "`hpl`"),
        ("suite: {name: osu, memory: 25%}", "does not go with the `osu` suite"),
        ("suite: {name: hpl, memory: 0.5}", "write it like `25%`"),
        ("suite: {name: hpl, launcher: mpirun}\ncontainer: x", "only `srun`"),
        ("run: x\nslurm: {memory-per-node: 250}", "not an amount of memory"),
        ("run: x\nslurm: {flags: --export=ALL}", "use `env` and `secrets`"),
        ("run: x\nslurm: {partition: \"a\\nreboot\"}", "is not a name"),
        ("run: x\nslurm: {flags: \"--comment=a\\nreboot\"}", "is not one long flag"),
        ("run: x\nslurm: {}\nservice: {container: x, ready: {log: up}}", "a service cannot have a `container`"),
    ] {
        repo_with(definition).bench(&["check"]).exits(2).says(words);
    }
}

#[test]
fn a_suites_options_are_its_workload_and_a_machine_without_slurm_says_so() {
    let workload = |suite: &str| {
        let repo = repo_with(suite);
        let git = repo.program("sh").args(["-c", "command -v git"]).exits(0).stdout;
        std::fs::create_dir(repo.beside("bin")).unwrap();
        std::os::unix::fs::symlink(git.trim(), repo.beside("bin/git")).unwrap();
        repo.bench(&["run"]).env("PATH", repo.beside("bin")).exits(1).says("`sbatch` is not on the PATH");
        repo.result("a")["workload"].clone()
    };
    let plain = workload("suite: hpl");
    assert_eq!(plain, workload("suite: {name: hpl}\nslurm: {account: lab}"));
    assert_ne!(plain, workload("suite: {name: hpl, memory: 50%}"));
    assert_ne!(plain, workload("suite: hpl\nslurm: {memory-per-node: 1G}"));
}
