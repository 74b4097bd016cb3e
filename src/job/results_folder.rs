//! The results folder.

use std::{
    fs::{self, File, TryLockError},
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

/// Held by one run at a time.
pub struct ResultsFolder {
    pub path: PathBuf,
    _lock: File,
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
        Ok(Self { path: full, _lock: lock })
    }

    /// Removes what an earlier run of this benchmark left, and nothing else.
    pub fn clear(&self, id: &str) -> Result<()> {
        let folder = self.path.join(id);
        if let Ok(mut entries) = fs::read_dir(&folder) {
            let earlier = fs::read(folder.join(FILE_NAME))
                .ok()
                .and_then(|json| serde_json::from_slice::<BenchResult>(&json).ok());
            if earlier.is_none_or(|earlier| earlier.id != id)
                && entries.any(|entry| !entry.is_ok_and(|entry| entry.file_name() == FILE_NAME))
            {
                bail!(
                    "{} holds files that are not results; move them, or choose another `--output-dir`",
                    folder.display()
                );
            }
            fs::remove_dir_all(&folder)
                .with_context(|| format!("cannot remove the earlier results in {}", folder.display()))?;
        }
        Ok(())
    }

    pub fn has(&self, id: &str) -> bool {
        self.path.join(id).join(FILE_NAME).exists()
    }

    /// Writes `result.json`, masking its secrets: the job that reports it does not know them.
    pub fn write(&self, result: &BenchResult) -> Result<()> {
        let json = serde_json::to_string_pretty(&masked(result.clone()))?;
        files::write(&self.path.join(&result.id).join(FILE_NAME), json + "\n")
    }

    /// Writes a finished result, and returns it masked. One that cannot be written has failed.
    pub fn save(&self, completed: Completed) -> Completed {
        let written = self.write(&completed.result);
        Completed { result: masked(completed.result), ..completed }.and(written)
    }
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
        .chain(&mut result.gone)
        .chain(&mut result.log_tail)
        .chain(&mut result.report)
        .chain(result.overrides.set.values_mut());
    texts.chain(of_metrics).for_each(|text| *text = masker.mask(text).into_owned());
    result.info.values_mut().for_each(|value| masker.mask_json(value));
    result
}
