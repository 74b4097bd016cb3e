//! `report`

mod accepting;
mod reporter;

use std::{
    collections::HashSet,
    ffi::OsStr,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use clap::{
    ValueEnum,
    builder::{EnumValueParser, PossibleValue, TypedValueParser},
};

use self::reporter::Reporter;
use super::{Context, read_plan, signals};
use crate::{
    clients::{actions, workspace},
    model::{
        acceptance::Acceptance,
        error::Exit,
        plan::Plan,
        result::BenchResult,
        verdict::{FailOn, Status},
    },
    publish::{
        comment::CommentPolicy, job_timeouts::ReportedFrom, notify::NotifyChannel, report_target, stores::StoreKind,
    },
    report::{self, coverage, folder::FoundResult},
};

/// Merge results into one report: write the summary, comment, record and notify
#[derive(Debug, clap::Args)]
#[group(id = "report")]
#[command(after_help = "\
Examples:
  bench-action report                            print the report on bench-results
  bench-action report --plan plan.json out       also name what was skipped or never came back
  bench-action report --record history           add the results to the history branch
  bench-action report --notify email --dry-run   show the e-mail, and send nothing")]
pub struct Args {
    /// The folder that holds the results, at any depth
    #[arg(id = "paths", value_name = "DIR", default_value = "bench-results")]
    folder: PathBuf,
    /// The plan: the `plan` output, or a file from `plan --json`
    #[arg(long)]
    plan: Option<String>,
    /// Show what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Accept the regressions of `BENCHMARK[:METRIC] [+N%]`
    #[arg(long, value_name = "WHAT")]
    accept: Vec<Acceptance>,
    #[command(flatten)]
    publishing: Publishing,
}

#[derive(Debug, clap::Args)]
pub struct Publishing {
    /// What gives exit code 1
    #[arg(long, value_enum, default_value_t, value_name = "LEVEL")]
    pub fail_on: FailOn,
    /// The stores to record to. By default a push or a scheduled run with no override goes to all that are set up
    #[arg(long, value_delimiter = ',', value_parser = Trimmed::<StoreKind>::new(), value_name = "LIST")]
    pub record: Vec<StoreKind>,
    /// The channels to tell, whatever the event. By default, those that are set up for this event
    #[arg(long, value_delimiter = ',', value_parser = Trimmed::<NotifyChannel>::new(), value_name = "LIST")]
    pub notify: Vec<NotifyChannel>,
    /// When to comment on the pull request
    #[arg(long, value_enum, default_value_t, value_name = "WHEN")]
    pub comment: CommentPolicy,
    /// A minijinja template that replaces the layout of the summary and the comment
    #[arg(long, value_name = "FILE")]
    pub template: Option<PathBuf>,
    /// Also create a check run, named as the report is, that a branch rule can require
    #[arg(long)]
    pub check_run: bool,
    /// Also write JUnit XML, with a case for each benchmark and each metric that gates
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// The report's heading. Reports with different titles keep separate comments
    #[arg(long, value_name = "TEXT")]
    pub title: Option<String>,
}

/// An item of a list, which people write with a space after the comma.
#[derive(Clone)]
struct Trimmed<T: ValueEnum + Send + Sync + 'static>(EnumValueParser<T>);

impl<T: ValueEnum + Send + Sync + 'static> Trimmed<T> {
    fn new() -> Self {
        Self(EnumValueParser::new())
    }
}

impl<T: ValueEnum + Send + Sync + 'static> TypedValueParser for Trimmed<T> {
    type Value = T;

    fn parse_ref(&self, command: &clap::Command, flag: Option<&clap::Arg>, item: &OsStr) -> Result<T, clap::Error> {
        self.0.parse_ref(command, flag, item.to_string_lossy().trim().as_ref())
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        self.0.possible_values()
    }
}

impl Args {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        signals::exit_at_once();
        let Self { folder, plan, dry_run, accept, publishing } = &self;
        let (dry_run, from) = (*dry_run, ReportedFrom::LaterStep);
        let reporter = Reporter { context, flags: publishing, accept, folder, dry_run, prints: !dry_run, from };
        if let Some(actions) = &context.actions
            && let Some(run) = report_target::run_to_relay(actions)
        {
            return reporter.relay(actions, run, plan.as_deref()).await;
        }
        let plan = plan.as_deref().map(read_plan).transpose()?;
        // In a workflow, a folder that was never downloaded means that nothing reported.
        ensure!(
            folder.exists() || plan.is_some() || context.actions.is_some(),
            "there is no folder `{}`; run the benchmarks first, or name the folder that holds their results",
            folder.display()
        );
        reporter.own(plan.as_ref(), |_| true).await
    }
}

/// Sets the outputs of every command that ends in results. There is no status while all of them are still to come.
pub fn set_outputs(status: Option<Status>, results: &[BenchResult], folder: &Path) -> Result<()> {
    let accepted = results.iter().filter(|result| result.metrics.iter().any(|metric| metric.accepted));
    actions::set_output("status", &status.map(|status| status.to_string()).unwrap_or_default())?;
    actions::set_output("verdict", &report::verdict(results).map(|verdict| verdict.to_string()).unwrap_or_default())?;
    actions::set_output("accepted", &accepted.count().to_string())?;
    actions::set_output("not-compared", &coverage::not_compared(results).count().to_string())?;
    actions::set_output("not-compared-reasons", &Vec::from_iter(coverage::reasons(results)).join(","))?;
    actions::set_output("results", &workspace::for_later_steps(folder).to_string_lossy())
}

/// Reports on what `ci` has just run. Whatever else lies in `folder` is left from an earlier run.
pub async fn publish(context: &Context, flags: &Publishing, folder: &Path, plan: &Plan) -> Result<Exit> {
    let planned: HashSet<_> = plan.benchmarks.iter().map(|planned| &planned.id).collect();
    let is_planned = |found: &FoundResult| planned.contains(&found.result.id);
    of_ci(context, flags, folder).own(Some(plan), is_planned).await
}

/// Reports that `ci` got no further than planning.
pub async fn publish_without_results(context: &Context, flags: &Publishing, folder: &Path) -> Result<Exit> {
    of_ci(context, flags, folder).own(None, |_| false).await
}

fn of_ci<'a>(context: &'a Context, flags: &'a Publishing, folder: &'a Path) -> Reporter<'a> {
    Reporter { context, flags, accept: &[], folder, dry_run: false, prints: false, from: ReportedFrom::SameStep }
}
