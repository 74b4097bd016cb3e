//! `run`

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};

use super::{
    Context,
    selection::{RunsIn, Selection},
};
use crate::{
    clients::{actions, console, files},
    formats::{FormatName, MAX_OUTPUT_BYTES, Reading},
    job::{self, Finished},
    model::{acceptance, error::Exit, notice::Notice, plan::MatrixEntry, text, verdict::FailOn},
    plan::{self, ResolvedPlan},
    report::{self, markdown, notices, pivot::svg, terminal},
    run::job_id::JobId,
};

/// Run and judge benchmarks on this machine
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  bench-action run benchmarks/gzip.yaml
  bench-action run --base main
  bench-action run benchmarks/llama.yaml --set tp=2
  bench-action run benchmarks/hpl.yaml --dry-run
  bench-action run --from go-bench.txt --name parser")]
pub struct Args {
    /// Run one entry of the plan's matrix
    #[arg(long, value_name = "JSON", conflicts_with = "from")]
    job: Option<String>,
    /// What gives exit code 1
    #[arg(long, value_enum, default_value_t, value_name = "LEVEL")]
    fail_on: FailOn,
    /// Submit Slurm jobs and return; `collect` finishes their results
    #[arg(long, conflicts_with = "from")]
    detach: bool,
    /// Print the scripts and files that would be submitted or run, and do nothing
    #[arg(long, conflicts_with = "from")]
    dry_run: bool,
    #[command(flatten)]
    running: Running,
}

/// The flags that `run` and `ci` share.
#[derive(Debug, clap::Args)]
pub struct Running {
    /// The results folder
    #[arg(long, value_name = "DIR", default_value = "bench-results")]
    pub output_dir: PathBuf,
    /// Keep every run's output on the console. Without it, pairs after the first show only progress
    #[arg(long)]
    verbose: bool,
    /// Measure only what the results folder lacks for this commit and definition
    #[arg(long, conflicts_with = "from")]
    resume: bool,
    /// Take a tool's existing output as the measurement; `-` is standard input
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// With `--from`: the benchmark's name [default: the named benchmark file's, or else the output file's]
    #[arg(long, requires = "from")]
    name: Option<String>,
    /// The tool that wrote the output [default: detect it]
    #[arg(long, requires = "from")]
    format: Option<FormatName>,
    #[command(flatten)]
    selection: Selection,
}

impl Args {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        let entry = self.job.as_deref().map(MatrixEntry::parse).transpose()?;
        let resolved = match &entry {
            Some(_) if self.running.selection.is_given() => {
                bail!("`--job` carries its own selection and overrides; give those to `plan` instead")
            }
            Some(entry) => {
                let mut resolved = plan::from_matrix_entry(context.sources(), entry).await?;
                resolved.plan.acceptances.extend(context.sources().of_flags(&self.running.selection.accept));
                resolved
            }
            None => self.running.plan(context).await?,
        };
        if self.dry_run {
            let id = JobId::new(context.actions.as_ref(), entry.as_ref(), &context.root);
            console::reserve_stdout();
            console::info(super::plan::describe(&resolved.plan));
            console::print(job::dry_run::describe(&id, &resolved, self.detach).await?);
            return Ok(Exit::Success);
        }
        let finished = self.running.run_or_detach(context, &resolved, entry.as_ref(), self.detach).await?;
        show(&finished, self.fail_on, &self.running.output_dir);
        if finished.results.is_empty() {
            actions::add_summary(&markdown::plan_summary(&resolved.plan))?;
        }
        conclude(&finished, self.fail_on, &self.running.output_dir)
    }
}

/// Prints the table, and writes `summary.md`.
pub fn show(finished: &Finished, fail_on: FailOn, output_dir: &Path) {
    let summary = markdown::run_summary(&finished.results, &finished.notices, &finished.views, fail_on);
    files::write(&output_dir.join("summary.md"), &*console::masker().mask(&summary))
        .and_then(|()| svg::write_all(&finished.results, &finished.views, output_dir))
        .unwrap_or_else(|error| console::warning(format!("{error:#}")));
    warn_of(&finished.notices);
    if !finished.results.is_empty() {
        console::print(terminal::table(&finished.results));
    }
    if finished.detached > 0 {
        let jobs = text::count(finished.detached, "Slurm job");
        console::print(format!("Detached {jobs}; `bench-action collect` finishes the results."));
    }
}

