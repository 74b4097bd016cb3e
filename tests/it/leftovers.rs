//! Nothing is left, however a run or a service ends.

use std::{
    os::unix::{fs::MetadataExt, process::CommandExt},
    process::Command,
};

use nix::sys::signal::Signal;

use crate::{
    running::one,
    support::{
        BINARY, Exits, Repo,
        process::{Background, alive},
        rig::{self, BUSYBOX_IMAGE, DEBIAN_IMAGE},
        wait_until,
    },
};

/// Starts a daemon that has left its session, its parent and its environment, and that ignores SIGTERM.
const HIDE: &str =
    r#"(setsid env -i sh -c 'trap "" TERM; echo $$ > pid; exec sleep 600' &); until test -s pid; do sleep 0.05; done"#;

/// A benchmark whose second run fails if the daemon of its first is still there.
fn hiding_twice() -> String {
    format!(
        "repeat: 2\nrun: |\n  if test -e pid && grep -qs '^State:.[RS]' /proc/$(cat pid)/status; then exit 1; fi\n  rm -f pid; {HIDE}"
    )
}

/// Returns a maker of commands that run as a user who is not root, and that user.
fn unprivileged(repo: &Repo) -> (impl Fn(&str) -> Command, u32) {
    const USER: u32 = 54321;
    let (copy, us) = (repo.beside("bench-action"), nix::unistd::geteuid());
    std::fs::copy(BINARY, &copy).unwrap();
    if us.is_root() {
        repo.program("chown").args(["-R", &USER.to_string(), ".."]).exits(0);
    }
    let command = move |word: &str| {
        let mut command = repo.program(&copy);
        if us.is_root() {
            command.uid(USER).gid(std::fs::metadata("/var/run/docker.sock").map_or(USER, |socket| socket.gid()));
        }
        command.arg(word);
        command
    };
    (command, if us.is_root() { USER } else { us.as_raw() })
}

fn scratch_folders(repo: &Repo) -> usize {
    let names = std::fs::read_dir(repo.beside("")).unwrap().map(|entry| entry.unwrap().file_name());
    names.filter(|name| name.to_string_lossy().starts_with("bench-action-")).count()
}

#[cfg(target_os = "linux")]
#[test]
fn a_daemon_that_hides_is_gone_before_the_next_run() {
    one(&hiding_twice()).bench(&["run"]).exits(0);
}

#[test]
#[ignore = "needs docker"]
fn a_daemon_that_hides_in_a_container_is_gone_before_the_next_run_and_that_of_setup_stays() {
    rig::require("docker");
    for image in [DEBIAN_IMAGE, BUSYBOX_IMAGE] {
        let keys = format!("container: {image}\nsetup: sleep 600 & echo $! > server\n");
        one(&format!("{keys}{}\n  kill -0 $(cat server)", hiding_twice())).bench(&["run"]).exits(0);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_workers_of_a_server_that_dies_are_gone_before_teardown() {
    let repo = one(&format!(
        "run: 'true'\nteardown: if ! kill -0 $(cat pid); then touch gone; fi\n\
         service:\n  ready: {{log: never}}\n  run: |\n    {HIDE}; exit 1"
    ));
    repo.bench(&["run"]).exits(1).says("exited with code 1");
    assert!(repo.root.join("gone").exists());
}

#[cfg(target_os = "linux")]
#[test]
fn after_a_kill_the_scripts_end_by_themselves() {
    let repo = one(&format!("setup: |\n  {HIDE}\nrun: echo $$ > started; sleep 600"));
    Background::until(&mut repo.bench(&["run"]), &repo, "started").end_with(Signal::SIGKILL);
    wait_until("they have ended", || alive(&(repo.read("pid") + &repo.read("started"))) == 0);
}

#[test]
fn after_a_kill_cancel_or_the_next_run_puts_files_back() {
    for next in [&["cancel"][..], &["run", "benchmarks/other.yaml"]] {
        let repo = one("files: {conf: bench, new: bench, edited: bench}\nresults: {file: out.json}\n\
             run: touch $BENCH_OUTPUT/a:b; echo > started; sleep 600");
        repo.write("benchmarks/other.yaml", "run: 'true'");
        repo.write("conf", "my work");
        repo.write("out.json", "my figures");
        Background::until(&mut repo.bench(&["run", "benchmarks/a.yaml"]), &repo, "started").end_with(Signal::SIGKILL);
        repo.write("edited", "mine by now");
        repo.bench(next).exits(0);
        assert_eq!(
            ["conf", "out.json", "edited"].map(|file| repo.read(file)),
            ["my work", "my figures", "mine by now"]
        );
        let is_there = ["new", "conf.before-bench", "bench-results/a/output/a_b"].map(|it| repo.root.join(it).exists());
        assert_eq!((is_there, scratch_folders(&repo)), ([false, false, true], 0));
    }
}

#[test]
fn folders_that_a_script_locks_stop_no_later_run() {
    let repo = one("compare: duet\nrun: 'true'\nsetup: |\n  for top in $TMPDIR $BENCH_OUTPUT; do\n    \
         mkdir -p $top/a/b; touch $top/a/b/file; chmod 0 $top/a/b/file $top/a/b; chmod a-w $top/a\n  done");
    let (bench, _) = unprivileged(&repo);
    bench("run").exits(0);
    bench("run").exits(0);
    assert_eq!((repo.read("bench-results/a/output/a/b/file"), scratch_folders(&repo)), (String::new(), 0));
}

#[test]
#[ignore = "needs docker"]
fn after_a_kill_cancel_gives_back_what_root_wrote_in_a_container() {
    rig::require("docker");
    let repo = one(&format!(
        "container: {BUSYBOX_IMAGE}\nrun: mkdir built $BENCH_OUTPUT/d /bench/scratch/d; \
         touch built/f $BENCH_OUTPUT/d/f /bench/scratch/d/f; echo > started; sleep 600"
    ));
    let (bench, user) = unprivileged(&repo);
    Background::until(&mut bench("run"), &repo, "started").end_with(Signal::SIGKILL);
    bench("cancel").exits(0).says("1 container");
    for path in ["built/f", "bench-results/a/output/d/f"] {
        assert_eq!(std::fs::metadata(repo.root.join(path)).unwrap().uid(), user, "{path}");
    }
    assert_eq!(scratch_folders(&repo), 0);
}

#[test]
fn a_signal_is_obeyed_while_git_waits_for_a_server() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let repo = one("compare: history\nfiles: {conf: bench}\nrun: echo > started\nteardown: touch torn-down");
    repo.commit(&[("conf", "mine")]);
    repo.git(&["remote", "add", "origin", &format!("http://{}/demo.git", server.local_addr().unwrap())]);
    let mut run = Background::until(&mut repo.bench(&["run", "--all", "--base=HEAD~1"]), &repo, "started");
    let _fetch = server.accept().unwrap();
    assert_eq!(run.end_with(Signal::SIGTERM), Some(1));
    assert_eq!(
        (repo.root.join("torn-down").exists(), repo.read("conf"), scratch_folders(&repo)),
        (true, "mine".into(), 0)
    );
}
