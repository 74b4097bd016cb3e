//! Finding a run's baseline, while fetching only the newest folders of its series.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use anyhow::{Context, Result};
use indexmap::IndexMap;

use super::{
    ancestry::{Ancestry, MAX_ANCESTORS},
    branches,
    cutoff::{Cutoff, Relation},
    definitions::Definitions,
    layout,
    listing::{self, Listed, Wanted},
    past::{Past, Snapshot, SnapshotRun},
    predecessors::{Heir, Orphan},
    reader::Reader,
    record::IMPORTED,
    rewritten::Unreachable,
    scratch::FetchFilter,
    setup::Setup,
    store::Store,
    tree::TreeEntry,
};
use crate::{
    clients::git::commits::is_commit_id,
    judge::RECORDS_USED,
    model::{result::BenchResult, text},
};

/// How many setups of a benchmark are looked at beside the run's own, the most recently used. Our choice.
const MAX_SETUPS: usize = 16;
/// How many ancestors are tried against other branches' records before giving up. Our choice: about a megabyte.
const MAX_DISTANT_ANCESTORS: usize = 5000;

/// Where to look for a baseline.
#[derive(Clone, Copy, Default)]
pub struct Query<'a, 'job> {
    /// The base's branch, whose records come first unless `history.baseline` is set.
    pub branch: Option<&'a str>,
    /// No record newer than this commit counts. Without one, the result's own commit is the limit.
    pub base: Option<&'a str>,
    /// Without these, a benchmark has only the records under its present name.
    pub definitions: Option<&'a Definitions<'job>>,
}

impl Store {
    /// Returns the recorded runs that `result` is compared with.
    pub fn past(&self, result: &BenchResult, query: Query) -> Result<Past> {
        Ok(self.gather(result, query, true)?.past(result))
    }

    /// Returns what [`Self::past`] needs, whichever machine `result` turns out to have.
    pub fn snapshot(&self, result: &BenchResult, query: Query) -> Result<Snapshot> {
        self.gather(result, query, false)
    }

    pub(super) fn gather(&self, result: &BenchResult, query: Query, is_machine_known: bool) -> Result<Snapshot> {
        let heir = query.definitions.and_then(|it| Some(Heir { benchmark: it.benchmark_of(result)?, definitions: it }));
        let lookup = Lookup {
            store: self,
            result,
            query,
            branch: self.settings.baseline().or(query.branch),
            folder: layout::benchmark_folder(result),
            setup: is_machine_known.then(|| Setup::key_of(result)),
            heir: heir.as_ref(),
            reader: Reader::new(self, heir.as_ref()),
            opened: Vec::new(),
            warnings: Vec::new(),
        };
        lookup.snapshot().with_context(|| format!("cannot read the history of `{}`", result.title()))
    }

    fn ancestry(&self, commit: &str, depth: usize) -> Result<Arc<Ancestry>> {
        let key = (commit.to_owned(), depth);
        if let Some(known) = self.known().ancestries.get(&key) {
            return Ok(known.clone());
        }
        let ancestry = Arc::new(Ancestry::of(&self.checkout, commit, depth)?);
        self.known().ancestries.insert(key, ancestry.clone());
        Ok(ancestry)
    }

    fn unreachable(&self, ids: &[&str], base: &str) -> Unreachable {
        let mut cache = self.known();
        let known = cache.unreachable.entry(base.to_owned()).or_default();
        known.look_up(&self.checkout, ids, base);
        known.clone()
    }
}

struct Lookup<'a, 'job> {
    store: &'a Store,
    result: &'a BenchResult,
    query: Query<'a, 'job>,
    branch: Option<&'a str>,
    /// The benchmark's own.
    folder: String,
    /// The key of the run's setup, if its machine is known.
    setup: Option<String>,
    heir: Option<&'a Heir<'a, 'job>>,
    reader: Reader<'a, 'job>,
    /// The entries of the branches that were opened.
    opened: Vec<Arc<[TreeEntry]>>,
    warnings: Vec<String>,
}

/// The month folders of the benchmark and of every orphan on some branches, and which of their records count.
struct Area {
    months: Vec<TreeEntry>,
    cutoff: Cutoff,
}

