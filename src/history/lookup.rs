//! Finding a run's baseline, while fetching only the newest folders of its series.

use std::cmp::Reverse;

use anyhow::{Context, Result};
use indexmap::IndexSet;
use jiff::Timestamp;

use super::{
    ancestry::Ancestry,
    layout::{self, RecordName},
    past::{Past, Snapshot},
    record::{IMPORTED, Record},
    scratch::{FetchFilter, TreeEntry},
    setup::Setup,
    store::Store,
};
use crate::{judge::RECORDS_USED, model::result::BenchResult};

/// A remote job carries the records of this many setups, the most recently used. Each costs a few fetches.
const MAX_SETUPS_CARRIED: usize = 16;

/// Which records are no newer than the base.
struct Cutoff {
    ancestry: Option<Ancestry>,
    has_base: bool,
    /// The baseline is another line of work, so ancestry says nothing.
    by_date: bool,
    /// The commit under test, abbreviated, which is never its own base.
    head: Option<String>,
}

/// Sorts records from old to new.
type SortKey = (Timestamp, Reverse<usize>, i64);

impl Cutoff {
    fn sort_key(&self, label: &RecordName, is_imported: bool) -> Option<SortKey> {
        let by_date = (label.time, Reverse(usize::MAX), label.started);
        let Some(ancestry) = &self.ancestry else { return Some(by_date) };
        if let Some((distance, time)) = ancestry.find(label) {
            return Some((time, Reverse(distance), label.started));
        }
        // Imported commits may be from before a rewrite, or from another repository.
        let is_older = if self.by_date || is_imported || label.commit.is_none() {
            !self.has_base || (label.time <= ancestry.time && (label.commit.is_none() || label.commit != self.head))
        } else {
            ancestry.may_be_older_ancestor(label.time)
        };
        is_older.then_some(by_date)
    }

    fn last_month(&self) -> Option<String> {
        self.ancestry.as_ref().filter(|_| self.has_base).map(|ancestry| layout::month_of(ancestry.latest))
    }
}

impl Store {
    /// Returns the runs of `result`'s benchmark that were recorded on `branch` (or on `history.baseline`, if set) and
    /// are no newer than `base`. Without a base, `result`'s own commit is the limit.
    pub fn past(&self, result: &BenchResult, branch: &str, base: Option<&str>) -> Result<Past> {
        self.look_up(result, branch, base).with_context(|| format!("cannot read the history of `{}`", result.title()))
    }

    fn look_up(&self, result: &BenchResult, branch: &str, base: Option<&str>) -> Result<Past> {
        let baseline = self.settings.baseline().unwrap_or(branch);
        let months = self.months(result, baseline)?;
        if months.is_empty() {
            return Ok(Past::Nothing);
        }
        let cutoff = self.cutoff(result, branch, base)?;
        let newest = |count, wanted: &dyn Fn(&str) -> bool| self.newest(&months, wanted, &cutoff, count);

        let (setup, key) = (Setup::of(result), Setup::key_of(result));
        let same = newest(RECORDS_USED, &|other| other == key || (other == IMPORTED && setup.continues_imports()))?;
        if same.iter().any(|record| !record.is_imported()) {
            return Ok(Past::of(same));
        }
        // Imports are stale once their series has carried on elsewhere.
        let other = newest(1, &|other| other != key && (other != IMPORTED || same.is_empty()))?.pop();
        Ok(match other {
            Some(other) if same.is_empty() || Setup::of(&other.result).continues_imports() => {
                Past::unlike(result, other)
            }
            _ => Past::of(same),
        })
    }

    /// Returns what [`Self::past`] could, whichever machine `result` turns out to have.
    pub fn snapshot(&self, result: &BenchResult, branch: &str, base: Option<&str>) -> Result<Snapshot> {
        let read = || -> Result<Snapshot> {
            let mut months = self.months(result, self.settings.baseline().unwrap_or(branch))?;
            if months.is_empty() {
                return Ok(Snapshot::default());
            }
            months.sort_by_key(|folder| Reverse(layout::setup_and_month(folder.name()).map(|it| it.1.to_owned())));
            let setups: IndexSet<_> =
                months.iter().filter_map(|folder| Some(layout::setup_and_month(folder.name())?.0)).collect();
            let (cutoff, mut records) = (self.cutoff(result, branch, base)?, Vec::new());
            for setup in setups.into_iter().take(MAX_SETUPS_CARRIED) {
                records.push(self.newest(&months, &|other| other == setup, &cutoff, RECORDS_USED)?);
            }
            records.sort_by_key(|of_setup| of_setup.last().map(Record::time));
            Ok(Snapshot { runs: records.into_iter().flatten().map(|record| record.result).collect() })
        };
        read().with_context(|| format!("cannot read the history of `{}`", result.title()))
    }

