//! Being started as an action.

mod inputs;
mod ownership;

use std::{env, ffi::OsString, path::Path};

use anyhow::Result;
use clap::CommandFactory;

use self::inputs::Inputs;
use super::Cli;
use crate::clients::{actions, console, docker};

/// The name under which the container action's post step starts the binary.
const POST_STEP: &str = "bench-action-post";

/// Returns the command line: the real one, or the one that the action's inputs stand for.
///
/// A post step with nothing to cancel ends here, as `--help` ends in the parser.
pub fn arguments() -> Result<Vec<OsString>> {
    let real: Vec<_> = env::args_os().collect();
    let ([program], Some(_)) = (real.as_slice(), env::var_os("INPUT_COMMAND")) else {
        return Ok(real);
    };
    let cli = Cli::command();
    let mut inputs = Inputs::from_variables(env::vars_os())?;
    if Path::new(program).ends_with(POST_STEP) {
        let Some(cancel) = inputs.for_post_step(&cli) else {
            finish();
            console::finish();
            std::process::exit(0);
        };
        inputs = cancel;
    }
    Ok(inputs.command_line(&cli)?.into_iter().map(OsString::from).collect())
}

/// Runs last, however the command ended. After a kill, the post step gets here instead.
pub fn finish() {
    if !docker::in_action_container() {
        return;
    }
    let Some(workspace) = actions::variable("GITHUB_WORKSPACE") else { return };
    // The runner mounts these too, and has to empty them after the job.
    let others = ["HOME", "RUNNER_TEMP"].into_iter().filter_map(actions::variable);
    if let Err(error) = ownership::hand_back(Path::new(&workspace), others) {
        console::warning(format!("{error:#}; the next checkout on this runner may fail to clean the workspace"));
    }
}
