//! Which records are no newer than the base, and their order, going by their names alone. No I/O.

use std::{cmp::Reverse, sync::Arc};

use jiff::Timestamp;

use super::{
    ancestry::Ancestry,
    layout::{self, RecordName},
};

/// Sorts records from old to new.
pub(super) type SortKey = (Timestamp, Reverse<usize>, i64);

/// How a record's commit stands to the base.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Relation {
    Ancestor,
    /// Only its date says that it came before.
    Earlier,
    /// It is of the base's branch and no newer, yet no ancestor: the branch was rewritten, or has diverged.
    Unreachable,
}

#[derive(Clone)]
pub(super) struct Cutoff {
    pub ancestry: Option<Arc<Ancestry>>,
    pub has_base: bool,
    /// The baseline is another line of work, so ancestry says nothing.
    pub by_date: bool,
    /// The records are of other branches, so only ancestry says anything.
    pub ancestors_only: bool,
    /// The commit under test, abbreviated, which is never its own base.
    pub head: Option<String>,
}

impl Cutoff {
    /// Returns `None` for a record that is past the cutoff.
    pub fn place(&self, name: &RecordName, is_imported: bool) -> Option<(SortKey, Relation)> {
        if let Some(key) = name.commit.as_deref().and_then(|commit| self.key_at(commit, name.started)) {
            return Some((key, Relation::Ancestor));
        }
        let by_date = |relation| ((name.time, Reverse(usize::MAX), name.started), relation);
        let ancestry = match &self.ancestry {
            _ if self.ancestors_only => return None,
            None => return Some(by_date(Relation::Earlier)),
            Some(ancestry) => ancestry,
        };
        let is_no_newer = name.time <= ancestry.time && (name.commit.is_none() || name.commit != self.head);
        // Imported commits may be from before a rewrite, or from another repository.
        if self.by_date || is_imported || name.commit.is_none() {
            (!self.has_base || is_no_newer).then(|| by_date(Relation::Earlier))
        } else if ancestry.may_be_older_ancestor(name.time) {
            Some(by_date(Relation::Earlier))
        } else {
            is_no_newer.then(|| by_date(Relation::Unreachable))
        }
    }

    /// Returns the place of a run of `ancestor`.
    pub fn key_at(&self, ancestor: &str, started: i64) -> Option<SortKey> {
        let (distance, time) = self.ancestry.as_ref()?.find(ancestor)?;
        Some((time, Reverse(distance), started))
    }

    /// Returns whether a folder of this month can hold a record within the cutoff.
    pub fn covers(&self, month: &str) -> bool {
        let Some(ancestry) = &self.ancestry else { return !self.ancestors_only };
        let is_too_new = (self.has_base || self.ancestors_only) && *month > *layout::month_of(ancestry.latest);
        let is_too_old = self.ancestors_only && *month < *layout::month_of(ancestry.earliest);
        !is_too_new && !is_too_old
    }
}
