//! Turns one execution into metrics, never reading what an earlier one left.

use std::{
    collections::{BTreeSet, HashMap},
    fs::{self, File},
    io::{ErrorKind, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

use super::{generated_files, globbing};
use crate::{
    clients::files,
    config::{
        definition::{case_output_relative, output_relative},
        patterns::Pattern,
    },
    formats::{self, MAX_OUTPUT_BYTES, Parsed, Reading},
    model::{metric::Metric, shorthand::Short},
    run::{
        docker,
        executor::{Folders, Usage},
        journal::{Note, Undo},
        log::{Listener, Log},
        reading,
        site::Site,
    },
};

/// A file's inode, size and change time, which show whether it was written again.
type Stamp = (u64, u64, i64, i64);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CaseOutput {
    pub metrics: Vec<Metric>,
    /// Any of these makes the run invalid.
    pub problems: Vec<String>,
    pub usage: Usage,
    /// The further runs that were made to see whether a count repeats.
    pub recounts: u32,
    #[serde(skip)]
    pub log_tail: Option<String>,
}

/// Made just before an execution, and read just after it.
pub struct Readings<'a> {
    readings: &'a [Short<Reading>],
    folders: &'a Folders,
    /// `BENCH_CASE_OUTPUT`
    case_output: &'a Path,
    results_folder: &'a Path,
    before: HashMap<PathBuf, Stamp>,
    /// Files that were moved out of the way.
    set_aside: Vec<Note>,
}

impl<'a> Readings<'a> {
    pub fn prepare(
        readings: &'a [Short<Reading>],
        folders: &'a Folders,
        case_output: &'a Path,
        site: &'a Site,
        log: &Log,
    ) -> Result<Self> {
        let (results_folder, journal) = (&site.results, site.journal());
        let mut this =
            Self { readings, folders, case_output, results_folder, before: HashMap::new(), set_aside: Vec::new() };
        for glob in readings.iter().filter_map(|reading| reading.file.as_deref()) {
            for (name, path) in this.files(glob)? {
                // Some tools append, so a file that is named outright must start empty. A glob may also match inputs.
                if glob.ends_with(&name)
                    && !glob.contains('*')
                    && let Ok(aside) = generated_files::set_aside(&path)
                {
                    this.set_aside.push(journal.note(Undo::SetAside { path, aside }));
                } else {
                    this.before.extend(stamp(&path).map(|stamp| (path, stamp)));
                }
            }
        }
        if readings.iter().any(|reading| reading.file.is_none()) {
            log.listen(capture(this.captured()).context("cannot keep the output to read it")?);
        }
        Ok(this)
    }

    fn captured(&self) -> [PathBuf; 3] {
        ["stdout", "stderr", "both"].map(|name| self.folders.scratch.with_added_extension(name))
    }

    /// Returns what `glob` matches from `BENCH_CASE_OUTPUT`, `BENCH_OUTPUT` and `workdir`, or from the one that it names.
    fn files(&self, glob: &str) -> Result<Vec<(String, PathBuf)>> {
        let Folders { root, workdir, output, .. } = self.folders;
        let (own, shared) = ((self.case_output, self.case_output), (&**output, &**output));
        let (glob, places) = match (case_output_relative(glob), output_relative(glob)) {
            (Some(rest), _) => (rest, vec![own]),
            (_, Some(rest)) => (rest, vec![shared]),
            _ => (glob, vec![own, shared, (&**root, &**workdir)]),
        };
        let pattern = [Pattern::try_from(glob.to_owned()).map_err(|mistake| anyhow!(mistake))?];
        let mut files = Vec::new();
        for (top, folder) in places {
            let ignored = if top == root { self.results_folder.to_owned() } else { top.join(".git") };
            files.extend(globbing::matching(top, folder, &pattern, &ignored)?);
        }
        Ok(files)
    }

    /// Copies the results files that were written elsewhere, since the next case may write over them.
    pub fn copy_files_to(&self, folder: &Path) -> Result<()> {
        for glob in self.readings.iter().filter_map(|reading| reading.file.as_deref()) {
            for (name, path) in self.files(glob).into_iter().flatten().filter(|(_, path)| !self.is_stale(path)) {
                if !folder.join(&name).exists() {
                    files::copy(&path.canonicalize()?, &folder.join(name))?;
                }
            }
        }
        Ok(())
    }

    /// Returns the files that the execution wrote, of those that `glob` matches.
    pub fn fresh_files(&self, glob: &str) -> Result<Vec<(String, PathBuf)>> {
        Ok(self.files(glob)?.into_iter().filter(|(_, path)| !self.is_stale(path)).collect())
    }

    fn is_stale(&self, path: &Path) -> bool {
        self.before.get(path).copied() == stamp(path)
    }

    /// Whether a results file is unreadable to this user, as root in a container may leave it.
    pub fn has_unreadable_file(&self) -> bool {
        let globs = self.readings.iter().filter_map(|reading| reading.file.as_deref());
        let mut files = globs.flat_map(|glob| self.files(glob)).flatten();
        files.any(|(_, path)| File::open(path).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied))
    }

    pub fn read(&self) -> CaseOutput {
        let (mut metrics, mut problems) = (Vec::new(), Vec::new());
        for reading in self.readings {
            let parsed = match &reading.file {
                Some(glob) => self.read_files(glob, reading),
                None => self.read_output(reading),
            };
            match parsed {
                Ok(parsed) => {
                    metrics.extend(parsed.metrics);
                    problems.extend(parsed.problems);
                }
                Err(error) => problems.push(format!("{error:#}")),
            }
        }
        let seen_as = Path::new(docker::SCRATCH).join(self.case_output.file_name().unwrap_or_default());
        for (folder, label) in [
            (self.case_output, "$BENCH_CASE_OUTPUT"),
            (&*seen_as, "$BENCH_CASE_OUTPUT"),
            (&self.folders.output, "$BENCH_OUTPUT"),
            (&self.folders.root, "."),
        ] {
            formats::replace_folder(&mut metrics, &format!("{}/", folder.display()), &format!("{label}/"));
        }
        if let Some(name) = repeated_name(&metrics) {
            problems
                .push(format!("two entries of `results` give a metric named `{name}`; give one of them a `prefix`"));
        }
        CaseOutput { metrics, problems, ..CaseOutput::default() }
    }

    /// Parses standard output; or, for the tools that report there, standard error.
    fn read_output(&self, reading: &Reading) -> Result<Parsed> {
        let [stdout, stderr, both] = self.captured();
        let parse = |path: &Path| {
            reading::read(
                &files::read_limited(path, MAX_OUTPUT_BYTES)
                    .context("cannot read the output; have the tool write its results to a `file`")?,
                reading,
            )
        };
        let is_silent = fs::metadata(&stdout).is_ok_and(|file| file.len() == 0);
        let parsed =
            parse(&stdout).or_else(|first| parse(&stderr).map_err(|second| if is_silent { second } else { first }))?;
        // Both channels together say where each result is from and what failed, unless their lines ran into each other.
        let figures = |parsed: &Parsed| {
            let samples = parsed
                .metrics
                .iter()
                .flat_map(|it| it.samples.iter().map(|one| (it.plain_name().to_owned(), one.to_bits())));
            samples.collect::<BTreeSet<_>>()
        };
        let both = formats::needs_stderr(&parsed.format).then(|| parse(&both).ok()).flatten();
        let Some(both) = both.filter(|both| figures(both) == figures(&parsed)) else { return Ok(parsed) };
        Ok(Parsed { problems: if parsed.problems.is_empty() { both.problems } else { parsed.problems }, ..both })
    }

    fn read_files(&self, glob: &str, reading: &Reading) -> Result<Parsed> {
        let (stale, fresh): (Vec<_>, Vec<_>) = self.files(glob)?.into_iter().partition(|(_, path)| self.is_stale(path));
        let parse = |(name, path): &(String, PathBuf)| {
            let bytes = files::read_limited(path, MAX_OUTPUT_BYTES).map_err(anyhow::Error::from);
            bytes.and_then(|bytes| reading::read(&bytes, reading)).with_context(|| format!("in {name}"))
        };
        let mut count = 0;
        let mut within_limit = |parsed: Parsed| {
            count += parsed.metrics.len();
            formats::Limit::Metrics.check(count).map(|()| parsed).with_context(|| format!("in `{glob}`"))
        };
        let each = fresh.iter().map(parse).map(|parsed| within_limit(parsed?));
        let each = each.collect::<Result<Vec<_>>>()?;
        let problems = each.iter().flat_map(|parsed| parsed.problems.clone()).collect();
        let format = each.first().map(|parsed| parsed.format.clone());
        let files = fresh.iter().zip(each).map(|((name, _), parsed)| (name.as_str(), parsed.metrics));
        let merged = format.map(|format| Parsed { format, problems, metrics: formats::join_files(files.collect()) });
        let was_there = !stale.is_empty() || !self.set_aside.is_empty();
        merged.with_context(|| {
            format!(
                "the run wrote no file matching `{glob}`{}",
                if was_there { "; one from before the run does not count" } else { "" }
            )
        })
    }
}

