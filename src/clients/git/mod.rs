//! The `git` program, which alone honours a runner's credentials and its shallow and partial clones.

pub mod checkout;
pub mod commits;
mod discovery;
pub mod index;
pub mod links;
pub mod objects;
pub mod staging;
mod unattended;

use std::{
    ffi::{OsStr, OsString},
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};

use anyhow::{Context, Result, bail};
use base64::{Engine, prelude::BASE64_STANDARD};
use secrecy::{ExposeSecret, SecretString};

use super::workspace;
use crate::model::parallel;

/// git, run in one folder.
#[derive(Debug, Clone)]
pub struct Git {
    folder: PathBuf,
    /// Passed in the environment, where no other user's `ps` shows a token.
    settings: Vec<(String, SecretString)>,
    variables: Vec<(&'static str, OsString)>,
}

impl Git {
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), settings: Vec::new(), variables: Vec::new() }
    }

    /// Returns git with the same settings, in another folder.
    pub fn at(&self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), ..self.clone() }
    }

    pub fn with_setting(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.push((key.into(), value.into().into()));
        self
    }

    /// Sends `token` to `server_url`, and to no other host.
    pub fn with_token(self, server_url: &str, token: &SecretString) -> Self {
        let key = format!("http.{server_url}/.extraheader");
        let login = BASE64_STANDARD.encode(format!("x-access-token:{}", token.expose_secret()));
        // The empty value drops a header that checkout left behind; GitHub refuses two.
        self.with_setting(&key, "").with_setting(key, format!("AUTHORIZATION: basic {login}"))
    }

    /// Replaces both `core.sshCommand` and `GIT_SSH_COMMAND`.
    pub fn with_ssh_command(self, command: String) -> Self {
        self.with_variable("GIT_SSH_COMMAND", command)
    }

    pub fn with_variable(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Builds the command `git ARGS`, with no prompt and untranslated messages.
    pub fn command(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = Command::new("git");
        command.args(args).current_dir(&self.folder).stdin(Stdio::null());
        command.envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_OPTIONAL_LOCKS", "0"), ("LC_ALL", "C")]);
        // Under a git hook these point at the user's own repository and index.
        for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
            command.env_remove(name);
        }
        // A transfer that stalls for a minute fails instead of hanging.
        command.envs([("GIT_HTTP_LOW_SPEED_LIMIT", "1"), ("GIT_HTTP_LOW_SPEED_TIME", "60")]);
        command.envs(self.variables.iter().cloned());
        command.env("GIT_CONFIG_PARAMETERS", self.parameters());
        command
    }

    /// Returns our settings after those that we inherited, as `git -c` passes them on. git reads `GIT_CONFIG_COUNT`
    /// only from 2.31.
    fn parameters(&self) -> OsString {
        let quote = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
        let mut all = std::env::var_os("GIT_CONFIG_PARAMETERS").unwrap_or_default();
        for (key, value) in &self.settings {
            let value = value.expose_secret();
            if !all.is_empty() {
                all.push(" ");
            }
            // The form that keeps the two apart is as new, so it is only for the keys that need it.
            all.push(match key.contains('=') {
                true => format!("{}={}", quote(key), quote(value)),
                false => quote(&format!("{key}={value}")),
            });
        }
        all
    }

    /// Runs `git ARGS` and returns its output, without the final newline.
    pub fn run(&self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(args)?).trim_end_matches('\n').to_owned())
    }

    pub fn bytes(&self, args: &[&str]) -> Result<Vec<u8>> {
        stdout_of(args, self.command(args).output())
    }

    /// Runs `git ARGS` with `input` on standard input, and returns its output.
    pub fn feed(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let started = self.command(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let output = started.and_then(|mut child| {
            let stdin = child.stdin.take();
            // If git stops reading, its exit status tells why.
            parallel::join(|| stdin.map(|mut stdin| stdin.write_all(input)), || child.wait_with_output()).1
        });
        stdout_of(args, output)
    }

    /// Runs a command that has `-z`, and returns the names that it prints.
    pub fn names(&self, args: &[&str]) -> Result<Vec<String>> {
        let output = self.bytes(args)?;
        Ok(output
            .split(|byte| *byte == 0)
            .filter(|name| !name.is_empty())
            .map(|name| String::from_utf8_lossy(name).into_owned())
            .collect())
    }

    /// Returns the root of the working tree, or `None` outside one.
    pub fn top_level(&self) -> Option<PathBuf> {
        self.discover().ok().flatten()
    }

    /// Returns where git keeps the file or folder `name` of this working tree.
    pub fn git_path(&self, name: &str) -> Result<PathBuf> {
        Ok(self.folder.join(self.run(&["rev-parse", "--git-path", name])?))
    }

    /// Returns the `.git` that linked worktrees share.
    fn common_folder(&self) -> Result<PathBuf> {
        Ok(self.folder.join(self.run(&["rev-parse", "--git-common-dir"])?))
    }

    /// Returns the id of the commit that `revision` names, if it is here.
    pub fn commit(&self, revision: &str) -> Option<String> {
        self.run(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")]).ok()
    }

    pub fn branch(&self) -> Option<String> {
        self.run(&["symbolic-ref", "--quiet", "--short", "HEAD"]).ok()
    }

    /// Guesses the default branch: that of `origin`, or else one with a usual name, or else the current one.
    pub fn default_branch(&self) -> Option<String> {
        let of_origin = self.run(&["symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"]).ok();
        let exists = |name: &&str| self.commit(&format!("refs/heads/{name}")).is_some();
        let named = of_origin.as_deref().and_then(|name| name.strip_prefix("refs/remotes/origin/"));
        named.or_else(|| ["main", "master"].into_iter().find(exists)).map(str::to_owned).or_else(|| self.branch())
    }

    /// Returns the URL of `origin`.
    pub fn remote(&self) -> Option<String> {
        self.run(&["remote", "get-url", "origin"]).ok()
    }

    pub fn is_shallow(&self) -> bool {
        self.run(&["rev-parse", "--is-shallow-repository"]).is_ok_and(|answer| answer == "true")
    }
}

pub(crate) fn stdout_of(args: &[&str], output: std::io::Result<Output>) -> Result<Vec<u8>> {
    let output = output.context("cannot start `git`; install it, or put it on the PATH")?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        bail!("`git {}` failed: {}{}", args.first().unwrap_or(&""), said.trim(), advice(&said));
    }
    Ok(output.stdout)
}

fn advice(said: &str) -> &'static str {
    let is_ssh_login =
        ["Host key verification failed", "Permission denied (publickey"].iter().any(|it| said.contains(it));
    if is_ssh_login && workspace::is_container_step() {
        "\nThe container action cannot see the runner's `~/.ssh` or its agent. Give `actions/checkout` an `ssh-key` \
         and let it persist, or use the host action (`bench-action/host`)"
    } else {
        ""
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn git_reads_each_setting_as_it_was_given() {
        let settings =
            [("a.b", "it's \"x\" = \\ $y\n!"), ("a.empty", ""), ("url.https://example.test/?q='1'.insteadof", " a=b ")];
        let git = settings.iter().fold(Git::new("/"), |git, (key, value)| git.with_setting(*key, *value));
        for (key, value) in settings {
            assert_eq!(git.run(&["config", key]).unwrap(), value);
        }
    }
}
