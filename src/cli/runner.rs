//! `runner start`, `runner stop` and `runner sweep`

use anyhow::Result;

use super::Context;
use crate::{
    config::{aws::Region, ec2::InstanceType},
    model::error::Exit,
};

/// Start and stop EC2 machines as runners
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  bench-action runner start --plan plan.json
  bench-action runner stop
  GITHUB_REPOSITORY=acme/demo bench-action runner sweep --dry-run")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Get a machine for each entry on an `ec2` runner, and output the entries that can run
    #[command(after_help = "Examples:
  bench-action runner start --plan plan.json
  bench-action runner start --plan plan.json --instance-type g5.12xlarge")]
    Start {
        /// The `plan` output, or a file from `plan --json`
        #[arg(long)]
        plan: String,
        /// Launch this EC2 type in place of the runner's `types`
        #[arg(long, value_name = "TYPE")]
        instance_type: Option<InstanceType>,
    },
    /// End the machines and runners of this workflow run, earlier attempts included
    #[command(after_help = "Examples:
  bench-action runner stop
  bench-action runner stop --region eu-west-1")]
    Stop {
        #[command(flatten)]
        search: Search,
    },
    /// End the machines that are past their deadline or whose run is over
    #[command(after_help = "Examples:
  bench-action runner sweep
  GITHUB_REPOSITORY=acme/demo bench-action runner sweep --region us-east-1 --dry-run")]
    Sweep {
        #[command(flatten)]
        search: Search,
        /// Say what would be done, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(Debug, clap::Args)]
struct Search {
    /// An AWS region to search besides those of the project's runners
    #[arg(long)]
    region: Vec<Region>,
}

impl Args {
    #[cfg(not(feature = "aws"))]
    pub async fn execute(self, _context: &Context) -> Result<Exit> {
        anyhow::bail!("this build has no EC2 support; use a release, or build it with the cargo feature `aws`")
    }

    #[cfg(feature = "aws")]
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        match self.command {
            Command::Start { plan, instance_type } => with_aws::start(context, &plan, instance_type).await,
            Command::Stop { search } => with_aws::stop(context, &search.region).await,
            Command::Sweep { search, dry_run } => with_aws::sweep(context, &search.region, dry_run).await,
        }
    }
}

#[cfg(feature = "aws")]
mod with_aws {
    use anyhow::{Context as _, Result, anyhow, ensure};
    use indexmap::IndexMap;
    use tokio::signal::unix::{SignalKind, signal};

    use super::{Context, Exit, InstanceType, Region};
    use crate::{
        cli::{read_plan, set_plan_outputs},
        clients::{
            actions::{self, Actions},
            console,
            github::GitHub,
        },
        config::{diagnostic::Mistakes, project::Project, runner, tree::Tree},
        ec2::{CleanupErrors, Fleet, RunnerDemand, SearchScope},
        model::{error::service_error, plan::Plan},
    };

    pub async fn start(context: &Context, plan: &str, instance_type: Option<InstanceType>) -> Result<Exit> {
        let run = workflow_run(context)?;
        let mut plan = read_plan(plan)?;
        if let Some(instance_type) = instance_type {
            plan.overrides.instance_type = Some(instance_type.to_string());
        }
        let wanted = wanted(&context.project()?, &plan)?;
        let fleet = Fleet::new(&run.repository, github(context, run)?)?;

        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let started = tokio::select! {
            exit = fleet.start(run.workflow, &wanted, &mut plan) => Some(exit),
            _ = interrupt.recv() => None,
            _ = terminate.recv() => None,
        };
        let announced = match started {
            Some(exit) => set_plan_outputs(context, &plan).map(|()| exit),
            None => Err(service_error(anyhow!("`runner start` was cancelled"))),
        };
        if announced.is_err() && !wanted.is_empty() {
            console::info("No job will hear of these machines, so they are ended now");
            let search_scope = SearchScope::of(wanted.iter().map(|wanted| &wanted.settings), &[]);
            fleet.stop(run.workflow.run, &search_scope, &mut CleanupErrors::default()).await;
        }
        announced
    }

