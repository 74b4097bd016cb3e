//! Which recorded commits came before a base, found out even from a checkout of one commit.

use std::collections::HashMap;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::{
    layout,
    scratch::{self, ScratchRepo},
};
use crate::clients::git::Git;

/// How many of the base's ancestors are known by id; older ones are placed by date. Our choice, to keep the fetch
/// small.
pub(super) const MAX_ANCESTORS: usize = 200;

/// A commit, with what a rewrite may leave as it was.
#[derive(Debug, Clone)]
pub(super) struct Commit {
    pub id: String,
    pub time: Timestamp,
    pub tree: String,
    /// The author's date and address, and the subject.
    pub authorship: String,
}

impl Commit {
    /// Lists what `git rev-list ARGS` does.
    pub fn list(git: &Git, args: &[&str]) -> Result<Vec<Self>> {
        let listing = git.run(&[&["rev-list", "--format=%H %ct %T %at %ae %s"], args, &["--"]].concat())?;
        let parse = |line: &str| {
            let [id, seconds, tree, authorship] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else { return None };
            let time = Timestamp::from_second(seconds.parse().ok()?).ok()?;
            Some(Self { id: id.to_owned(), time, tree: tree.to_owned(), authorship: authorship.to_owned() })
        };
        Ok(listing.lines().filter_map(parse).collect())
    }
}

/// A commit and its latest ancestors.
#[derive(Debug)]
pub(super) struct Ancestry {
    /// Newest first.
    pub commits: Vec<Commit>,
    /// By abbreviated id: how far back it is, and its date, corrected so that no parent is newer than its child.
    ancestors: HashMap<String, (usize, Timestamp)>,
    pub time: Timestamp,
    /// The earliest and the latest date on any of `commits`.
    pub earliest: Timestamp,
    pub latest: Timestamp,
    /// Whether `commits` stops short of the first commit.
    pub is_truncated: bool,
}

impl Ancestry {
    pub fn of(checkout: &Git, commit: &str, depth: usize) -> Result<Self> {
        let local = checkout.commit(commit);
        let is_shallow = checkout.is_shallow();
        let id = local.as_deref().unwrap_or(commit);
        let listed = |git: &Git, is_cut: bool| {
            let commits = Commit::list(git, &[&format!("--max-count={depth}"), id])?;
            let is_truncated = is_cut || commits.len() >= depth;
            Self::new(commits, is_truncated).context("git lists no commit")
        };
        let fetched = || {
            let origin = origin(checkout).filter(|_| layout::abbreviated(id).is_some());
            let scratch = ScratchRepo::new(checkout, &origin.context("it is not in this repository")?)?;
            scratch.fetch_commits(&[id], depth)?;
            listed(&scratch.git, false)
        };
        let ancestry = match (&local, is_shallow) {
            (Some(_), false) => listed(checkout, false),
            // A commit that was never pushed is known only here.
            (Some(_), true) => fetched().or_else(|_| listed(checkout, true)),
            (None, _) => fetched(),
        };
        ancestry.with_context(|| format!("cannot tell which runs came before `{commit}`"))
    }

    fn new(commits: Vec<Commit>, is_truncated: bool) -> Option<Self> {
        let (time, latest) = (commits.first()?.time, commits.iter().map(|commit| commit.time).max()?);
        let mut earliest = time;
        let ancestors = commits.iter().enumerate().filter_map(|(distance, commit)| {
            earliest = earliest.min(commit.time);
            Some((layout::abbreviated(&commit.id)?.to_owned(), (distance, earliest)))
        });
        let ancestors = ancestors.collect();
        Some(Self { commits, ancestors, time, earliest, latest, is_truncated })
    }

    /// Returns how far back an ancestor is, and its corrected date.
    pub fn find(&self, commit: &str) -> Option<(usize, Timestamp)> {
        self.ancestors.get(layout::abbreviated(commit)?).copied()
    }

    /// Returns whether a commit of this date, though not found, could still be an ancestor.
    pub fn may_be_older_ancestor(&self, time: Timestamp) -> bool {
        self.is_truncated && time < self.time && time <= self.earliest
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
