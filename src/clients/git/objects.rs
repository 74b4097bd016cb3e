//! The files of a commit, read without checking it out.

use std::{
    io::{BufRead, BufReader, Read, Write},
    process::{Child, ChildStdout, Stdio},
    sync::{Mutex, PoisonError},
};

use anyhow::{Context, Result, bail};

use super::Git;

pub struct Objects {
    git: Git,
    commit: String,
    /// One `git cat-file` serves every read.
    batch: Mutex<(Child, BufReader<ChildStdout>)>,
}

impl Objects {
    pub fn open(git: &Git, commit: &str) -> Result<Self> {
        let mut command = git.command(["cat-file", "--batch", "--follow-symlinks"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().context("cannot start `git`")?;
        let replies = BufReader::new(child.stdout.take().context("git has no output")?);
        Ok(Self { git: git.clone(), commit: commit.to_owned(), batch: Mutex::new((child, replies)) })
    }

    /// Every file at or below `prefix`.
    pub fn list(&self, prefix: &str) -> Result<Vec<String>> {
        self.git.names(&[
            "--literal-pathspecs",
            "ls-tree",
            "-r",
            "-z",
            "--name-only",
            &self.commit,
            "--",
            if prefix.is_empty() { "." } else { prefix },
        ])
    }

    pub fn read(&self, path: &str, most: u64) -> Result<Vec<u8>> {
        if path.contains('\n') {
            bail!("its name has a line break");
        }
        let (child, replies) = &mut *self.batch.lock().unwrap_or_else(PoisonError::into_inner);
        child
            .stdin
            .as_mut()
            .context("git takes no input")?
            .write_all(format!("{}:{path}\n", self.commit).as_bytes())?;
        let mut header = String::new();
        replies.read_line(&mut header)?;
        // "ID TYPE SIZE", or "WHY SIZE" for a link that leads nowhere, or "NAME missing".
        let mut fields = header.trim_end().rsplit(' ');
        let size: u64 = fields.next().and_then(|size| size.parse().ok()).context("there is no such file")?;
        let mut body = replies.take(size + 1);
        let mut bytes = Vec::new();
        body.by_ref().take(size.min(most)).read_to_end(&mut bytes)?;
        std::io::copy(&mut body, &mut std::io::sink())?;
        match fields.next() {
            Some("blob") if size > most => bail!("it is larger than the limit of {} MiB", most >> 20),
            Some("blob") => Ok(bytes),
            Some("symlink" | "dangling" | "loop") => {
                bail!("it follows a symbolic link that is broken or leaves the repository")
            }
            _ => bail!("it is not a file"),
        }
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.batch.get_mut().unwrap_or_else(PoisonError::into_inner).0.wait();
    }
}
