//! A `container` on Slurm, with stand-ins for Apptainer and Pyxis.

use nix::sys::signal::Signal;

use super::{Cluster, repo_with, value};
use crate::support::{
    Exits,
    clock::{self, Timeline},
    process::Background,
    wait_until,
};

#[test]
#[ignore = "needs slurm"]
fn apptainer_pulls_once_and_runs_scripts_once_or_as_each_task() {
    let cluster = Cluster::start();
    cluster.install(
        "apptainer",
        r#"[[ $1 != pull ]] || { echo "$3" | tee "$2" >>"$HOME/pulls" && exit; }
[[ $1 == exec && $2 == --no-eval && $3 == --bind && $4 == *,/data:/in:ro && $5 == --pwd ]]
cd "$6"
IMAGE=$(cat "$7") PASSED=$APPTAINERENV_OWN exec "${@:8}""#,
    );
    let repo = repo_with(
        r#"
matrix: {each: [false, true]}
slurm: {nodes: 2, each-task: "{{ each }}"}
container: {image: "debian:12@sha256:0a", mounts: "/data:/in:ro", env: {OWN: "$(id) a,b"}}
repeat: 2
run: echo "$IMAGE $PASSED" > "$BENCH_OUTPUT/$SLURMD_NODENAME"; test -d benchmarks
"#,
    );
    cluster.bench(&repo, &["run"]).exits(0);
    for file in ["a-each-false/output/n1", "a-each-true/output/n1", "a-each-true/output/n2"] {
        assert_eq!(repo.read(format!("bench-results/{file}")), "docker://debian@sha256:0a $(id) a,b\n");
    }
    assert!(!repo.root.join("bench-results/a-each-false/output/n2").exists());
    assert_eq!(repo.read(repo.beside("pulls")).lines().count(), 2);

    cluster.install("speedtest", r#"echo "in $IMAGE"; exit 9"#);
    repo.write("benchmarks/a.yaml", "suite: speedtest\ncontainer: {image: tools, mounts: '/data:/in:ro'}");
    cluster.bench(&repo, &["run"]).exits(1).says("in docker://tools").says("exited with code 9");
}

#[test]
#[ignore = "needs slurm"]
fn a_container_gets_its_mounts_and_iors_storage_and_needs_no_docker() {
    let cluster = Cluster::start();
    cluster.install("apptainer", r#"echo "$4" >"$HOME/binds"; exit 9"#);
    let repo = repo_with(
        "suite: {name: ior, storage: [/tmp, /mnt/fast/ior, here]}\nworkdir: benchmarks\n\
         container: {image: /tools.sif, mounts: ['/nvme:/mnt/fast', 'logs:/logs']}",
    );
    repo.write(".github/bench.yaml", "runners: {default: {slurm: {}, free-disk: 1k}}");
    let mut run = cluster.bench(&repo, &["run"]);
    run.env("DOCKER_HOST", "tcp://127.0.0.1:1").exits(1).says("exited with code 9");
    let (binds, logs) = (repo.read(repo.beside("binds")), repo.root.join("benchmarks/logs"));
    assert!(binds.ends_with(&format!(",/nvme:/mnt/fast,{}:/logs,/tmp:/tmp\n", logs.display())), "{binds}");
    assert!(logs.is_dir());
}

#[test]
#[ignore = "needs slurm"]
fn pyxis_gets_the_image_the_mounts_and_the_variables_and_its_start_is_not_timed() {
    let cluster = Cluster::start();
    let srun = r#"[[ $1 != --help ]] || exec echo --container-image
for word; do
  if [[ $word == --container-* ]]; then echo "$word" >>"$HOME/pyxis"; else rest+=("$word"); fi
done
PATH=${PATH#*:}
[[ $* == *"internal time"* ]] || exec srun "${rest[@]}"
"#;
    // A clock that ran around this stand-in would show more than the time between its two notes.
    cluster.install(
        "srun",
        &format!(r#"{srun}{}; srun "${{rest[@]}}"; {}"#, clock::note("started"), clock::note("ended")),
    );
    let repo = repo_with(
        "slurm: {nodes: 2}\ncontainer: {image: 'nvcr.io/nvidia/tool:1', mounts: '/data:/in:ro', privileged: true}\nenv: {WORD: hi}\nrun: echo $WORD from $SLURMD_NODENAME",
    );
    cluster.bench(&repo, &["run"]).exits(0).says("hi from n1").never_says("hi from n2");
    let flags = repo.read(repo.beside("pyxis"));
    let workdir = format!("--container-workdir={}\n", repo.root.display());
    for words in [
        "--container-image=nvcr.io#nvidia/tool:1\n",
        ",/data:/in:ro\n",
        ",WORD,BENCH_CASE_OUTPUT,BENCH_OUTPUT\n",
        &workdir,
    ] {
        assert!(flags.contains(words), "no {words} in {flags}");
    }
    let result = repo.result("a");
    assert!(value(&result, "time") <= Timeline::of(&repo).seconds_from("started"));
    assert!(result["warnings"][0].as_str().unwrap().contains("`privileged`"));
}

#[test]
#[ignore = "needs slurm"]
fn pyxis_leaves_no_container_on_any_node_even_if_the_job_is_cancelled() {
    let cluster = Cluster::start();
    cluster.install(
        "srun",
        r#"for word; do
  case $word in
    --container-name=*) for node in n1 n2; do mkdir -p "$HOME/enroot/$node/pyxis_${word#*=}"; done ;;
    --container-*) ;;
    *) rest+=("$word") ;;
  esac
done
exec "$(PATH=${PATH#*:} command -v srun)" "${rest[@]}""#,
    );
    cluster.install(
        "enroot",
        r#"cd "${ENROOT_DATA_PATH:-$HOME/enroot}/$SLURMD_NODENAME"
if [[ $1 == list ]]; then ls; else [[ "$1 $2" == "remove --force" ]] && rmdir "$3"; fi"#,
    );
    let repo = repo_with(
        "slurm: {nodes: 2, runtime: pyxis}\ncontainer: debian\nrun: echo up > up; while [ -e wait ]; do sleep 0.1; done",
    );
    repo.write(repo.beside("enroot/n2/pyxis_other/file"), "");
    let left = || repo.program("sh").args(["-c", "cd ../enroot && echo */*"]).exits(0).stdout;
    cluster.bench(&repo, &["run"]).env("ENROOT_DATA_PATH", "/unused").exits(0).never_says("cannot remove");
    assert_eq!((&*left(), &*cluster.states()), ("n2/pyxis_other\n", "COMPLETED"));

    repo.write("up", "");
    repo.write("wait", "");
    let mut run = Background::until(&mut cluster.bench(&repo, &["run"]), &repo, "up");
    assert_eq!(left().matches("pyxis_bench-").count(), 2);
    run.end_with(Signal::SIGINT);
    wait_until("the containers are gone", || left() == "n2/pyxis_other\n");
    cluster.wait_for("COMPLETED CANCELLED COMPLETED");
}
