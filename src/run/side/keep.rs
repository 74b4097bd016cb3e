//! What is kept beside a result: artifacts, `BENCH_OUTPUT` and the benchmark's own report. Secrets are masked in all.

use std::{
    fs::{self, File},
    io::{Read, Write},
    path::Path,
};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::found;
use crate::{
    clients::{console, files},
    config::patterns::Pattern,
    model::{secrets::StreamMasker, text},
    run::executor::Folders,
};

const LARGEST_REPORT: u64 = 1 << 20;

/// Copies the files that `patterns` match, and returns a warning for each pattern that matched none.
pub fn artifacts(folders: &Folders, patterns: &[Pattern], results_folder: &Path) -> Result<Vec<String>> {
    let found = found::matching(&folders.root, &folders.workdir, patterns, results_folder)
        .context("cannot keep the artifacts")?;
    for (name, path) in &found {
        copy_masked(path, &folders.kept.join("artifacts").join(name))
            .with_context(|| format!("cannot keep the artifact {name}"))?;
    }
    let is_unused = |pattern: &&Pattern| {
        let matcher = crate::config::patterns::Matcher::new([*pattern]);
        !pattern.excludes() && !found.iter().any(|(name, _)| matcher.matches(name))
    };
    Ok(patterns.iter().filter(is_unused).map(|pattern| format!("no artifact matches `{pattern}`")).collect())
}

/// Masks the files in `BENCH_OUTPUT`, and drops its links, which an upload would follow.
pub fn tidy_output(output: &Path) -> Result<()> {
    let entries: Vec<_> = WalkDir::new(output).into_iter().collect::<Result<_, _>>()?;
    for entry in entries {
        let path = entry.path();
        if entry.file_type().is_file() && !console::masker().is_empty() {
            copy_masked(path, path).with_context(|| format!("cannot mask secrets in {}", path.display()))?;
        } else if entry.file_type().is_symlink() && !path.canonicalize().is_ok_and(|target| target.starts_with(output))
        {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

pub fn report(folders: &Folders, name: &str) -> Result<String> {
    let in_output =
        files::inside(&folders.output, Path::new(crate::config::definition::output_relative(name).unwrap_or(name)))?;
    let path = if in_output.exists() { in_output } else { folders.resolve(name)? };
    let bytes =
        files::read_limited(&path, LARGEST_REPORT).with_context(|| format!("cannot read the report `{name}`"))?;
    Ok(text::decode(&bytes).into_owned())
}

fn copy_masked(from: &Path, to: &Path) -> Result<()> {
    let folder = to.parent().unwrap_or(to);
    fs::create_dir_all(folder)?;
    let mut source = File::open(from)?;
    let mut copy = tempfile::Builder::new().permissions(source.metadata()?.permissions()).tempfile_in(folder)?;
    let (mut masker, mut buffer) = (StreamMasker::new(console::masker()), vec![0; 1 << 16]);
    while let length @ 1.. = source.read(&mut buffer)? {
        copy.write_all(&masker.push(&buffer[..length]))?;
    }
    copy.write_all(&masker.finish())?;
    Ok(copy.persist(to).map(drop)?)
}
