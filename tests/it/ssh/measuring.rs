//! What reaches the far side, and what comes back.

use std::process::Stdio;

use serde_json::json;

use super::{FarSide, relay::THERE};
use crate::{
    running::metric,
    support::{Exits, Repo, rig, wait_until},
};

const SIZED: &str = "results: {pattern: 'size=(?<size>.+)'}\nmetrics: {size: {exact: true, better: lower}}\n";

fn sizes(repo: &Repo) -> [f64; 2] {
    let size = metric(&repo.result("a"), "size").clone();
    [&size["baseline"]["value"], &size["value"]].map(|value| value.as_f64().unwrap())
}

#[test]
#[ignore = "needs sshd, root"]
fn uncommitted_changes_are_compared_with_the_base_there_and_a_secret_is_on_no_command_line() {
    let far = FarSide::start();
    let script = "echo size=$(cat data/* built/* | wc -c); echo $TOKEN | tee $BENCH_OUTPUT/said; git rev-parse HEAD > ~/$BENCH_SIDE; \
                  ! grep -qs 'hush[-]hush' /proc/[0-9]*/cmdline";
    let repo =
        far.repo("setup: touch ~/prepared", &format!("{SIZED}secrets: TOKEN\nshared: built\nrun: |\n  {script}"));
    let base = repo.commit(&[
        ("data/kept", "1"),
        ("data/edited", "22"),
        ("data/deleted", "4444"),
        (".gitignore", "built\n*.tmp"),
    ]);
    let head = repo.commit(&[]);
    for (path, text) in
        [("data/edited", "2"), ("data/it's new", &"8".repeat(80)), ("data/a.tmp", "x"), ("built/model", "0123456789")]
    {
        repo.write(path, text);
    }
    std::fs::remove_file(repo.root.join("data/deleted")).unwrap();
    let before = repo.git(&["status", "--porcelain"]) + &repo.git(&["count-objects"]);

    far.bench(&repo, &["run", "--all", "--base=HEAD~1"])
        .env("TOKEN", "hush-hush")
        .exits(1)
        .says("regressed")
        .never_says("hush-");
    let result = repo.result("a");
    assert_eq!(
        json!([sizes(&repo), result["via"], result["executor"], result["dirty"]]),
        json!([[17.0, 92.0], "ssh", "host", true])
    );
    assert!(result["machine"]["cores"].as_u64() > Some(0) && far.path("prepared").exists());
    assert_eq!(["base", "head"].map(|side| far.read(side).trim().to_owned()), [base, head]);
    assert_eq!(repo.read("bench-results/a/output/said"), "***\n");
    assert_eq!(repo.git(&["status", "--porcelain"]) + &repo.git(&["count-objects"]), before);
    wait_until("the far side is idle", || far.processes().is_empty());
    assert_eq!(far.cached("jobs"), 0);
}

#[test]
#[ignore = "needs sshd, root"]
fn a_second_run_sends_only_the_change_starts_from_clean_files_and_the_cache_has_a_bound() {
    let far = FarSide::start();
    let repo = far.repo("", &format!("{SIZED}run: test ! -e left; touch left; echo size=$(cat size); echo 999 > size"));
    for number in 0..500 {
        repo.write(
            format!("data/{}/{number}", number % 10),
            Vec::from_iter((0..2500).flat_map(|_| rand::random::<u64>().to_le_bytes())),
        );
    }
    repo.commit(&[("size", "100")]);
    far.bench(&repo, &["run"]).exits(0);
    repo.commit(&[("size", "101"), ("data/3/3", "edited")]);
    repo.commit(&[("size", "102")]);
    let (clone, before) = (repo.checkout("main"), far.network().carried[THERE]);
    far.bench(&clone, &["run", "--all", &format!("--base={}", repo.git(&["rev-parse", "HEAD~1"]))]).exits(0);
    assert_eq!(sizes(&clone), [101.0, 102.0]);
    assert!(far.network().carried[THERE] - before < 100_000);

    repo.write(".github/bench.yaml", repo.read(".github/bench.yaml").replace("config:", "cache: 1m, config:"));
    far.bench(&repo, &["run"]).exits(0);
    wait_until("the cache is trimmed", || far.cached("repositories") == 0);
}

#[test]
#[ignore = "needs sshd, root, lfs"]
fn submodules_and_lfs_files_arrive_whole_on_both_sides() {
    rig::require("lfs");
    let far = FarSide::start();
    let (repo, library) =
        (far.repo("", &format!("{SIZED}run: echo size=$(cat a.bin lib/data | wc -c)")), Repo::with(&[("data", "1")]));
    repo.git(&["lfs", "install", "--local"]);
    repo.git(&["lfs", "track", "*.bin"]);
    repo.git(&["-c", "protocol.file.allow=always", "submodule", "add", &library.root.to_string_lossy(), "lib"]);
    repo.commit(&[("a.bin", &"a".repeat(2000))]);
    repo.commit(&[("a.bin", &"b".repeat(1000))]);
    repo.write("lib/data", "22");
    far.bench(&repo, &["run", "--all", "--base=HEAD~1"]).exits(0);
    assert_eq!(sizes(&repo), [2001.0, 1002.0]);
}

#[test]
#[ignore = "needs sshd, root"]
fn history_a_sweep_a_profile_and_a_bisection_work_there() {
    let far = FarSide::start();
    let benchmark = "cases: {n: [1, 2]}\nservice: {run: echo up; sleep 600, ready: {log: up}}\nrun: echo size=$(cat size)\n\
                     profile: {run: echo \"main;work $(cat size)000\" > stacks, file: stacks}";
    let repo = far.repo("", &format!("{SIZED}compare: history\n{benchmark}"));
    let good = repo.commit(&[("size", "100")]);
    far.bench(&repo, &["run"]).exits(0);
    repo.bench(&["report", "--record=history"]).exits(0);
    let culprit = [("100", ""), ("200", ""), ("200", "x")]
        .map(|(size, other)| repo.commit(&[("size", size), ("other", other)]))[1]
        .clone();
    far.bench(&repo, &["run", "--all"]).exits(1);
    assert_eq!(metric(&repo.result("a"), "size")["baseline"]["from"], "history");
    repo.write("benchmarks/a.yaml", format!("{SIZED}{benchmark}"));
    far.bench(&repo, &["run", "--all", &format!("--base={good}")]).exits(1).says("work");
    assert!(repo.result("a")["profile"].is_object());
    let found = far.bench(&repo, &["bisect", "benchmarks/a.yaml", "--json", &format!("--good={good}")]).exits(0).json();
    assert_eq!(found["culprit"], culprit);
}

#[test]
#[ignore = "needs sshd, root"]
fn two_jobs_take_turns_and_say_whom_they_wait_for() {
    let far = FarSide::start();
    let benchmark = "run: mkdir ~/busy; until test -e ~/go; do sleep 0.1; done; rmdir ~/busy";
    let [one, other] = [(); 2].map(|()| far.repo("", benchmark));
    let mut first = far.bench(&one, &["run"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the first runs", || far.path("busy").exists());
    let mut second = far
        .bench(&other, &["run"])
        .stdout(Stdio::null())
        .stderr(std::fs::File::create(other.beside("log")).unwrap())
        .spawn()
        .unwrap();
    let waiting = format!("(process {}), which has the lock `whole machine`", first.id());
    wait_until("the second waits", || other.read("../log").contains(&waiting));
    std::fs::write(far.path("go"), "").unwrap();
    assert!(first.wait().unwrap().success() && second.wait().unwrap().success());
}
