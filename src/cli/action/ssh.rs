//! Lets git in the container action reach a remote over SSH that was set up on the runner.

use std::{cmp::Reverse, path::Path};

use crate::clients::{
    actions,
    docker::{Mount, OwnContainer},
    git::Git,
};

/// Gives `git` the runner's ssh command with the container's paths. If there is no key in here, `server_url`, which
/// `git` has a token for, is reached over HTTPS instead.
pub fn adapt(mut git: Git, server_url: Option<&str>) -> Git {
    let configured = actions::variable("GIT_SSH_COMMAND").or_else(|| git.run(&["config", "core.sshCommand"]).ok());
    let has_key = match configured {
        Some(command) => {
            let mounts = OwnContainer::inspect().map(|own| own.mounts).unwrap_or_default();
            let command = with_own_program(&with_own_paths(&command, &mounts));
            let has_key = !names_missing_key(&command);
            git = git.with_ssh_command(command);
            has_key
        }
        None => {
            ["GIT_SSH", "SSH_AUTH_SOCK"].into_iter().filter_map(actions::variable).any(|it| Path::new(&it).exists())
        }
    };
    let Some(server_url) = server_url.filter(|_| !has_key) else { return git };
    let prefixes = ssh_prefixes(server_url, git.remote().as_deref());
    prefixes.into_iter().fold(git, |git, prefix| git.with_setting(format!("url.{server_url}/.insteadOf"), prefix))
}

fn with_own_paths(command: &str, mounts: &[Mount]) -> String {
    let mut mounts = Vec::from_iter(mounts);
    mounts.sort_by_key(|mount| Reverse(mount.host.as_os_str().len()));
    mounts.into_iter().fold(command.to_owned(), |command, Mount { inside, host }| {
        command.replace(&format!("{}/", host.display()), &format!("{}/", inside.display()))
    })
}

/// `actions/checkout` names ssh by its path on the runner.
fn with_own_program(command: &str) -> String {
    let Some(program) = shlex::Shlex::new(command).next() else { return command.to_owned() };
    let is_elsewhere = program.ends_with("/ssh") && !Path::new(&program).exists();
    if is_elsewhere { command.replacen(&program, "ssh", 1) } else { command.to_owned() }
}

/// Before version 2.329 the runner does not share its temporary folder, where `actions/checkout` keeps the key.
fn names_missing_key(command: &str) -> bool {
    let words = shlex::split(command).unwrap_or_default();
    let Some(key) = words.iter().skip_while(|word| *word != "-i").nth(1) else { return false };
    let key = key.replace("$RUNNER_TEMP", &actions::variable("RUNNER_TEMP").unwrap_or_default());
    !key.contains(['$', '~']) && !Path::new(&key).exists()
}

/// Lists how the SSH addresses of the server's repositories start. Some organisations have a user other than `git`.
fn ssh_prefixes(server_url: &str, origin: Option<&str>) -> Vec<String> {
    let Some(host) = server_url.split_once("://").and_then(|(_, rest)| rest.split(['/', ':']).next()) else {
        return Vec::new();
    };
    let of_origin = origin.and_then(|url| Some(url.split_once(&format!("@{host}:"))?.0));
    let users = ["git"].into_iter().chain(of_origin.filter(|user| *user != "git" && !user.contains('/')));
    users.flat_map(|user| [format!("{user}@{host}:"), format!("ssh://{user}@{host}/")]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_servers_own_addresses_are_redirected() {
        let usual = ["git@hub.example.test:", "ssh://git@hub.example.test/"];
        let prefixes = |origin| ssh_prefixes("https://hub.example.test:8443", Some(origin));
        for origin in ["git@hub.example.test:a/b.git", "me@other.test:a/b", "ssh://me@hub.example.test:2222/a/b"] {
            assert_eq!(prefixes(origin), usual, "{origin}");
        }
        assert_eq!(
            prefixes("org-7@hub.example.test:a/b")[2..],
            ["org-7@hub.example.test:", "ssh://org-7@hub.example.test/"]
        );
    }
}
