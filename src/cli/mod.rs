//! The command line, and the action's inputs that stand for it. One file a command.

mod action;
mod collect;
mod context;
mod convert;
mod history;
mod image;
mod init;
mod parse;
mod report;
mod runner;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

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
    Report(report::Args),
    Parse(parse::Args),
    History(history::Args),
    Collect(collect::Args),
    Convert(convert::Args),
    Image(image::Args),
    Runner(runner::Args),
    /// Print a completion script for a shell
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
            Self::Init(args) => args.execute(context).await,
            Self::Report(args) => args.execute(context).await,
            Self::Parse(args) => args.execute(context).await,
            Self::History(args) => args.execute(context).await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "bench-action", &mut script);
                console::reserve_stdout();
                console::print(String::from_utf8_lossy(&script));
                Ok(Exit::Fine)
            }
        }
    }
}

pub fn main() -> ExitCode {
    let exit = start().unwrap_or_else(|error| {
        console::error(format!("{error:#}"));
        Exit::of(&error)
    });
    action::finish();
    console::finish();
    ExitCode::from(exit as u8)
}

fn start() -> Result<Exit> {
    let cli = Cli::parse_from(action::arguments()?);
    http::install_tls();
    let context = Context::from_env()?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let exit = runtime.block_on(cli.command.execute(&context));
    runtime.shutdown_background();
    exit
}
