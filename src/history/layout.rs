//! Where a record lies on the branch. Stores outlive releases, so none of this may change.
//!
//! ```text
//! BRANCH/BENCHMARK/SETUP_2026-12/25/101500_COMMIT_STARTED_HASH.json
//! ```
//!
//! Names alone say which records a verdict needs, and no folder grows with the number of runs.

use std::collections::BTreeMap;

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use serde_json::json;

use super::{record::Record, setup::Setup};
use crate::model::{
    result::BenchResult,
    text,
    vars::{self, Vars},
};

/// Folders from the root to a record.
pub(super) const DEPTH: usize = 4;
/// Our choice: enough hex digits to tell a large repository's commits apart.
const COMMIT_DIGITS: usize = 12;
const NO_COMMIT: &str = "none";
const FOLDER_HASH_DIGITS: usize = 10;

/// Why a file for which [`is_misplaced`] holds is skipped.
pub(super) const MISPLACED: &str = "it was renamed or moved; put it back, or delete it and `history import` it";

pub(super) fn path_of(record: &Record, branch: &str) -> String {
    let result = &record.result;
    let commit = record.committed.and(result.commit.as_deref()).and_then(abbreviated).unwrap_or(NO_COMMIT);
    let values: Vec<_> = result.metrics.iter().map(|metric| metric.value.to_bits()).collect();
    let workflow = result.workflow.map(|workflow| (workflow.run, workflow.attempt));
    let run = json!([result.started.as_nanosecond().to_string(), workflow, values]);
    format!(
        "{}/{}/{}_{}_{commit}_{}_{}.json",
        branch_folder(branch),
        benchmark_folder(result),
        Setup::key_of(result),
        record.time().strftime("%Y-%m/%d/%H%M%S"),
        result.started.as_millisecond(),
        text::short_hash(run.to_string(), 8),
    )
}

pub(super) fn branch_folder(branch: &str) -> String {
    folder(branch, branch)
}

pub(super) fn benchmark_folder(result: &BenchResult) -> String {
    folder_named(if result.name.is_empty() { &result.id } else { &result.name }, &result.identifying_vars())
}

pub(super) fn folder_named(name: &str, vars: &Vars) -> String {
    let vars: BTreeMap<_, _> = vars.iter().map(|(name, value)| (name, vars::to_text(value))).collect();
    let words: Vec<_> = std::iter::once(name).chain(vars.values().map(String::as_str)).collect();
    folder(&words.join(" "), &json!([name, vars]).to_string())
}

/// Returns a folder name that is readable, safe on any file system, and as unique as `identity`.
fn folder(label: &str, identity: &str) -> String {
    let words = label.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    format!(
        "{:.40}_{}",
        words.collect::<Vec<_>>().join("-").to_ascii_lowercase(),
        text::short_hash(identity, FOLDER_HASH_DIGITS)
    )
}

/// Abbreviates a commit's id for a file name.
pub(super) fn abbreviated(commit: &str) -> Option<&str> {
    commit.get(..COMMIT_DIGITS).filter(|_| commit.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

/// Parses the setup and the month in the name of a benchmark's subfolder.
pub(super) fn setup_and_month(folder: &str) -> Option<(&str, &str)> {
    folder.split_once('_')
}

pub(super) fn branch_of(path: &str) -> &str {
    path.split('/').next().unwrap_or_default()
}

pub(super) fn benchmark_of(path: &str) -> &str {
    path.split('/').nth(1).unwrap_or_default()
}

pub(super) fn setup_of(path: &str) -> &str {
    path.split('/').nth(2).and_then(setup_and_month).map_or("", |(setup, _)| setup)
}

/// Returns `2026-12` for a month's folder, and `2026-12/25` for a day's.
pub(super) fn date_of(path: &str) -> &str {
    path.splitn(3, '/').nth(2).and_then(setup_and_month).map_or("", |(_, date)| date)
}

/// Returns whether a file whose path is not a record's seems to have been one. The branch may hold other files too.
pub(super) fn is_misplaced(path: &str) -> bool {
    let is_hash = |text: &str| text.len() == FOLDER_HASH_DIGITS && text.bytes().all(|digit| digit.is_ascii_hexdigit());
    let is_in_ours = path.split('/').any(|part| part.rsplit_once('_').is_some_and(|(_, hash)| is_hash(hash)));
    let name = path.rsplit('/').next().unwrap_or(path);
    name.contains(".json") && is_in_ours || RecordName::parse(&format!("//_2000-01/01/{name}")).is_some()
}

pub(super) fn month_of(time: Timestamp) -> String {
    time.strftime("%Y-%m").to_string()
}

/// What a record's path says of it.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct RecordName {
    pub time: Timestamp,
    /// Abbreviated.
    pub commit: Option<String>,
    pub started: i64,
}

impl RecordName {
    pub fn parse(path: &str) -> Option<Self> {
        let [_, _, folder, day, file] = path.split('/').collect::<Vec<_>>()[..] else { return None };
        let [clock, commit, started, _] = file.strip_suffix(".json")?.split('_').collect::<Vec<_>>()[..] else {
            return None;
        };
        let time: DateTime = format!("{}{day}T{clock}", setup_and_month(folder)?.1.replace('-', "")).parse().ok()?;
        Some(Self {
            time: TimeZone::UTC.to_timestamp(time).ok()?,
            commit: abbreviated(commit).map(str::to_owned),
            started: started.parse().ok()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(name: &str, vars: serde_json::Value) -> BenchResult {
        BenchResult { name: name.into(), vars: serde_json::from_value(vars).unwrap(), ..BenchResult::default() }
    }

    #[test]
    fn a_path_gives_back_its_time_and_commit() {
        let result = BenchResult { commit: Some("ab".repeat(20)), ..named("../a\n\"b\"", json!({})) };
        let time = "2026-12-25T10:15:00Z".parse().unwrap();
        let path = path_of(&Record::new(&result, Some(time)), "feature/é");
        assert!(path.starts_with("feature_") && path.contains("/a-b_"), "{path}");
        assert_eq!(RecordName::parse(&path), Some(RecordName { time, commit: Some("ab".repeat(6)), started: 0 }));
    }

    #[test]
    fn names_that_look_alike_stay_apart_and_the_order_of_axes_does_not_matter() {
        let folder = |name, vars| benchmark_folder(&named(name, vars));
        assert_ne!(folder("a/b", json!({})), folder("a-b", json!({})));
        assert_ne!(folder("a", json!({})), folder("A", json!({})));
        assert_eq!(folder("a", json!({"x": 1, "y": 2})), folder("a", json!({"y": "2", "x": 1})));
    }
}
