//! The host action's step, run as the runner runs it.

use std::{fs, path::Path, process::Command};

use super::{copy_action, path_with, write_script};
use crate::support::{BINARY, Exits, Repo};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The step of the host action in `action`, on a runner that has the programs in the folder `bin` beside `repo`.
pub fn step(repo: &Repo, action: &Path) -> Command {
    let metadata = fs::read_to_string(action.join("host/action.yml")).unwrap();
    let script = metadata.split_once("run: |\n").unwrap().1.split_once("      env:").unwrap().0;
    let mut step = repo.program("bash");
    step.args(["--noprofile", "--norc", "-e", "-o", "pipefail", "-c", script]);
    step.env("PATH", path_with(&repo.beside("bin"))).env("RUNNER_TOOL_CACHE", repo.beside("tool cache"));
    step.env("GITHUB_ACTION_PATH", action.join("host")).env("INPUT_COMMAND", "ci").env("INPUT_TOKEN", "hush");
    step
}

/// A runner with a copy of the action's source, and a `cargo` that logs its calls and makes a script.
fn runner_with_cargo() -> Repo {
    let repo = Repo::new();
    copy_action(&repo.beside("action"));
    repo.write(repo.beside("action/Cargo.lock"), "");
    repo.write(repo.beside("action/src/main.rs"), "echo first build");
    let cargo = r#"echo "$* in ${PWD##*/}, with [$RUSTFLAGS$INPUT_TOKEN]" >>../builds
        for last; do :; done
        mkdir -p "$last/release" && cp src/main.rs "$last/release/bench-action" && chmod +x "$last/release/bench-action""#;
    write_script(&repo.beside("bin/cargo"), cargo);
    repo
}

#[test]
fn a_binary_of_the_same_version_on_the_path_gets_the_inputs() {
    let repo = Repo::new();
    copy_action(&repo.beside("action"));
    repo.write("-out put.json", r#"{"a": 1, "b": {"c": 2}}"#);
    let mut step = step(&repo, &repo.beside("action"));
    step.env("PATH", path_with(Path::new(BINARY).parent().unwrap()));
    step.envs([("INPUT_COMMAND", "parse"), ("INPUT_PATHS", "-out put.json\n"), ("INPUT_PICK", "x=/a\ny=/b/c\n")]);
    let metrics = &step.env("INPUT_MAX-ERRORS", "").exits(0).json()["metrics"];
    assert_eq!([&metrics[0]["name"], &metrics[1]["name"]], ["x", "y"]);
    step.env("INPUT_MAX-ERRORS", "many").exits(2).says("invalid value 'many' for `max-errors`");
}

#[test]
fn the_binary_takes_the_steps_place_so_that_signals_reach_it() {
    let repo = runner_with_cargo();
    write_script(&repo.beside("bin/bench-action"), &format!("[ $# = 0 ] && echo $PPID || echo bench-action {VERSION}"));
    let parent = step(&repo, &repo.beside("action")).exits(0).stdout;
    assert_eq!(parent.trim(), std::process::id().to_string());
}

#[test]
fn without_a_release_it_builds_once_for_each_source() {
    let repo = runner_with_cargo();
    write_script(&repo.beside("bin/bench-action"), &format!("echo bench-action {VERSION}0"));
    let mut step = step(&repo, &repo.beside("action"));
    step.env("RUSTFLAGS", "-Ctarget-cpu=native").exits(0).says("Not using").says("first build");
    step.exits(0).says("first build").never_says("Building");
    repo.write(repo.beside("action/src/main.rs"), "echo second build");
    step.exits(0).says("second build");

    let builds = repo.read(repo.beside("builds"));
    assert_eq!(builds.lines().count(), 2);
    assert!(
        builds.lines().all(|call| call.starts_with("build --release --locked") && call.ends_with("in action, with []"))
    );
}

#[test]
fn a_failed_build_says_what_else_to_do_and_caches_nothing() {
    let repo = runner_with_cargo();
    write_script(&repo.beside("bin/cargo"), "exit 101");
    step(&repo, &repo.beside("action")).exits(2).says("::error::cannot build bench-action; use a release tag");
    assert_eq!(fs::read_dir(repo.beside("tool cache/bench-action")).unwrap().count(), 0);
}
