//! `history backfill`

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Context as _, Result};

use super::{Context, old_commits};
use crate::{
    clients::console,
    config::history::Branch,
    history::Store,
    job::backfill::{self, Backfilled},
    model::{error::Exit, text},
    plan::{self, commit_range},
};

/// Measure and record old commits, the ends first and then ever finer
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  bench-action history backfill v1.0..main --max-commits 30
  bench-action history backfill HEAD~100.. benchmarks/gzip.yaml")]
pub struct Args {
    /// `OLD..NEW`, or a revision with all before it. First parents are followed
    range: String,
    /// Benchmark files, folders or URLs [default: all]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Spread this many commits over the range [default: every commit]
    #[arg(long, value_name = "N")]
    max_commits: Option<NonZeroUsize>,
    /// The branch to record under [default: the range's end, or else the current branch]
    #[arg(long, value_parser = super::history::branch)]
    branch: Option<Branch>,
    #[command(flatten)]
    flags: old_commits::Flags,
}

impl Args {
    pub async fn execute(self, context: &Context, store: &Store) -> Result<Exit> {
        let resolved = self.flags.plan(context, &self.paths, &[]).await?;
        let commits = commit_range::first_parents(&context.git, &self.range)?;
        let branch =
            self.branch(context).context("cannot tell which branch to record under; name it with `--branch`")?;
        let logs = context.git.git_path("bench-action/backfill")?;
        let request = self.flags.request(context, &resolved, None, &logs);
        let most = self.max_commits.map_or(usize::MAX, usize::from);
        let Backfilled { recorded, known, failed, is_cancelled } =
            backfill::run(request, store, &branch, &commits, most).await?;

        let skipped = [(known, "that were recorded before"), (failed, "that could not be measured")];
        let skipped =
            skipped.iter().filter(|(count, _)| *count > 0).map(|(count, why)| format!(" Skipped {count} {why}."));
        let ending = if is_cancelled { " Run the same command to go on." } else { "" };
        let (runs, place) = (text::count(recorded, "run"), store.place());
        console::print(format!("Recorded {runs} of `{branch}` to {place}.{}{ending}", skipped.collect::<String>()));
        Ok(if is_cancelled || recorded + known == 0 { Exit::Check } else { Exit::Success })
    }

    fn branch(&self, context: &Context) -> Option<String> {
        let end = self.range.rsplit("..").next().map(|end| end.strip_prefix("origin/").unwrap_or(end));
        let is_branch = |name: &&str| {
            let is_in =
                |place: &&str| context.git.run(&["show-ref", "--verify", &format!("refs/{place}/{name}")]).is_ok();
            *name != "HEAD" && ["heads", "remotes/origin"].iter().any(is_in)
        };
        let named = self.branch.as_ref().map(Branch::as_str).or(end.filter(is_branch)).map(str::to_owned);
        named.or_else(|| plan::own_branch(&context.git, context.actions.as_ref()))
    }
}
