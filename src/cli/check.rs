//! `check`

use std::path::PathBuf;

use anyhow::Result;

use super::{Context, selection};
use crate::{
    clients::console,
    config::{foresight, tree::Tree},
    model::{error::Exit, plan::Overrides, text},
    plan,
};

/// Validate benchmark files and the project file
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  bench-action check
  bench-action check benchmarks/llama.yaml")]
pub struct Args {
    /// Benchmark files, folders or URLs [default: all]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl Args {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        let paths = selection::from_root(&context.root, &self.paths)?;
        let (loaded, _) = plan::read(Tree::checkout(&context.git), &paths, &Overrides::default()).await?;
        foresight::check(&loaded.benchmarks)?;
        if loaded.benchmarks.is_empty() && paths.is_empty() {
            console::warning("there is no benchmark file yet; `bench-action init` writes a first one");
        }
        // Outside a repository there are no changes to watch.
        if let Ok(files) = context.git.files() {
            let folder = Tree::Folder(context.root.clone());
            plan::unmatched_watches(&loaded, &files, |path| folder.link_target(path))
                .into_iter()
                .for_each(console::warning);
        }
        let files: std::collections::HashSet<_> = loaded.benchmarks.iter().map(|benchmark| &benchmark.config).collect();
        console::print(format!(
            "No mistakes in {} from {}.",
            text::count(loaded.benchmarks.len(), "benchmark"),
            text::count(files.len(), "file")
        ));
        Ok(Exit::Success)
    }
}
