//! The commits between two others, found even from a checkout of one commit.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};

use super::{ancestry, scratch::ScratchRepo};
use crate::{
    clients::git::{Git, commits::is_commit_id},
    model::text,
};

/// How many commits of each end are fetched, in turn. Our choice: most ranges are short.
const FETCH_DEPTHS: [usize; 2] = [50, 2000];

#[derive(Debug, Clone)]
pub struct Commit {
    pub id: String,
    pub first_parent: Option<String>,
    pub author: String,
    pub message: String,
    /// When it was committed, in seconds.
    time: i64,
}

/// Lists the commits that `head` has and `base` lacks, newest first.
pub fn between(checkout: &Git, base: &str, head: &str) -> Result<Vec<Commit>> {
    let list = || {
        ensure!(is_commit_id(base) && is_commit_id(head), "they are not both commit ids");
        match listed(checkout, base, head) {
            Ok(commits) if is_whole(checkout, base, head, &commits)? => Ok(commits),
            _ => fetched(checkout, base, head),
        }
    };
    let (from, to) = (text::short_commit(base), text::short_commit(head));
    list().with_context(|| format!("cannot list the commits from {from} to {to}"))
}

fn fetched(checkout: &Git, base: &str, head: &str) -> Result<Vec<Commit>> {
    let origin = ancestry::origin(checkout).context("some are not in this repository")?;
    let (scratch, mut commits) = (ScratchRepo::new(checkout, &origin)?, Vec::new());
    for depth in FETCH_DEPTHS {
        scratch.fetch_commits(&[base, head], depth)?;
        commits = listed(&scratch.git, base, head)?;
        if is_whole(&scratch.git, base, head, &commits)? {
            break;
        }
    }
    Ok(commits)
}

fn listed(git: &Git, base: &str, head: &str) -> Result<Vec<Commit>> {
    let (format, range) = ("--format=%H%n%ct%n%P%n%an%n%B", format!("{base}..{head}"));
    let entries = git.names(&["log", "-z", "--no-show-signature", "--encoding=UTF-8", format, &range, "--"])?;
    let parse = |entry: &String| {
        let mut fields = entry.splitn(5, '\n');
        Some(Commit {
            id: fields.next()?.to_owned(),
            time: fields.next()?.parse().ok()?,
            first_parent: fields.next()?.split_whitespace().next().map(str::to_owned),
            author: fields.next()?.to_owned(),
            message: fields.next()?.to_owned(),
        })
    };
    Ok(entries.iter().filter_map(parse).collect())
}

/// Returns whether a shallow history has neither cut `commits` short, nor hidden that the base has some of them.
fn is_whole(git: &Git, base: &str, head: &str, commits: &[Commit]) -> Result<bool> {
    let first_parents = commits.iter().map(|commit| commit.first_parent.as_deref());
    let next_ones = commits.iter().skip(1).map(|commit| commit.id.as_str()).chain([base]);
    // One unbroken line down to the base, as most are.
    if first_parents.eq(next_ones.map(Some)) {
        return Ok(true);
    }
    let Ok(edges) = std::fs::read_to_string(git.git_path("shallow")?) else { return Ok(true) };
    let edges: HashSet<_> = edges.lines().collect();
    if commits.iter().any(|commit| edges.contains(commit.id.as_str())) {
        return Ok(git.parents(head)? == [base]);
    }
    let descendants = git.run(&["rev-list", "--ancestry-path", &format!("{base}..{head}"), "--"])?;
    let descendants: HashSet<_> = descendants.lines().collect();
    let others = commits.iter().filter(|commit| !descendants.contains(commit.id.as_str()));
    let Some(oldest) = others.map(|commit| commit.time).min() else { return Ok(true) };
    let of_base = git.run(&["rev-list", "--timestamp", base, "--"])?;
    let may_hide_one = |(time, id): (&str, &str)| edges.contains(id) && time.parse().is_ok_and(|it: i64| it >= oldest);
    Ok(!of_base.lines().filter_map(|line| line.split_once(' ')).any(may_hide_one))
}
