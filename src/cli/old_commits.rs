//! What `bisect` and `history backfill` share: choosing benchmarks by today's files, and the job that measures them.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::{Context, selection};
use crate::{
    job,
    model::plan::{MatrixEntry, Overrides},
    plan::{self, Request, ResolvedPlan, gate},
};

#[derive(Debug, clap::Args)]
pub struct Flags {
    /// Override a variable, or pin an axis of `matrix` or `cases`
    #[arg(long, value_name = "KEY=VALUE", value_parser = selection::assignment)]
    set: Vec<(String, String)>,
    /// Override the runner
    #[arg(long, value_name = "NAME")]
    runner: Option<String>,
    /// Keep every run's output on the console. Without it, pairs after the first show only progress
    #[arg(long)]
    verbose: bool,
}

impl Flags {
    /// Plans the benchmarks in `paths`, or else all, with no base.
    pub async fn plan(&self, context: &Context, paths: &[PathBuf], metric: &[String]) -> Result<ResolvedPlan> {
        ensure!(context.git.commit("HEAD").is_some(), "there is no git commit here; run it in a repository");
        let (set, runner) = (self.set.iter().cloned().collect(), self.runner.clone());
        let request = Request {
            paths: selection::from_root(&context.root, paths)?,
            all: paths.is_empty(),
            overrides: Overrides { set, runner, metric: metric.to_vec(), ..Overrides::default() },
            self_hosted_here: gate::is_self_hosted_here(),
            ..Request::default()
        };
        let admission = gate::admit(&context.git, context.actions.as_ref(), context.token.as_ref()).await?;
        let mut resolved = plan::make(context.sources(), &admission, request).await?;
        if resolved.benchmarks.is_empty() {
            bail!("there is no benchmark to run. {}", super::plan::describe(&resolved.plan));
        }
        resolved.plan.base = None;
        Ok(resolved)
    }

    pub fn request<'a>(
        &self,
        context: &'a Context,
        resolved: &'a ResolvedPlan,
        entry: Option<&MatrixEntry>,
        output: &'a Path,
    ) -> job::Request<'a> {
        job::Request { verbose: self.verbose, ..context.request(resolved, entry, output) }
    }
}
