//! Lists the newest records of several series at once, opening few folders in few fetches.

use anyhow::Result;

use super::{
    cutoff::{Cutoff, Relation, SortKey},
    layout::{self, RecordName},
    record::IMPORTED,
    scratch::{FetchFilter, ScratchRepo},
    tree::TreeEntry,
};

/// A record that has not been read yet.
#[derive(Debug, Clone)]
pub(super) struct Listed {
    pub file: TreeEntry,
    pub name: RecordName,
    pub key: SortKey,
    pub relation: Relation,
}

/// The month folders of one series, and how many of its newest records are wanted.
pub(super) struct Wanted {
    pub months: Vec<TreeEntry>,
    pub count: usize,
}

/// Returns the newest records within `cutoff` of each of `wanted`. Files that are not named as records go to `strays`.
pub(super) fn newest(
    scratch: &ScratchRepo,
    wanted: Vec<Wanted>,
    cutoff: &Cutoff,
    strays: &mut impl Extend<String>,
) -> Result<Vec<Listed>> {
    let mut searches: Vec<_> = wanted.into_iter().map(|wanted| Search::new(wanted, cutoff)).collect();
    while open_next(scratch, &mut searches, Search::next_months, FetchFilter::Folders, |search, entries| {
        let (days, files): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| entry.is_folder);
        strays.extend(files.into_iter().map(|file| file.path).filter(|path| layout::is_misplaced(path)));
        search.days = FolderQueue::new(days, search.count.saturating_sub(search.found.len()));
        search.found_before_days = search.found.len();
    })? {
        while open_next(scratch, &mut searches, Search::next_days, FetchFilter::ObjectOnly, |search, files| {
            for file in files {
                let Some(name) = RecordName::parse(&file.path) else {
                    strays.extend((file.is_folder || layout::is_misplaced(&file.path)).then_some(file.path));
                    continue;
                };
                if let Some((key, relation)) = cutoff.place(&name, layout::setup_of(&file.path) == IMPORTED) {
                    search.found.push(Listed { file, name, key, relation });
                }
            }
        })? {}
    }
    Ok(searches.into_iter().flat_map(Search::finish).collect())
}

/// Opens the `next` folders of all searches in one fetch, and gives each its entries. False if none had any to open.
fn open_next(
    scratch: &ScratchRepo,
    searches: &mut [Search],
    next: fn(&mut Search) -> Vec<TreeEntry>,
    contents: FetchFilter,
    mut take: impl FnMut(&mut Search, Vec<TreeEntry>),
) -> Result<bool> {
    let folders: Vec<_> = searches.iter_mut().map(next).collect();
    let mut listings = scratch.list(&folders.concat(), contents)?.into_iter();
    for (search, folders) in searches.iter_mut().zip(&folders).filter(|(_, folders)| !folders.is_empty()) {
        take(search, Vec::from_iter(listings.by_ref().take(folders.len())).concat());
    }
    Ok(folders.iter().any(|folders| !folders.is_empty()))
}

/// How far the listing of one series has come.
struct Search {
    count: usize,
    months: FolderQueue,
    /// Those of the months that were opened last.
    days: FolderQueue,
    found_before_days: usize,
    found: Vec<Listed>,
}

impl Search {
    fn new(Wanted { mut months, count }: Wanted, cutoff: &Cutoff) -> Self {
        months.retain(|folder| cutoff.covers(layout::date_of(&folder.path)));
        let (months, days) = (FolderQueue::new(months, count), FolderQueue::new(Vec::new(), 0));
        Self { count, months, days, found_before_days: 0, found: Vec::new() }
    }

    fn next_months(&mut self) -> Vec<TreeEntry> {
        self.months.next(self.found.len()).unwrap_or_default()
    }

    fn next_days(&mut self) -> Vec<TreeEntry> {
        self.days.next(self.found.len() - self.found_before_days).unwrap_or_default()
    }

    fn finish(mut self) -> Vec<Listed> {
        self.found.sort_by_key(|listed| listed.key);
        self.found.split_off(self.found.len().saturating_sub(self.count))
    }
}

/// Folders to open from the newest back, in few rounds, until they have given enough records.
struct FolderQueue {
    /// Oldest first.
    unopened: Vec<TreeEntry>,
    opened: usize,
    wanted: usize,
}

impl FolderQueue {
    fn new(mut folders: Vec<TreeEntry>, wanted: usize) -> Self {
        folders.sort_by(|one, other| layout::date_of(&one.path).cmp(layout::date_of(&other.path)));
        Self { unopened: folders, opened: 0, wanted }
    }

    /// Returns the next folders to open: as many as should hold the missing records, going by how many were `found` so
    /// far. Folders of one date stay together.
    fn next(&mut self, found: usize) -> Option<Vec<TreeEntry>> {
        let missing = self.wanted.checked_sub(found).filter(|missing| *missing > 0)?;
        let size = (missing * self.opened).div_ceil(found.max(1)).min(8 * self.opened).max(2);
        let oldest = layout::date_of(&self.unopened.get(self.unopened.len().saturating_sub(size))?.path);
        let start = self.unopened.partition_point(|folder| layout::date_of(&folder.path) < oldest);
        self.opened += self.unopened.len() - start;
        Some(self.unopened.split_off(start))
    }
}
