//! `cancel`

use anyhow::Result;

use super::{Context, action};
use crate::{
    clients::console,
    job::{cancel::cancel, ssh},
    model::{error::Exit, plan::MatrixEntry, text},
    run::job_id::JobId,
};

/// End the processes, containers and Slurm jobs that this job started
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
        // Over SSH only a detached job outlives its step, and the post step must leave that.
        let project = context.project().ok().filter(|_| !action::is_post_step());
        let far = project.map_or(Ok(0), |project| ssh::cancel(&project, &context.git, actions, entry, &job));
        if let cancelled @ 1.. = here.and(far)? {
            console::info(format!("Cancelled {} over SSH.", text::count(cancelled, "Slurm job")));
        }
        Ok(Exit::Success)
    }
}
