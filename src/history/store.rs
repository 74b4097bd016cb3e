//! The branch that holds the records: reaching it, and reading from it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};

use super::{
    ancestry::{self, Ancestry},
    layout,
    record::Record,
    rewritten::Unreachable,
    scratch::{FetchFilter, ScratchRepo},
    tree::TreeEntry,
};
use crate::{
    clients::{actions, console, git::Git},
    config::history::History,
    model::text,
};

const FETCHED: &str = "refs/fetched";
/// How many records are read at once. Our choice, between round trips to git and memory.
const RECORDS_PER_BATCH: usize = 256;

/// How long a run waits to hear whether there is history, when nobody asked for it. Our choice.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// The history branch, fetched as it is needed.
#[derive(Debug)]
pub struct Store {
    pub(super) checkout: Git,
    pub(super) scratch: ScratchRepo,
    pub(super) settings: History,
    /// For messages: `the branch bench-data of origin`.
    place: String,
    known: Mutex<FetchCache>,
}

/// What was fetched already, so that many benchmarks share the cost.
#[derive(Debug, Default)]
pub(super) struct FetchCache {
    tip: Option<Option<Tip>>,
    /// By commit and depth.
    pub ancestries: HashMap<(String, usize), Arc<Ancestry>>,
    /// By the base's commit.
    pub unreachable: HashMap<String, Unreachable>,
}

#[derive(Debug, Clone)]
pub(super) struct Tip {
    pub commit: String,
    pub root: TreeEntry,
}

impl Store {
    /// Fetches nothing yet. `server_url` is where `owner/name` is looked for; by default, github.com.
    pub fn open(git: &Git, settings: &History, server_url: Option<&str>) -> Result<Self> {
        let (url, name) = match (&settings.repository, ancestry::origin(git)) {
            (Some(repository), _) => (url_of(repository, server_url), "`history.repository`"),
            (None, Some(origin)) => (origin, "origin"),
            (None, None) => match git.run(&["rev-parse", "--git-common-dir"]) {
                Ok(folder) => (folder, "this repository"),
                Err(_) => bail!("history is kept in git, and this is not a repository; run it in one"),
            },
        };
        let mut scratch = ScratchRepo::new(git, &url)?;
        if let Some(variable) = &settings.token_env {
            scratch.git = with_token_from(scratch.git, variable, &url);
        }
        if settings.repository.is_none()
            && let Ok(push_url) = git.run(&["config", "--get", "remote.origin.pushurl"])
        {
            scratch.git = scratch.git.with_setting("remote.origin.pushurl", push_url);
        }
        let place = format!("the branch `{}` of {name}", settings.branch());
        Ok(Self { checkout: git.clone(), scratch, settings: settings.clone(), place, known: Mutex::default() })
    }

    /// Describes where the records are, for messages.
    pub fn place(&self) -> &str {
        &self.place
    }

    /// Calls `visit` with every record of `branch`, or of all branches. A series comes in order of time.
    pub fn each(&self, branch: Option<&str>, mut visit: impl FnMut(Record) -> Result<()>) -> Result<()> {
        let Some(tip) = self.tip()? else { return Ok(()) };
        let wanted = branch.map(layout::branch_folder);
        let mut entries = self.scratch.list(&[tip.root], FetchFilter::ObjectOnly)?.concat();
        entries.retain(|entry| wanted.as_ref().is_none_or(|wanted| *wanted == entry.path));
        let (mut files, mut skipped) = (Vec::new(), Vec::new());
        while !entries.is_empty() {
            for file in entries.extract_if(.., |entry| !entry.is_folder) {
                match layout::RecordName::parse(&file.path) {
                    Some(name) => files.push((name, file)),
                    None if layout::is_misplaced(&file.path) => {
                        skipped.push(format!("{}: {}", file.path, layout::MISPLACED));
                    }
                    None => {}
                }
            }
            entries = self.scratch.list(&entries, FetchFilter::Everything)?.concat();
        }
        files.sort_by_key(|(name, _)| (name.time, name.started));
        self.read(&files.into_iter().map(|(_, file)| file).collect::<Vec<_>>(), |file, record| {
            let record = record.map_err(|error| skipped.push(format!("{}: {error}", file.path)));
            record.map_or(Ok(()), &mut visit)
        })?;
        self.skipped(&skipped).into_iter().for_each(console::warning);
        Ok(())
    }

