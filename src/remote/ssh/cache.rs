//! What the far side keeps between jobs: programs, each repository's objects and two checkouts, and unfetched results.

use std::{
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
    process::Stdio,
    time::SystemTime,
};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::{message::Revision, wire::Wire};
use crate::clients::{
    files,
    git::{self, Git, staging},
};

/// Each job with news adds one. Past this many, a repository starts afresh, as git has become slow.
const MAX_PACKS: usize = 200;

/// Locked while its folder is in use. Its time is that of the last use.
const LOCK: &str = "lock";

/// A checkout's index of all that was sent. Its usual one has only its commit.
const SENT_INDEX: &str = ".git/sent-index";

/// Makes `folder`, and opens the file whose lock keeps it from being evicted.
pub fn open_lock(folder: &Path) -> Result<File> {
    let open = || fs::create_dir_all(folder).and_then(|()| File::create(folder.join(LOCK)));
    open().with_context(|| format!("cannot make {}", folder.display()))
}

/// One repository's part of the cache.
pub struct Repository {
    folder: PathBuf,
    _lock: File,
}

impl Repository {
    pub fn open(folder: PathBuf) -> Result<Self> {
        let lock = open_lock(&folder)?;
        // A file system without locks is no reason to refuse.
        let _ = lock.lock_shared();
        Ok(Self { folder, _lock: lock })
    }

    fn store(&self) -> Git {
        Git::new(self.folder.join("store")).with_variable("GIT_DIR", ".")
    }

    pub fn lacking(&self, ids: &[String]) -> Result<Vec<String>> {
        let Some(first) = ids.first() else { return Ok(Vec::new()) };
        let store = self.store();
        if !store.folder().join("HEAD").exists() {
            init(store.folder(), "--bare", first)?;
        }
        let answers = store.feed(&["cat-file", "--batch-check", "--buffer"], (ids.join("\n") + "\n").as_bytes())?;
        Ok(String::from_utf8_lossy(&answers)
            .lines()
            .filter_map(|line| line.strip_suffix(" missing"))
            .map(str::to_owned)
            .collect())
    }

    /// A pack is taken whole or not at all, so that no object is without those below it.
    pub fn receive_pack(&self, wire: &Wire) -> Result<()> {
        let (store, args) = (self.store(), ["index-pack", "--stdin"]);
        let mut indexing =
            store.command(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let received = indexing.stdin.take().map_or(Ok(()), |mut input| wire.receive_stream(&mut input));
        git::stdout_of(&args, indexing.wait_with_output()).and(received)
    }

    /// Makes `to` a checkout of exactly `revision`, from the one that was kept under its name if no other job has that.
    pub fn check_out(&self, revision: &Revision, commits: &[String], to: &Path) -> Result<()> {
        let is_kept = to.exists() || fs::rename(self.place_for(to), to).is_ok();
        if is_kept && self.update(revision, commits, to).is_ok() {
            return Ok(());
        }
        files::remove(to)?;
        init(to, "--no-bare", &revision.tree)?;
        self.update(revision, commits, to)
    }

    fn update(&self, revision: &Revision, commits: &[String], root: &Path) -> Result<()> {
        // Links rather than alternates, which a container could not follow.
        for entry in fs::read_dir(self.folder.join("store/objects/pack"))?.flatten() {
            let link = root.join(".git/objects/pack").join(entry.file_name());
            if entry.file_name().to_string_lossy().starts_with("pack-") && !link.exists() {
                fs::hard_link(entry.path(), &link).or_else(|_| files::copy(&entry.path(), &link))?;
            }
        }
        fs::write(root.join(".git/shallow"), String::from_iter(commits.iter().flat_map(|id| [id, "\n"])))?;
        let sent = sent_files(root);
        sent.run(&["read-tree", "--reset", "-u", &revision.tree])?;
        sent.run(&["clean", "-xdffq"])?;
        staging::copy_index(&root.join(SENT_INDEX), &root.join(".git/index"))?;
        if let Some(commit) = &revision.commit {
            fs::write(root.join(".git/HEAD"), format!("{commit}\n"))?;
            plain_git(root).run(&["read-tree", "--reset", commit])?;
        }
        Ok(())
    }

    /// Takes a job's `checkout` back, without what was built in it.
    pub fn keep(&self, checkout: &Path) {
        if checkout.exists() && sent_files(checkout).run(&["clean", "-xdffq"]).is_ok() {
            let _ = fs::rename(checkout, self.place_for(checkout));
        }
        let _ = files::remove(checkout);
    }

    fn place_for(&self, checkout: &Path) -> PathBuf {
        self.folder.join(checkout.file_name().unwrap_or_default())
    }
}

fn init(folder: &Path, kind: &str, id: &str) -> Result<()> {
    fs::create_dir_all(folder)?;
    let format = if id.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
    Git::new(folder).run(&["init", "--quiet", "--template=", kind, format]).map(drop)
}

/// It names the repository, so that git never takes one further up for a checkout that a benchmark has damaged.
fn plain_git(root: &Path) -> Git {
    let git = Git::new(root).with_variable("GIT_DIR", ".git").with_variable("GIT_WORK_TREE", ".");
    staging::without_filter(staging::with_plain_index(git), "lfs").with_setting("core.autocrlf", "false")
}

fn sent_files(root: &Path) -> Git {
    plain_git(root).with_variable("GIT_INDEX_FILE", root.join(SENT_INDEX))
}

/// Removes what was used least lately, and is not in use, until `cache` holds at most `max_bytes`.
pub fn trim(cache: &Path, max_bytes: u64) {
    let parts = ["programs", "repositories", "jobs"].map(|part| fs::read_dir(cache.join(part)));
    let last_use = |path: &Path| path.join(LOCK).metadata().or_else(|_| path.metadata())?.modified();
    let mut entries = Vec::from_iter(parts.into_iter().flatten().flatten().flatten().map(|entry| entry.path()));
    entries.sort_by_cached_key(|path| std::cmp::Reverse(last_use(path).unwrap_or(SystemTime::UNIX_EPOCH)));
    let (mut kept, own) = (0, std::env::current_exe().and_then(fs::canonicalize).ok());
    for path in entries {
        let size = bytes_below(&path);
        let packs = fs::read_dir(path.join("store/objects/pack")).into_iter().flatten().flatten();
        let packs = packs.filter(|file| file.path().extension().is_some_and(|kind| kind == "pack")).count();
        let lock = File::options().write(true).open(path.join(LOCK));
        let is_in_use = || {
            path.canonicalize().ok() == own
                || lock.as_ref().is_ok_and(|it| matches!(it.try_lock(), Err(TryLockError::WouldBlock)))
        };
        if kept + size <= max_bytes && packs <= MAX_PACKS || is_in_use() || files::remove(&path).is_err() {
            kept += size;
        }
    }
}

/// A file with several links counts once in all.
fn bytes_below(path: &Path) -> u64 {
    use std::os::unix::fs::MetadataExt;
    WalkDir::new(path)
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.metadata().ok())
        .map(|it| it.len() / it.nlink().max(1))
        .sum()
}
