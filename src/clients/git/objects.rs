//! The files of a commit, read without checking it out.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
    process::{Child, ChildStdout, Stdio},
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
};

use anyhow::{Context, Result, bail};
use foldhash::HashMap;
use sha1::{Digest, Sha1};

use super::Git;
use crate::clients::files;

/// git's file mode for a symbolic link.
const LINK_MODE: &str = "120000";
/// Linux's `PATH_MAX`.
const MAX_LINK_BYTES: u64 = 4096;
/// Linux's limit on the symbolic links in one path.
const MAX_LINK_HOPS: usize = 40;

/// Our choice: few enough that the requests fit a pipe's buffer, so we never block on writing while git does.
const MAX_BATCH_REQUESTS: usize = 128;

struct Object {
    id: String,
    kind: String,
    size: u64,
    /// As much of it as was asked for.
    start: Vec<u8>,
}

/// Reads the files of one commit.
pub struct Objects {
    git: Git,
    commit: String,
    /// The id of each plain file that was listed. Asking by path would have git read its folder again each time.
    ids: Mutex<HashMap<String, String>>,
    read_ahead: Mutex<HashMap<String, Object>>,
    /// The id of each symbolic link in the commit.
    links: OnceLock<HashMap<String, String>>,
    batch: Mutex<CatFile>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Objects {
    pub fn open(git: &Git, commit: &str) -> Result<Self> {
        Ok(Self {
            git: git.clone(),
            commit: commit.to_owned(),
            ids: Mutex::default(),
            read_ahead: Mutex::default(),
            links: OnceLock::new(),
            batch: Mutex::new(CatFile::start(git)?),
        })
    }

    /// Lists every file at or below `prefix`, and in the folders that links there lead to.
    pub fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let mut files = Vec::new();
        for ListedFile { path, id, is_link } in self.entries(if prefix.is_empty() { "." } else { prefix })? {
            if is_link {
                files.extend(self.list_link_target(&path)?.unwrap_or_else(|| vec![path]));
            } else {
                locked(&self.ids).insert(path.clone(), id);
                files.push(path);
            }
        }
        // The prefix itself may go through a link.
        Ok(if files.is_empty() { self.list_link_target(prefix)?.unwrap_or_default() } else { files })
    }

    fn entries(&self, below: &str) -> Result<Vec<ListedFile>> {
        let lines = self.git.names(&["--literal-pathspecs", "ls-tree", "-r", "-z", &self.commit, "--", below])?;
        Ok(lines.iter().filter_map(|line| ListedFile::parse(line)).collect())
    }

    fn list_link_target(&self, path: &str) -> Result<Option<Vec<String>>> {
        Ok(match self.find(path, 0)? {
            Some(Object { kind, id, .. }) if kind == "tree" => Some(
                self.git
                    .names(&["ls-tree", "-r", "-z", "--name-only", &id])?
                    .iter()
                    .map(|name| format!("{path}/{name}"))
                    .collect(),
            ),
            found => found.filter(|object| object.kind == "blob").map(|_| vec![path.to_owned()]),
        })
    }

    /// Returns whether `path` exists. A broken link counts, so that reading it says what is wrong.
    pub fn contains(&self, path: &str) -> bool {
        self.find(path, 0).is_ok_and(|found| found.is_some_and(|object| object.kind != "notdir"))
    }

    /// Returns where `path` really is, if a symbolic link is on the way to it.
    pub fn link_target(&self, path: &str) -> Option<String> {
        if locked(&self.ids).contains_key(path) {
            return None;
        }
        let targets = std::iter::successors(self.resolve_first_link(path), |path| self.resolve_first_link(path));
        targets.take(MAX_LINK_HOPS).last()
    }

    fn resolve_first_link(&self, path: &str) -> Option<String> {
        let links = self.links.get_or_init(|| {
            self.git.links(&self.commit).into_iter().flatten().map(|link| (link.path, link.id)).collect()
        });
        let (link, id) = Path::new(path).ancestors().find_map(|part| Some((part, links.get(part.to_str()?)?)))?;
        let written = locked(&self.batch).request(&[id], MAX_LINK_BYTES).ok()?.pop()??.start;
        let target = link.parent()?.join(str::from_utf8(&written).ok()?).join(Path::new(path).strip_prefix(link).ok()?);
        Some(files::normalize(&target)?.to_str()?.to_owned())
    }

