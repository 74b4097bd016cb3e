//! How `ssh` is called, and what its refusals mean. No I/O.

use std::{path::Path, process::Command};

use crate::{config::ssh::Ssh, run::executor::quote};

/// Options on the command line win over any configuration.
const OPTIONS: [&str; 9] = [
    "StrictHostKeyChecking=yes",
    "NoHostAuthenticationForLocalhost=no",
    "BatchMode=yes",
    "ConnectTimeout=10",
    // For the time before our own heartbeat starts.
    "ServerAliveInterval=5",
    "ServerAliveCountMax=5",
    // A benchmark must not get the user's keys.
    "ForwardAgent=no",
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
];

#[derive(Clone, Copy)]
pub struct Endpoint<'a> {
    pub settings: &'a Ssh,
    /// The checkout that has the files which the settings name.
    pub root: &'a Path,
}

impl Endpoint<'_> {
    /// Returns the command that runs `words` there. The far side's login shell reads them again.
    pub(super) fn command(&self, words: &[&str], agent_socket: Option<&str>) -> Command {
        let mut command = Command::new("ssh");
        command.current_dir(self.root).arg("-T").args(OPTIONS.map(|option| format!("-o{option}")));
        if let Some((socket, variable)) = agent_socket.zip(self.settings.key_env.as_deref()) {
            command.arg("-oIdentityAgent=SSH_AUTH_SOCK").env("SSH_AUTH_SOCK", socket).env_remove(variable);
        }
        command.args(self.destination()).arg(Vec::from_iter(words.iter().map(|word| quote(word))).join(" "));
        command
    }

    fn destination(&self) -> Vec<String> {
        let Ssh { host, port, known_hosts, config, .. } = self.settings;
        // ssh expands these, and splits the option at spaces.
        let literal = |path: &str| path.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%");
        let options = [
            config.as_ref().map(|path| format!("-F./{path}")),
            known_hosts.as_ref().map(|path| format!("-oUserKnownHostsFile=\"./{}\"", literal(path))),
            port.map(|port| format!("-p{port}")),
        ];
        options.into_iter().flatten().chain(["--".to_owned(), host.to_string()]).collect()
    }

    /// Returns the way out of what ssh `said`, if we know one.
    pub(super) fn advice(&self, said: &str) -> Option<String> {
        if said.contains("IDENTIFICATION HAS CHANGED") {
            Some("Its key is not the recorded one. Ask its owner why before you record the new one".to_owned())
        } else if said.contains("Host key verification failed") {
            let destination = Vec::from_iter(self.destination().iter().map(|word| quote(word))).join(" ");
            let then =
                self.settings.known_hosts.as_ref().map(|path| format!(", and commit {path}")).unwrap_or_default();
            Some(format!(
                "To see its key and record it, run `ssh -oStrictHostKeyChecking=ask {destination} true` in the repository's root{then}"
            ))
        } else {
            let keys =
                "No password is asked for. Give it a key through `ssh.key-env`, your agent or your configuration";
            said.contains("Permission denied").then(|| keys.to_owned())
        }
    }
}