    fn cutoff(&self, result: &BenchResult, branch: &str, base: Option<&str>) -> Result<Cutoff> {
        let baseline = self.settings.baseline().unwrap_or(branch);
        Ok(Cutoff {
            ancestry: match base {
                Some(base) => Some(self.ancestry(base)?),
                None => result.commit.as_ref().and_then(|head| self.ancestry(head).ok()),
            },
            has_base: base.is_some(),
            by_date: baseline != branch,
            head: result.commit.as_deref().and_then(layout::abbreviated).map(str::to_owned),
        })
    }

    /// Lists the subfolders of one benchmark, one for each setup and month.
    fn months(&self, result: &BenchResult, branch: &str) -> Result<Vec<TreeEntry>> {
        let mut entries = Vec::from_iter(self.tip()?.map(|tip| tip.root));
        for name in [Some(layout::branch_folder(branch)), Some(layout::benchmark_folder(result)), None] {
            entries = self.scratch.list(&entries, FetchFilter::ObjectOnly)?.concat();
            entries.retain(|entry| entry.is_folder && name.as_ref().is_none_or(|name| name == entry.name()));
        }
        Ok(entries)
    }

    fn ancestry(&self, commit: &str) -> Result<Ancestry> {
        if let Some(known) = self.known().ancestries.get(commit) {
            return Ok(known.clone());
        }
        let ancestry = Ancestry::of(&self.checkout, commit)?;
        self.known().ancestries.insert(commit.to_owned(), ancestry.clone());
        Ok(ancestry)
    }

    /// Reads the last `count` records within the cutoff among the `wanted` setups, oldest first.
    fn newest(
        &self,
        months: &[TreeEntry],
        wanted: &dyn Fn(&str) -> bool,
        cutoff: &Cutoff,
        count: usize,
    ) -> Result<Vec<Record>> {
        let last = cutoff.last_month();
        let months = months.iter().filter_map(|folder| {
            let (setup, month) = layout::setup_and_month(folder.name())?;
            (wanted(setup) && last.as_deref().is_none_or(|last| month <= last))
                .then(|| (month.to_owned(), folder.clone()))
        });
        let (mut months, mut found) = (FolderQueue::new(months.collect(), count), Vec::new());
        while let Some((dates, folders)) = months.next(found.len()) {
            let days =
                dates.iter().zip(self.scratch.list(&folders, FetchFilter::Folders)?).flat_map(|(month, days)| {
                    days.into_iter()
                        .filter(|day| day.is_folder)
                        .map(move |day| (format!("{month}-{}", day.name()), day))
                });
            let (mut days, known) = (FolderQueue::new(days.collect(), count - found.len()), found.len());
            while let Some((_, folders)) = days.next(found.len() - known) {
                found.extend(self.scratch.list(&folders, FetchFilter::ObjectOnly)?.into_iter().flatten().filter_map(
                    |file| {
                        let is_imported = file.path.split('/').nth(2)?.starts_with(IMPORTED);
                        Some((cutoff.sort_key(&RecordName::parse(&file.path)?, is_imported)?, file))
                    },
                ));
            }
        }
        found.sort_by_key(|(sort_key, _)| *sort_key);
        let files: Vec<_> = found.drain(found.len().saturating_sub(count)..).map(|(_, file)| file).collect();
        let mut records = Vec::new();
        self.read(&files, |record| {
            records.push(record);
            Ok(())
        })?;
        Ok(records)
    }
}

/// Folders to open from the newest back, in few rounds, until they have given enough records.
struct FolderQueue {
    /// Oldest first.
    unopened: Vec<(String, TreeEntry)>,
    opened: usize,
    wanted: usize,
}

impl FolderQueue {
    fn new(mut folders: Vec<(String, TreeEntry)>, wanted: usize) -> Self {
        folders.sort_by(|one, other| one.0.cmp(&other.0));
        Self { unopened: folders, opened: 0, wanted }
    }

    /// Returns the next folders to open: as many as should hold the missing records, going by how many were `found` so
    /// far. Folders of one date stay together.
    fn next(&mut self, found: usize) -> Option<(Vec<String>, Vec<TreeEntry>)> {
        let missing = self.wanted.checked_sub(found).filter(|missing| *missing > 0)?;
        let size = (missing * self.opened).div_ceil(found.max(1)).min(8 * self.opened).max(2);
        let oldest = &self.unopened.get(self.unopened.len().saturating_sub(size))?.0;
        let start = self.unopened.partition_point(|(date, _)| date < oldest);
        self.opened += self.unopened.len() - start;
        Some(self.unopened.drain(start..).unzip())
    }
}
