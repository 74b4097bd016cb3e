//! `image stage`, `image promote` and `image discard`

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::{Context as _, Result};
use jiff::{Timestamp, civil::Date, tz::TimeZone};

use super::{Context, read_plan};
use crate::{
    clients::{actions, console, files, github::GitHub},
    config::image::TemplateValues,
    image::{
        RunTag, discard,
        promote::{self, Promotion},
        promotion_gate::Evidence,
        stage::{self, ImageFailure, StageOutcome, Staging},
    },
    model::{
        error::Exit,
        plan::{Plan, PlannedBenchmark},
        result::{self, BenchResult},
        text,
        verdict::{FailOn, Status},
    },
    plan::gate,
    report::{
        escape,
        folder::{self, Trust},
        merge,
    },
    run::{
        interrupt,
        job_id::{self, JobId},
    },
};

/// Stage an image for the benchmarks, then promote it if they pass, or discard it
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  image=$(bench-action image stage)
  bench-action plan --all --image \"$image\" --json > plan.json
  bench-action run --all --image \"$image\"
  bench-action image promote --plan plan.json || bench-action image discard")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Stage(Stage),
    Promote(Promote),
    Discard(Discard),
}

/// Build the project file's image, run its smoke tests, push it under this run's tag, and print its digest
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  image=$(bench-action image stage)            build, test and push
  bench-action image stage --image stack:dev   take an image that is built already
  bench-action image stage --dry-run           build and test, and push nothing")]
struct Stage {
    /// An image to take instead of building one: a tag on this machine, or a digest in the project's repository
    #[arg(long)]
    image: Option<String>,
    /// The results folder, which gets the logs and the manifest
    #[arg(long, value_name = "DIR", default_value = "bench-results")]
    output_dir: PathBuf,
    /// Change nothing in the registry
    #[arg(long)]
    dry_run: bool,
}

/// Give the image its tags, provided that every planned benchmark ran on it and passed
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  bench-action image promote --plan plan.json                 judge by bench-results
  bench-action image promote --plan plan.json out --dry-run   say which tags would move")]
struct Promote {
    /// The folder that holds the results, at any depth
    #[arg(id = "paths", value_name = "DIR", default_value = "bench-results")]
    folder: PathBuf,
    /// The plan: the `plan` output, or a file from `plan --json`
    #[arg(long)]
    plan: String,
    /// The staged image, by digest. By default the plan's
    #[arg(long)]
    image: Option<String>,
    /// Change nothing in the registry
    #[arg(long)]
    dry_run: bool,
}

/// Remove this run's image, or only its tag if the image has another
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  bench-action image discard             remove what this run staged and did not promote
  bench-action image discard --dry-run   say what would go")]
struct Discard {
    /// The staged image, by digest. If this run has staged another since, nothing is removed
    #[arg(long)]
    image: Option<String>,
    /// Change nothing in the registry
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        let settings = context.project()?.image.context(
            "the project file has no `image`; add `image: {repository: registry.example.com/team/stack}` \
             to .github/bench.yaml, and check the repository out before this step",
        )?;
        let run_tag = RunTag::new(&settings, run_of(context), context.git.commit("HEAD").as_deref());
        match self.command {
            Command::Stage(stage) => stage.execute(context, &run_tag).await,
            Command::Promote(promote) => promote.execute(context, &run_tag).await,
            Command::Discard(Discard { image, dry_run }) => {
                let digest = image.as_deref().map(|image| run_tag.digest_of(image)).transpose()?;
                discard::discard(&run_tag, digest, dry_run).await.map(|()| Exit::Success)
            }
        }
    }
}

fn run_of(context: &Context) -> u64 {
    context.actions.as_ref().map_or(0, |actions| actions.workflow.run)
}

