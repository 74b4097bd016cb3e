//! Being started as an action.

mod inputs;
mod ownership;
pub mod paths;
pub mod ssh;

use std::{env, ffi::OsString, path::Path};

use anyhow::{Context, Result};
use clap::CommandFactory;

use self::inputs::Inputs;
use super::Cli;
use crate::clients::{actions, console, docker, workspace};

/// The name under which the container action's post step starts the binary.
const POST_STEP: &str = "bench-action-post";

/// Returns the command line: the real one, or the one that the action's inputs stand for, in their `working-directory`.
///
/// A post step with nothing to cancel ends here, as `--help` ends in the parser.
pub fn begin() -> Result<Vec<OsString>> {
    let real: Vec<_> = env::args_os().collect();
    let is_post_step = is_post_step();
    // Inputs have no defaults under `uses: docker://`, nor in a post step under act.
    let is_step = real.len() == 1 && (env::var_os("INPUT_COMMAND").is_some() || workspace::is_container_step());
    if !is_step && !is_post_step {
        return Ok(real);
    }
    let cli = Cli::command();
    let mut inputs = Inputs::from_variables(env::vars_os())?;
    let entered = inputs.working_directory().map_or(Ok(()), enter);
    if !is_post_step {
        entered?;
    } else if let (Ok(()), Some(cancel)) = (entered, inputs.for_post_step(&cli)) {
        inputs = cancel;
    } else {
        finish();
        console::finish();
        std::process::exit(0);
    }
    Ok(inputs.command_line(&cli)?.into_iter().map(OsString::from).collect())
}

pub fn is_post_step() -> bool {
    env::args_os().next().is_some_and(|program| Path::new(&program).ends_with(POST_STEP))
}

fn enter(folder: &Path) -> Result<()> {
    workspace::ensure_shared(folder)?;
    env::set_current_dir(folder).with_context(|| {
        format!("cannot enter the `working-directory`, `{}`; it is the `path` of `actions/checkout`", folder.display())
    })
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
