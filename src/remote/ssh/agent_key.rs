//! The key of `key-env`, in an `ssh-agent` of its own, so that it is never on disk.

use std::{
    io::{BufRead, BufReader, Write},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::clients::{actions, console};

pub struct AgentKey {
    pub socket: String,
    agent: Pid,
    /// It reads from us until we end, however we end, and the agent follows it.
    keeper: Child,
}

impl AgentKey {
    pub fn from_variable(name: &str) -> Result<Self> {
        let key = actions::variable(name)
            .with_context(|| format!("`{name}` is not set; it must hold the private key for SSH"))?;
        console::mask_locally(&key);
        let mut command = Command::new("ssh-agent");
        command
            .args(["sh", "-c", r#"echo "$SSH_AGENT_PID $SSH_AUTH_SOCK"; exec cat"#])
            .env_remove(name)
            .process_group(0);
        let keeper = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let (mut keeper, mut line) =
            (keeper.context("cannot start `ssh-agent`; install OpenSSH's client")?, String::new());
        keeper.stdout.take().map(|said| BufReader::new(said).read_line(&mut line)).transpose()?;
        let (agent, socket) = line.trim_end().split_once(' ').context("`ssh-agent` did not start")?;
        let own = Self { socket: socket.to_owned(), agent: Pid::from_raw(agent.parse()?), keeper };

        let mut command = Command::new("ssh-add");
        command.args(["-q", "-"]).env_remove(name).env("SSH_AUTH_SOCK", &own.socket);
        command.envs([("SSH_ASKPASS", "false"), ("SSH_ASKPASS_REQUIRE", "force")]);
        let mut adding =
            command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().context("cannot start `ssh-add`")?;
        // A key that was pasted may have lost its last line break, or gained carriage returns.
        let _ = adding.stdin.take().map(|mut input| writeln!(input, "{}", key.trim().replace('\r', "")));
        let added = adding.wait_with_output()?;
        let said = String::from_utf8_lossy(&added.stderr);
        ensure!(
            added.status.success(),
            "`{name}` must hold a whole private key that has no passphrase. {}",
            said.trim()
        );
        Ok(own)
    }
}

impl Drop for AgentKey {
    fn drop(&mut self) {
        let _ = kill(self.agent, Signal::SIGTERM);
        let _ = self.keeper.wait();
    }
}
