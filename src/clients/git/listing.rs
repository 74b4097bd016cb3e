//! Finds a few entries in a listing of a whole tree, without holding the rest.

use std::{
    io::{self, BufRead, BufReader, Read},
    process::{ChildStdout, Stdio},
    thread,
    time::Duration,
};

use anyhow::Result;

use super::{Git, stdout_of};
use crate::model::parallel;

/// What a pipe holds at first.
const CHUNK_BYTES: usize = 64 << 10;

impl Git {
    /// Like [`Self::names`], for those that start with `prefix`. They come without it.
    pub fn names_after(&self, prefix: &str, args: &[&str]) -> Result<Vec<String>> {
        let mut names = Vec::new();
        let started = self.command(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let output = started.and_then(|mut child| {
            let listing = BufReader::with_capacity(CHUNK_BYTES, Unhurried::new(child.stdout.take().expect("a pipe")));
            let (output, found) = parallel::join(|| child.wait_with_output(), || find(prefix, listing));
            names = found?;
            output
        });
        stdout_of(args, output).map(|_| names)
    }
}

fn find(prefix: &str, mut listing: impl BufRead) -> io::Result<Vec<String>> {
    let (mut names, mut entry) = (Vec::new(), Vec::new());
    while listing.read_until(0, &mut entry)? > 0 {
        let name = entry.strip_prefix(prefix.as_bytes()).and_then(|rest| rest.strip_suffix(&[0]));
        names.extend(name.map(|name| String::from_utf8_lossy(name).into_owned()));
        entry.clear();
    }
    Ok(names)
}

/// A pipe that is left to fill. git writes 4 KiB at a time, and waking a reader for each slows it by a quarter.
struct Unhurried {
    pipe: ChildStdout,
    is_drained: bool,
}

impl Unhurried {
    fn new(pipe: ChildStdout) -> Self {
        // If that is refused, git waits a little more.
        #[cfg(target_os = "linux")]
        let _ = nix::fcntl::fcntl(&pipe, nix::fcntl::F_SETPIPE_SZ(1 << 20));
        Self { pipe, is_drained: false }
    }
}

impl Read for Unhurried {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.is_drained {
            thread::sleep(Duration::from_millis(1));
        }
        self.pipe.read(buffer).inspect(|count| self.is_drained = *count < buffer.len())
    }
}