    pub async fn stop(context: &Context, regions: &[Region]) -> Result<Exit> {
        let run = workflow_run(context)?;
        let (fleet, search_scope, mut outcome) = prepare_cleanup(context, run, regions)?;
        fleet.stop(run.workflow.run, &search_scope, &mut outcome).await;
        Ok(outcome.exit())
    }

    pub async fn sweep(context: &Context, regions: &[Region], dry_run: bool) -> Result<Exit> {
        let run = context.actions.clone().unwrap_or_else(|| Actions {
            repository: actions::variable("GITHUB_REPOSITORY").unwrap_or_default(),
            api_url: actions::variable("GITHUB_API_URL").unwrap_or_else(|| "https://api.github.com".into()),
            ..Actions::default()
        });
        ensure!(run.repository.contains('/'), "whose machines are to be swept? Set GITHUB_REPOSITORY to `owner/name`");
        let (fleet, search_scope, mut outcome) = prepare_cleanup(context, &run, regions)?;
        fleet.sweep(&search_scope, dry_run, &mut outcome).await;
        Ok(outcome.exit())
    }

    fn workflow_run(context: &Context) -> Result<&Actions> {
        let run = context.actions.as_ref().filter(|run| run.workflow.run != 0 && run.repository.contains('/'));
        run.context(
            "machines belong to a workflow run, so this works only in GitHub Actions; elsewhere use `runner sweep`",
        )
    }

    fn github(context: &Context, run: &Actions) -> Result<Option<GitHub>> {
        context.token.as_ref().map(|token| GitHub::new(run, token)).transpose()
    }

    /// Prepares a clean-up. A broken project file or token is reported, but does not stop it.
    fn prepare_cleanup(
        context: &Context,
        run: &Actions,
        regions: &[Region],
    ) -> Result<(Fleet, SearchScope, CleanupErrors)> {
        let (mut outcome, mut mistakes) = (CleanupErrors::default(), Mistakes::default());
        let project = Project::read(&Tree::checkout(&context.git), &mut mistakes);
        let is_whole = outcome.keep(mistakes.or(()).map_err(Into::into)).is_some();
        let settings: Vec<_> = project.runners.values().filter_map(|runner| runner.ec2.as_ref()).collect();
        if settings.is_empty() && regions.is_empty() {
            console::warning(
                "the project has no `ec2` runner, so only the environment's region is searched; is the repository checked out?",
            );
        }
        let mut search_scope = SearchScope::of(settings, regions);
        if !is_whole {
            search_scope.add_environments_region();
        }
        let github = outcome.keep(github(context, run)).flatten();
        Ok((Fleet::new(&run.repository, github)?, search_scope, outcome))
    }

    /// Returns the plan's entries that need a machine, by runner.
    fn wanted(project: &Project, plan: &Plan) -> Result<Vec<RunnerDemand>> {
        // Otherwise every entry would pass through, and wait for a runner that never comes.
        ensure!(
            plan.matrix.include.is_empty() || !project.runners.is_empty(),
            "the project has no `runners`; check the repository out before `runner start`"
        );
        let instance_type = plan.overrides.instance_type.as_deref().map(str::parse).transpose();
        let instance_type: Option<InstanceType> = instance_type.map_err(|mistake: String| anyhow!(mistake))?;
        let mut wanted = IndexMap::new();
        for entry in &plan.matrix.include {
            let (name, runner) = runner::resolve(&project.runners, &entry.runner).map_err(|hint| {
                anyhow!("the plan has the runner `{}`, which this checkout lacks; {hint}", entry.runner)
            })?;
            if let Some(settings) = runner.ec2 {
                let none_yet = || RunnerDemand { settings, entries: Vec::new(), instance_type: instance_type.clone() };
                wanted.entry(name).or_insert_with(none_yet).entries.push(entry.clone());
            }
        }
        Ok(wanted.into_values().collect())
    }
}