pub fn warn_of(notices: &[Notice]) {
    /// GitHub shows ten warnings of a step.
    const MAX_SHOWN: usize = 9;
    notices.iter().take(MAX_SHOWN).for_each(console::warning);
    if notices.len() > MAX_SHOWN {
        console::warning(format!("and {} more like these", notices.len() - MAX_SHOWN));
    }
}

/// Writes the step's summary and outputs, and gives its exit code.
pub fn conclude(finished: &Finished, fail_on: FailOn, output_dir: &Path) -> Result<Exit> {
    let results = &finished.results;
    if !results.is_empty() {
        actions::add_summary(&markdown::run_summary(results, &finished.notices, &finished.views, fail_on))?;
    }
    let is_open = results.is_empty() && finished.detached > 0;
    super::report::set_outputs((!is_open).then(|| report::status(results)), results, output_dir)?;
    Ok(if results.iter().any(|result| fail_on.fails(result) && !finished.unreached.contains(&result.id)) {
        Exit::Check
    } else if finished.service_failed {
        Exit::Service
    } else {
        Exit::Success
    })
}

impl Running {
    pub async fn plan(&self, context: &Context) -> Result<ResolvedPlan> {
        let Some(from) = &self.from else { return self.selection.plan(context, RunsIn::ThisJob).await };
        super::signals::exit_at_once();
        let stem = from.file_stem().map(|stem| stem.to_string_lossy()).filter(|stem| stem != "-");
        let request = self.selection.request(context, RunsIn::ThisJob)?;
        plan::from_output(context.sources(), &request, self.name.as_deref(), stem.as_deref().unwrap_or("benchmark"))
            .await
    }

    /// Runs what was planned, and writes the results folder.
    pub async fn run(
        &self,
        context: &Context,
        resolved: &ResolvedPlan,
        entry: Option<&MatrixEntry>,
    ) -> Result<Finished> {
        self.run_or_detach(context, resolved, entry, false).await
    }

    async fn run_or_detach(
        &self,
        context: &Context,
        resolved: &ResolvedPlan,
        entry: Option<&MatrixEntry>,
        detach: bool,
    ) -> Result<Finished> {
        let plan = &resolved.plan;
        if plan.benchmarks.is_empty()
            || !plan.notes.is_empty()
            || plan.skipped.iter().any(|skipped| !skipped.unaffected)
        {
            console::info(super::plan::describe(plan));
        }
        let Self { verbose, resume, .. } = *self;
        let request = job::Request { detach, verbose, resume, ..context.request(resolved, entry, &self.output_dir) };
        let mut finished = match &self.from {
            Some(from) => job::existing_output::judge(request, &read_output(from)?, &self.reading(resolved)).await?,
            None => job::run(request).await?,
        };
        finished.notices.clone_from(&plan.notices);
        finished.views = resolved.project.views.to_vec();
        // One job of a matrix cannot tell that no other has the metric.
        finished.notices.extend(
            acceptance::unmatched(&plan.acceptances, &finished.results).into_iter().filter(|_| entry.is_none()),
        );
        let workflow = context.actions.as_ref().map(|actions| actions.workflow);
        notices::write(&self.output_dir, plan, workflow, &finished.notices)
            .unwrap_or_else(|error| console::warning(format!("{error:#}")));
        Ok(finished)
    }

    /// How the named benchmark file reads its results, in the format that the flag gives.
    fn reading(&self, resolved: &ResolvedPlan) -> Reading {
        let own = resolved.benchmarks.first().and_then(|benchmark| benchmark.cases.first()?.results.first());
        let own = own.map(|reading| reading.0.clone()).unwrap_or_default();
        Reading { format: self.format.clone().unwrap_or(own.format), ..own }
    }
}

fn read_output(from: &Path) -> Result<Vec<u8>> {
    let path = files::or_stdin(from);
    files::read_limited(path, MAX_OUTPUT_BYTES).with_context(|| format!("cannot read {}", from.display()))
}
