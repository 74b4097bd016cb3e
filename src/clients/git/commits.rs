//! Finds commits and what changed between them, fetching only what a shallow checkout lacks.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result};

use super::Git;
use crate::model::{error::OrServiceError, text};

/// How much more history each fetch asks for. The steps are our choice: most merge bases are near.
const DEEPEN_STEPS: [&str; 5] = ["--deepen=1", "--deepen=15", "--deepen=100", "--deepen=1000", "--unshallow"];

/// What a remote says of a commit that it does not have, as opposed to not answering.
const MISSING_COMMIT_MESSAGES: [&str; 4] =
    ["not our ref", "couldn't find remote ref", "unadvertised object", "no such remote ref"];

pub fn is_commit_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|digit| digit.is_ascii_hexdigit())
}

impl Git {
    /// Makes sure that `commit` is here. False if `origin` does not have it either.
    pub fn ensure_commit(&self, commit: &str) -> Result<bool> {
        if self.commit(commit).is_some() {
            return Ok(true);
        }
        if !is_commit_id(commit) || self.remote().is_none() {
            return Ok(false);
        }
        match self.fetch(self.is_shallow().then_some("--depth=1"), &[commit]) {
            Err(error) if MISSING_COMMIT_MESSAGES.iter().any(|words| format!("{error:#}").contains(words)) => Ok(false),
            fetched => fetched.map(|()| true),
        }
    }

    fn fetch(&self, depth: Option<&str>, commits: &[&str]) -> Result<()> {
        let options = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"];
        let args: Vec<_> = options.into_iter().chain(depth).chain(["origin"]).chain(commits.iter().copied()).collect();
        // Housekeeping in the background would disturb the measurements that follow.
        let git = self.clone().with_setting("gc.auto", "0").with_setting("maintenance.auto", "false");
        let short: Vec<_> = commits.iter().map(|commit| text::short_commit(commit)).collect();
        git.run(&args)
            .map(drop)
            .with_context(|| format!("cannot fetch {} from origin", short.join(" and ")))
            .or_service_error()
    }

    /// Returns the commit that a branch or tag points at on `origin`.
    pub fn remote_tip(&self, name: &str) -> Result<Option<String>> {
        if self.remote().is_none() {
            return Ok(None);
        }
        let wanted = [
            format!("refs/heads/{name}"),
            format!("refs/tags/{name}^{{}}"),
            format!("refs/tags/{name}"),
            name.to_owned(),
        ];
        let args: Vec<_> = ["ls-remote", "--", "origin"].into_iter().chain(wanted.iter().map(String::as_str)).collect();
        let listing = self.run(&args).with_context(|| format!("cannot ask origin for `{name}`")).or_service_error()?;
        let tip =
            |wanted: &String| listing.lines().find_map(|line| line.strip_suffix(wanted.as_str())?.strip_suffix('\t'));
        Ok(wanted.iter().find_map(tip).map(str::to_owned))
    }

    /// Returns a commit's parents, which a shallow checkout hides from `rev-parse`.
    pub fn parents(&self, commit: &str) -> Result<Vec<String>> {
        let object = self.run(&["cat-file", "commit", commit])?;
        let header = object.lines().take_while(|line| !line.is_empty());
        Ok(header.filter_map(|line| line.strip_prefix("parent ")).map(str::to_owned).collect())
    }

    /// Returns the latest commit that both have, or `None` if their histories never meet.
    pub fn merge_base(&self, base: &str, head: &str) -> Result<Option<String>> {
        if base == head || self.parents(head)?.iter().any(|parent| parent == base) {
            return Ok(Some(base.to_owned()));
        }
        let known = || self.run(&["merge-base", base, head]).ok();
        self.deepen(&[base, head], || Ok(!self.is_history_truncated(base, head, known().as_deref())?))?;
        Ok(known())
    }

    /// Fetches ever more of the history of `tips`, the first of which `origin` must have, until it `is_enough`.
    pub fn deepen(&self, tips: &[&str], is_enough: impl Fn() -> Result<bool>) -> Result<()> {
        for depth in DEEPEN_STEPS {
            if !self.is_shallow() || is_enough()? {
                break;
            }
            // A head that was committed here is unknown to the remote.
            self.fetch(Some(depth), tips).or_else(|_| self.fetch(Some(depth), &tips[..1]))?;
        }
        Ok(())
    }

    /// Makes sure that every commit is here that `new` has and `old` lacks.
    pub fn deepen_between(&self, old: &str, new: &str) -> Result<()> {
        self.deepen(&[old, new], || Ok(!self.is_history_truncated(old, new, Some(old))?))
    }

    /// Returns whether history is missing between the two and `found`, where a later merge base could hide.
    fn is_history_truncated(&self, base: &str, head: &str, found: Option<&str>) -> Result<bool> {
        let file = self.git_path("shallow")?;
        let Ok(edges) = std::fs::read_to_string(file) else { return Ok(false) };
        let edges: HashSet<_> = edges.lines().collect();
        let args: Vec<_> = ["rev-list", base, head, "--not"].into_iter().chain(found).collect();
        Ok(self.run(&args)?.lines().any(|commit| edges.contains(commit)))
    }

    /// Lists the paths that differ between `base` and `head`, or the working tree. A rename gives both names.
    pub fn changed(&self, base: &str, head: Option<&str>) -> Result<Vec<String>> {
        // git would read the whole index first, which two commits have no use for.
        let without_index = self.clone().with_variable("GIT_INDEX_FILE", "");
        // `ignore` in `.gitmodules` would hide a submodule's new commit.
        let args = ["diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none"];
        let mut paths = without_index.names(&[&args[..], &[base, head.unwrap_or("HEAD")]].concat())?;
        if head.is_none() {
            // Unlike `diff`, this compares contents without refreshing the user's index.
            let edits = self.names(&["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"])?;
            paths.extend(edits.iter().filter_map(|line| line.get(3..)).map(str::to_owned));
            paths.sort();
            paths.dedup();
        }
        Ok(paths)
    }

    /// Lists every file that is tracked, or new and not ignored.
    pub fn files(&self) -> Result<Vec<String>> {
        self.names(&["ls-files", "-z", "--cached", "--others", "--exclude-standard"])
    }

    /// Lists what is not tracked. A folder with nothing tracked in it stands for all that it holds.
    pub fn untracked(&self, with_ignored: bool) -> Result<Vec<String>> {
        let args = ["ls-files", "-z", "--others", "--directory", "--no-empty-directory", "--exclude-standard"];
        let names = self.names(if with_ignored { &args[..5] } else { &args })?;
        Ok(names.iter().map(|name| name.trim_end_matches('/').to_owned()).collect())
    }

    /// Lists the tracked files that a sparse checkout leaves out.
    pub fn left_out(&self) -> BTreeSet<String> {
        let files = self.is_sparse().then(|| self.names(&["ls-files", "-z", "-t"]).ok()).flatten();
        files.iter().flatten().filter_map(|line| line.strip_prefix("S ")).map(str::to_owned).collect()
    }

    fn is_sparse(&self) -> bool {
        self.run(&["config", "--type=bool", "core.sparseCheckout"]).is_ok_and(|answer| answer == "true")
    }

    /// Returns whether tracked files differ from the commit that is checked out.
    pub fn is_dirty(&self) -> bool {
        self.run(&["status", "--porcelain", "--untracked-files=no"]).is_ok_and(|changes| !changes.is_empty())
    }
}
