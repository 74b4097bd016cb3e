//! Copies of the files that the measured runs left for the results, which a profiled run would write over.

use std::{
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::globbing;
use crate::{clients::files, config::definition::Definition, run::executor::Folders};

pub struct Preserved {
    /// Each file, with when it was last written. Its copy is named by its place here.
    files: Vec<(PathBuf, Option<SystemTime>)>,
    copies: PathBuf,
}

impl Preserved {
    /// Copies `BENCH_OUTPUT`, the artifacts and the benchmark's own report.
    pub fn copy(folders: &Folders, definition: &Definition, results_folder: &Path) -> Result<Self> {
        let output = WalkDir::new(&folders.output).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        let artifacts = globbing::matching(&folders.root, &folders.workdir, &definition.artifacts, results_folder)?;
        let report = definition.report.iter().filter_map(|name| folders.resolve(&**name).ok());
        let paths = output.map(|entry| entry.into_path()).chain(artifacts.into_iter().map(|it| it.1)).chain(report);
        let files = paths.filter(|path| path.is_file()).map(|path| (path.clone(), modified(&path))).collect();
        let this = Self { files, copies: folders.scratch.with_added_extension("preserved") };
        fs::create_dir_all(&this.copies)?;
        for (index, (path, _)) in this.files.iter().enumerate() {
            fs::copy(path, this.copies.join(index.to_string()))
                .with_context(|| format!("cannot set a copy of {} aside", path.display()))?;
        }
        Ok(this)
    }

    /// Puts back those that have changed.
    pub fn restore(self) -> Result<()> {
        for (index, (path, _)) in self.files.iter().enumerate().filter(|(_, (path, time))| modified(path) != *time) {
            files::remove(path)
                .and_then(|()| files::copy(&self.copies.join(index.to_string()), path))
                .with_context(|| format!("cannot put {} back as it was measured", path.display()))?;
        }
        Ok(())
    }
}

impl Drop for Preserved {
    fn drop(&mut self) {
        let _ = files::remove_folder(&self.copies);
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|file| file.modified()).ok()
}
