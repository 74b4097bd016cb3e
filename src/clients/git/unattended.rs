//! Asks a server something that nobody waits for: with no prompt of any kind, and not for long.

use std::{os::unix::process::CommandExt, process::Stdio, sync::mpsc, thread, time::Duration};

use anyhow::{Context, Result, bail};
use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};

use super::{Git, stdout_of};

/// With these, git, ssh and Git Credential Manager fail where they would ask.
const NO_PROMPTS: [(&str, &str); 4] =
    [("GIT_ASKPASS", ""), ("SSH_ASKPASS", "false"), ("SSH_ASKPASS_REQUIRE", "force"), ("GCM_INTERACTIVE", "never")];

impl Git {
    /// Runs `git ARGS` and returns its output. After `timeout`, kills it along with its ssh and its helpers.
    pub fn run_unattended(&self, args: &[&str], timeout: Duration) -> Result<Vec<u8>> {
        let mut command = self.command(args);
        command.envs(NO_PROMPTS).process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = command.spawn().context("cannot start `git`")?;
        let group = Pid::from_raw(child.id().try_into()?);
        let (sender, ended) = mpsc::channel();
        thread::spawn(move || sender.send(child.wait_with_output()));
        let Ok(output) = ended.recv_timeout(timeout) else {
            killpg(group, Signal::SIGKILL).ok();
            bail!("there was no answer within {} seconds", timeout.as_secs());
        };
        stdout_of(args, output)
    }
}
