//! `doctor`

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use serde_json::json;

use super::{Context, old_commits};
use crate::{
    clients::{actions, console, github::GitHub},
    job::{
        self,
        doctor::{Check, access, needs, noise},
    },
    judge::Compare,
    model::{error::Exit, text},
    plan::ResolvedPlan,
    report::escape,
};

const GITHUB_TIMEOUT: Duration = Duration::from_secs(10);

/// Check that the benchmarks will work here, and measure this machine's noise
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  bench-action doctor
  bench-action doctor benchmarks/parse.yaml   run it a few times, for its own noise")]
pub struct Args {
    /// A benchmark file, whose own noise is then measured
    #[arg(value_name = "PATH")]
    paths: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: old_commits::Flags,
}

impl Args {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        console::reserve_stdout();
        let mut checks = vec![access::git(&context.git)];
        let planned = self.flags.plan(context, self.paths.as_slice(), &[]).await;
        let (files, resolved) = match planned {
            Ok(resolved) => (
                Ok(format!("{}, with no mistake", text::count(resolved.benchmarks.len(), "benchmark"))),
                Some(resolved),
            ),
            Err(error) => (Err(error), None),
        };
        checks.push(
            Check::of("files", files)
                .or_advise("`bench-action check` shows mistakes, and `bench-action init` writes a first file"),
        );
        if let Some(resolved) = &resolved {
            checks.push(access::depth(&context.git));
            checks.extend(
                context.actions.as_ref().and_then(|_| access::recording(&context.git, &resolved.project.history)),
            );
            let (needed, allowed) =
                tokio::join!(needs::check(&resolved.benchmarks, &context.root), on_github(context, resolved));
            checks.extend(needed.into_iter().chain(allowed?));
        }
        match resolved.filter(|_| self.paths.is_some()) {
            Some(resolved) => checks.extend(self.own_noise(context, resolved).await?),
            None => checks.push(noise::of_machine()),
        }

        console::print(if self.json {
            serde_json::to_string_pretty(&json!({"checks": checks}))?
        } else {
            lines(&checks)
        });
        actions::add_summary(&escape::fenced(&lines(&checks)))?;
        Ok(if checks.iter().all(|check| check.ok) { Exit::Success } else { Exit::Check })
    }

    async fn own_noise(&self, context: &Context, mut resolved: ResolvedPlan) -> Result<Vec<Check>> {
        for definition in resolved.benchmarks.iter_mut().map(|benchmark| &mut benchmark.definition) {
            (definition.compare, definition.repeat) = (Compare::None, noise::RUNS);
        }
        let results = tempfile::tempdir()?;
        let finished = job::run(self.flags.request(context, &resolved, None, results.path())).await?;
        Ok(resolved
            .benchmarks
            .iter()
            .zip(&finished.results)
            .map(|(it, result)| noise::of_benchmark(it, result))
            .collect())
    }
}

async fn on_github(context: &Context, resolved: &ResolvedPlan) -> Result<Vec<Check>> {
    let Some((actions, token)) = context.actions.as_ref().zip(context.token.as_ref()) else { return Ok(Vec::new()) };
    let github = GitHub::new(actions, token)?;
    let asking = async { tokio::join!(access::commenting(&github), access::labels(&github, &resolved.benchmarks)) };
    Ok(match tokio::time::timeout(GITHUB_TIMEOUT, asking).await {
        Ok((commenting, labels)) => [commenting].into_iter().chain(labels).collect(),
        Err(_) => vec![Check::of("token", Err(anyhow::anyhow!("GitHub did not answer; try again later")))],
    })
}

fn lines(checks: &[Check]) -> String {
    let line = |Check { name, ok, detail, advice }: &Check| {
        let advice = if advice.is_empty() { String::new() } else { format!("\n        → {advice}") };
        format!("{:8}{name}: {detail}{advice}", if *ok { "ok" } else { "FAILED" })
    };
    Vec::from_iter(checks.iter().map(line)).join("\n")
}
