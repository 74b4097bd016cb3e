//! The flags that choose benchmarks, shared by `plan`, `run` and `ci`.

mod acknowledge;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use super::Context;
use crate::{
    clients::files,
    config::remote,
    judge::Threshold,
    model::{acceptance::Acceptance, budget::Budget, plan::Overrides},
    plan::{self, Request, ResolvedPlan, gate},
};

#[derive(Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct Selection {
    /// Benchmark files, folders or URLs [default: what changed; with no base, everything]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Select every benchmark, whatever changed
    #[arg(long)]
    all: bool,
    /// Select the benchmarks with this tag
    #[arg(long, value_name = "TAG", value_delimiter = ',')]
    tag: Vec<String>,
    /// Select what changed since the merge base with this revision, and compare with it
    #[arg(long, value_name = "REVISION")]
    base: Option<String>,
    /// The revision to measure [default: the event's, or the working tree]
    #[arg(long, value_name = "REVISION")]
    head: Option<String>,
    /// Override a variable, or pin an axis of `matrix` or `cases`
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// As `--set`, for the head alone: with `--base HEAD`, an A/B test of a value
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    set_head: Vec<(String, String)>,
    /// Override the threshold of every metric that is not exact
    #[arg(long, value_name = "PERCENT", value_parser = threshold)]
    threshold: Option<Threshold>,
    /// Override what to spend on pairs: a time, or a count such as "10 runs"
    #[arg(long, value_name = "BUDGET")]
    budget: Option<Budget>,
    /// Gate only on the metrics that this name or glob matches
    #[arg(long, value_name = "GLOB")]
    metric: Vec<String>,
    /// Override the runner
    #[arg(long, value_name = "NAME")]
    runner: Option<String>,
    /// Override the runner's EC2 instance type
    #[arg(long, value_name = "TYPE")]
    instance_type: Option<String>,
    /// Override the head's image: the service's if there is one
    #[arg(long, value_name = "IMAGE")]
    image: Option<String>,
    /// Accept the regressions of `BENCHMARK[:METRIC] [+N%]`
    #[arg(long, value_name = "WHAT")]
    pub accept: Vec<Acceptance>,
}

/// Where the selected benchmarks will run.
#[derive(Clone, Copy, PartialEq)]
pub enum RunsIn {
    Matrix,
    ThisJob,
}

impl Selection {
    /// Returns whether it selects or overrides anything.
    pub fn is_given(&self) -> bool {
        *self != Self { accept: self.accept.clone(), ..Self::default() }
    }

    pub fn request(&self, context: &Context, runs_in: RunsIn) -> Result<Request> {
        Ok(Request {
            paths: from_root(&context.root, &self.paths)?,
            all: self.all,
            tags: self.tag.iter().map(|tag| tag.trim().to_owned()).collect(),
            base: self.base.clone(),
            head: self.head.clone(),
            overrides: Overrides {
                set: self.set.iter().cloned().collect(),
                runner: self.runner.clone(),
                instance_type: self.instance_type.clone(),
                image: self.image.clone(),
                set_head: self.set_head.iter().cloned().collect(),
                threshold: self.threshold.map(String::from),
                budget: self.budget,
                metric: self.metric.clone(),
            },
            accept: self.accept.clone(),
            self_hosted_here: runs_in == RunsIn::ThisJob && gate::is_self_hosted_here(),
        })
    }

    pub async fn plan(&self, context: &Context, runs_in: RunsIn) -> Result<ResolvedPlan> {
        let git = &context.git;
        let actions = context.actions.as_ref();
        let request = self.request(context, runs_in)?;
        let admission = gate::admit(git, actions, context.token.as_ref()).await?;
        let resolved = plan::make(context.sources(), &admission, request).await;
        acknowledge::request(context, &admission, &resolved).await;
        resolved
    }
}

fn threshold(text: &str) -> Result<Threshold, String> {
    let is_zero = "noise alone crosses a threshold of 0%; give a larger one";
    Some(text.parse::<Threshold>()?).filter(|threshold| !threshold.is_zero()).ok_or_else(|| is_zero.to_owned())
}

pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.trim().is_empty()).ok_or("write it as KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

/// Paths as the user gave them, made relative to the repository's root. URLs stay as they are.
pub fn from_root(root: &Path, paths: &[PathBuf]) -> Result<Vec<String>> {
    let root = root.canonicalize()?;
    let here = std::env::current_dir()?.canonicalize()?;
    let relative = |path: &PathBuf| {
        if let Some(url) = path.to_str().filter(|path| remote::is_url(path)) {
            return Some(url.to_owned());
        }
        let full = Path::new("/").join(files::normalize(here.join(path).strip_prefix("/").ok()?)?);
        // The way to the repository may itself go through a link, as /tmp does on macOS.
        let top = full.ancestors().filter(|ancestor| ancestor.canonicalize().is_ok_and(|real| real == root)).last()?;
        Some(full.strip_prefix(top).ok()?.to_string_lossy().into_owned())
    };
    paths
        .iter()
        .map(|path| {
            relative(path).with_context(|| {
                format!(
                    "`{}` is outside the repository at {}; move it in, or run from its own",
                    path.display(),
                    root.display()
                )
            })
        })
        .collect()
}