impl Stage {
    async fn execute(self, context: &Context, run_tag: &RunTag<'_>) -> Result<Exit> {
        // Also in a workflow, `$(bench-action image stage)` must give the digest alone.
        console::reserve_stdout();
        // Building an image and testing it runs the checkout's code, just as a benchmark does.
        let admission = gate::admit(&context.git, context.actions.as_ref(), context.token.as_ref()).await?;
        if let Some(why) = admission.refusal_on(gate::is_self_hosted_here()) {
            console::warning(format!("the image is not staged: {why}"));
            return Ok(Exit::Success);
        }
        let started = Timestamp::now();
        let commit = context.git.commit("HEAD");
        let date = started.to_zoned_datetime(TimeZone::UTC).date();
        let staging = Staging {
            run_tag,
            values: TemplateValues { date, commit: commit.clone().unwrap_or_default(), run: run_of(context) },
            root: &context.root,
            results: &self.output_dir,
            source: self.image.as_deref(),
            labels: HashMap::from([(
                job_id::LABEL.to_owned(),
                JobId::new(context.actions.as_ref(), None, &context.root).to_string(),
            )]),
            dry_run: self.dry_run,
        };
        let (status, failures, exit) = match staging.run(&interrupt::listen()).await {
            Ok(StageOutcome::Staged(image)) => {
                actions::set_output("image", &image)?;
                actions::add_summary(&format!("Staged `{image}` as `{}`.", run_tag.tag))?;
                console::print(image);
                return Ok(Exit::Success);
            }
            Ok(StageOutcome::Passed) => {
                console::info(format!("Would push the image to {} as `{}`", run_tag.settings.repository, run_tag.tag));
                return Ok(Exit::Success);
            }
            Ok(StageOutcome::Failed(failures)) => (Status::Failed, failures, Exit::Check),
            Ok(StageOutcome::Cancelled) => (
                Status::Cancelled,
                vec![ImageFailure { problem: "it was cancelled".to_owned(), log_tail: None }],
                Exit::Check,
            ),
            Err(error) => {
                (Status::Failed, vec![ImageFailure { problem: format!("{error:#}"), log_tail: None }], Exit::of(&error))
            }
        };
        let problems: Vec<_> = failures.iter().map(|failure| failure.problem.clone()).collect();
        report_refusal("The image is not staged", &problems)?;

        let log_tail = failures.into_iter().filter_map(|failure| failure.log_tail).find(|tail| !tail.is_empty());
        let result = BenchResult { status, problems, log_tail, commit, started, ..BenchResult::default() };
        write_failure_result(context, &self.output_dir, "image stage", result).map(|()| exit)
    }
}

/// Writes a result for a failure outside any benchmark, since `report` tells people only of results.
fn write_failure_result(context: &Context, results: &Path, name: &str, result: BenchResult) -> Result<()> {
    let mut result = serde_json::to_value(BenchResult {
        version: result::VERSION,
        id: stage::FOLDER.to_owned(),
        name: name.to_owned(),
        workflow: context.actions.as_ref().map(|actions| actions.workflow),
        seconds: Timestamp::now().duration_since(result.started).as_secs_f64(),
        ..result
    })?;
    console::masker().mask_json(&mut result);
    files::write(&results.join(stage::FOLDER).join(result::FILE_NAME), format!("{result:#}\n"))
}

