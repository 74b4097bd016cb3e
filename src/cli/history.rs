//! `history`

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use indexmap::IndexSet;

use super::{Context, backfill, signals};
use crate::{
    clients::{console, files},
    config::{
        history::{Branch, History},
        project::Project,
    },
    history::{Record, Store, export::ExportFormat, import, series::Timeline},
    judge::Threshold,
    model::{error::Exit, text},
    report::dashboard::{self, Curves, ProjectLink, changes},
};

/// Our own limit on one file, which is held in memory.
const MAX_IMPORT_BYTES: u64 = 256 << 20;

/// Import, export or backfill recorded runs, list their steps, or build a dashboard
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  git show origin/gh-pages:dev/bench/data.js | bench-action history import -
  bench-action history backfill v1.0..main --max-commits 30
  bench-action history export --to csv --output runs.csv
  bench-action history changes --branch main
  bench-action history site public")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Record the runs in github-action-benchmark's data.js, or in what `history export` wrote
    #[command(after_help = "Examples:
  git show origin/gh-pages:dev/bench/data.js | bench-action history import -
  bench-action history import --branch release data.js
  bench-action history import runs.jsonl")]
    Import {
        /// The files, or `-` for standard input
        #[arg(value_name = "FILE", required = true)]
        paths: Vec<PathBuf>,
        /// The branch that the runs were made on [default: the repository's default branch]
        #[arg(long, value_parser = branch)]
        branch: Option<Branch>,
    },
    Backfill(backfill::Args),
    /// Print every recorded run
    #[command(after_help = "Examples:
  bench-action history export > runs.jsonl
  bench-action history export --to csv --branch main --output runs.csv")]
    Export {
        /// The form to write
        #[arg(long, value_enum, default_value_t, value_name = "FORM")]
        to: ExportFormat,
        /// Write to this file instead of standard output
        #[arg(long, value_name = "FILE")]
        output: Option<PathBuf>,
        /// The branch that the runs were made on [default: all]
        #[arg(long, value_parser = branch)]
        branch: Option<Branch>,
    },
    /// List the steps in each series, with the commits between which they happened
    #[command(after_help = "Examples:
  bench-action history changes
  bench-action history changes --branch main --threshold 10% --json")]
    Changes {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        view: View,
    },
    /// Build a static dashboard
    #[command(after_help = "Examples:
  bench-action history site public
  bench-action history site --branch main --threshold 10% public")]
    Site {
        /// The folder to write index.html in
        #[arg(value_name = "DIR")]
        paths: PathBuf,
        #[command(flatten)]
        view: View,
    },
}

#[derive(Debug, clap::Args)]
struct View {
    /// The branch that the runs were made on [default: all]
    #[arg(long, value_parser = branch)]
    branch: Option<Branch>,
    /// The smallest change that counts [default: each metric's own]
    #[arg(long, value_name = "PERCENT")]
    threshold: Option<Threshold>,
}

pub fn branch(name: &str) -> Result<Branch, String> {
    name.to_owned().try_into()
}

impl Args {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        // A backfill has benchmarks to wind down.
        if !matches!(self.command, Command::Backfill(_)) {
            signals::exit_at_once();
        }
        let Project { history: settings, views, .. } = context.project()?;
        let server_url = context.actions.as_ref().map(|actions| actions.server_url.as_str());
        if matches!(self.command, Command::Export { output: None, .. } | Command::Changes { json: true, .. }) {
            console::reserve_stdout();
        }
        let store = Store::open(&context.git, &settings, server_url)?;
        match self.command {
            Command::Import { paths, branch } => import(&store, &paths, branch, default_branch(context, &settings))?,
            Command::Backfill(args) => return args.execute(context, &store).await,
            Command::Export { to, output, branch } => export(&store, to, output.as_deref(), branch.as_ref())?,
            Command::Changes { json, view } => list_changes(&store, json, &view)?,
            Command::Site { paths, view } => {
                build_site(&store, &paths.join("index.html"), &home(context), &view, Curves::with_views(&views))?;
            }
        }
        Ok(Exit::Success)
    }
}

