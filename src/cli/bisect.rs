//! `bisect`

use std::{collections::HashMap, path::PathBuf};

use anyhow::{Context as _, Result, ensure};
use serde_json::json;

use super::{Context, old_commits};
use crate::{
    clients::{actions, console, github::GitHub},
    config::benchmark::Benchmark,
    history::{Regression, Store},
    job::bisect::{self, Bisected},
    judge::bisection::{Conclusion, Ending},
    model::{budget::Budget, error::Exit, metric::Metric, plan::MatrixEntry, text},
    plan::{self, ResolvedPlan, commit_range},
    publish::{self, culprit},
    report::bisection::{BisectionReport, Links},
};

/// Find the commit that changed a benchmark's result
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  bench-action bisect benchmarks/gzip.yaml --good v1.4 --bad main
  bench-action bisect benchmarks/llama.yaml --set tp=2 --good HEAD~40 --metric p99-ttft --budget 6h
  bench-action bisect")]
pub struct Args {
    /// The benchmark's file [default: the only one, or the one that regressed]
    #[arg(value_name = "PATH")]
    paths: Option<PathBuf>,
    /// The older end [default: both ends are those of the newest regression in history]
    #[arg(long, value_name = "REVISION")]
    good: Option<String>,
    /// The newer end [default: HEAD]
    #[arg(long, value_name = "REVISION", requires = "good")]
    bad: Option<String>,
    /// Follow a metric that this name or glob matches [default: of those that gate, the one that changed most]
    #[arg(long, value_name = "GLOB")]
    metric: Vec<String>,
    /// What to spend in all: a time, builds included, or a count such as "200 runs"
    #[arg(long, value_name = "BUDGET", default_value = "1h")]
    budget: Budget,
    /// Look only at the benchmarks of this entry of the plan's matrix, and at regressions of its commit
    #[arg(long, value_name = "JSON", conflicts_with_all = ["paths", "good", "metric", "set", "runner"])]
    job: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: old_commits::Flags,
}

impl Args {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        if self.json {
            console::reserve_stdout();
        }
        let entry = self.job.as_deref().map(MatrixEntry::parse).transpose()?;
        let mut resolved = match &entry {
            Some(entry) => plan::from_matrix_entry(context.sources(), entry).await?,
            None => self.flags.plan(context, self.paths.as_slice(), &self.metric).await?,
        };
        resolved.plan.base = None;
        let git = &context.git;
        let (good, bad, metric) = match &self.good {
            Some(good) => (good.clone(), self.bad.clone().unwrap_or_else(|| "HEAD".to_owned()), None),
            None => {
                let is_due = |it: &Regression| entry.is_none() || resolved.plan.head.as_ref() == Some(&it.bad);
                let Some(regression) = newest_regression(context, &resolved)?.filter(is_due) else {
                    return self.say_nothing_regressed();
                };
                resolved.benchmarks.retain(|benchmark| benchmark.title() == regression.benchmark);
                console::info(format!(
                    "The newest regression is of `{}` in {}",
                    regression.metric, regression.benchmark
                ));
                (regression.good, regression.bad, Some(regression.metric))
            }
        };
        let benchmark = only(&resolved.benchmarks)?;
        let (good, bad) =
            (commit_range::resolve(git, "`--good`", &good)?, commit_range::resolve(git, "`--bad`", &bad)?);
        let graph = commit_range::graph(git, &good, &bad)?;
        let (commits, [from, to]) =
            (text::count(graph.mainline().len() - 1, "commit"), [&*good, &bad].map(text::short_commit));
        console::info(format!("Bisecting {commits} from {from} to {to}, within {}", self.budget));

        let (task, folder) = bisect::task(git, benchmark, &resolved.plan.overrides, graph, metric, self.budget)?;
        let bisected = bisect::run(self.flags.request(context, &resolved, entry.as_ref(), &folder), task).await?;
        let Bisected { conclusion, job, service_failed } = &bisected;
        job.iter().flat_map(|job| &job.warnings).for_each(console::warning);
        job.iter().flat_map(|job| &job.problems).for_each(console::error);
        console::info(format!("The logs are in {}", folder.join(&benchmark.id).display()));

