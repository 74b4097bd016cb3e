//! `schema`

use anyhow::Result;

use super::Context;
use crate::{clients::console, config::schema, model::error::Exit};

/// Print a JSON Schema, for editors
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  bench-action schema > benchmark.schema.json
  bench-action schema project")]
pub struct Args {
    /// The kind of file
    #[arg(id = "paths", value_name = "FILE", value_enum, default_value = "benchmark")]
    file: File,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum File {
    Benchmark,
    Project,
}

impl Args {
    pub async fn execute(self, _context: &Context) -> Result<Exit> {
        let schema = match self.file {
            File::Benchmark => schema::benchmark(),
            File::Project => schema::project(),
        };
        console::reserve_stdout();
        console::print(format!("{schema:#}"));
        Ok(Exit::Success)
    }
}
