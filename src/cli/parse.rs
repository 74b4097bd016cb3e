//! `parse`

use std::path::PathBuf;

use anyhow::{Context as _, Result, anyhow};
use serde_json::json;

use super::Context;
use crate::{
    clients::{console, files},
    formats::{self, FormatName, MAX_OUTPUT_BYTES, Pattern, Pick, Reading, Share},
    model::{error::Exit, shorthand::Short},
};

/// Print the metrics in a tool's output as JSON
///
/// Exits with 0 for a valid run, 1 for an invalid one, and 2 if there is nothing to read.
#[derive(Debug, clap::Args)]
#[command(after_help = format!("Formats:
  {}

Examples:
  bench-action parse serving.log
  go test -bench . | bench-action parse --format go -
  bench-action parse --pattern 'took (?<time>\\S+ ms)' build.log
  bench-action parse --pick p99=/latency/p99 report.json", formats::names().collect::<Vec<_>>().join(", ")))]
pub struct Args {
    /// The tool's output, or `-` for standard input
    #[arg(value_name = "FILE")]
    paths: PathBuf,
    #[command(flatten)]
    reading: ReadingFlags,
}

// The flags that say how to read a tool's output. A doc comment here would become the command's description.
#[derive(Debug, clap::Args)]
pub struct ReadingFlags {
    /// The tool that wrote it [default: detect it]
    #[arg(long)]
    format: Option<FormatName>,
    /// The share of requests that may fail in a valid run [default: 1%]
    #[arg(long, value_name = "PERCENT")]
    max_errors: Option<Share>,
    /// Read the named groups of this regular expression as metrics
    #[arg(long, value_name = "REGEX")]
    pattern: Option<Pattern>,
    /// Read the value at a JSON Pointer as a metric
    #[arg(long, value_name = "NAME=POINTER", value_parser = named_pick)]
    pick: Vec<(String, Short<Pick>)>,
}

impl ReadingFlags {
    pub fn into_reading(self) -> Result<Reading> {
        let reading = Reading {
            format: self.format.unwrap_or_default(),
            max_errors: self.max_errors.unwrap_or_default(),
            pattern: self.pattern,
            pick: self.pick.into_iter().collect(),
            ..Reading::default()
        };
        reading.check().map_err(|mistake| anyhow!(mistake))?;
        Ok(reading)
    }
}

impl Args {
    pub async fn execute(self, _context: &Context) -> Result<Exit> {
        console::reserve_stdout();
        let reading = self.reading.into_reading()?;
        let path = files::or_stdin(&self.paths);
        let cannot_read = || format!("cannot read {}", path.display());
        let bytes = files::read_limited(path, MAX_OUTPUT_BYTES).with_context(cannot_read)?;
        let parsed = formats::read(&bytes, &reading).with_context(|| path.display().to_string())?;
        let valid = parsed.problems.is_empty();
        console::print(serde_json::to_string_pretty(
            &json!({"format": parsed.format, "valid": valid, "problems": parsed.problems, "metrics": parsed.metrics}),
        )?);
        Ok(if valid { Exit::Success } else { Exit::Check })
    }
}

fn named_pick(text: &str) -> Result<(String, Short<Pick>), String> {
    let (name, pointer) = text.split_once('=').ok_or("write it like `p99=/latency/p99`")?;
    Ok((name.to_owned(), Short(Pick { pointer: pointer.to_owned().try_into()?, unit: None, better: None })))
}