impl Lookup<'_, '_> {
    fn snapshot(mut self) -> Result<Snapshot> {
        let own_branch = self.branch.map(layout::branch_folder);
        let (areas, listed) = self.survey(own_branch.as_deref())?;
        let (mut listed, orphans): (Vec<_>, Vec<_>) = listed.into_iter().partition(|it| self.is_own(&it.file));
        listed.sort_by_key(|listed| listed.key);
        let predecessors = self.predecessors(&listed, orphans)?;
        for Area { months, cutoff } in &areas {
            let wanted = self.setups(months.iter().filter(|it| predecessors.contains(layout::benchmark_of(&it.path))));
            listed.extend(listing::newest(&self.store.scratch, wanted, cutoff, &mut self.reader.strays)?);
        }
        listed.sort_by_key(|listed| listed.key);
        if let Some(area) = areas.first() {
            listed = self.place_rewritten(listed, &area.cutoff)?;
        }
        let listed = branches::chain(listed, own_branch.as_deref());
        self.read(&listed)?;

        let run = |listed: &Listed| {
            let result = self.reader.get(listed)?;
            Some(SnapshotRun { caveat: self.caveat(listed, result, own_branch.as_deref()), result: result.clone() })
        };
        let mut runs: Vec<_> = listed.iter().filter_map(run).collect();
        self.reader.complete(runs.iter_mut().map(|run| &mut run.result));
        let branches: HashSet<_> =
            listed.iter().map(|it| layout::branch_of(&it.file.path)).chain(own_branch.as_deref()).collect();
        let is_relevant = |path: &str| {
            let (branch, folder) = (layout::branch_of(path), layout::benchmark_of(path));
            branches.contains(branch) && (folder == self.folder || predecessors.contains(folder))
        };
        self.warnings.extend(self.reader.warnings(&listed, is_relevant));
        Ok(Snapshot { runs, warnings: self.warnings })
    }

    /// Lists the benchmark's newest records and each orphan's last: on its own branch, and if those are few, on others.
    fn survey(&mut self, own_branch: Option<&str>) -> Result<(Vec<Area>, Vec<Listed>)> {
        let root = Vec::from_iter(self.store.tip()?.map(|tip| tip.root));
        let (own, others): (Vec<_>, Vec<_>) =
            self.open(&root)?.into_iter().partition(|it| Some(it.name()) == own_branch);
        let (mut areas, mut listed) = (Vec::new(), Vec::new());
        let months = self.months(&own)?;
        if !months.is_empty() {
            let area = Area { months, cutoff: self.cutoff(MAX_ANCESTORS, false)? };
            listed = self.list(&area)?;
            areas.push(area);
        }
        let own: Vec<_> = listed.iter().filter(|listed| self.is_own(&listed.file)).collect();
        let reaches_back = own.iter().any(|listed| listed.relation == Relation::Earlier);
        if own.len() >= RECORDS_USED || reaches_back || self.branch != self.query.branch {
            return Ok((areas, listed));
        }
        let (had_none, months) = (own.is_empty(), self.months(&others)?);
        if !months.is_empty() {
            let mut area = Area { months, cutoff: self.cutoff(MAX_ANCESTORS, true)? };
            let mut found = self.list(&area)?;
            if had_none
                && area.cutoff.ancestry.as_ref().is_some_and(|ancestry| ancestry.is_truncated)
                && area.months.iter().any(|month| self.is_own(month))
                && !found.iter().any(|listed| self.is_own(&listed.file))
            {
                area.cutoff = self.cutoff(MAX_DISTANT_ANCESTORS, true)?;
                found = self.list(&area)?;
            }
            listed.extend(found);
            areas.push(area);
        }
        Ok((areas, listed))
    }

    fn cutoff(&self, depth: usize, ancestors_only: bool) -> Result<Cutoff> {
        Ok(Cutoff {
            ancestry: match self.query.base {
                Some(base) => Some(self.store.ancestry(base, depth)?),
                None => self.result.commit.as_ref().and_then(|head| self.store.ancestry(head, depth).ok()),
            },
            has_base: self.query.base.is_some(),
            by_date: self.branch != self.query.branch,
            ancestors_only,
            head: self.result.commit.as_deref().and_then(layout::abbreviated).map(str::to_owned),
        })
    }

    /// Lists the subfolders of `folders`.
    fn open(&mut self, folders: &[TreeEntry]) -> Result<Vec<TreeEntry>> {
        let entries = self.store.scratch.list(folders, FetchFilter::ObjectOnly)?.concat();
        Ok(self.folders_among(entries))
    }