        let subject =
            |id: &String| Some((id.clone(), git.run(&["log", "-1", "--no-show-signature", "--format=%s", id]).ok()?));
        let subjects = BisectionReport::listed(conclusion).iter().filter_map(subject).collect();
        let report = BisectionReport {
            conclusion,
            benchmark: benchmark.title(),
            good: &good,
            bad: &bad,
            budget: self.budget,
            subjects,
        };
        console::print(if self.json { serde_json::to_string_pretty(&report.json())? } else { report.terminal() });
        let published = self.publish(context, &report, benchmark).await?;
        Ok(if *service_failed { Exit::Service } else { exit_of(conclusion).and(published) })
    }

    /// Most entries of a matrix have no regression, which is no failure.
    fn say_nothing_regressed(&self) -> Result<Exit> {
        let reason = "History has no regression to follow; name the ends with `--good` and `--bad`.";
        let json = json!({"culprit": null, "candidates": [], "change": null, "runs": 0, "builds": 0, "reason": reason, "outcome": "no-regression"});
        console::print(if self.json { serde_json::to_string_pretty(&json)? } else { reason.to_owned() });
        actions::set_output("culprit", "")?;
        Ok(if self.job.is_some() { Exit::Success } else { Exit::Check })
    }

    async fn publish(&self, context: &Context, report: &BisectionReport<'_>, benchmark: &Benchmark) -> Result<Exit> {
        let Some(run) = &context.actions else { return Ok(Exit::Success) };
        actions::set_output("culprit", report.conclusion.culprit().unwrap_or_default())?;
        let github = context.token.as_ref().map(|token| GitHub::new(run, token)).transpose()?;
        let github = github.filter(|_| report.conclusion.ending != Ending::Unfinished);
        let repository_url = Some(format!("{}/{}", run.server_url, run.repository));
        let mut links = Links { repository_url, run_url: Some(run.run_url()), pull_request: None };
        if let Some(github) = &github {
            links.pull_request = culprit::pull_request(github, report).await;
        }
        actions::add_summary(&report.markdown(&links))?;

        let Some((github, branch)) = github.zip(run.branch()) else { return Ok(Exit::Success) };
        match culprit::comment(&github, report, &links, &benchmark.id, branch).await {
            // Whoever names the ends may have no use for the issue.
            Err(error) if self.good.is_some() => console::warning(format!("{error:#}")),
            told => return Ok(publish::report_step(told)),
        }
        Ok(Exit::Success)
    }
}

fn exit_of(conclusion: &Conclusion) -> Exit {
    if conclusion.culprit().is_some() { Exit::Success } else { Exit::Check }
}

fn only(benchmarks: &[Benchmark]) -> Result<&Benchmark> {
    let titles: Vec<_> = benchmarks.iter().map(Benchmark::title).collect();
    let help = "name its file, and pin its matrix with `--set`";
    ensure!(titles.len() <= 1, "`bisect` follows one benchmark, and there are {}; {help}", text::first_few(&titles));
    benchmarks.first().context("there is no benchmark to run")
}

/// Looks at the metrics that gate by today's rules.
fn newest_regression(context: &Context, resolved: &ResolvedPlan) -> Result<Option<Regression>> {
    let (actions, settings) = (context.actions.as_ref(), &resolved.project.history);
    let store = Store::open(&context.git, settings, actions.map(|actions| actions.server_url.as_str()))?;
    let rules: HashMap<_, _> =
        resolved.benchmarks.iter().filter_map(|it| Some((it.title(), it.definition.rules().ok()?))).collect();
    let gates = |benchmark: &str, metric: &Metric| {
        let mut metrics = [metric.clone()];
        rules.get(benchmark).map(|rules| rules.apply(&mut metrics)).is_some() && metrics[0].gate
    };
    let own = plan::own_branch(&context.git, actions);
    match store.newest_regression(own.as_deref(), gates)? {
        // On a laptop, a branch of one's own has no records.
        None if actions.is_none() => {
            let main = settings.baseline().map(str::to_owned).or_else(|| context.git.default_branch());
            if main == own { Ok(None) } else { store.newest_regression(main.as_deref(), gates) }
        }
        found => Ok(found),
    }
}