    /// Gets listed files that are about to be [read](Self::read) with this limit, sparing each its round trip.
    pub fn read_ahead(&self, paths: &[String], max_bytes: u64) -> Result<()> {
        let mut wanted = Vec::new();
        for path in paths {
            let Some(id) = locked(&self.ids).get(path).cloned() else { continue };
            match self.checked_out(path, &id, max_bytes) {
                Some(object) => _ = locked(&self.read_ahead).insert(path.clone(), object),
                None => wanted.push((path.clone(), id)),
            }
        }
        for wanted in wanted.chunks(MAX_BATCH_REQUESTS) {
            let (paths, ids): (Vec<_>, Vec<_>) = wanted.iter().cloned().unzip();
            let objects = locked(&self.batch).request(&ids, max_bytes)?;
            locked(&self.read_ahead).extend(paths.into_iter().zip(objects).filter_map(|(path, it)| Some((path, it?))));
        }
        Ok(())
    }

    /// Returns the blob `id` if the working tree has just that at `path`, which is much quicker than asking git.
    fn checked_out(&self, path: &str, id: &str, max_bytes: u64) -> Option<Object> {
        let file = self.git.folder().join(files::normalize(Path::new(path))?);
        let mut file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(file).ok()?;
        let size = file.metadata().ok().filter(|it| it.is_file() && it.len() <= max_bytes)?.len();
        let mut start = vec![0; size as usize];
        file.read_exact(&mut start).ok()?;
        let hash = Sha1::new().chain_update(format!("blob {size}\0")).chain_update(&start).finalize();
        (hex::encode(hash) == id).then(|| Object { id: id.to_owned(), kind: "blob".to_owned(), size, start })
    }

    pub fn read(&self, path: &str, max_bytes: u64) -> Result<Vec<u8>> {
        let prefetched = locked(&self.read_ahead).remove(path);
        let object = match prefetched {
            Some(object) => object,
            None => self.find(path, max_bytes)?.context("there is no such file")?,
        };
        match object.kind.as_str() {
            "blob" if object.size > max_bytes => bail!("it is larger than the limit of {} MiB", max_bytes >> 20),
            "blob" => Ok(object.start),
            "symlink" | "dangling" | "loop" => {
                bail!("it follows a symbolic link that is broken or leaves the repository")
            }
            _ => bail!("it is not a file"),
        }
    }

    fn find(&self, path: &str, max_bytes: u64) -> Result<Option<Object>> {
        if path.contains('\n') {
            bail!("its name has a line break");
        }
        let id = locked(&self.ids).get(path).cloned();
        let name = id.unwrap_or_else(|| format!("{}:{path}", self.commit));
        Ok(locked(&self.batch).request(&[name], max_bytes)?.pop().flatten())
    }
}

struct ListedFile {
    path: String,
    id: String,
    is_link: bool,
}

impl ListedFile {
    /// Parses `MODE KIND ID<tab>PATH`.
    fn parse(line: &str) -> Option<Self> {
        let (facts, path) = line.split_once('\t')?;
        let id = facts.rsplit(' ').next()?.to_owned();
        Some(Self { path: path.to_owned(), id, is_link: facts.starts_with(LINK_MODE) })
    }
}

/// One `git cat-file` that serves every read.
struct CatFile {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl CatFile {
    fn start(git: &Git) -> Result<Self> {
        let mut command = git.command(["cat-file", "--batch", "--follow-symlinks"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().context("cannot start `git`")?;
        let replies = BufReader::new(child.stdout.take().context("git has no output")?);
        Ok(Self { child, replies })
    }

    /// Reads the first `max_bytes` bytes of each named object that exists.
    fn request(&mut self, names: &[impl AsRef<str>], max_bytes: u64) -> Result<Vec<Option<Object>>> {
        let lines: String = names.iter().flat_map(|name| [name.as_ref(), "\n"]).collect();
        self.child.stdin.as_mut().context("git takes no input")?.write_all(lines.as_bytes())?;
        names.iter().map(|_| self.reply(max_bytes)).collect()
    }

    fn reply(&mut self, max_bytes: u64) -> Result<Option<Object>> {
        let mut header = String::new();
        self.replies.read_line(&mut header)?;
        // "ID KIND SIZE", or "WHY SIZE" for a link that leads nowhere, or "NAME missing".
        let mut fields = header.trim_end().rsplit(' ');
        let Some(size) = fields.next().and_then(|size| size.parse::<u64>().ok()) else { return Ok(None) };
        let (mut body, mut start) = (self.replies.by_ref().take(size + 1), Vec::new());
        body.by_ref().take(size.min(max_bytes)).read_to_end(&mut start)?;
        std::io::copy(&mut body, &mut std::io::sink())?;
        let [kind, id] = std::array::from_fn(|_| fields.next().unwrap_or_default().to_owned());
        Ok(Some(Object { id, kind, size, start }))
    }
}

impl Drop for CatFile {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.child.wait();
    }
}
