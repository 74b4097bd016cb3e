//! Being started as an action.

use std::ffi::OsString;

use anyhow::Result;

/// The command line: the real one, or the one that the action's inputs stand for.
pub fn arguments() -> Result<Vec<OsString>> {
    Ok(std::env::args_os().collect())
}

/// Runs last, however the command ended.
pub fn finish() {}
