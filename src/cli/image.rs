//! `image stage`, `image promote` and `image discard`

use std::{collections::HashMap, path::PathBuf};

use anyhow::{Context as _, Result};
use jiff::{Timestamp, tz::TimeZone};

use super::{Context, read_plan};
use crate::{
    clients::{actions, console, files},
    config::image::Night,
    image::{
        Slot, discard,
        earned::Evidence,
        promote::{self, Promotion},
        stage::{self, Failure, Outcome, Staging},
    },
    model::{
        error::Exit,
        result::{self, BenchResult},
        text,
        verdict::Status,
    },
    report::{
        escape,
        folder::{self, Trust},
        merge,
    },
    run::{
        interrupt,
        job::{self, JobId},
    },
};

/// Stage an image for the benchmarks, then promote it if it earns that, or discard it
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
        let slot = Slot::new(&settings, run_of(context), context.git.commit("HEAD").as_deref());
        match self.command {
            Command::Stage(stage) => stage.execute(context, &slot).await,
            Command::Promote(promote) => promote.execute(context, &slot).await,
            Command::Discard(Discard { image, dry_run }) => {
                let digest = image.as_deref().map(|image| slot.digest_of(image)).transpose()?;
                discard::discard(&slot, digest, dry_run).await.map(|()| Exit::Fine)
            }
        }
    }
}

fn run_of(context: &Context) -> u64 {
    context.actions.as_ref().map_or(0, |actions| actions.workflow.run)
}

impl Stage {
    async fn execute(self, context: &Context, slot: &Slot<'_>) -> Result<Exit> {
        let (started, commit) = (Timestamp::now(), context.git.commit("HEAD"));
        let date = started.to_zoned_datetime(TimeZone::UTC).date();
        let staging = Staging {
            slot,
            night: Night { date, commit: commit.clone().unwrap_or_default(), run: run_of(context) },
            root: &context.root,
            results: &self.output_dir,
            source: self.image.as_deref(),
            labels: HashMap::from([(
                job::LABEL.to_owned(),
                JobId::new(context.actions.as_ref(), None, &context.root).to_string(),
            )]),
            dry_run: self.dry_run,
        };
        let (status, failures, exit) = match staging.run(&interrupt::listen()).await {
            Ok(Outcome::Staged(image)) => {
                actions::set_output("image", &image)?;
                actions::add_summary(&format!("Staged `{image}` as `{}`.", slot.tag))?;
                console::print(image);
                return Ok(Exit::Fine);
            }
            Ok(Outcome::Sound) => {
                console::info(format!("Would push the image to {} as `{}`", slot.settings.repository, slot.tag));
                return Ok(Exit::Fine);
            }
            Ok(Outcome::Failed(failures)) => (Status::Failed, failures, Exit::Check),
            Ok(Outcome::Cancelled) => (
                Status::Cancelled,
                vec![Failure { problem: "it was cancelled".to_owned(), log_tail: None }],
                Exit::Check,
            ),
            Err(error) => {
                (Status::Failed, vec![Failure { problem: format!("{error:#}"), log_tail: None }], Exit::of(&error))
            }
        };
        let problems: Vec<_> = failures.iter().map(|failure| failure.problem.clone()).collect();
        refuse("The image is not staged", &problems)?;

        // No benchmark will run, so this is all that `report` has to tell people why.
        let mut result = serde_json::to_value(BenchResult {
            version: result::VERSION,
            id: stage::FOLDER.to_owned(),
            name: "image stage".to_owned(),
            status,
            problems,
            log_tail: failures.into_iter().filter_map(|failure| failure.log_tail).find(|tail| !tail.is_empty()),
            commit,
            workflow: context.actions.as_ref().map(|actions| actions.workflow),
            started,
            seconds: Timestamp::now().duration_since(started).as_secs_f64(),
            ..BenchResult::default()
        })?;
        console::masker().mask_json(&mut result);
        files::write(&staging.folder().join(result::FILE_NAME), format!("{result:#}\n"))?;
        Ok(exit)
    }
}

impl Promote {
    async fn execute(self, context: &Context, slot: &Slot<'_>) -> Result<Exit> {
        let plan = read_plan(&self.plan)?;
        let image = self.image.as_ref().or(plan.overrides.image.as_ref());
        let image = image.context("the plan is for no image; pass the `image` output of `image stage` to `plan`")?;
        let digest = slot.digest_of(image)?;
        let results = merge::merge(folder::read(&self.folder, Trust::Own)?, Some(&plan), &[]).results;
        let evidence = Evidence { plan: &plan, results: &results, run: run_of(context) };
        let objections = evidence.objections(digest);
        if !objections.is_empty() {
            return refuse("The image is not promoted", &objections).map(|()| Exit::Check);
        }

        let commit = plan.head.clone().or_else(|| context.git.commit("HEAD")).unwrap_or_default();
        let promotion = Promotion {
            digest,
            night: Night { date: evidence.date(), commit, run: evidence.run },
            is_rerun: context.actions.as_ref().is_some_and(|actions| actions.workflow.attempt > 1),
            dry_run: self.dry_run,
        };
        let tags = promote::promote(slot, &promotion).await?;
        if !tags.is_empty() && !self.dry_run {
            let (tags, passed) = (text::quoted_list(tags), text::count(plan.benchmarks.len(), "benchmark"));
            actions::add_summary(&format!(
                "Promoted `{}@{digest}` to {tags}: it passed {passed}.",
                slot.settings.repository
            ))?;
        }
        Ok(Exit::Fine)
    }
}

/// Lists every reason, in the log and in the step's summary.
fn refuse(heading: &str, reasons: &[String]) -> Result<()> {
    let list = |spell: fn(&str) -> String| -> String {
        reasons.iter().map(|reason| format!("\n- {}", spell(reason))).collect()
    };
    console::error(format!("{}:{}", heading.to_lowercase(), list(str::to_owned)));
    actions::add_summary(&format!(
        "**{heading}:**\n{}",
        list(|reason| escape::markdown_prose(&console::masker().mask(reason)))
    ))
}
