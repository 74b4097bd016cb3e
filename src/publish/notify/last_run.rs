//! The last run's outcome, kept for the next: a commit without files or parents, on a ref that no clone fetches.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::{
    clients::{console, git::Git},
    model::text,
    publish::{Publication, suite},
};

/// Our own limit, in case a workflow words its selection anew each time.
const MAX_OTHER_SUITES: usize = 50;

/// The commit's message. Later releases must read it, so fields are only ever added.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct LastRun {
    pub run: u64,
    /// The ids of the benchmarks that fail.
    pub failing: Vec<String>,
    /// The commit of the last run after which none did.
    pub last_good: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suite: Option<String>,
    /// The last run of each of the job's other suites, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<Self>,
}

impl LastRun {
    /// Loads the outcome of this suite's last run. Without it, a failure counts as a change, so people are told rather than not.
    pub fn load(publication: &Publication) -> Self {
        let (git, name) = (publication.git, ref_name(publication));
        if let Err(error) = fetch(git, &name) {
            console::warning(format!("cannot learn how the last run went: {error:#}"));
        }
        let commit = git.run(&["cat-file", "commit", &name]).unwrap_or_default();
        let newest = commit.split_once("\n\n").and_then(|(_, message)| serde_json::from_str::<Self>(message).ok());
        let mut all = Vec::from_iter(newest);
        let others = all.first_mut().map(|newest| std::mem::take(&mut newest.others));
        all.extend(others.into_iter().flatten());

        let ours = &publication.target.suite;
        let known: Vec<_> = all.iter().map(|run| (run.suite.as_deref(), run.failing.as_slice())).collect();
        let own = suite::own_alert(ours.as_deref(), publication.report.results, &known).map(|place| all.remove(place));
        let own = own.unwrap_or_default();
        all.truncate(MAX_OTHER_SUITES);
        Self { suite: ours.clone().or(own.suite), others: all, ..own }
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
