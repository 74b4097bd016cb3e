//! A throwaway repository that holds only those objects of a remote that we asked for.
//!
//! Working here, never in the user's checkout, keeps that from turning shallow or partial.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    fs::{self, File},
    os::unix::process::ExitStatusExt,
    path::Path,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use anyhow::{Context, Result, bail, ensure};

use super::{
    temporary::TemporaryFolder,
    tree::{TreeEntry, entries_of, split_at_byte},
};
use crate::{clients::git::Git, model::error::OrServiceError};

/// Our choice, so that no one request is too much for a server.
const MAX_OBJECTS_PER_FETCH: usize = 20_000;

/// Set once a signal has ended a fetch or a push. We are then being stopped, and start no other.
static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// The settings that decide how git reaches a server and who it says it is.
const ACCESS_SETTINGS: &str = r"^(http|credential|url|ssh|protocol)\.|^core\.(sshcommand|askpass|gitproxy)$";

/// How much a fetch brings along with an object. GitHub accepts no filter between the first two.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum FetchFilter {
    ObjectOnly,
    Folders,
    Everything,
}

#[derive(Debug)]
pub(super) struct ScratchRepo {
    pub git: Git,
    folder: TemporaryFolder,
    cache: Mutex<Cache>,
}

#[derive(Debug, Default)]
struct Cache {
    listings: HashMap<TreeEntry, Arc<[TreeEntry]>>,
    /// The ids of the files that [`ScratchRepo::batch`] has fetched.
    files: HashSet<String>,
    /// During a batch: what has been asked for and is not here.
    postponed: Option<HashMap<FetchFilter, HashSet<TreeEntry>>>,
}

/// Ends a step of a batch that cannot go on before the next fetch.
#[derive(Debug, thiserror::Error)]
#[error("it waits for a fetch")]
pub(super) struct Postponed;

impl ScratchRepo {
    /// Creates an empty repository with `url` as its `origin`, reached as `checkout` would reach it.
    pub fn new(checkout: &Git, url: &str) -> Result<Self> {
        let folder = TemporaryFolder::new().context("cannot make a temporary folder")?;
        let mut git = checkout.at(folder.path());
        let format = checkout.run(&["rev-parse", "--show-object-format"]).unwrap_or_else(|_| "sha1".to_owned());
        git.run(&["init", "--quiet", "--template=", &format!("--object-format={format}")])?;

        // Our own settings are repeated, so that a token of ours still replaces one that the checkout holds.
        let access = |git: &Git| {
            git.names(&["config", "-z", "--show-scope", "--get-regexp", ACCESS_SETTINGS]).unwrap_or_default()
        };
        let wanted = access(checkout);
        let inherited = access(&git);
        for entry @ [scope, setting] in wanted.as_chunks().0 {
            if scope == "command" || !inherited.as_chunks().0.contains(entry) {
                let (key, value) = setting.split_once('\n').unwrap_or((setting, "true"));
                git = git.with_setting(key, value);
            }
        }
        let url = absolute_url(checkout.folder(), url);
        if url.starts_with('/') || url.starts_with("file://") {
            git = git.with_setting("remote.origin.uploadpack", "git -c uploadpack.allowFilter=true upload-pack");
        }
        for (key, value) in [
            ("remote.origin.url", url.as_str()),
            ("protocol.version", "2"),
            // Having a commit does not mean having its files, which is what a server would conclude.
            ("fetch.negotiationAlgorithm", "noop"),
            ("gc.auto", "0"),
            ("maintenance.auto", "false"),
            ("core.hooksPath", "/dev/null"),
            ("core.fsync", "none"),
            ("core.ignoreCase", "false"),
        ] {
            git = git.with_setting(key, value);
        }
        Ok(Self { git, folder, cache: Mutex::default() })
    }

    /// Fetches the last `depth` commits of each of `wanted` (ids or refspecs), without their files.
    pub fn fetch_commits(&self, wanted: &[&str], depth: usize) -> Result<()> {
        self.fetch(wanted, FetchFilter::ObjectOnly, &[&format!("--depth={depth}")])
    }

    /// Lists the entries of each of `folders`, in order. What is not here yet is fetched in one go.
    pub fn list(&self, folders: &[TreeEntry], contents: FetchFilter) -> Result<Vec<Arc<[TreeEntry]>>> {
        let unlisted: Vec<_> = folders.iter().filter(|it| !self.cache().listings.contains_key(it)).cloned().collect();
        self.postpone(&unlisted, contents)?;
        let trees = self.read(&unlisted, contents)?;
        let listings = &mut self.cache().listings;
        listings.extend(unlisted.iter().zip(trees).map(|(it, tree)| (it.clone(), entries_of(it, &tree).into())));
        Ok(folders.iter().map(|folder| listings[folder].clone()).collect())
    }

    /// Says that `files` are about to be [read](Self::read), so that a batch can fetch them with others.
    pub fn announce(&self, files: &[TreeEntry]) -> Result<(), Postponed> {
        let unfetched: Vec<_> = files.iter().filter(|file| !self.cache().files.contains(&file.id)).cloned().collect();
        self.postpone(&unfetched, FetchFilter::ObjectOnly)
    }

