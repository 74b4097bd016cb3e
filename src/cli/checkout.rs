//! Says why there is no usable repository, before a command mistakes that for a missing checkout.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use clap::{ArgMatches, Id, parser::ValueSource};
use walkdir::WalkDir;

use super::Context;
use crate::{
    clients::{actions::Actions, console, workspace},
    config::project,
};

/// Our choice: deep enough for a checkout with `path: src/github.com/OWNER/NAME`.
const MAX_CHECKOUT_DEPTH: usize = 4;

/// Fails if the command needs a repository that git refuses, or that is in a folder below. Others get a warning.
pub fn check(matches: &ArgMatches, context: &Context) -> Result<()> {
    let Some((command, arguments)) = matches.subcommand() else { return Ok(()) };
    if matches!(command, "parse" | "diff" | "schema" | "completions") {
        return Ok(());
    }
    let Err(error) = diagnose(context) else { return Ok(()) };
    if needs_repository(command, arguments, context) {
        return Err(error);
    }
    console::warning(format!("{error:#}"));
    Ok(())
}

fn diagnose(context: &Context) -> Result<()> {
    match &context.repository {
        Ok(true) => context.git.check_version(),
        Ok(false) => match context.actions.as_ref().and_then(|_| checkout_below(&context.root)) {
            Some(folder) => Err(anyhow!(
                "this step is not in a git repository, but there is one in `{0}`; give the step `working-directory: {0}`",
                folder.display()
            )),
            None => Ok(()),
        },
        Err(refusal) => Err(anyhow!("git cannot be used in {}: {refusal:#}", context.root.display())),
    }
}

fn needs_repository(command: &str, arguments: &ArgMatches, context: &Context) -> bool {
    let is_given = |id: &&Id| arguments.value_source(id.as_str()) == Some(ValueSource::CommandLine);
    let any_given = |names: &[&str]| arguments.ids().filter(is_given).any(|id| names.contains(&id.as_str()));
    let has_benchmarks = || project::PATHS.iter().chain(&["benchmarks"]).any(|path| context.root.join(path).exists());
    match command {
        "init" | "history" | "bisect" => true,
        "plan" | "run" | "ci" if any_given(&["base", "head", "job"]) => true,
        // Benchmarks that were named can run without the event's base.
        "plan" | "run" | "ci" if any_given(&["paths", "from"]) => false,
        // Finding none would pass for a success.
        "plan" | "run" | "ci" if !has_benchmarks() => true,
        "plan" | "run" | "ci" => !any_given(&["all", "tag"]) && context.actions.as_ref().is_some_and(is_about_a_change),
        _ => false,
    }
}

fn is_about_a_change(actions: &Actions) -> bool {
    actions.event.pull_request.is_some()
        || matches!(actions.event.name.as_str(), "push" | "merge_group" | "workflow_dispatch" | "issue_comment")
}

/// Finds a repository below `root`. It is only ever suggested: a downloaded artifact can hold one too.
fn checkout_below(root: &Path) -> Option<PathBuf> {
    let walk = WalkDir::new(root).min_depth(1).max_depth(MAX_CHECKOUT_DEPTH).sort_by_file_name().into_iter();
    let mut folders = walk.filter_entry(|entry| entry.file_type().is_dir()).flatten();
    let found = folders.find(|folder| folder.path().join(".git").exists())?;
    Some(workspace::for_later_steps(found.path().strip_prefix(root).ok()?))
}
