//! What is kept beside a result: artifacts, `BENCH_OUTPUT` and the benchmark's own report. Secrets are masked in all.

use std::{
    fs::{self, File, Permissions},
    io::{BufRead, BufReader, Read},
    os::unix::fs::PermissionsExt,
    path::Path,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, ensure};
use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use walkdir::WalkDir;

use super::globbing;
use crate::{
    clients::{console, files},
    config::{
        definition::output_relative,
        patterns::{Matcher, Pattern},
    },
    model::text,
    profile::{GZIP_MAGIC, MAX_BYTES},
    run::{executor::Folders, uploadable},
};

/// GitHub's limit for a whole step summary.
const MAX_REPORT_BYTES: u64 = 1 << 20;

/// The kernel stamps files by a clock that may tick only this often (`CONFIG_HZ=100`).
const FILE_CLOCK_LAG: Duration = Duration::from_millis(10);

/// Copies the files that `patterns` match, and returns a warning for each pattern that matched none.
pub fn keep(folders: &Folders, patterns: &[Pattern], results_folder: &Path) -> Result<Vec<String>> {
    let mut found = globbing::matching(&folders.root, &folders.workdir, patterns, results_folder)
        .context("cannot keep the artifacts")?;
    // Those whose names stay come first, so that none replaces one that was renamed.
    found.sort_by_key(|(name, _)| uploadable::place(&folders.scratch, name.as_ref()) != folders.scratch.join(name));
    for (name, path) in &found {
        copy_masked(path, &uploadable::place(&folders.kept.join("artifacts"), name.as_ref()))
            .with_context(|| format!("cannot keep the artifact {name}"))?;
    }
    let is_unused = |pattern: &&Pattern| {
        let matcher = Matcher::new([*pattern]);
        !pattern.excludes() && !found.iter().any(|(name, _)| matcher.matches(name))
    };
    Ok(patterns.iter().filter(is_unused).map(|pattern| format!("no artifact matches `{pattern}`")).collect())
}

/// Keeps `BENCH_OUTPUT`, masked and fit for an upload.
pub fn keep_output(folders: &Folders) -> Result<()> {
    let (output, kept) = (&folders.output, folders.kept.join("output"));
    if console::masker().is_empty() { uploadable::tidy(output) } else { keep_folder(output, &kept) }
}

/// Copies the files of `folder` to `kept`, which may be the same, masked and fit for an upload.
pub fn keep_folder(folder: &Path, kept: &Path) -> Result<()> {
    uploadable::tidy(folder)?;
    let entries: Vec<_> = WalkDir::new(folder).into_iter().filter(|_| folder.exists()).collect::<Result<_, _>>()?;
    for path in entries.iter().filter(|entry| entry.file_type().is_file()).map(|entry| entry.path()) {
        copy_masked(path, &kept.join(path.strip_prefix(folder)?))
            .with_context(|| format!("cannot copy {}", path.display()))?;
    }
    Ok(())
}

/// Reads the benchmark's own Markdown, provided that it was written since the benchmark `started`.
pub fn read_report(folders: &Folders, name: &str, started: SystemTime) -> Result<String> {
    let in_output = files::resolve_inside(&folders.output, Path::new(output_relative(name).unwrap_or(name)))?;
    let path = if in_output.exists() { in_output } else { folders.resolve(name)? };
    let bytes =
        files::read_limited(&path, MAX_REPORT_BYTES).with_context(|| format!("cannot read the report `{name}`"))?;
    ensure!(
        path.metadata()?.modified()? + FILE_CLOCK_LAG >= started,
        "the report `{name}` is from before this run, so it is left out"
    );
    Ok(text::decode(&bytes).into_owned())
}

fn copy_masked(from: &Path, to: &Path) -> Result<()> {
    let folder = to.parent().unwrap_or(to);
    fs::create_dir_all(folder)?;
    let mut source = File::open(from)?;
    let mut copy = tempfile::Builder::new().permissions(source.metadata()?.permissions()).tempfile_in(folder)?;
    console::copy_masked(&mut source, &mut copy)?;
    Ok(copy.persist(to).map(drop)?)
}

/// Copies a raw profile. One that is gzipped, as pprof's are, is masked inside.
pub fn copy_profile(source: impl Read, to: &Path) -> Result<()> {
    let folder = to.parent().unwrap_or(to);
    fs::create_dir_all(folder)?;
    let mut copy = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    let mut source = BufReader::new(source);
    if source.fill_buf()?.starts_with(&GZIP_MAGIC) && !console::masker().is_empty() {
        let mut packed = GzEncoder::new(&mut copy, Compression::fast());
        console::copy_masked(MultiGzDecoder::new(source).take(MAX_BYTES), &mut packed)?;
        packed.finish()?;
    } else {
        console::copy_masked(source, &mut copy)?;
    }
    Ok(copy.persist(to).map(drop)?)
}
