//! `cancel`

use anyhow::Result;

use super::Context;
use crate::{
    clients::console,
    job::{cancel::cancel, ssh},
    model::{error::Exit, plan::MatrixEntry, text},
    run::job_id::JobId,
};

/// End what this run, attempt and matrix entry started, and nothing of any other's
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  bench-action cancel
  bench-action cancel --job \"$ENTRY\"")]
pub struct Args {
    /// The entry of the plan's matrix that was run
    #[arg(long, value_name = "JSON")]
    job: Option<String>,
}

impl Args {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        let entry = self.job.as_deref().map(MatrixEntry::parse).transpose()?;
        let (actions, entry) = (context.actions.as_ref(), entry.as_ref());
        let job = JobId::new(actions, entry, &context.root);
        let here = cancel(&job).await;
        // A project file that cannot be read has submitted nothing.
        let far = context.project().map_or(Ok(0), |project| ssh::cancel(&project, &context.git, actions, entry, &job));
        // A job that never used the login node must not fail in its post step for it.
        let far = match far {
            Err(error) if actions.is_some() && entry.is_none() => {
                console::warning(format!("{error:#}"));
                Ok(0)
            }
            far => far,
        };
        if let cancelled @ 1.. = here.and(far)? {
            console::info(format!("Cancelled {} over SSH.", text::count(cancelled, "Slurm job")));
        }
        Ok(Exit::Success)
    }
}
