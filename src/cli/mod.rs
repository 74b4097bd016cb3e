//! The command line, and the action's inputs that stand for it. One file a command.

mod action;
mod backfill;
mod bisect;
mod cancel;
mod check;
mod checkout;
mod ci;
mod collect;
mod context;
mod convert;
mod diagnostics;
mod diff;
mod doctor;
mod history;
mod image;
mod init;
mod internal;
mod old_commits;
mod parse;
mod plan;
mod report;
mod run;
mod runner;
mod schema;
mod selection;
mod signals;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

pub use self::context::{Context, read_plan, set_plan_outputs};
use crate::{
    clients::{console, http},
    model::error::Exit,
};

/// Benchmarks on real hardware, from a pull request's diff to a verdict
#[derive(Debug, Parser)]
#[command(name = "bench-action", version, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    Init(init::Args),
    Check(check::Args),
    Doctor(doctor::Args),
    Plan(plan::Args),
    Run(run::Args),
    Report(report::Args),
    Ci(ci::Args),
    Parse(parse::Args),
    Diff(diff::Args),
    Bisect(bisect::Args),
    History(history::Args),
    Collect(collect::Args),
    Cancel(cancel::Args),
    Convert(convert::Args),
    Image(image::Args),
    Runner(runner::Args),
    Schema(schema::Args),
    /// Print a completion script for a shell
    #[command(after_help = "Examples:
  source <(bench-action completions bash)
  bench-action completions fish > ~/.config/fish/completions/bench-action.fish")]
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Command {
    async fn execute(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Runner(args) => args.execute(context).await,
            Self::Image(args) => args.execute(context).await,
            Self::Convert(args) => args.execute(context).await,
            Self::Collect(args) => args.execute(context).await,
            Self::Doctor(args) => args.execute(context).await,
            Self::Check(args) => args.execute(context).await,
            Self::Plan(args) => args.execute(context).await,
            Self::Run(args) => args.execute(context).await,
            Self::Ci(args) => args.execute(context).await,
            Self::Cancel(args) => args.execute(context).await,
            Self::Schema(args) => args.execute(context).await,
            Self::Init(args) => args.execute(context).await,
            Self::Report(args) => args.execute(context).await,
            Self::Parse(args) => args.execute(context).await,
            Self::Diff(args) => args.execute(context).await,
            Self::Bisect(args) => args.execute(context).await,
            Self::History(args) => args.execute(context).await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "bench-action", &mut script);
                console::reserve_stdout();
                console::print(String::from_utf8_lossy(&script));
                Ok(Exit::Success)
            }
        }
    }
}

pub fn main() -> ExitCode {
    if let Some(code) = internal::execute() {
        let code = code.unwrap_or_else(|error| report_error(&error) as u8);
        console::finish();
        return code.into();
    }
    let exit = start().unwrap_or_else(|error| report_error(&error));
    action::finish();
    console::finish();
    ExitCode::from(exit as u8)
}

fn report_error(error: &anyhow::Error) -> Exit {
    match error.downcast_ref() {
        Some(mistakes) => diagnostics::show(mistakes),
        None => console::error(format!("{error:#}")),
    }
    Exit::of(error)
}

fn start() -> Result<Exit> {
    let matches = Cli::command().get_matches_from(action::begin()?);
    let cli = Cli::from_arg_matches(&matches)?;
    http::install_tls();
    let context = Context::from_env()?;
    checkout::check(&matches, &context)?;
    action::paths::check(&matches, &context)?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let exit = runtime.block_on(cli.command.execute(&context));
    // While signals are still listened for.
    let flushed = console::flush();
    runtime.shutdown_background();
    exit.and_then(|exit| flushed.map(|()| exit))
}