    fn folders_among(&mut self, entries: Vec<TreeEntry>) -> Vec<TreeEntry> {
        let (folders, files): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| entry.is_folder);
        self.reader.strays.extend(files.into_iter().map(|file| file.path).filter(|path| layout::is_misplaced(path)));
        folders
    }

    /// Lists the subfolders, one for each setup and month, of the benchmark and of the orphans on `branches`.
    fn months(&mut self, branches: &[TreeEntry]) -> Result<Vec<TreeEntry>> {
        let listings = self.store.scratch.list(branches, FetchFilter::ObjectOnly)?;
        let is_wanted = |it: &&TreeEntry| {
            !it.is_folder
                || it.name() == self.folder
                || self.heir.is_some_and(|heir| !heir.definitions.claims(it.name()))
        };
        let wanted = listings.iter().flat_map(|entries| entries.iter()).filter(is_wanted).cloned().collect();
        let benchmarks = self.folders_among(wanted);
        self.opened.extend(listings);
        let (months, misnamed): (Vec<_>, Vec<_>) =
            self.open(&benchmarks)?.into_iter().partition(|folder| layout::setup_and_month(folder.name()).is_some());
        self.reader.strays.extend(misnamed.into_iter().map(|folder| folder.path));
        Ok(months)
    }

    fn is_own(&self, entry: &TreeEntry) -> bool {
        layout::benchmark_of(&entry.path) == self.folder
    }

    fn list(&mut self, Area { months, cutoff }: &Area) -> Result<Vec<Listed>> {
        let mut wanted = self.setups(months.iter().filter(|month| self.is_own(month) && cutoff.covers(date(month))));
        let mut orphans = IndexMap::<_, Vec<_>>::new();
        for month in months.iter().filter(|month| !self.is_own(month)) {
            orphans.entry(layout::benchmark_of(&month.path)).or_default().push(month.clone());
        }
        wanted.extend(orphans.into_values().map(|months| Wanted { months, count: 1 }));
        listing::newest(&self.store.scratch, wanted, cutoff, &mut self.reader.strays)
    }

    /// Sorts `months` by setup, and keeps the run's own, the imported one and the most recently used.
    fn setups<'m>(&self, months: impl Iterator<Item = &'m TreeEntry>) -> Vec<Wanted> {
        let mut months: Vec<_> = months.collect();
        months.sort_by_key(|month| Reverse(date(month)));
        let mut setups = IndexMap::<_, Vec<_>>::new();
        for month in months {
            setups.entry(series_of(month)).or_default().push(month.clone());
        }
        let is_kept = |index, setup| index < MAX_SETUPS || setup == IMPORTED || Some(setup) == self.setup.as_deref();
        let kept = setups.into_iter().enumerate().filter(|(index, ((_, setup), _))| is_kept(*index, *setup));
        kept.map(|(_, (_, months))| Wanted { months, count: RECORDS_USED }).collect()
    }

    /// Returns the folders of the benchmark under earlier names or matrix values.
    fn predecessors(&mut self, own: &[Listed], mut orphans: Vec<Listed>) -> Result<HashSet<String>> {
        let Some(heir) = self.heir else { return Ok(HashSet::new()) };
        if let Some(oldest) = own.first().filter(|_| self.is_full(own)) {
            orphans.retain(|orphan| orphan.key > oldest.key);
        }
        if orphans.is_empty() {
            return Ok(HashSet::new());
        }
        orphans.sort_by_key(|orphan| orphan.key);
        let newest: IndexMap<_, _> = orphans.iter().map(|it| (layout::benchmark_of(&it.file.path), it)).collect();
        self.reader.fetch(self.first_to_read(own).into_iter().chain(newest.values().copied()))?;
        // A run that could not read history names no predecessor.
        let own = own.iter().filter_map(|listed| self.reader.get(listed)).max_by_key(|run| !run.continues.is_empty());
        let orphan = |(folder, listed): (_, &Listed)| Some(Orphan { folder, newest: self.reader.peek(listed)? });
        let orphans: Vec<_> = newest.into_iter().filter_map(orphan).collect();
        let recorded = self.opened.iter().flat_map(|entries| entries.iter()).filter(|entry| entry.is_folder);
        let (folders, warning) = heir.predecessors(&orphans, own, &recorded.map(TreeEntry::name).collect());
        self.warnings.extend(warning);
        Ok(folders)
    }

    /// Returns whether the run's own setup has all the records that a verdict uses.
    fn is_full(&self, listed: &[Listed]) -> bool {
        listed.iter().filter(|listed| self.is_own_setup(listed)).count() >= RECORDS_USED
    }

    fn is_own_setup(&self, listed: &Listed) -> bool {
        self.is_own(&listed.file) && Some(layout::setup_of(&listed.file.path)) == self.setup.as_deref()
    }

    /// Moves each record of a rewritten commit to the commit that took its place. Of the others that are unreachable,
    /// keeps those from before every ancestor's record, since only a rewrite of all that time explains them.
    fn place_rewritten(&mut self, listed: Vec<Listed>, cutoff: &Cutoff) -> Result<Vec<Listed>> {
        let (unreachable, mut kept): (Vec<_>, Vec<_>) =
            listed.into_iter().partition(|listed| listed.relation == Relation::Unreachable);
        let Some(ancestry) = cutoff.ancestry.as_deref().filter(|_| !unreachable.is_empty()) else { return Ok(kept) };
        self.reader.fetch(self.first_to_read(&kept).into_iter().chain(&unreachable))?;
        let id_of = |listed: &Listed| self.reader.get(listed)?.commit.as_deref().filter(|id| is_commit_id(id));
        let ids = Vec::from_iter(unreachable.iter().filter_map(id_of).collect::<BTreeSet<_>>());
        let known = self.store.unreachable(&ids, &ancestry.commits[0].id);

        let ancestors = || kept.iter().filter(|listed| listed.relation == Relation::Ancestor);
        let recorded: HashSet<_> = ancestors().filter_map(|listed| listed.name.commit.as_deref()).collect();
        let own_branch = layout::branch_of(&unreachable[0].file.path).to_owned();
        let oldest = ancestors().find(|it| layout::branch_of(&it.file.path) == own_branch).map(|listed| listed.key);
        let (mut placed, mut passed_over) = (Vec::new(), Vec::new());
        for listed in unreachable {
            let Some(id) = id_of(&listed).filter(|id| !known.descendants.contains(*id)) else { continue };
            let successor = known.successor(id, &listed, ancestry).map(|commit| commit.id.as_str());
            let is_measured_again = successor.and_then(layout::abbreviated).is_some_and(|id| recorded.contains(id));
            let key = successor.and_then(|id| cutoff.key_at(id, listed.name.started));
            match key.filter(|_| !is_measured_again) {
                Some(key) => placed.push(Listed { key, ..listed }),
                None if oldest.is_none_or(|oldest| listed.key < oldest) => placed.push(listed),
                None => passed_over.push(listed.key),
            }
        }
        kept.extend(placed);
        kept.sort_by_key(|listed| listed.key);
        passed_over.retain(|key| kept.last().is_none_or(|newest| key.0 >= newest.key.0));
        self.warnings.extend((!passed_over.is_empty()).then(|| {
            let count = text::count(passed_over.len(), "newer record");
            format!("passed over {count} of commits that are not ancestors; the branch was rewritten or has diverged")
        }));
        Ok(kept)
    }

    /// Returns the records that are needed in any case: the own setup's, each other's last, and the newest of all.
    fn first_to_read<'l>(&self, listed: &'l [Listed]) -> Vec<&'l Listed> {
        let mut seen = HashSet::new();
        let is_needed = |(index, listed): &(usize, &'l Listed)| {
            let is_last = seen.insert(series_of(&listed.file));
            is_last || *index < RECORDS_USED || self.setup.is_none() || self.is_own_setup(listed)
        };
        listed.iter().rev().enumerate().filter(is_needed).map(|(_, listed)| listed).collect()
    }

    /// Reads those of `listed` that can matter on the run's machine.
    fn read(&mut self, listed: &[Listed]) -> Result<()> {
        self.reader.fetch(self.first_to_read(listed))?;
        let own = Setup::of(self.result);
        let mut may_count = HashMap::new();
        for listed in listed.iter().rev() {
            let is_alike = |run| Setup::of(run).differs_at_most_in_workload(&own);
            let is_imported = layout::setup_of(&listed.file.path) == IMPORTED;
            let counts =
                || if is_imported { own.continues_imports() } else { self.reader.peek(listed).is_none_or(is_alike) };
            may_count.entry(series_of(&listed.file)).or_insert_with(counts);
        }
        let mut usable = listed.iter().rev().filter(|it| self.is_own_setup(it) && self.reader.get(it).is_some());
        let oldest = usable.nth(RECORDS_USED - 1).map(|listed| listed.key);
        let is_needed = |listed: &&Listed| Some(listed.key) > oldest && may_count[&series_of(&listed.file)];
        self.reader.fetch(listed.iter().filter(is_needed))
    }

    /// Says what is unexpected about a baseline whose newest run is `run`.
    fn caveat(&self, listed: &Listed, run: &BenchResult, own_branch: Option<&str>) -> Option<String> {
        let mut parts = Vec::new();
        if !self.is_own(&listed.file) {
            parts.push(format!("as `{}`", run.title()));
        }
        if let Some(branch) = self.branch.filter(|_| own_branch != Some(layout::branch_of(&listed.file.path))) {
            let other = run.branch.as_deref().unwrap_or_default();
            parts.push(format!("on `{other}`, since `{branch}` has no such run"));
        }
        if listed.relation == Relation::Unreachable {
            parts.push("before the branch was rewritten, for commits that it no longer has".to_owned());
        }
        (!parts.is_empty()).then(|| format!("its history was recorded {}", parts.join(", ")))
    }
}

fn date(month: &TreeEntry) -> &str {
    layout::date_of(&month.path)
}

/// Returns the benchmark's folder and the setup that `entry` is in.
fn series_of(entry: &TreeEntry) -> (&str, &str) {
    (layout::benchmark_of(&entry.path), layout::setup_of(&entry.path))
}
