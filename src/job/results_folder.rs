//! The results folder.

use std::{
    cell::Cell,
    fs::{self, File, TryLockError},
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};

use crate::{
    clients::{console, files},
    model::{
        failure::Completed,
        result::{BenchResult, FILE_NAME},
    },
};

/// Our choice: enough for a large result and the summary.
const RESERVE_BYTES: usize = 256 << 10;

/// Held by one run at a time.
pub struct ResultsFolder {
    pub path: PathBuf,
    _lock: File,
    /// A file without a name, which gives its room to the results if a benchmark fills the disk.
    reserve: Cell<Option<File>>,
}

impl ResultsFolder {
    pub fn claim(path: &Path) -> Result<Self> {
        let open = || -> Result<_> {
            files::make_ignored_folder(path)?;
            // This refuses a file that is in the folder's place.
            fs::create_dir_all(path)?;
            Ok((path.canonicalize()?, File::open(path)?))
        };
        let (full, lock) = open().with_context(|| format!("cannot make the results folder {}", path.display()))?;
        // A file system without locks is no reason to refuse.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another run is writing to {}; wait for it, or choose another `--output-dir`", path.display());
        }
        Ok(Self { path: full, _lock: lock, reserve: Cell::default() })
    }

    /// Holds room on the disk for the next result, if there is any.
    pub fn reserve_room(&self) {
        let make =
            || tempfile::tempfile_in(&self.path).and_then(|mut it| it.write_all(&vec![0; RESERVE_BYTES]).map(|()| it));
        self.reserve.set(self.reserve.take().or_else(|| make().ok()));
    }

    /// Removes what an earlier run of this benchmark left, and nothing else.
    pub fn clear(&self, id: &str) -> Result<()> {
        let folder = self.path.join(id);
        if let Ok(mut entries) = fs::read_dir(&folder) {
            if self.read(id).is_none() && entries.any(|entry| !entry.is_ok_and(|entry| entry.file_name() == FILE_NAME))
            {
                bail!(
                    "{} holds files that are not results; move them, or choose another `--output-dir`",
                    folder.display()
                );
            }
            files::remove_folder(&folder)
                .with_context(|| format!("cannot remove the earlier results in {}", folder.display()))?;
        }
        Ok(())
    }

    /// Returns the result that an earlier run of this benchmark left.
    pub fn read(&self, id: &str) -> Option<BenchResult> {
        let json = fs::read(self.path.join(id).join(FILE_NAME)).ok()?;
        serde_json::from_slice(&json).ok().filter(|earlier: &BenchResult| earlier.id == id)
    }

    pub fn has(&self, id: &str) -> bool {
        self.path.join(id).join(FILE_NAME).exists()
    }

    /// Writes `result.json`, masking its secrets: the job that reports it does not know them.
    pub fn write(&self, result: &BenchResult) -> Result<()> {
        let (path, json) = (self.path.join(&result.id).join(FILE_NAME), to_json(result)?);
        files::write(&path, &json).or_else(|_| {
            self.reserve.take();
            files::write(&path, &json)
        })
    }

    /// Writes a finished result, and returns it masked. One that cannot be written has failed.
    pub fn save(&self, completed: Completed) -> Completed {
        let completed = Completed { result: masked(completed.result), ..completed };
        let Err(error) = self.write(&completed.result) else { return completed };
        let completed = completed.with_failure(error);
        // The file that is there says `cancelled`. Its own room is enough to say why not.
        let brief = BenchResult {
            metrics: Vec::new(),
            log_tail: None,
            report: None,
            profile: None,
            ..completed.result.clone()
        };
        let _ = to_json(&brief).map(|json| fs::write(self.path.join(&brief.id).join(FILE_NAME), json));
        completed
    }
}

fn to_json(result: &BenchResult) -> Result<String> {
    Ok(serde_json::to_string_pretty(&masked(result.clone()))? + "\n")
}

/// Masks only free text: a secret that happens to be `1` or `passed` must not change a commit or a status.
fn masked(mut result: BenchResult) -> BenchResult {
    let masker = console::masker();
    if masker.is_empty() {
        return result;
    }
    let of_metrics = result.metrics.iter_mut().flat_map(|metric| {
        let of_origin = metric.origin.iter_mut().flat_map(|origin| origin.texts_mut());
        [&mut metric.name, &mut metric.unit].into_iter().chain(&mut metric.note).chain(of_origin)
    });
    let texts = result
        .problems
        .iter_mut()
        .chain(&mut result.warnings)
        .chain(result.cases.iter_mut().flat_map(|case| &mut case.problems))
        .chain(&mut result.gone)
        .chain(&mut result.log_tail)
        .chain(&mut result.report)
        .chain(result.profile.iter_mut().flat_map(|profile| profile.texts_mut()))
        .chain(result.overrides.set.values_mut());
    texts.chain(of_metrics).for_each(|text| *text = masker.mask(text).into_owned());
    result.info.values_mut().for_each(|value| masker.mask_json(value));
    result
}