impl Drop for Readings<'_> {
    fn drop(&mut self) {
        self.set_aside.drain(..).for_each(|note| _ = note.undo());
    }
}

fn stamp(path: &Path) -> Option<Stamp> {
    fs::metadata(path).ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

fn repeated_name<'a>(metrics: impl IntoIterator<Item = &'a Metric>) -> Option<&'a str> {
    let mut seen = std::collections::HashSet::new();
    metrics.into_iter().map(|metric| metric.name.as_str()).find(|name| !seen.insert(*name))
}

/// Keeps each channel in a file, and both in a third, up to just past what can be read.
fn capture([stdout, stderr, both]: [PathBuf; 3]) -> Result<Listener> {
    let mut files = [(File::create(stdout)?, 0), (File::create(stderr)?, 0), (File::create(both)?, 0)];
    Ok(Box::new(move |channel, bytes| {
        for index in [channel as usize, 2] {
            let (file, size) = &mut files[index];
            if *size <= MAX_OUTPUT_BYTES {
                *size += bytes.len() as u64;
                file.write_all(bytes)?;
            }
        }
        Ok(())
    }))
}

/// Returns the metrics `time`, which gates, `cpu-time` and `peak-memory`.
pub fn timings(usage: Usage) -> impl Iterator<Item = Metric> {
    let beside =
        [("cpu-time", usage.cpu_seconds, "s"), ("peak-memory", usage.peak_bytes.map(|bytes| bytes as f64), "B")];
    let beside = beside.into_iter().filter_map(|(name, value, unit)| Some(Metric::new(name, value?, unit)));
    std::iter::once(Metric::new("time", usage.seconds, "s").headline()).chain(beside)
}
