//! A slowdown planted in one function of a real program, under a real profiler.
//!
//! Each verdict comes from a number that the benchmark prints, so that only the profile depends on the machine.

use serde_json::{Value, json};

use super::{
    rows,
    running::{COSTED, slowed},
};
use crate::{
    comparing::{judged, on_a_branch},
    slurm::cluster::Cluster,
    support::{
        Exits, Repo,
        rig::{self, BUSYBOX_IMAGE, DEBIAN_IMAGE},
    },
};

const C: &str = include_str!("../../fixtures/profiles/words.c");
const GO: &str = include_str!("../../fixtures/profiles/words_test.go");
const PYTHON: &str = include_str!("../../fixtures/profiles/words.py");

/// The branch turns on the slow path of the function that folds a word's case.
fn planted(name: &str, source: &str, benchmark: &str) -> Repo {
    let files = [("benchmarks/a.yaml", benchmark), ("cost", "100"), ("go.mod", "module words\n"), (name, source)];
    let repo = Repo::with(&files);
    let slower = source.replace("SLOW = 0", "SLOW = 1");
    assert_ne!(slower, source);
    on_a_branch(&repo, &[(name, &slower), ("cost", "200")]);
    repo
}

fn planted_in_c(lines: u32, keys: &str) -> Repo {
    planted("words.c", C, &format!("{COSTED}  ./words {lines} >&2\nsetup: cc -O1 -g words.c -o words\n{keys}"))
}

#[track_caller]
fn assert_blames(result: &Value, function: &str) {
    assert!(rows(result).iter().take(3).any(|name| *name == function), "{result:#}");
}

#[test]
#[ignore = "needs perf, cc"]
fn perf_finds_it_in_c() {
    rig::require("perf");
    rig::require("cc");
    let repo = planted_in_c(400_000, "profile: perf");
    let result = judged(&repo, 1);
    assert_blames(&result, "fold_case");
    assert_eq!(result["profile"]["unit"], "s");
    let kept: Vec<_> = std::fs::read_dir(repo.root.join("bench-results/a/profile/base")).unwrap().flatten().collect();
    assert!(kept.len() == 1 && repo.read(kept[0].path()).contains("count_words"), "{kept:?}");
}

/// By itself, perf loses the callers of libc in every other program, so that all twelve pass once in 4,096 tries.
#[test]
#[ignore = "needs perf, cc"]
fn perf_finds_the_callers_of_a_library_in_each_program_that_a_script_starts() {
    rig::require("perf");
    rig::require("cc");
    let script = "  for _ in {1..12}; do ./words 30000; done >&2\nsetup: cc -O1 -g words.c -o words\nprofile: perf";
    let repo = planted("words.c", C, &format!("{COSTED}{script}"));
    judged(&repo, 1);
    let kept = std::fs::read_dir(repo.root.join("bench-results/a/profile/head")).unwrap().flatten().next().unwrap();
    let text = repo.read(kept.path());
    let in_libc: Vec<_> =
        text.split("\n\n").filter(|stack| stack.contains("free (") || stack.contains("malloc (")).collect();
    let lost = in_libc.iter().filter(|stack| stack.lines().count() == 2).count();
    assert!(in_libc.len() >= 24 && lost * 20 < in_libc.len(), "{lost} of {}", in_libc.len());
}

#[test]
#[ignore = "needs valgrind, cc"]
fn callgrind_finds_it_in_c_and_lists_nothing_that_was_not_touched() {
    rig::require("valgrind");
    rig::require("cc");
    let result = judged(&planted_in_c(2000, "profile: callgrind"), 1);
    assert_blames(&result, "fold_case");
    assert!(result["profile"]["unit"] == "instructions" && !rows(&result).contains(&"hash"), "{result:#}");
}

#[test]
#[ignore = "needs docker, cc"]
fn callgrind_finds_it_in_a_container_and_one_without_a_profiler_is_told_how_to_get_it() {
    rig::require("docker");
    rig::require("cc");
    let repo = planted("words.c", C, COSTED);
    let build = || repo.program("cc").args(["-O1", "-g", "-static", "words.c", "-o", "words"]).exits(0);
    let file = format!("{COSTED}  ./words 2000 >&2\nprofile: callgrind\ncontainer: {DEBIAN_IMAGE}");
    // The image has no compiler.
    for branch in ["main", "feature"] {
        repo.git(&["switch", "--quiet", branch]);
        build();
        repo.commit(&[("benchmarks/a.yaml", &file)]);
    }
    repo.git(&["merge", "--quiet", "--strategy=ours", "--no-edit", "main"]);
    assert_blames(&judged(&repo, 1), "fold_case");

    let bare = slowed(&format!("profile: perf\ncontainer: {BUSYBOX_IMAGE}"));
    assert!(judged(&bare, 1)["warnings"].to_string().contains("apt-get install linux-perf"));
}

#[test]
#[ignore = "needs slurm, perf, cc"]
fn perf_finds_it_in_a_slurm_job_and_the_files_come_back() {
    rig::require("perf");
    rig::require("cc");
    let (cluster, repo) = (Cluster::start(), planted_in_c(400_000, "profile: perf\nslurm: {nodes: 1}"));
    cluster.bench(&repo, &["run", "--all", "--base", "main"]).exits(1);
    assert_blames(&repo.result("a"), "fold_case");
    for path in ["flamegraph.html", "base", "head"] {
        assert!(repo.root.join("bench-results/a/profile").join(path).exists(), "{path}");
    }
}

#[test]
#[ignore = "needs go"]
fn gos_own_profile_finds_it() {
    rig::require("go");
    let profile =
        "{run: ./words.test -test.bench . -test.benchtime 300000x -test.cpuprofile cpu.pprof, file: cpu.pprof}";
    let file = format!("{COSTED}setup: go test -c -vet=off\nenv: {{GOCACHE: {}}}\nprofile: {profile}", go_cache());
    let result = judged(&planted("words_test.go", GO, &file), 1);
    assert_blames(&result, "words.foldCase");
    assert_eq!(result["profile"]["unit"], "s");
}

/// One that outlives the test, since Go would build its standard library each time.
fn go_cache() -> Value {
    json!(format!("{}/go", env!("CARGO_TARGET_TMPDIR")))
}

#[test]
#[ignore = "needs py-spy"]
fn py_spy_finds_it_in_python_as_stacks_and_as_a_trace() {
    rig::require("py-spy");
    for (format, function) in [("raw", "fold_case (words.py)"), ("chrometrace", "fold_case")] {
        // py-spy must start the interpreter itself, and `python3` may be a script that does.
        let python = "\"$(python3 -c 'import sys; print(sys.executable)')\"";
        let run =
            format!("py-spy record --rate 250 --format {format} --output out -- {python} words.py || test -s out");
        let file = format!("{COSTED}profile:\n  run: {run}\n  file: out");
        assert_blames(&judged(&planted("words.py", PYTHON, &file), 1), function);
    }
}
