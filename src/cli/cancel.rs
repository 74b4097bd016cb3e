//! `cancel`

use anyhow::Result;

use super::Context;
use crate::{
    job::cancel::cancel,
    model::{error::Exit, plan::MatrixEntry},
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
        cancel(&JobId::new(context.actions.as_ref(), entry.as_ref(), &context.root)).await?;
        Ok(Exit::Success)
    }
}
