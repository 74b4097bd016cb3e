//! `convert`

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::{Context as _, Result, ensure};

use super::Context;
use crate::{
    clients::{console, files},
    config::{diagnostic::MAX_FILE_BYTES, load, remote, tree::Tree, yaml},
    model::error::Exit,
};

/// Rewrite a DJL Serving template as benchmark files
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  bench-action convert templates/g5-2xl.txt                     print them
  bench-action convert templates/g5-2xl.txt --into benchmarks   write one file for each test")]
pub struct Args {
    /// The template or its parsed JSON: a path, an http(s) URL or `s3://`
    #[arg(id = "paths", value_name = "FILE")]
    file: String,
    /// The folder to write the benchmark files in. None is overwritten [default: print them]
    #[arg(long, value_name = "DIR")]
    into: Option<PathBuf>,
    /// Override the head's image: the service's if there is one
    #[arg(long, value_name = "IMAGE")]
    image: Option<String>,
}

impl Args {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        let mut paths = [self.file];
        let mut fetched = context.project()?.remote.fetch(&mut paths).await?;
        let [path] = &paths;
        if !remote::is_url(path) {
            let bytes = files::read_limited(Path::new(path), MAX_FILE_BYTES);
            fetched.insert(path, &bytes.with_context(|| format!("cannot read `{path}`"))?);
        }
        let tests = load::translate(&Tree::Folder(context.root.clone()).with(fetched), path, self.image)?;
        let named: Vec<_> = tests.iter().map(|(stem, node)| (format!("{stem}.yaml"), yaml::write(node))).collect();
        let mut seen = HashSet::new();
        for (name, _) in &named {
            ensure!(seen.insert(name), "two tests would both be written to `{name}`; give one another name");
        }
        match &self.into {
            Some(folder) => write_new(folder, &named)?,
            None => {
                let documents: Vec<_> = named.iter().map(|(name, text)| format!("# {name}\n{text}")).collect();
                console::print(documents.join("---\n").trim_end());
            }
        }
        Ok(Exit::Success)
    }
}

/// Writes all the files, or none if one is there already.
fn write_new(folder: &Path, named: &[(String, String)]) -> Result<()> {
    for path in named.iter().map(|(name, _)| folder.join(name)) {
        ensure!(
            path.symlink_metadata().is_err(),
            "`{}` exists, so nothing was written; remove it, or choose another folder",
            path.display()
        );
    }
    for (name, text) in named {
        files::write(&folder.join(name), text)?;
        console::print(format!("Wrote {}", folder.join(name).display()));
    }
    Ok(())
}