    fn postpone(&self, entries: &[TreeEntry], contents: FetchFilter) -> Result<(), Postponed> {
        match &mut self.cache().postponed {
            Some(postponed) if !entries.is_empty() => {
                postponed.entry(contents).or_default().extend(entries.iter().cloned());
                Err(Postponed)
            }
            _ => Ok(()),
        }
    }

    /// Calls `steps`, in which whatever would fetch fails with [`Postponed`]. Then fetches all of that together.
    pub fn batch<T>(&self, steps: impl FnOnce() -> Result<T>) -> Result<T> {
        self.cache().postponed = Some(HashMap::new());
        let outcome = steps();
        let postponed = self.cache().postponed.take().unwrap_or_default();
        let outcome = outcome?;
        for (contents, entries) in postponed {
            let (folders, files): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| entry.is_folder);
            self.list(&folders, contents)?;
            self.fetch_objects(files.iter().map(|file| file.id.as_str()).collect(), contents)?;
            self.cache().files.extend(files.into_iter().map(|file| file.id));
        }
        Ok(outcome)
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads the contents of each of `entries`, in order.
    pub fn read(&self, entries: &[TreeEntry], contents: FetchFilter) -> Result<Vec<Vec<u8>>> {
        let ids: Vec<_> = entries.iter().map(|entry| entry.id.as_str()).collect();
        let mut objects = objects(&self.git, &ids)?;
        let missing: BTreeSet<_> =
            ids.iter().zip(&objects).filter(|(_, here)| here.is_none()).map(|(id, _)| *id).collect();
        if !missing.is_empty() {
            self.fetch_objects(missing, contents)?;
            objects = self::objects(&self.git, &ids)?;
        }
        objects
            .into_iter()
            .collect::<Option<_>>()
            .context("the server did not send all that was asked for")
            .or_service_error()
    }

    fn fetch_objects(&self, ids: BTreeSet<&str>, contents: FetchFilter) -> Result<()> {
        Vec::from_iter(ids).chunks(MAX_OBJECTS_PER_FETCH).try_for_each(|ids| self.fetch(ids, contents, &[]))
    }

    fn fetch(&self, wanted: &[&str], contents: FetchFilter, options: &[&str]) -> Result<()> {
        let filter = match contents {
            FetchFilter::ObjectOnly => "tree:0",
            FetchFilter::Folders => "blob:none",
            FetchFilter::Everything => "blob:limit=64m",
        };
        // Only a fetch knows that objects are promised. Any other command would fetch each one that it met, singly.
        let git = self.git.clone().with_setting("remote.origin.promisor", "true");
        let git = git.with_setting("remote.origin.partialCloneFilter", filter);
        let filter = format!("--filter={filter}");
        let fetch = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", &filter];
        self.transfer(&git, &[&fetch, options, &["--stdin", "origin"]].concat(), wanted).or_service_error()
    }

    pub fn push(&self, refspec: &str) -> Result<()> {
        let push = ["push", "--quiet", "--no-thin", "--no-signed", "--no-follow-tags", "origin", refspec];
        self.transfer(&self.git, &push, &[])
    }

    /// Runs a git command that talks to the server, with the lines `input`.
    fn transfer(&self, git: &Git, args: &[&str], input: &[&str]) -> Result<()> {
        const INTERRUPTED: &str = "git was ended by a signal";
        ensure!(!IS_INTERRUPTED.load(Ordering::Relaxed), INTERRUPTED);
        let file = self.folder.path().join("input");
        fs::write(&file, lines(input)).with_context(|| format!("cannot write {}", file.display()))?;
        let output = git.command(args).stdin(File::open(&file)?).output().context("cannot start `git`")?;
        // SIGPIPE is a server that hung up.
        if output.status.signal().is_some_and(|signal| signal != libc::SIGPIPE) {
            IS_INTERRUPTED.store(true, Ordering::Relaxed);
            bail!(INTERRUPTED);
        }
        crate::clients::git::stdout_of(args, Ok(output)).map(drop)
    }
}

/// Reads the contents of each object that `git` has.
pub(super) fn objects(git: &Git, ids: &[&str]) -> Result<Vec<Option<Vec<u8>>>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let output = git.feed(&["cat-file", "--batch", "--buffer"], lines(ids).as_bytes())?;
    let mut rest = output.as_slice();
    let mut next = || {
        let header;
        (header, rest) = split_at_byte(rest, b'\n')?;
        let size: usize = std::str::from_utf8(header).ok()?.rsplit(' ').next()?.parse().ok()?;
        let contents = rest.get(..size)?.to_vec();
        rest = rest.get(size + 1..)?;
        Some(contents)
    };
    Ok(ids.iter().map(|_| next()).collect())
}

fn lines(items: &[&str]) -> String {
    items.iter().flat_map(|item| [item, "\n"]).collect()
}

/// Makes `url` absolute if it is a path relative to `folder`.
fn absolute_url(folder: &Path, url: &str) -> String {
    let has_host = url.split('/').next().is_some_and(|start| start.contains(':'));
    if has_host { url.to_owned() } else { folder.join(url).to_string_lossy().into_owned() }
}
