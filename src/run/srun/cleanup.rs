//! Removes what a side leaves on the nodes, outside the job's folder.

use std::{
    process::{Command, Stdio},
    sync::atomic::AtomicBool,
};

use crate::{
    clients::{actions, console, slurm},
    config::slurm::Slurm,
    run::executor::{command_line, quote},
};

/// Our choice, in minutes: ample for deleting an unpacked image.
const TIME_LIMIT: &str = "--time=10";

/// Runs when it is dropped, so also if the side is cancelled while it opens.
pub struct Cleanup {
    /// What a warning calls the files.
    what: String,
    /// Removes them from one node. It may run twice there.
    script: String,
    nodes: Nodes,
    settings: Slurm,
    pub is_needed: AtomicBool,
}

/// Where a [`Cleanup`] must run.
#[derive(Clone, Copy, PartialEq)]
pub enum Nodes {
    This,
    All,
}

impl Cleanup {
    pub fn new(what: String, script: &str, nodes: Nodes, settings: &Slurm) -> Self {
        let complaint = quote(&format!("bench-action: cannot remove {what} from"));
        let script = format!("(\n{script}\n) || echo {complaint} \"$SLURMD_NODENAME\" >&2");
        Self { what, script, nodes, settings: settings.clone(), is_needed: true.into() }
    }

    fn on_this_node(&self) -> bool {
        succeeds(Command::new("bash").args(["-c", &self.script]))
    }

    /// Returns `srun`'s arguments for one task on each node.
    fn step(&self) -> Vec<String> {
        let flags = ["--overlap", "--mpi=none", "--chdir=/", "--ntasks-per-node=1", TIME_LIMIT].map(str::to_owned);
        let tasks = format!("--ntasks={}", of_job("NUM_NODES").unwrap_or_default());
        [&flags[..], &[tasks, "bash".to_owned(), "-c".to_owned(), self.script.clone()]].concat()
    }

    /// Slurm starts no step in a job that it is ending, so this leaves the step to a job of its own on the same nodes.
    fn submit(&self) -> bool {
        let Slurm { account, qos, .. } = &self.settings;
        let flags = [
            ("job-name", of_job("ID").map(|id| format!("bench-cleanup-{id}"))),
            ("dependency", of_job("ID").map(|id| format!("afterany:{id}"))),
            ("partition", of_job("PARTITION")),
            ("reservation", of_job("RESERVATION")),
            ("nodelist", of_job("NODELIST")),
            ("nodes", of_job("NUM_NODES")),
            ("account", account.as_ref().map(|name| name.0.clone())),
            ("qos", qos.as_ref().map(|name| name.0.clone())),
            ("wrap", Some(format!("srun {}", command_line(&self.step())))),
        ];
        // Neither this job's secrets nor its shape carry over.
        let mut sbatch = Command::new("sbatch");
        sbatch.env_clear().envs(slurm::client_variables()).args(["--export=ALL", "--ntasks-per-node=1", TIME_LIMIT]);
        sbatch.args(["--deadline=now+1days", "--chdir=/", "--output=/dev/null", "--no-requeue"]);
        succeeds(sbatch.args(flags.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?)))))
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        if !*self.is_needed.get_mut() {
            return;
        }
        if self.nodes == Nodes::This && self.on_this_node() || succeeds(Command::new("srun").args(self.step())) {
            return;
        }
        if self.submit() {
            console::info(format!("A job of its own will remove {}, once this one has ended", self.what));
        } else {
            console::warning(format!("{} may be left on {}", self.what, of_job("NODELIST").unwrap_or_default()));
            self.on_this_node();
        }
    }
}

/// Returns one of the `SLURM_JOB_…` variables.
fn of_job(name: &str) -> Option<String> {
    actions::variable(&format!("SLURM_JOB_{name}"))
}

fn succeeds(command: &mut Command) -> bool {
    let Ok(output) = command.stdin(Stdio::null()).output() else { return false };
    console::relay(&output.stderr);
    output.status.success()
}
