//! `collect`

use std::path::PathBuf;

use anyhow::Result;

use super::{Context, run};
use crate::{
    clients::{actions, console},
    job::collect::Collection,
    model::{error::Exit, plan::MatrixEntry, verdict::FailOn},
};

/// Wait for the Slurm jobs that `run --detach` left, and write their results
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  bench-action collect
  bench-action collect --job \"$ENTRY\"")]
pub struct Args {
    /// Only the jobs that this entry of the plan's matrix left
    #[arg(long, value_name = "JSON")]
    job: Option<String>,
    /// Take the jobs of every workflow run and branch of this repository
    #[arg(long)]
    all: bool,
    /// What gives exit code 1
    #[arg(long, value_enum, default_value_t, value_name = "LEVEL")]
    fail_on: FailOn,
    /// The results folder
    #[arg(long, value_name = "DIR", default_value = "bench-results")]
    output_dir: PathBuf,
}

impl Args {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        let entry = self.job.as_deref().map(MatrixEntry::parse).transpose()?;
        let collection = Collection {
            git: &context.git,
            actions: context.actions.as_ref(),
            token: context.token.as_ref(),
            project: &context.project()?,
            output: &self.output_dir,
            entry: entry.as_ref(),
            all: self.all,
        };
        let (finished, plan) = collection.finish().await?;
        // Without it, `report` would take the results of an earlier commit for stale ones.
        if let Some(plan) = plan.filter(|_| context.actions.is_some()) {
            actions::set_output("plan", &plan.pack()?)?;
        }
        if finished.results.is_empty() {
            console::info("No detached Slurm job is waiting to be collected.");
        } else {
            run::show(&finished, self.fail_on, &self.output_dir);
        }
        run::conclude(&finished, self.fail_on, &self.output_dir)
    }
}
