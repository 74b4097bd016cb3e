//! Sends a report to where people will see it, and to where it is kept.

#[cfg(feature = "aws")]
pub mod aws;
mod bucket;
pub mod check_run;
pub mod comment;
pub mod culprit;
mod files;
pub mod job_timeouts;
mod marker;
pub mod notify;
pub mod report_target;
pub mod stores;
mod suite;

use std::{
    collections::HashMap,
    fmt::Display,
    path::{Path, PathBuf},
};

use anyhow::Result;
use secrecy::SecretString;

use self::report_target::ReportTarget;
use crate::{
    clients::{actions::Actions, console, git::Git, github::GitHub},
    model::error::Exit,
    report::Report,
};

/// A report, with all that publishing it needs.
pub struct Publication<'a> {
    pub report: &'a Report<'a>,
    pub target: &'a ReportTarget,
    /// The results folder.
    pub folder: &'a Path,
    /// By id, the folder of each result that counts.
    pub folders: &'a HashMap<String, PathBuf>,
    /// git in the repository's root.
    pub git: &'a Git,
    pub actions: Option<&'a Actions>,
    pub token: Option<&'a SecretString>,
    /// Only say what would be sent where.
    pub dry_run: bool,
}

impl Publication<'_> {
    /// Returns a client, or `None` outside Actions or without a token.
    fn github(&self) -> Result<Option<GitHub>> {
        self.actions.zip(self.token).map(|(actions, token)| GitHub::new(actions, token)).transpose()
    }
}

/// Prints a step's error and returns its exit code, so that the other steps can go on.
pub fn report_step(step: Result<()>) -> Exit {
    let Err(error) = step else { return Exit::Success };
    console::error(format!("{error:#}"));
    Exit::of(&error)
}

/// Prints what a dry run would have done.
fn preview(action: impl Display, contents: &str) {
    let quoted: String = contents.lines().map(|line| format!("\n  | {line}").trim_end().to_owned()).collect();
    console::print(format!("Would {action}{}{quoted}\n", if quoted.is_empty() { "." } else { ":" }));
}
