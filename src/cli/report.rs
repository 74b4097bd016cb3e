//! `report`

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Context, read_plan};
use crate::{
    clients::{actions, console, files, github::GitHub},
    model::{error::Exit, plan::Plan, text, verdict::FailOn},
    publish::{
        comment::{self, Comment},
        occasion::Occasion,
    },
    report::{
        Report,
        folder::{self, Trust},
        markdown::{self, Place},
        merge,
    },
};

/// Merge results into one report, and publish it
#[derive(Debug, clap::Args)]
#[group(id = "report")]
pub struct Args {
    /// The folder that holds the results, at any depth
    #[arg(id = "paths", value_name = "DIR", default_value = "bench-results")]
    folder: PathBuf,
    /// The plan: the `plan` output, or a file from `plan --json`
    #[arg(long)]
    plan: Option<String>,
    #[command(flatten)]
    publishing: Publishing,
}

#[derive(Debug, clap::Args)]
pub struct Publishing {
    /// What gives exit code 1
    #[arg(long, value_enum, default_value_t, value_name = "LEVEL")]
    pub fail_on: FailOn,
    /// A minijinja template that replaces the layout of the summary and the comment
    #[arg(long, value_name = "FILE")]
    pub template: Option<PathBuf>,
    /// The report's heading; reports with different titles keep separate comments
    #[arg(long, value_name = "TEXT")]
    pub title: Option<String>,
}

impl Args {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        let plan = self.plan.as_deref().map(read_plan).transpose()?;
        publish(context, &self.publishing, &self.folder, plan.as_ref()).await
    }
}

/// Reports on the results in `folder`: summary, outputs and comment.
pub async fn publish(context: &Context, flags: &Publishing, folder: &Path, plan: Option<&Plan>) -> Result<Exit> {
    if plan.is_some_and(|plan| plan.idle) {
        return Ok(Exit::Fine);
    }
    let occasion = Occasion::of(context.actions.as_ref(), &context.git, plan, flags.title.clone());
    let merged = merge::merge(folder::read(folder, Trust::Own)?, plan, &occasion.commits);
    let report = Report { results: &merged.results, plan, stale: merged.stale, origin: occasion.origin.clone() };
    let template = flags.template.as_ref().map(|path| files::read_limited(path, 1 << 20)).transpose()?;
    let render = |place| match &template {
        Some(template) => markdown::custom(&report, place, &text::decode(template)),
        None => Ok(markdown::report(&report, place)),
    };
    let summary = render(Place::Summary)?;
    actions::add_summary(&summary)?;
    actions::set_output("status", &report.status().to_string())?;
    actions::set_output("verdict", &report.verdict().map(|verdict| verdict.to_string()).unwrap_or_default())?;
    actions::set_output("results", &folder.to_string_lossy())?;
    if context.actions.is_none() {
        console::print(summary);
    }
    if let (Some(actions), Some(token), Some(pull_request)) = (&context.actions, &context.token, occasion.pull_request)
    {
        let comment = Comment { pull_request, body: &render(Place::Comment)?, may_be_new: !report.results.is_empty() };
        comment::publish(&GitHub::new(actions, token)?, &occasion, &comment).await?;
    }
    Ok(if report.fails(flags.fail_on) { Exit::Check } else { Exit::Fine })
}
