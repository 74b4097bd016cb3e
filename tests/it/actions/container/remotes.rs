//! The container action after a checkout with `lfs` or `ssh-key`.

use std::{fs, process::Command};

use super::{Image, Job, size, sizes, sizing};
use crate::support::{
    Exits, Repo,
    rig::{self, Server},
};

#[test]
#[ignore = "needs docker, lfs"]
fn the_base_gets_its_lfs_files_if_and_only_if_the_head_has_them() {
    rig::require("docker");
    rig::require("lfs");
    let image = Image::shared();
    let benchmark = sizing()
        .replace("size.json]", "data.bin]")
        .replace("cat size.json", r#"printf '[{"name":"size","value":%s,"unit":"B"}]' $(wc -c < data.bin)"#);
    let measure = |prepare: fn(&Repo)| {
        let origin = Repo::with(&[]);
        origin.git(&["lfs", "install"]);
        origin.git(&["lfs", "track", "*.bin"]);
        origin.commit(&[("benchmarks/a.yaml", &benchmark), ("data.bin", &"a".repeat(2000))]);
        let job = Job::prepared(&image, origin, &[("data.bin", &"b".repeat(3000))], prepare);
        job.step(&[("command", "run"), ("fail-on", "failure")]).exits(0);
        sizes(&job.workspace.result("a")).map(Option::unwrap)
    };
    let contents = measure(|checkout| {
        checkout.git(&["lfs", "install", "--local"]);
        checkout.git(&["lfs", "pull"]);
    });
    assert_eq!(contents, [2000.0, 3000.0]);
    let [base, head] = measure(|_| ());
    assert!(base == head && head < 1000.0, "{base} {head}");
}

fn job(image: &Image) -> Job<'_> {
    Job::new(image, &[("benchmarks/size.yaml", &sizing()), ("size.json", &size(100))], &[("size.json", &size(90))])
}

/// Fetches the base, and pushes to the history branch.
#[track_caller]
fn assert_reaches_origin(job: &Job, options: &[&str], token: &str) {
    job.stage(options, &[("record", "history"), ("comment", "never"), ("token", token)]).exits(0);
    assert_eq!(sizes(&job.workspace.result("size")), [Some(100.0), Some(90.0)]);
    let origin = format!("--git-dir={}", job.temp.join("origin").display());
    assert!(job.git(&[&origin, "ls-tree", "-r", "--name-only", "bench-data"]).contains("size"));
}

/// Puts the job's origin behind a real sshd, with `key` and `known_hosts` in the runner's temporary folder.
fn serve_over_ssh(job: &Job) -> Server {
    let [key, host_key, settings] =
        ["key", "host_key", "gitconfig"].map(|name| job.temp.join(name).display().to_string());
    for file in [&key, &host_key] {
        Command::new("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f", file]).exits(0);
    }
    let port = rig::free_port();
    let known = format!("[127.0.0.1]:{port} {}", job.workspace.read(format!("{host_key}.pub")));
    fs::write(job.temp.join("known_hosts"), known).unwrap();
    fs::write(&settings, "[safe]\ndirectory = *\n").unwrap();
    job.git(&["remote", "set-url", "origin", &format!("ssh://root@127.0.0.1:{port}{}/origin", job.temp.display())]);

    let mut sshd = Command::new(which::which("sshd").unwrap());
    sshd.args(["-D", "-f", "/dev/null", "-p", &port.to_string(), "-h", &host_key, "-oListenAddress=127.0.0.1"]);
    sshd.args(["-oPidFile=none", "-oUsePAM=no", "-oStrictModes=no", &format!("-oAuthorizedKeysFile={key}.pub")]);
    Server::start(sshd.arg(format!("-oSetEnv=GIT_CONFIG_GLOBAL={settings}")), port)
}

#[test]
#[ignore = "needs docker, sshd"]
fn an_ssh_command_that_names_the_runners_paths_works_in_the_container() {
    rig::require("docker");
    rig::require("sshd");
    let image = Image::shared();
    let ssh = |program: &str, folder: &str| {
        format!(
            r#""{program}" -i "{folder}/key" -o StrictHostKeyChecking=yes -o "UserKnownHostsFile={folder}/known_hosts""#
        )
    };

    let by_checkout = job(&image);
    let _sshd = serve_over_ssh(&by_checkout);
    by_checkout.stage(&["--network=host"], &[("command", "run")]).exits(3).says("`ssh-key`").says("host action");
    by_checkout.git(&["config", "core.sshCommand", &ssh("/opt/runners/own/ssh", "$RUNNER_TEMP")]);
    assert_reaches_origin(&by_checkout, &["--network=host"], "");

    let by_hand = job(&image);
    let _sshd = serve_over_ssh(&by_hand);
    let variable = format!("--env=GIT_SSH_COMMAND={}", ssh("ssh", by_hand.temp.to_str().unwrap()));
    assert_reaches_origin(&by_hand, &["--network=host", &variable], "");
}

#[test]
#[ignore = "needs docker"]
fn without_the_key_of_an_ssh_checkout_the_server_is_reached_by_its_url() {
    rig::require("docker");
    let image = Image::shared();
    // The key did not persist, or is in a folder that this runner does not share.
    for command in [None, Some(r#""/usr/bin/ssh" -i "$RUNNER_TEMP/not-here""#)] {
        let job = job(&image);
        job.git(&["remote", "set-url", "origin", "git@localhost:origin"]);
        command.iter().for_each(|command| drop(job.git(&["config", "core.sshCommand", command])));
        let options = ["--network=none", "--env=GITHUB_SERVER_URL=file://localhost/github/runner_temp"];
        assert_reaches_origin(&job, &options, "a-token-for-tests");
    }
}

#[test]
#[ignore = "needs docker, sshd, root"]
fn a_runner_with_a_key_is_reached_by_ssh() {
    rig::require("docker");
    let (image, far) = (Image::shared(), crate::ssh::FarSide::start());
    let (project, benchmark, before) = (far.project(""), sizing(), size(100));
    let files = project
        .iter()
        .map(|(path, text)| (*path, &**text))
        .chain([("benchmarks/size.yaml", &*benchmark), ("size.json", &before)]);
    let job = Job::new(&image, &Vec::from_iter(files), &[("size.json", &size(90))]);
    job.stage(&["--network=host", "--env=BOX_KEY"], &[("command", "run")]).env("BOX_KEY", far.read("../key")).exits(0);
    let result = job.workspace.result("size");
    assert_eq!((sizes(&result), result["via"].as_str()), ([Some(100.0), Some(90.0)], Some("ssh")));
    assert!(job.owned_by_root().is_empty());
}
