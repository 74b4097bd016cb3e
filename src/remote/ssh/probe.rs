//! Whether a machine can be used, found out without leaving anything on it.

use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};

use super::{Endpoint, agent_key::AgentKey};

const SCRIPT: &str = r#"echo; echo "<bench-action>$(uname -sm),$(command -v git),$(command -v sbatch)""#;

impl Endpoint<'_> {
    /// Says what kind of machine it is.
    pub async fn probe(self, needs_slurm: bool) -> Result<String> {
        let key = self.settings.key_env.as_deref().map(AgentKey::from_variable).transpose()?;
        let mut command =
            tokio::process::Command::from(self.command(&["sh", "-c", SCRIPT], key.as_ref().map(|key| &*key.socket)));
        let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await;
        let output = output.context("cannot start `ssh`; install OpenSSH's client")?;
        let [printed, said] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        let answer = printed.lines().find_map(|line| line.strip_prefix("<bench-action>")).unwrap_or_default();
        let [platform, git, sbatch] = Vec::from_iter(answer.split(','))[..] else {
            let advice = self.advice(&said).map(|advice| format!("; {advice}")).unwrap_or_default();
            bail!("{}{advice}", said.lines().last().unwrap_or("it ran no command").trim_end().trim_end_matches('.'));
        };
        ensure!(!git.is_empty(), "it has no git; install that there");
        ensure!(
            !needs_slurm || !sbatch.is_empty(),
            "it has no `sbatch`; put that on the `PATH` of a command without a terminal"
        );
        Ok(format!("it answers, and is {platform}"))
    }
}