impl Promote {
    async fn execute(self, context: &Context, run_tag: &RunTag<'_>) -> Result<Exit> {
        const NAME: &str = "image promote";
        let mut plan = read_plan(&self.plan)?;
        plan.benchmarks.retain(|planned| planned.id != stage::FOLDER);
        let started = Timestamp::now();
        let this_run = Some(run_of(context)).filter(|run| *run != 0);
        let found = folder::read(&self.folder, Trust::Own)?;
        let mut results = merge::merge(found, Some(&plan), &[], this_run.as_slice()).results;
        // What an earlier try left says nothing about this one.
        if results.extract_if(.., |result| result.id == stage::FOLDER && result.name == NAME).count() > 0
            && !self.dry_run
        {
            let _ = std::fs::remove_file(self.folder.join(stage::FOLDER).join(result::FILE_NAME));
        }
        let outcome = self.promote(context, run_tag, &plan, &results).await;
        let problems = match &outcome {
            Ok(objections) => objections.clone(),
            Err(error) => vec![format!("{error:#}")],
        };
        // By default `report` passes a suspect result, and without the plan it misses none.
        let fails_any_report =
            |result: &BenchResult| result.status != Status::Missing && FailOn::default().fails(result);
        let is_unreported = !problems.is_empty() && !self.dry_run && !results.iter().any(fails_any_report);
        if is_unreported {
            // For a `report` in another job, which has the plan from here and the results from elsewhere.
            plan.benchmarks.push(PlannedBenchmark {
                id: stage::FOLDER.to_owned(),
                name: NAME.to_owned(),
                problem: Some(console::masker().mask(&problems.join("; ")).into_owned()),
                ..PlannedBenchmark::default()
            });
            let result = BenchResult {
                status: Status::Failed,
                problems,
                commit: plan.head.clone(),
                started,
                ..BenchResult::default()
            };
            write_failure_result(context, &self.folder, NAME, result)?;
        }
        actions::set_output("plan", &plan.pack()?)?;
        match &outcome?[..] {
            [] => Ok(Exit::Success),
            objections => report_refusal("The image is not promoted", objections).map(|()| Exit::Check),
        }
    }

    /// Promotes the image, or else returns the objections to it.
    async fn promote(
        &self,
        context: &Context,
        run_tag: &RunTag<'_>,
        plan: &Plan,
        results: &[BenchResult],
    ) -> Result<Vec<String>> {
        let image = self.image.as_ref().or(plan.overrides.image.as_ref());
        let image = image.context("the plan is for no image; pass the `image` output of `image stage` to `plan`")?;
        let digest = run_tag.digest_of(image)?;
        let evidence = Evidence { plan, results };
        let objections = evidence.objections(digest);
        if !objections.is_empty() {
            return Ok(objections);
        }

        let commit = plan.head.clone().or_else(|| context.git.commit("HEAD")).unwrap_or_default();
        let is_rerun = context.actions.as_ref().is_some_and(|actions| actions.workflow.attempt > 1);
        let first_date = if is_rerun { date_of_first_attempt(context).await } else { None };
        let values = TemplateValues { date: first_date.unwrap_or(evidence.date()), commit, run: run_of(context) };
        let tags = promote::promote(run_tag, &Promotion { digest, values, is_rerun, dry_run: self.dry_run }).await?;
        if !tags.is_empty() && !self.dry_run {
            let (tags, passed) = (text::quoted_list(tags), text::count(plan.benchmarks.len(), "benchmark"));
            actions::add_summary(&format!(
                "Promoted `{}@{digest}` to {tags}: it passed {passed}.",
                run_tag.settings.repository
            ))?;
        }
        Ok(Vec::new())
    }
}

/// Asks GitHub for the date of the run's first attempt. A re-run builds the same commit, so it keeps that date.
async fn date_of_first_attempt(context: &Context) -> Option<Date> {
    let github = GitHub::new(context.actions.as_ref()?, context.token.as_ref()?).ok()?;
    let run = github.run(run_of(context)).await;
    let run = run.inspect_err(|error| console::warning(format!("this re-run counts as today's night, since its own date cannot be had ({error}); give the job `actions: read`")));
    Some(run.ok()?.created_at?.to_zoned_datetime(TimeZone::UTC).date())
}

/// Lists every reason, in the log and in the step's summary.
fn report_refusal(heading: &str, reasons: &[String]) -> Result<()> {
    let list = |spell: fn(&str) -> String| -> String {
        reasons.iter().map(|reason| format!("\n- {}", spell(reason))).collect()
    };
    console::error(format!("{}:{}", heading.to_lowercase(), list(str::to_owned)));
    actions::add_summary(&format!(
        "**{heading}:**\n{}",
        list(|reason| escape::markdown_prose(&console::masker().mask(reason)))
    ))
}
