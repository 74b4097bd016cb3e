//! Refuses, before anything runs, a path that exists only in the container action's container.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::ArgMatches;

use crate::{
    cli::Context,
    clients::workspace,
    config::record::Location,
    publish::{report_target::ReportTarget, stores::StoreKind},
};

/// Checks every argument that is a path, whatever the command, and the folders that `ci` is going to record to.
pub fn check(matches: &ArgMatches, context: &Context) -> Result<()> {
    if !workspace::is_container_step() {
        return Ok(());
    }
    for command in std::iter::successors(Some(matches), |outer| Some(outer.subcommand()?.1)) {
        let paths = command.ids().filter_map(|id| command.try_get_many::<PathBuf>(id.as_str()).ok()?);
        paths.flatten().try_for_each(|path| workspace::ensure_shared(path))?;
    }
    matches.subcommand_matches("ci").map_or(Ok(()), |ci| check_buckets(ci, context))
}

fn check_buckets(ci: &ArgMatches, context: &Context) -> Result<()> {
    let is_due = match ci.get_many::<StoreKind>("record") {
        Some(mut stores) => stores.any(|store| *store == StoreKind::Bucket),
        None => ReportTarget::of(context.actions.as_ref(), &context.git, None, None).is_routine(),
    };
    // The command itself shows the mistakes in a project file.
    let Some(Ok(project)) = is_due.then(|| context.project()) else { return Ok(()) };
    for bucket in project.record.bucket.iter() {
        if let Location::Folder(folder) = &bucket.url {
            workspace::ensure_shared(&context.root.join(folder)).context("cannot record to `record.bucket`")?;
        }
    }
    Ok(())
}
