//! Slurm, through its command-line programs.

mod replies;

use std::{
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use nix::unistd::{Uid, User};
use tokio::{io::AsyncWriteExt, process::Command};

pub use self::replies::{Node, Partition, QueuedJob, State};
use crate::model::error::{OrServiceError, service_error};

/// Our choice. It is generous because the programs retry by themselves while a controller restarts.
const CALL_TIMEOUT: Duration = Duration::from_secs(120);

/// All that the programs see of our environment: `SBATCH_*`, `SQUEUE_*` and the like would change what they do.
const INHERITED_VARIABLES: [&str; 6] =
    ["PATH", "HOME", "LD_LIBRARY_PATH", "SLURM_CONF", "SLURM_CONF_SERVER", "KRB5CCNAME"];

/// What they say when the controller, not the request, is at fault.
const UNREACHABLE_MESSAGES: [&str; 5] =
    ["Unable to contact", "Socket timed out", "Zero Bytes", "temporarily unable", "authentication error"];

/// The cluster, as one user sees it.
#[derive(Debug, Clone, Default)]
pub struct Cluster {
    /// Someone other than us.
    user: Option<User>,
}

pub fn require(name: &str) -> Result<PathBuf> {
    which::which(name).ok().with_context(|| {
        format!("`{name}` is not on the PATH; run this on a machine that can submit to Slurm, with the host action")
    })
}

/// Returns whether this machine is set up for a cluster, as opposed to only having the programs.
pub fn is_configured() -> bool {
    let files = ["/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf"];
    which::which("squeue").is_ok()
        && (["SLURM_CONF", "SLURM_CONF_SERVER"].iter().any(|name| std::env::var_os(name).is_some())
            || files.iter().any(|file| Path::new(file).exists()))
}

/// Returns what Slurm's programs get of our environment.
pub fn client_variables() -> impl Iterator<Item = (&'static str, String)> {
    INHERITED_VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var(name).ok()?)))
}

/// Returns a script for `sh` that runs `command` with `variables`. `sudo` would drop them from an environment, and
/// Slurm 23.11 has no `--export-file`.
fn shell_script(variables: &[(OsString, OsString)], command: &[&OsStr]) -> Result<Vec<u8>> {
    let is_identifier = |name: &OsStr| name.as_encoded_bytes().iter().all(|c| c.is_ascii_alphanumeric() || *c == b'_');
    let assignment = |(name, value): &(OsString, OsString)| [&**name, value].join(OsStr::new("="));
    // A shell cannot export the name of one of bash's functions. No secret has such a name.
    let (plain, functions): (Vec<_>, Vec<_>) = variables.iter().partition(|(name, _)| is_identifier(name));
    let [plain, functions] = [plain, functions].map(|all| all.into_iter().map(assignment).collect::<Vec<_>>());
    let quoted = |words: &[OsString]| shlex::bytes::try_join(words.iter().map(|word| word.as_encoded_bytes()));
    let command: Vec<_> = functions.into_iter().chain(command.iter().map(OsString::from)).collect();
    Ok([&b"export "[..], &quoted(&plain)?, b"\nexec env ", &quoted(&command)?, b" </dev/null\n"].concat())
}

impl Cluster {
    pub fn as_user(name: Option<&str>) -> Result<Self> {
        let look_up = |name| User::from_name(name)?.with_context(|| format!("this machine has no user `{name}`"));
        Ok(Self { user: name.map(look_up).transpose()?.filter(|user| user.uid != Uid::effective()) })
    }

    pub fn other_user(&self) -> Option<&User> {
        self.user.as_ref()
    }

    /// Submits `script` with these variables, which go through a pipe so that no file or command line has a secret.
    pub async fn submit(&self, script: &Path, variables: &[(OsString, OsString)]) -> Result<u64> {
        let sbatch = require("sbatch")?;
        let command = [sbatch.as_os_str(), "--parsable".as_ref(), "--export=ALL".as_ref(), script.as_os_str()];
        let printed = self.call("sh", &["-s"], &shell_script(variables, &command)?).await?;
        replies::job_id(&printed).with_context(|| format!("sbatch gave no job id: {printed}")).or_service_error()
    }

