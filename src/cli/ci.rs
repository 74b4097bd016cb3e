//! `ci`

use anyhow::Result;

use super::{
    Context, report,
    run::{self, Running},
    signals,
};
use crate::{clients::actions, model::error::Exit, publish::report_step, report::markdown};

/// Plan, run and report, all in this job
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  bench-action ci
  bench-action ci --all --record history")]
pub struct Args {
    #[command(flatten)]
    publishing: report::Publishing,
    #[command(flatten)]
    running: Running,
}

impl Args {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        let resolved = match self.running.plan(context).await {
            Ok(resolved) => resolved,
            // Nobody is watching a nightly's log, so people are told that nothing ran.
            Err(error)
                if context
                    .actions
                    .as_ref()
                    .is_some_and(|run| matches!(run.event.name.as_str(), "push" | "schedule")) =>
            {
                signals::exit_at_once();
                let exit = super::report_error(&error);
                report::publish_without_results(context, &self.publishing, &self.running.output_dir).await?;
                return Ok(exit);
            }
            Err(error) => return Err(error),
        };
        let finished = self.running.run(context, &resolved, None).await?;
        run::show(&finished, self.publishing.fail_on, &self.running.output_dir);
        signals::exit_at_once();
        let mut exit = report::publish(context, &self.publishing, &self.running.output_dir, &resolved.plan).await?;
        if !resolved.plan.idle && !resolved.plan.benchmarks.is_empty() {
            let reasons = markdown::folded_plan(&resolved.plan, actions::room_in_summary());
            exit = exit.and(report_step(actions::add_summary(&reasons)));
        }
        Ok(exit.and(if finished.service_failed { Exit::Service } else { Exit::Success }))
    }
}
