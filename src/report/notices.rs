//! The plan's notices, kept in the results folder for a report that is given no plan.

use std::{collections::HashSet, fs, path::Path};

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::folder::FoundResult;
use crate::{
    clients::{console, files},
    model::{
        notice::Notice,
        plan::Plan,
        result::{self, Workflow},
    },
};

/// Not a hidden file, which an upload would leave behind.
const FILE_NAME: &str = "_notices.json";

/// Our own limits, as the folder may be a fork's.
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_FILES: usize = 300;
const MAX_KEPT: usize = 1000;

/// What one `run` left. Users keep it with their results, so fields are only ever added.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct KeptNotices {
    pub commit: Option<String>,
    pub workflow: Option<Workflow>,
    pub written: Timestamp,
    /// No benchmark was to run.
    pub nothing_due: bool,
    pub notices: Vec<Notice>,
}

/// Keeps `notices` in `folder`, with those that an earlier run of this commit left about other benchmarks.
pub fn write(folder: &Path, plan: &Plan, workflow: Option<Workflow>, notices: &[Notice]) -> Result<()> {
    let path = folder.join(FILE_NAME);
    let earlier = read_one(&path).ok().filter(|earlier| earlier.commit == plan.head && earlier.workflow == workflow);
    let ids: HashSet<_> = plan.benchmarks.iter().map(|it| &it.id).chain(plan.skipped.iter().map(|it| &it.id)).collect();
    let still_holds = |old: &Notice| !old.id.is_empty() && !notices.contains(old) && !ids.contains(&old.id);
    let carried = earlier.into_iter().flat_map(|earlier| earlier.notices).filter(still_holds);
    let mut notices: Vec<_> = notices.iter().cloned().chain(carried).collect();
    if notices.len() > MAX_KEPT {
        console::warning(format!("{FILE_NAME} keeps {MAX_KEPT} of {} notices; give `report` the plan", notices.len()));
        notices.truncate(MAX_KEPT);
    }
    if notices.is_empty() {
        return if path.is_file() { Ok(fs::remove_file(path)?) } else { Ok(()) };
    }
    let (commit, nothing_due) = (plan.head.clone(), plan.benchmarks.is_empty());
    let kept = KeptNotices { commit, workflow, written: Timestamp::now(), nothing_due, notices };
    files::write(&path, serde_json::to_string_pretty(&kept)? + "\n")
}

/// Reads what the runs below `root` left. No link is followed, and a benchmark's own files are not searched.
pub fn read(root: &Path) -> Vec<KeptNotices> {
    let is_shared = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || (entry.file_name() != ".git" && !entry.path().join(result::FILE_NAME).exists())
    };
    let entries = WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(is_shared).flatten();
    let mut files = entries.filter(|entry| entry.file_name() == FILE_NAME && entry.file_type().is_file());
    let read = |file: walkdir::DirEntry| {
        let warn = |error| console::warning(format!("left out the notices in {}: {error:#}", file.path().display()));
        read_one(file.path()).map_err(warn).ok()
    };
    let kept = files.by_ref().take(MAX_FILES).filter_map(read).collect();
    if files.next().is_some() {
        console::warning(format!(
            "only the first {MAX_FILES} of the files {FILE_NAME} are read; give `report` the plan"
        ));
    }
    kept
}

/// Drops what is not of `commits` and `runs`, and returns the commits to report on. Where none is given, as on a laptop,
/// the latest run decides, even one that had nothing to measure.
pub fn retain_current(
    kept: &mut Vec<KeptNotices>,
    found: &[FoundResult],
    commits: &[String],
    runs: &[u64],
) -> Vec<String> {
    kept.retain(|kept| runs.is_empty() || kept.workflow.is_none_or(|workflow| runs.contains(&workflow.run)));
    let of_results = found.iter().map(|found| (found.result.started, &found.result.commit));
    let times = of_results.chain(kept.iter().map(|kept| (kept.written, &kept.commit)));
    let latest = times.filter_map(|(time, commit)| Some((time, commit.clone()?))).max().map(|(_, commit)| commit);
    let commits = if commits.is_empty() && !kept.is_empty() { Vec::from_iter(latest) } else { commits.to_vec() };
    kept.retain(|kept| kept.commit.as_ref().is_none_or(|commit| commits.contains(commit)));
    commits
}

fn read_one(path: &Path) -> Result<KeptNotices> {
    Ok(serde_json::from_slice(&files::read_limited(path, MAX_FILE_BYTES)?)?)
}
