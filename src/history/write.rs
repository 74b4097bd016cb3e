//! Recording: one commit that only adds files, pushed again for as long as others get in first.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fmt::{self, Write},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};

use super::{
    ancestry, backoff, layout,
    record::Record,
    scratch::FetchFilter,
    store::{Store, Tip},
};
use crate::{
    clients::console,
    model::{error::service_error, result::BenchResult, text},
};

const STAGED: &str = "refs/staged";
/// Our choice: more than any of a matrix's 256 jobs loses when all record at once.
const MAX_LOST_RACES: u32 = 50;
/// How often in a row a push may fail although nobody else moved the branch. Our choice.
const MAX_REFUSALS: u32 = 4;
const REFUSAL_PAUSE: Duration = Duration::from_millis(200);

const README: &str = "# Benchmark history

bench-action adds one JSON file here for each recorded run, and never changes one.
Read them with `bench-action history export`, `history changes` or `history site`.
";

/// What recording did.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Recorded {
    pub added: usize,
    /// Those that the store held already, or that were given twice.
    pub known: usize,
}

impl fmt::Display for Recorded {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", text::count(self.added, "new run"))?;
        if self.known > 0 { write!(out, " ({} recorded before)", self.known) } else { Ok(()) }
    }
}

impl Store {
    /// Records the runs that passed, each under its `branch`: all of them or none.
    pub fn record(&self, results: &[BenchResult]) -> Result<Recorded> {
        let passed = || results.iter().filter(|result| result.has_sound_metrics() && !result.metrics.is_empty());
        let empty = results.iter().filter(|result| result.has_sound_metrics() && result.metrics.is_empty());
        let empty: Vec<_> = empty.map(BenchResult::title).collect();
        if !empty.is_empty() {
            console::warning(format!("there is no metric to record for {}", text::first_few(&empty)));
        }
        if let Some(result) = passed().find(|result| result.dirty && result.workflow.is_none()) {
            console::warning(format!(
                "`{}` measured uncommitted changes, and is recorded as its commit's baseline",
                result.title()
            ));
        }
        let commits: BTreeSet<_> = passed().filter_map(|result| result.commit.as_deref()).collect();
        let times = ancestry::commit_times(&self.checkout, &Vec::from_iter(commits));
        self.add(
            passed().map(|result| Record::new(result, result.commit.as_ref().and_then(|id| times.get(id)).copied())),
        )
    }

    /// Adds those of `records` that are not there yet.
    pub fn add(&self, records: impl IntoIterator<Item = Record>) -> Result<Recorded> {
        let (mut files, mut repeats) = (BTreeMap::new(), 0);
        for record in records {
            let Some(branch) = &record.result.branch else {
                let title = record.result.title();
                bail!(
                    "`{title}` was not run on a branch, and history is kept by branch; check one out and run it again"
                );
            };
            if branch == self.settings.branch() {
                bail!(
                    "`history.branch` is `{branch}`, which is being measured; give the records a branch of their own"
                );
            }
            let earlier = files.insert(layout::path_of(&record, branch), serde_json::to_string(&record)? + "\n");
            repeats += usize::from(earlier.is_some());
        }
        if files.is_empty() {
            return Ok(Recorded::default());
        }
        let added = self.append(&files).with_context(|| format!("cannot record to {}", self.place()));
        self.forget_tip();
        added.map(|added| Recorded { added, known: files.len() - added + repeats })
    }

    fn append(&self, files: &BTreeMap<String, String>) -> Result<usize> {
        let (mut races, mut refusals) = (0, 0);
        loop {
            let began = Instant::now();
            let tip = self.fetch_tip()?;
            let present = tip.as_ref().map_or_else(|| Ok(HashSet::new()), |tip| self.present(tip, files))?;
            let fresh: Vec<_> = files.iter().filter(|(path, _)| !present.contains(*path)).collect();
            if fresh.is_empty() {
                return Ok(0);
            }
            self.scratch.git.feed(&["fast-import", "--quiet", "--force"], commit(tip.as_ref(), &fresh)?.as_bytes())?;
            let refspec = format!("{STAGED}:refs/heads/{}", self.settings.branch());
            let Err(error) = self.scratch.push(&refspec) else { return Ok(fresh.len()) };

            let attempt = began.elapsed();
            let has_moved = self.fetch_tip()?.map(|tip| tip.commit) != tip.map(|tip| tip.commit);
            (races, refusals) = if has_moved { (races + 1, 0) } else { (races, refusals + 1) };
            if refusals == MAX_REFUSALS {
                let help =
                    "the push was refused; the job needs `contents: write`, and the branch must not be protected";
                return Err(service_error(error.context(help)));
            } else if races == MAX_LOST_RACES {
                return Err(service_error(error.context("other jobs kept pushing first; run it again")));
            } else if races == 1 && has_moved {
                console::info("Another job recorded first; trying again.");
            }
            thread::sleep(match has_moved {
                true => backoff::window(attempt, races).mul_f64(rand::random()),
                false => REFUSAL_PAUSE * refusals,
            });
        }
    }

    /// Fetches the folders that lead to `files`, and returns the paths of those files that exist.
    fn present(&self, tip: &Tip, files: &BTreeMap<String, String>) -> Result<HashSet<String>> {
        let leads_to_one = |path: &str| {
            let folder = format!("{path}/");
            files.contains_key(path)
                || files.range(folder.clone()..).next().is_some_and(|(next, _)| next.starts_with(&folder))
        };
        let mut entries = vec![tip.root.clone()];
        for _ in 0..=layout::DEPTH {
            if let Some(file) = entries.iter().find(|entry| !entry.is_folder) {
                bail!("`{}` is a file where a folder belongs; remove it", file.path);
            }
            entries = self.scratch.list(&entries, FetchFilter::ObjectOnly)?.concat();
            entries.retain(|entry| leads_to_one(&entry.path));
        }
        Ok(entries.into_iter().map(|entry| entry.path).collect())
    }
}

/// Writes the `git fast-import` script for a commit that adds `files` to `parent`.
fn commit(parent: Option<&Tip>, files: &[(&String, &String)]) -> Result<String, fmt::Error> {
    let data = |text: &str| format!("data {}\n{text}\n", text.len());
    let mut script = format!("reset {STAGED}\ncommit {STAGED}\n");
    writeln!(script, "committer bench-action <bench-action@invalid> {} +0000", jiff::Timestamp::now().as_second())?;
    script += &data(&format!("Record {} [skip ci]\n", text::count(files.len(), "run")));
    match parent {
        Some(parent) => writeln!(script, "from {}", parent.commit)?,
        None => write!(script, "M 100644 inline README.md\n{}", data(README))?,
    }
    for (path, contents) in files {
        write!(script, "M 100644 inline {path}\n{}", data(contents))?;
    }
    Ok(script)
}
