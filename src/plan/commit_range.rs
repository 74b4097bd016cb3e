//! The commits of a range that the user named, fetched where a shallow clone lacks them.

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;

use super::range::Revisions;
use crate::{clients::git::Git, judge::bisection::CommitGraph, model::text};

/// Our own limit on a bisection, whose every step looks at each commit.
const MAX_COMMITS: usize = 200_000;

#[derive(Debug, Clone)]
pub struct DatedCommit {
    pub id: String,
    pub time: Timestamp,
}

/// Returns the commit that `revision` names. `what` is the flag that gave it.
pub fn resolve(git: &Git, what: &str, revision: &str) -> Result<String> {
    let find = || Revisions::new(git, None).resolve(what, revision);
    find().or_else(|error| {
        // `main~20` and an abbreviated id mean nothing until their commits are here.
        let start = revision.split(['~', '^']).next().filter(|start| *start != revision);
        let is_id = revision.bytes().all(|digit| digit.is_ascii_hexdigit());
        let Some(start) = start.or(is_id.then_some("HEAD")).filter(|_| git.is_shallow()) else { return Err(error) };
        let tip = Revisions::new(git, None).resolve(what, start)?;
        let revision = if is_id { revision.to_owned() } else { revision.replacen(start, &tip, 1) };
        git.deepen(&[&tip], || Ok(git.commit(&revision).is_some()))?;
        git.commit(&revision).ok_or(error)
    })
}

pub fn graph(git: &Git, good: &str, bad: &str) -> Result<CommitGraph> {
    let [older, newer] = [good, bad].map(text::short_commit);
    ensure!(good != bad, "the good commit and the bad one are both {older}; name two that differ");
    git.deepen_between(good, bad)?;
    let listing = git.run(&["rev-list", "--parents", "--topo-order", "--reverse", &format!("{good}..{bad}"), "--"])?;
    ensure!(listing.lines().count() <= MAX_COMMITS, "the range has over {MAX_COMMITS} commits; name a later `--good`");
    match (CommitGraph::parse(good, &listing), git.run(&["merge-base", good, bad]).ok()) {
        (Some(graph), _) => Ok(graph),
        (None, Some(base)) if base == bad => {
            bail!("{newer} is older than {older}; give the older commit as `--good`, also when looking for a gain")
        }
        (None, Some(base)) => {
            bail!("{newer} does not descend from {older}; try their merge base, `--good {}`", text::short_commit(&base))
        }
        (None, None) => bail!("{older} and {newer} share no history"),
    }
}

/// Lists the first parents of `OLD..NEW`, or of all up to `NEW`, oldest first.
pub fn first_parents(git: &Git, range: &str) -> Result<Vec<DatedCommit>> {
    ensure!(!range.contains("..."), "write the range with two dots, as in `v1.0..main`");
    let end = |revision: &str| resolve(git, "an end of the range", if revision.is_empty() { "HEAD" } else { revision });
    let (old, new) = range.split_once("..").map_or((None, range), |(old, new)| (Some(old), new));
    let (old, new) = (old.map(end).transpose()?, end(new)?);
    match &old {
        Some(old) => git.deepen_between(old, &new)?,
        None => git.deepen(&[&new], || Ok(false))?,
    }
    let args = ["rev-list", "--first-parent", "--timestamp", &new, "--not"].into_iter().chain(old.as_deref());
    let (mut commits, mut childs_time) = (Vec::new(), i64::MAX);
    for line in git.run(&args.chain(["--"]).collect::<Vec<_>>())?.lines() {
        let (time, id) = line.split_once(' ').context("git lists no time")?;
        // History is ordered by time, and a rebase gives many commits the same.
        childs_time = time.parse::<i64>()?.min(childs_time - 1);
        commits.push(DatedCommit { id: id.to_owned(), time: Timestamp::from_second(childs_time)? });
    }
    ensure!(!commits.is_empty(), "`{range}` has no commit; write the older end first, as in `v1.0..main`");
    commits.reverse();
    Ok(commits)
}
