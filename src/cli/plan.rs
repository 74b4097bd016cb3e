//! `plan`

use std::path::Path;

use anyhow::Result;

use super::{
    Context,
    selection::{RunsIn, Selection},
    set_plan_outputs, signals,
};
use crate::{
    clients::{actions, console},
    job,
    model::{error::Exit, plan::Plan, text, vars},
    report::markdown,
};

/// Our choice: more would bury the ones that run.
const MAX_UNAFFECTED_SHOWN: usize = 20;

/// Select benchmarks and emit the job matrix
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  bench-action plan --base main
  bench-action plan --tag nightly --json > plan.json")]
pub struct Args {
    /// Print the plan as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
}

impl Args {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        signals::exit_at_once();
        if self.json {
            console::reserve_stdout();
        }
        let resolved = self.selection.plan(context, RunsIn::Matrix).await?;
        let plan =
            Plan { cost: job::estimate::cost(&context.request(&resolved, None, Path::new(""))), ..resolved.plan };
        if context.actions.is_some() {
            set_plan_outputs(context, &plan)?;
            actions::add_summary(&markdown::plan_summary(&plan))?;
        }
        super::run::warn_of(&plan.notices);
        console::print(if self.json { serde_json::to_string_pretty(&plan)? } else { describe(&plan) });
        Ok(Exit::Success)
    }
}

/// Formats the plan for a terminal or a log.
pub fn describe(plan: &Plan) -> String {
    let heading = match plan.benchmarks.len() {
        0 if plan.skipped.iter().any(|skipped| skipped.unaffected) => {
            "No benchmarks to run; `--all` selects them whatever changed.".to_owned()
        }
        0 => "No benchmarks to run.".to_owned(),
        count => format!("{} in {}:", text::count(count, "benchmark"), text::count(plan.matrix.include.len(), "job")),
    };
    let chosen = plan.benchmarks.iter().map(|planned| {
        format!("  run   {} on {}: {}", vars::titled(&planned.name, &planned.vars), planned.runner, planned.reason)
    });
    let unaffected = plan.skipped.iter().filter(|skipped| skipped.unaffected).count();
    let is_long = unaffected > MAX_UNAFFECTED_SHOWN;
    let skipped = plan
        .skipped
        .iter()
        .filter(|skipped| !(is_long && skipped.unaffected))
        .map(|skipped| format!("  skip  {}: {}", skipped.id, skipped.reason));
    let rest = is_long.then(|| format!("  skip  {unaffected} that the selection does not concern"));
    [heading]
        .into_iter()
        .chain(chosen)
        .chain(skipped)
        .chain(rest)
        .chain(plan.cost.as_ref().map(markdown::likely_cost))
        .chain(plan.notes.iter().cloned())
        .collect::<Vec<_>>()
        .join("\n")
}
