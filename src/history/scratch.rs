//! A throwaway repository that holds only those objects of a remote that we asked for.
//!
//! Working here, never in the user's checkout, keeps that from turning shallow or partial.

use std::{collections::HashSet, path::Path};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::{clients::git::Git, model::error::OrServiceError};

/// The settings that decide how git reaches a server and who it says it is.
const ACCESS_SETTINGS: &str = r"^(http|credential|url|ssh|protocol)\.|^core\.(sshcommand|askpass|gitproxy)$";

/// How much a fetch brings along with an object. GitHub accepts no filter between the first two.
#[derive(Debug, Clone, Copy)]
pub(super) enum FetchFilter {
    ObjectOnly,
    Folders,
    Everything,
}

/// A file or folder in a git tree.
#[derive(Debug, Clone)]
pub(super) struct TreeEntry {
    /// From the root.
    pub path: String,
    pub id: String,
    pub is_folder: bool,
}

impl TreeEntry {
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

#[derive(Debug)]
pub(super) struct ScratchRepo {
    pub git: Git,
    _folder: TempDir,
}

impl ScratchRepo {
    /// Creates an empty repository with `url` as its `origin`, reached as `checkout` would reach it.
    pub fn new(checkout: &Git, url: &str) -> Result<Self> {
        let folder =
            tempfile::Builder::new().prefix("bench-history-").tempdir().context("cannot make a temporary folder")?;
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
        Ok(Self { git, _folder: folder })
    }

    /// Fetches the last `depth` commits of each of `wanted` (ids or refspecs), without their files.
    pub fn fetch_commits(&self, wanted: &[&str], depth: usize) -> Result<()> {
        self.fetch(wanted, FetchFilter::ObjectOnly, &[&format!("--depth={depth}")])
    }

    /// Lists the entries of each of `folders`, in order. What is not here yet is fetched in one go.
    pub fn list(&self, folders: &[TreeEntry], contents: FetchFilter) -> Result<Vec<Vec<TreeEntry>>> {
        let trees = self.read(folders, contents)?;
        Ok(folders.iter().zip(trees).map(|(folder, tree)| entries_of(folder, &tree)).collect())
    }

    /// Reads the contents of each of `entries`, in order.
    pub fn read(&self, entries: &[TreeEntry], contents: FetchFilter) -> Result<Vec<Vec<u8>>> {
        let ids: Vec<_> = entries.iter().map(|entry| entry.id.as_str()).collect();
        let mut objects = objects(&self.git, &ids)?;
        let missing: HashSet<_> =
            ids.iter().zip(&objects).filter(|(_, here)| here.is_none()).map(|(id, _)| *id).collect();
        if !missing.is_empty() {
            self.fetch(&Vec::from_iter(missing), contents, &[])?;
            objects = self::objects(&self.git, &ids)?;
        }
        objects
            .into_iter()
            .collect::<Option<_>>()
            .context("the server did not send all that was asked for")
            .or_service_error()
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
        git.feed(&[&fetch, options, &["--stdin", "origin"]].concat(), lines(wanted).as_bytes())
            .map(drop)
            .or_service_error()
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

/// Parses a tree object. A tree object is a run of `MODE NAME\0ID`, with the id in binary.
fn entries_of(folder: &TreeEntry, mut tree: &[u8]) -> Vec<TreeEntry> {
    let prefix = if folder.path.is_empty() { String::new() } else { format!("{}/", folder.path) };
    let next = || {
        let (mode, rest) = split_at_byte(tree, b' ')?;
        let (name, rest) = split_at_byte(rest, 0)?;
        let id;
        (id, tree) = rest.split_at_checked(folder.id.len() / 2)?;

        Some(TreeEntry {
            path: format!("{prefix}{}", String::from_utf8_lossy(name)),
            id: hex::encode(id),
            is_folder: mode == b"40000",
        })
    };
    std::iter::from_fn(next).collect()
}

fn split_at_byte(bytes: &[u8], byte: u8) -> Option<(&[u8], &[u8])> {
    memchr::memchr(byte, bytes).map(|at| (&bytes[..at], &bytes[at + 1..]))
}

fn lines(items: &[&str]) -> String {
    items.iter().flat_map(|item| [item, "\n"]).collect()
}

/// Makes `url` absolute if it is a path relative to `folder`.
fn absolute_url(folder: &Path, url: &str) -> String {
    let has_host = url.split('/').next().is_some_and(|start| start.contains(':'));
    if has_host { url.to_owned() } else { folder.join(url).to_string_lossy().into_owned() }
}