    /// Returns the job's state, or `None` if neither the controller nor accounting knows the job.
    pub async fn state(&self, id: u64, name: &str) -> Result<Option<State>> {
        let id = id.to_string();
        match self.call("scontrol", &["--oneliner", "show", "job", &id], b"").await {
            Ok(printed) => {
                let (found, state) =
                    replies::scontrol_job(&printed).context("scontrol gave no state").or_service_error()?;
                // A controller that lost its state gives ids out again.
                if found == name {
                    return Ok(Some(state));
                }
            }
            Err(error) if error.to_string().contains("Invalid job id") => {}
            Err(error) => return Err(error),
        }
        for source in ["--allocations", "--completion"] {
            let arguments = [source, "--noheader", "--parsable2", "--format=JobName,State,ExitCode", "--jobs", &id];
            let printed = self.call("sacct", &arguments, b"").await.unwrap_or_default();
            if let Some(state) = replies::sacct_job(&printed, name) {
                return Ok(Some(state));
            }
        }
        Ok(None)
    }

    /// Returns the partition of that name, or the default one.
    pub async fn partition(&self, name: Option<&str>) -> Result<Partition> {
        let mut arguments = vec!["--noheader", "--Node", "--format", replies::NODE_FORMAT];
        arguments.extend(name.into_iter().flat_map(|name| ["--partition", name]));
        let listed = self.call("sinfo", &arguments, b"").await?;
        // Only this tells what a node keeps for its own daemons.
        let details = self.call("scontrol", &["--oneliner", "show", "nodes"], b"").await.unwrap_or_default();
        Ok(replies::partition(&listed, &details, name.is_none()))
    }

    /// Lists the jobs that have not ended.
    pub async fn queue(&self) -> Result<Vec<QueuedJob>> {
        let arguments = ["--noheader", "--all", "--format", replies::QUEUE_FORMAT];
        Ok(replies::queue(&self.call("squeue", &arguments, b"").await?))
    }

    pub async fn cancel(&self, id: u64, name: &str) -> Result<()> {
        self.call("scancel", &["--quiet", "--name", name, &id.to_string()], b"").await.map(drop)
    }

    fn command(&self, program: &str) -> Result<Command> {
        let program = require(program)?;
        let mut command = Command::new(&program);
        match &self.user {
            None => {}
            Some(user) if Uid::effective().is_root() => drop(command.uid(user.uid.into()).gid(user.gid.into())),
            Some(user) => {
                command =
                    Command::new(which::which("sudo").ok().context("submitting as another `user` needs root or sudo")?);
                command.args(["-n", "-u", &user.name, "--", "env"]);
                command.args(client_variables().map(|(name, value)| format!("{name}={value}"))).arg(program);
            }
        }
        // In a group of its own, so that Ctrl-C cannot come between a submission and its id.
        command.env_clear().envs(client_variables()).current_dir("/").process_group(0).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Ok(command)
    }

    async fn call(&self, program: &str, arguments: &[&str], input: &[u8]) -> Result<String> {
        let mut child =
            self.command(program)?.args(arguments).spawn().with_context(|| format!("cannot start {program}"))?;
        let exchange = async {
            if let Some(mut stdin) = child.stdin.take() {
                // If it ends without reading, it says why.
                let _ = stdin.write_all(input).await;
            }
            child.wait_with_output().await
        };
        let output =
            tokio::time::timeout(CALL_TIMEOUT, exchange).await.context("Slurm did not answer").or_service_error()??;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let printed = String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
        let error = anyhow!("{}", printed.trim().replace('\n', "; "));
        Err(if UNREACHABLE_MESSAGES.iter().any(|words| printed.contains(words)) { service_error(error) } else { error })
    }
}
