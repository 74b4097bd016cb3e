//! Keys, host keys, jump hosts, and far sides that cannot run this program.

use std::{fs, os::unix::fs::symlink};

use super::FarSide;
use crate::{
    actions::write_script,
    support::{BINARY, Exits, Repo},
};

#[test]
#[ignore = "needs sshd, root"]
fn an_unknown_host_key_gives_the_command_that_records_it_and_the_key_is_nowhere_on_disk() {
    let far = FarSide::start();
    let repo = far.repo("", "run: 'true'");
    repo.write("known hosts", "");
    repo.write("none", "StrictHostKeyChecking no");
    let log = far.bench(&repo, &["run"]).exits(3).says("Host key verification failed").log();
    assert!(far.cached("programs") == 0 && repo.result("a")["status"] == "failed");
    let command =
        log.split('`').find(|part| part.starts_with("ssh -o")).unwrap().replace("=ask", "=accept-new -oBatchMode=yes");
    repo.program("sh").args(["-c", &command]).exits(255).says("Permanently added");

    let key = far.read("../key");
    far.bench(&repo, &["run"]).env("BOX_KEY", key.replace('\n', "\r\n")).exits(0);
    repo.program("grep").args(["-rlF", key.lines().nth(3).unwrap()]).arg(repo.beside("")).arg(far.path("")).exits(1);
    far.bench(&repo, &["run"]).env("BOX_KEY", "none of a key").exits(1).says("`BOX_KEY` must hold a whole private key");
    far.bench(&repo, &["run"])
        .env("BOX_KEY", far.read("../host_key"))
        .exits(3)
        .says("Permission denied")
        .says("`ssh.key-env`");
}

#[test]
#[ignore = "needs sshd, root"]
fn the_users_configuration_leads_through_a_jump_host() {
    let far = FarSide::start();
    let repo = far.repo("", "run: 'true'");
    repo.write("../key", far.read("../key"));
    repo.program("chmod").args(["600", "../key"]).exits(0);
    let common =
        format!("HostName 127.0.0.1\nPort {}\nIdentityFile ../key\nUserKnownHostsFile \"known hosts\"", far.port);
    repo.write("config", format!("Host lab\nProxyJump gate\nHost lab gate\n{common}"));
    repo.write(".github/bench.yaml", "runners: {lab: {ssh: {host: lab, config: config}}}");
    far.bench(&repo, &["run", "--runner=lab"]).env_remove("BOX_KEY").exits(0);
    assert_eq!(repo.result("a")["via"], "ssh");
}

#[test]
#[ignore = "needs sshd, root"]
fn on_another_platform_it_says_what_to_install_and_then_uses_that() {
    let tools = Repo::new();
    write_script(&tools.beside("bin/uname"), "[ $1 = -s ] && echo Linux || echo riscv64");
    let far = FarSide::with_variables(&format!("PATH={}:/usr/bin:/bin", tools.beside("bin").display()));
    fs::write(far.path(".bashrc"), "printf 'Welcome!'").unwrap();
    let repo = far.repo("", "run: 'true'");
    far.bench(&repo, &["run"]).exits(1).says("cannot run there, on Linux-riscv64").says("`~/.local/bin/bench-action`");
    fs::create_dir_all(far.path(".local/bin")).unwrap();
    symlink(BINARY, far.path(".local/bin/bench-action")).unwrap();
    far.bench(&repo, &["run"]).exits(0);
    assert_eq!(far.cached("programs"), 0);
}

#[test]
fn a_host_cannot_be_an_option_or_shell_text() {
    for host in ["-oProxyCommand=id", "a b", "a;id", "$(id)", "-x@box", "me@-box", "`id`@box", "box\n"] {
        let project = format!("runners: {{box: {{ssh: {host:?}}}}}");
        Repo::with(&[(".github/bench.yaml", &project), ("benchmarks/a.yaml", "run: x")])
            .bench(&["check"])
            .exits(2)
            .says("is not a host");
    }
}
