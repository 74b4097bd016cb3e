//! Which recorded commits came before a base, found out even from a checkout of one commit.

use std::collections::HashMap;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::{
    layout::{self, RecordName},
    scratch::{self, ScratchRepo},
};
use crate::clients::git::Git;

/// How many of the base's ancestors are known by id; older ones are placed by date. Our choice, to keep the fetch
/// small.
const MAX_ANCESTORS: usize = 200;

/// A commit and its latest ancestors.
#[derive(Debug, Clone)]
pub(super) struct Ancestry {
    /// By abbreviated id: how far back it is, and its date, corrected so that no parent is newer than its child.
    ancestors: HashMap<String, (usize, Timestamp)>,
    pub time: Timestamp,
    /// The latest date on any ancestor.
    pub latest: Timestamp,
    /// The date at which `ancestors` stops short of the first commit.
    horizon: Option<Timestamp>,
}

impl Ancestry {
    pub fn of(checkout: &Git, commit: &str) -> Result<Self> {
        let local = checkout.commit(commit);
        let is_shallow = checkout.is_shallow();
        let id = local.as_deref().unwrap_or(commit);
        let fetched = || {
            let origin = origin(checkout).filter(|_| layout::abbreviated(id).is_some());
            let scratch = ScratchRepo::new(checkout, &origin.context("it is not in this repository")?)?;
            scratch.fetch_commits(&[id], MAX_ANCESTORS)?;
            Self::listed(&scratch.git, id, false)
        };
        let ancestry = match (&local, is_shallow) {
            (Some(_), false) => Self::listed(checkout, id, false),
            // A commit that was never pushed is known only here.
            (Some(_), true) => fetched().or_else(|_| Self::listed(checkout, id, true)),
            (None, _) => fetched(),
        };
        ancestry.with_context(|| format!("cannot tell which runs came before `{commit}`"))
    }

    fn listed(git: &Git, id: &str, is_truncated: bool) -> Result<Self> {
        let listing = git.run(&["rev-list", "--timestamp", &format!("--max-count={MAX_ANCESTORS}"), id, "--"])?;
        let commits = listing.lines().filter_map(|line| {
            let (seconds, id) = line.split_once(' ')?;
            Some((layout::abbreviated(id)?, Timestamp::from_second(seconds.parse().ok()?).ok()?))
        });
        Self::new(commits.collect(), is_truncated).context("git lists no commit")
    }

    /// Builds a lineage from `commits`, which are newest first.
    fn new(commits: Vec<(&str, Timestamp)>, is_truncated: bool) -> Option<Self> {
        let (time, latest) = (commits.first()?.1, commits.iter().map(|commit| commit.1).max()?);
        let mut oldest = time;
        let ancestors = commits.iter().enumerate().map(|(distance, (id, date))| {
            oldest = oldest.min(*date);
            ((*id).to_owned(), (distance, oldest))
        });
        let ancestors = ancestors.collect();
        Some(Self {
            ancestors,
            time,
            latest,
            horizon: (is_truncated || commits.len() >= MAX_ANCESTORS).then_some(oldest),
        })
    }

    /// Returns how far back an ancestor is, and its corrected date.
    pub fn find(&self, label: &RecordName) -> Option<(usize, Timestamp)> {
        self.ancestors.get(label.commit.as_ref()?).copied()
    }

    /// Returns whether a commit of this date, though not found, could still be an ancestor.
    pub fn may_be_older_ancestor(&self, time: Timestamp) -> bool {
        time < self.time && self.horizon.is_some_and(|horizon| time <= horizon)
    }
}

/// Returns the URL of `origin` as it is written, before git rewrites it.
pub(super) fn origin(checkout: &Git) -> Option<String> {
    checkout.run(&["config", "--get", "remote.origin.url"]).ok()
}

/// Returns when each of `commits` was made, for those that the checkout or its origin has.
pub(super) fn commit_times(checkout: &Git, commits: &[&str]) -> HashMap<String, Timestamp> {
    let commits: Vec<_> = commits.iter().copied().filter(|id| layout::abbreviated(id).is_some()).collect();
    let mut times = times_in(checkout, &commits);
    let missing: Vec<_> = commits.into_iter().filter(|id| !times.contains_key(*id)).collect();
    if !missing.is_empty()
        && let Some(scratch) = origin(checkout).and_then(|url| ScratchRepo::new(checkout, &url).ok())
        && scratch.fetch_commits(&missing, 1).is_ok()
    {
        times.extend(times_in(&scratch.git, &missing));
    }
    times
}

fn times_in(git: &Git, commits: &[&str]) -> HashMap<String, Timestamp> {
    let time = |commit: Vec<u8>| {
        let commit = String::from_utf8_lossy(&commit);
        let seconds = commit.lines().find(|line| line.starts_with("committer "))?.rsplit(' ').nth(1)?;
        Timestamp::from_second(seconds.parse().ok()?).ok()
    };
    let found = commits.iter().zip(scratch::objects(git, commits).unwrap_or_default());
    found.filter_map(|(id, commit)| Some(((*id).to_owned(), time(commit?)?))).collect()
}
