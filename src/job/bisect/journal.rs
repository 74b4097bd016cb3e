//! A bisection's observations on disk, one a line, from which a later attempt goes on.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::{
    clients::{console, files},
    judge::bisection::Observation,
};

/// In the benchmark's results. As a log, it comes back even from a remote job that was cut short.
const OF_ATTEMPT: &str = "bisect.log";

/// Beside them, where the next attempt does not clear it.
const KEPT: &str = "observations.jsonl";

pub struct Journal {
    path: PathBuf,
    file: File,
}

impl Journal {
    /// Starts that of an attempt at the benchmark `id`, with the `earlier` observations.
    pub fn start(results: &Path, id: &str, earlier: &[Observation]) -> Result<Self> {
        let path = results.join(id).join(OF_ATTEMPT);
        write(&path, earlier)?;
        Ok(Self { file: File::options().append(true).open(&path)?, path })
    }

    pub fn add(&mut self, observation: &Observation) -> Result<()> {
        let written = self.file.write_all(line(observation)?.as_bytes());
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// Returns all that has been observed of the benchmark `id`, and keeps that safe from the next attempt.
pub fn collect(results: &Path, id: &str) -> Result<Vec<Observation>> {
    let [kept, newest] = [results.join(KEPT), results.join(id).join(OF_ATTEMPT)].map(|path| read(&path));
    if newest.len() <= kept.len() {
        return Ok(kept);
    }
    write(&results.join(KEPT), &newest).map(|()| newest)
}

/// Makes the next attempt start afresh.
pub fn discard(results: &Path, id: &str) -> Result<()> {
    Ok([results.join(KEPT), results.join(id).join(OF_ATTEMPT)].iter().try_for_each(|path| files::remove(path))?)
}

/// A kill may have torn the last line.
fn read(path: &Path) -> Vec<Observation> {
    let bytes = fs::read(path).unwrap_or_default();
    serde_json::Deserializer::from_slice(&bytes).into_iter().map_while(Result::ok).collect()
}

fn write(path: &Path, observations: &[Observation]) -> Result<()> {
    files::write(path, observations.iter().map(line).collect::<Result<String>>()?)
}

fn line(observation: &Observation) -> Result<String> {
    let mut json = serde_json::to_value(observation)?;
    console::masker().mask_json(&mut json);
    Ok(format!("{json}\n"))
}
