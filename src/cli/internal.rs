//! What this program does for itself beside a script, inside another container, or on another machine. Not part of the interface.

use std::{ffi::OsString, path::PathBuf};

use anyhow::Result;

use crate::{
    clients::console,
    job::{ssh, worker},
    run::{duet, host::supervisor, instructions::hardware, lock, service::probe::probe, stopwatch},
};

#[derive(Debug, clap::Parser)]
enum Task {
    Time { record: PathBuf, command: Vec<OsString> },
    Count { record: PathBuf, command: Vec<OsString> },
    Pin { core: usize, command: Vec<OsString> },
    Probe { target: String },
    Supervise,
    Lock { name: String, holder: String },
    SlurmJob { folder: PathBuf },
    SshAgent { cache: PathBuf },
    SshJob { folder: PathBuf },
}

/// The exit code, if the command line is `internal TASK`.
pub fn execute() -> Option<Result<u8>> {
    let mut arguments = std::env::args_os().skip(1).peekable();
    arguments.peek().filter(|first| *first == "internal")?;
    Some(match clap::Parser::parse_from(arguments) {
        Task::Time { record, command } => stopwatch::time(&record, &command).map(|code| code as u8),
        Task::Count { record, command } => hardware::record(&record, &command).map(|code| code as u8),
        Task::Pin { core, command } => duet::run_pinned(core, &command),
        Task::Probe { target } => answers(&target),
        Task::Supervise => supervisor::main(),
        Task::Lock { name, holder } => block_on(lock::hold(&name, &holder)).flatten(),
        Task::SlurmJob { folder } => worker::main(&folder),
        Task::SshAgent { cache } => ssh::agent::main(&cache),
        Task::SshJob { folder } => ssh::worker::main(&folder),
    })
}

fn answers(target: &str) -> Result<u8> {
    Ok(block_on(probe(target))?.inspect_err(|said| console::info(said)).is_err().into())
}

fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work))
}
