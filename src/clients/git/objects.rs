//! The files of a commit, read without checking it out.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Read, Write},
    process::{Child, ChildStdout, Stdio},
    sync::{Mutex, PoisonError},
};

use anyhow::{Context, Result, bail};

use super::Git;

const LINK_MODE: &str = "120000";

struct Object {
    id: String,
    kind: String,
    size: u64,
    /// As much of it as was asked for.
    start: Vec<u8>,
}

pub struct Objects {
    git: Git,
    commit: String,
    /// The id of each file that was listed. Asking by path would have git read its folder again each time.
    ids: Mutex<HashMap<String, String>>,
    /// One `git cat-file` serves every read.
    batch: Mutex<(Child, BufReader<ChildStdout>)>,
}

impl Objects {
    pub fn open(git: &Git, commit: &str) -> Result<Self> {
        let mut command = git.command(["cat-file", "--batch", "--follow-symlinks"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().context("cannot start `git`")?;
        let replies = BufReader::new(child.stdout.take().context("git has no output")?);
        Ok(Self {
            git: git.clone(),
            commit: commit.to_owned(),
            ids: Mutex::default(),
            batch: Mutex::new((child, replies)),
        })
    }

    /// Every file at or below `prefix`, and in the folders that links there lead to.
    pub fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let below = if prefix.is_empty() { "." } else { prefix };
        let entries = self.git.names(&["--literal-pathspecs", "ls-tree", "-r", "-z", &self.commit, "--", below])?;
        let mut files = Vec::new();
        for (facts, path) in entries.iter().filter_map(|entry| entry.split_once('\t')) {
            match facts.starts_with(LINK_MODE) {
                true => files.extend(self.behind_link(path)?.unwrap_or_else(|| vec![path.to_owned()])),
                false => {
                    let id = facts.rsplit(' ').next().unwrap_or_default();
                    self.ids.lock().unwrap_or_else(PoisonError::into_inner).insert(path.to_owned(), id.to_owned());
                    files.push(path.to_owned());
                }
            }
        }
        // The prefix itself may go through a link.
        Ok(if files.is_empty() { self.behind_link(prefix)?.unwrap_or_default() } else { files })
    }

    fn behind_link(&self, path: &str) -> Result<Option<Vec<String>>> {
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

    pub fn read(&self, path: &str, most: u64) -> Result<Vec<u8>> {
        let object = self.find(path, most)?.context("there is no such file")?;
        match object.kind.as_str() {
            "blob" if object.size > most => bail!("it is larger than the limit of {} MiB", most >> 20),
            "blob" => Ok(object.start),
            "symlink" | "dangling" | "loop" => {
                bail!("it follows a symbolic link that is broken or leaves the repository")
            }
            _ => bail!("it is not a file"),
        }
    }

    fn find(&self, path: &str, most: u64) -> Result<Option<Object>> {
        if path.contains('\n') {
            bail!("its name has a line break");
        }
        let id = self.ids.lock().unwrap_or_else(PoisonError::into_inner).get(path).cloned();
        let name = id.unwrap_or_else(|| format!("{}:{path}", self.commit));
        let (child, replies) = &mut *self.batch.lock().unwrap_or_else(PoisonError::into_inner);
        child.stdin.as_mut().context("git takes no input")?.write_all(format!("{name}\n").as_bytes())?;
        let mut header = String::new();
        replies.read_line(&mut header)?;
        // "ID KIND SIZE", or "WHY SIZE" for a link that leads nowhere, or "NAME missing".
        let mut fields = header.trim_end().rsplit(' ');
        let Some(size) = fields.next().and_then(|size| size.parse::<u64>().ok()) else { return Ok(None) };
        let (mut body, mut start) = (replies.take(size + 1), Vec::new());
        body.by_ref().take(size.min(most)).read_to_end(&mut start)?;
        std::io::copy(&mut body, &mut std::io::sink())?;
        let [kind, id] = std::array::from_fn(|_| fields.next().unwrap_or_default().to_owned());
        Ok(Some(Object { id, kind, size, start }))
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.batch.get_mut().unwrap_or_else(PoisonError::into_inner).0.wait();
    }
}
