//! The last run's outcome, kept for the next: a commit without files or parents, on a ref that no clone fetches.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::{
    clients::{console, git::Git},
    model::text,
    publish::Publication,
};

/// The commit's message. Later releases must read it, so fields are only ever added.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct LastRun {
    pub run: u64,
    /// The ids of the benchmarks that fail.
    pub failing: Vec<String>,
    /// The commit of the last run after which none did.
    pub last_good: Option<String>,
}

impl LastRun {
    /// Loads the last run's outcome. Without it, a failure counts as a change, so people are told rather than not.
    pub fn load(publication: &Publication) -> Self {
        let (git, name) = (publication.git, ref_name(publication));
        if let Err(error) = fetch(git, &name) {
            console::warning(format!("cannot learn how the last run went: {error:#}"));
        }
        let commit = git.run(&["cat-file", "commit", &name]).unwrap_or_default();
        commit.split_once("\n\n").and_then(|(_, message)| serde_json::from_str(message).ok()).unwrap_or_default()
    }

    pub fn save(&self, publication: &Publication) {
        if let Err(error) = self.push(publication.git, &ref_name(publication)) {
            console::warning(format!(
                "cannot note this run's outcome, which `on: change` and the issue's list of commits rely on; \
                 give the job `contents: write` ({error:#})"
            ));
        }
    }

    fn push(&self, git: &Git, name: &str) -> Result<()> {
        let git =
            git.clone().with_setting("user.name", "bench-action").with_setting("user.email", "bench-action@localhost");
        let id = |output: Vec<u8>| String::from_utf8_lossy(&output).trim().to_owned();
        let tree = id(git.feed(&["mktree"], b"")?);
        let commit = id(git.feed(&["commit-tree", "--no-gpg-sign", &tree], &serde_json::to_vec(self)?)?);
        git.run(&["update-ref", name, &commit])?;
        if git.remote().is_some() {
            git.run(&["push", "--quiet", "--no-verify", "origin", &format!("+{name}:{name}")])?;
        }
        Ok(())
    }
}

fn fetch(git: &Git, name: &str) -> Result<()> {
    if git.remote().is_some() && !git.run(&["ls-remote", "origin", name])?.is_empty() {
        git.run(&["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "origin", &format!("+{name}:{name}")])?;
    }
    Ok(())
}

fn ref_name(publication: &Publication) -> String {
    let marker = publication.target.marker();
    let branch = publication.target.origin.branch.clone().or_else(|| publication.git.branch());
    let identity = [Some(marker.key), marker.job, branch].map(Option::unwrap_or_default).join("\n");
    format!("refs/bench-action/outcomes/{}", text::short_hash(identity, 16))
}