    /// Calls `visit` with each of `files`, and its record or why that cannot be used.
    pub(super) fn read(
        &self,
        files: &[TreeEntry],
        mut visit: impl FnMut(&TreeEntry, Result<Record>) -> Result<()>,
    ) -> Result<()> {
        let whole = |record: Record| {
            ensure!(record.result.has_sound_metrics(), "its status is `{}`", record.result.status);
            ensure!(!record.result.metrics.is_empty(), "it has no metric");
            Ok(record)
        };
        self.scratch.announce(files)?;
        for batch in files.chunks(RECORDS_PER_BATCH) {
            for (file, bytes) in batch.iter().zip(self.scratch.read(batch, FetchFilter::ObjectOnly)?) {
                visit(file, Record::parse(&bytes).and_then(whole))?;
            }
        }
        Ok(())
    }

    /// Words the warning about records that were skipped, given each one's path and reason.
    pub(super) fn skipped(&self, reasons: &[String]) -> Option<String> {
        let (count, place) = (text::count(reasons.len(), "unreadable record"), &self.place);
        reasons.first().map(|first| format!("skipped {count} on {place}, starting with {first}"))
    }

    /// Asks whether the branch exists. This never prompts, and gives up after a few seconds.
    pub fn exists(&self) -> Result<bool> {
        let branch = format!("refs/heads/{}", self.settings.branch());
        let listing = self.scratch.git.run_unattended(&["ls-remote", "origin", &branch], PROBE_TIMEOUT);
        Ok(!listing.with_context(|| format!("cannot reach {}", self.place))?.is_empty())
    }

    /// Returns the branch as first fetched, or `None` if nothing was ever recorded.
    pub(super) fn tip(&self) -> Result<Option<Tip>> {
        let known = self.known().tip.clone();
        known.map_or_else(|| self.fetch_tip(), Ok)
    }

    pub(super) fn fetch_tip(&self) -> Result<Option<Tip>> {
        let refspec = format!("+refs/heads/{}:{FETCHED}", self.settings.branch());
        let tip = match self.scratch.fetch_commits(&[&refspec], 1) {
            Err(error) if format!("{error:#}").contains("couldn't find remote ref") => None,
            Err(error) => return Err(error.context(format!("cannot fetch {}", self.place))),
            Ok(()) => {
                let ids = self.scratch.git.run(&["rev-list", "--max-count=1", "--format=%T", FETCHED, "--"])?;
                let (commit, tree) =
                    ids.trim_start_matches("commit ").split_once('\n').context("git lists no commit")?;
                let root = TreeEntry { path: String::new(), id: tree.to_owned(), is_folder: true };
                Some(Tip { commit: commit.to_owned(), root })
            }
        };
        self.known().tip = Some(tip.clone());
        Ok(tip)
    }

    /// Makes the next read fetch again.
    pub(super) fn forget_tip(&self) {
        self.known().tip = None;
    }

    pub(super) fn known(&self) -> MutexGuard<'_, FetchCache> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn url_of(repository: &str, server_url: Option<&str>) -> String {
    let is_short =
        repository.split('/').count() == 2 && !repository.starts_with(['.', '/']) && !repository.contains(':');
    if is_short {
        format!("{}/{repository}", server_url.unwrap_or("https://github.com"))
    } else {
        repository.to_owned()
    }
}

/// Gives git the token in `variable`. A fork's pull request has no secrets, yet may read a public store, so a missing
/// token is only a warning.
fn with_token_from(git: Git, variable: &str, url: &str) -> Git {
    let Some(token) = actions::variable(variable) else {
        console::warning(format!("`history.token-env` names {variable}, which is not set; trying without it"));
        return git;
    };
    console::mask(token.trim());
    match reqwest::Url::parse(url).map(|url| url.origin()) {
        Ok(server) if server.is_tuple() => git.with_token(&server.ascii_serialization(), &token.trim().into()),
        _ => git,
    }
}
