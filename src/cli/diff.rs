//! `diff`

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};

use super::{Context, parse::ReadingFlags};
use crate::{
    clients::{console, files},
    formats::{self, MAX_OUTPUT_BYTES, Reading},
    job::diff::{self, Choices, Diff},
    judge::Threshold,
    model::{
        error::Exit,
        result::{BenchResult, FILE_NAME},
        text,
        verdict::{FailOn, Status},
    },
    report::{
        self,
        folder::{self, Trust},
    },
};

/// Compare two tool outputs or results folders
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  bench-action diff old.txt new.txt
  go test -bench . -count 10 | bench-action diff old.txt -
  bench-action diff --metric '*:memory' --threshold 1% old-results bench-results")]
pub struct Args {
    /// A tool's output, a results folder or a result.json; `-` is standard input
    old: PathBuf,
    /// The same, after the change
    new: PathBuf,
    #[command(flatten)]
    reading: ReadingFlags,
    /// The smallest change that counts [default: a result's own, or 5%]
    #[arg(long, value_name = "PERCENT")]
    threshold: Option<Threshold>,
    /// Gate on these metrics alone
    #[arg(long, value_name = "GLOB")]
    metric: Vec<String>,
    /// These metrics have no noise, so one sample a side decides
    #[arg(long, value_name = "GLOB")]
    exact: Vec<String>,
    /// What gives exit code 1
    #[arg(long, value_enum, default_value_t, value_name = "LEVEL")]
    fail_on: FailOn,
    /// Print a result.json in place of the table
    #[arg(long)]
    json: bool,
}

impl Args {
    pub async fn execute(self, _context: &Context) -> Result<Exit> {
        console::reserve_stdout();
        ensure!(self.old != Path::new("-") || self.new != Path::new("-"), "only one side can be standard input");
        let reading = self.reading.into_reading()?;
        let old = read(&self.old, &reading)?;
        let new = read(&self.new, &reading)?;
        let choices = Choices { threshold: self.threshold, gating: self.metric, exact: self.exact };
        let Diff { mut result, gone } = diff::compare(&old, &new, &choices)?;
        result.started = jiff::Timestamp::now();
        console::print(match self.json {
            true => serde_json::to_string_pretty(&result)?,
            false => report::diff::table(&result, &gone),
        });
        Ok(if self.fail_on.fails(&result) { Exit::Check } else { Exit::Success })
    }
}

fn read(path: &Path, reading: &Reading) -> Result<Vec<BenchResult>> {
    let name = path.display().to_string();
    if path.is_dir() {
        let found = folder::read(path, Trust::Own)?;
        ensure!(!found.is_empty(), "there is no {FILE_NAME} in `{name}`; name a results folder, or a tool's output");
        return Ok(found.into_iter().map(|found| found.result).collect());
    }
    let bytes =
        files::read_limited(files::or_stdin(path), MAX_OUTPUT_BYTES).with_context(|| format!("cannot read {name}"))?;
    let text = text::decode(&bytes);
    formats::count_stored(&text).with_context(|| name.clone())?;
    if let Ok(result) = serde_json::from_str(&text) {
        return Ok(vec![result]);
    }
    let (parsed, repeated) = formats::read_samples(&bytes, reading).with_context(|| name.clone())?;
    let has_every_name_repeated = repeated.len() == parsed.metrics.len();
    let warning = (!repeated.is_empty() && !has_every_name_repeated)
        .then(|| format!("results with one name are taken as repeats: {}", text::quoted_list(repeated)));
    Ok(vec![BenchResult {
        id: name,
        status: if parsed.problems.is_empty() { Status::Passed } else { Status::Invalid },
        problems: parsed.problems,
        warnings: Vec::from_iter(warning),
        metrics: parsed.metrics,
        ..BenchResult::default()
    }])
}