fn import(store: &Store, paths: &[PathBuf], branch: Option<Branch>, default_branch: Option<String>) -> Result<()> {
    let mut records = Vec::new();
    for path in paths {
        let source = files::or_stdin(path);
        let imported =
            files::read_limited(source, MAX_IMPORT_BYTES).map_err(Into::into).and_then(|bytes| import::read(&bytes));
        let imported = imported.with_context(|| format!("cannot import {}", path.display()))?;
        if imported.skipped > 0 {
            let runs = text::count(imported.skipped, "run");
            console::warning(format!("{}: left out {runs} that failed or held no number", path.display()));
        }
        if !imported.unread.is_empty() {
            let names = text::first_few(&Vec::from_iter(&imported.unread));
            console::warning(format!("{}: left out the values of {names} that are not numbers", path.display()));
        }
        records.extend(imported.records);
    }
    for result in records.iter_mut().map(|record| &mut record.result) {
        let chosen = branch.as_ref().map(|branch| branch.as_str().to_owned()).or(result.branch.take());
        let chosen = chosen.or_else(|| default_branch.clone());
        result.branch =
            Some(chosen.context("cannot tell which branch the runs were made on; name it with `--branch`")?);
    }
    let branches: IndexSet<_> = records.iter().filter_map(|record| record.result.branch.clone()).collect();
    let suites = records.iter().filter(|record| record.is_imported()).map(|record| record.result.name.clone());
    let suites: IndexSet<_> = suites.collect();
    if records.is_empty() {
        console::print("There is no run to import.");
        return Ok(());
    }
    let recorded = store.add(records)?;
    console::print(format!("Recorded {recorded} of {} to {}.", text::quoted_list(branches), store.place()));
    for suite in &suites {
        let name = shlex::try_quote(suite).unwrap_or_default();
        console::print(format!("Carry it on with: bench-action run --from FILE --name {name}"));
    }
    Ok(())
}

/// Returns the branch that runs will be compared with.
fn default_branch(context: &Context, settings: &History) -> Option<String> {
    let named = settings.baseline().or_else(|| context.actions.as_ref()?.event.default_branch());
    named.map(str::to_owned).or_else(|| context.git.default_branch())
}

fn export(store: &Store, form: ExportFormat, output: Option<&Path>, branch: Option<&Branch>) -> Result<()> {
    let (mut file, mut runs) = (String::new(), 0);
    let mut write = |lines: &str| match output {
        Some(_) => file.extend([lines, "\n"]),
        None => console::print(lines),
    };
    form.header().into_iter().for_each(&mut write);
    store.each(branch.map(Branch::as_str), |record| {
        runs += 1;
        form.lines(&record).map(|lines| write(&lines))
    })?;
    if runs == 0 {
        console::info(nothing_recorded(store, branch));
    }
    if let Some(output) = output {
        files::write(output, file)?;
        console::print(format!("Wrote {} to {}.", text::count(runs, "run"), output.display()));
    }
    Ok(())
}

fn list_changes(store: &Store, json: bool, view: &View) -> Result<()> {
    let timeline = view.timeline(store, |_| ())?;
    let changes = changes::list(&timeline, view.threshold);
    if json {
        console::print(serde_json::to_string_pretty(&changes)?);
    } else if !changes.is_empty() {
        console::print(changes::table(&changes));
    } else if !timeline.benchmarks.is_empty() {
        console::print("No series has a step. A new level counts once it has held for three runs.");
    }
    Ok(())
}

fn build_site(store: &Store, index: &Path, home: &ProjectLink, view: &View, mut curves: Curves) -> Result<()> {
    if std::fs::read(index).is_ok_and(|page| !text::decode(&page).contains(dashboard::MARK)) {
        bail!("{} is some other page; choose another folder, or remove it", index.display());
    }
    let timeline = view.timeline(store, |record| curves.add(record))?;
    files::write(index, dashboard::page(&timeline, &curves, home, view.threshold)?)?;
    console::print(format!("Wrote {}.", index.display()));
    Ok(())
}

impl View {
    fn timeline(&self, store: &Store, mut inspect: impl FnMut(&Record)) -> Result<Timeline> {
        let mut timeline = Timeline::default();
        store.each(self.branch.as_ref().map(Branch::as_str), |record| {
            inspect(&record);
            timeline.add(record);
            Ok(())
        })?;
        if timeline.benchmarks.is_empty() {
            console::info(nothing_recorded(store, self.branch.as_ref()));
        }
        Ok(timeline.finish())
    }
}

fn nothing_recorded(store: &Store, branch: Option<&Branch>) -> String {
    let of = branch.map(|branch| format!(" of `{}`", branch.as_str())).unwrap_or_default();
    format!("No run{of} is recorded on {}; `report --record history` or `history import` adds some.", store.place())
}

fn home(context: &Context) -> ProjectLink {
    if let Some(actions) = context.actions.as_ref().filter(|actions| !actions.repository.is_empty()) {
        return ProjectLink {
            name: actions.repository.clone(),
            url: Some(format!("{}/{}", actions.server_url, actions.repository)),
        };
    }
    let name = context.root.file_name().unwrap_or_default().to_string_lossy().into_owned();
    context.git.remote().and_then(|remote| ProjectLink::of_remote(&remote)).unwrap_or(ProjectLink { name, url: None })
}
