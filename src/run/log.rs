//! Where a script's output goes: masked to the console and a file, and as it is to whoever reads it.

use std::{
    fs::{File, OpenOptions},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use anyhow::{Context, Result};

use super::progress;
pub use crate::clients::docker::Channel;
use crate::{clients::console, model::secrets::StreamMasker};

/// How much of a failed script's output its result holds: about a screen.
const TAIL_BYTES: usize = 4096;
const TAIL_LINES: usize = 30;
const RESERVED_FOR_RESULTS_BYTES: u64 = 16 << 20;

/// Sees the output before it is masked.
pub type Listener = Box<dyn FnMut(Channel, &[u8]) -> io::Result<()> + Send>;

#[derive(Clone)]
pub struct Log(Arc<Mutex<Inner>>);

struct Inner {
    path: PathBuf,
    file: File,
    /// That of one case alone.
    copy: Option<File>,
    is_echoed: bool,
    maskers: [StreamMasker; 2],
    tail: Vec<u8>,
    listener: Option<Listener>,
    /// The first write that failed. Output must still be read, or the script would block.
    write_error: Option<io::Error>,
}

impl Log {
    /// Appends to the file at `path`.
    pub fn open(path: &Path) -> Result<Self> {
        let file = append_to(path)?;
        let maskers = std::array::from_fn(|_| StreamMasker::new(console::masker()));
        Ok(Self(Arc::new(Mutex::new(Inner {
            path: path.to_owned(),
            file,
            copy: None,
            is_echoed: true,
            maskers,
            tail: Vec::new(),
            listener: None,
            write_error: None,
        }))))
    }

    /// Keeps it off the console.
    pub fn quiet(self) -> Self {
        self.lock().is_echoed = false;
        self
    }

    /// Appends to the file at `path` as well.
    pub fn copied_to(self, path: &Path) -> Result<Self> {
        self.lock().copy = Some(append_to(path)?);
        Ok(self)
    }

    pub fn listen(&self, listener: Listener) {
        self.lock().listener = Some(listener);
    }

    pub fn write(&self, channel: Channel, bytes: &[u8]) {
        let mut log = self.lock();
        let heard = log.listener.as_mut().map_or(Ok(()), |listener| listener(channel, bytes));
        log.write_error = log.write_error.take().or(heard.err());
        let masked = log.maskers[channel as usize].push(bytes);
        log.keep(&masked);
    }

    /// Writes what was held back, and tells if anything could not be written.
    pub fn finish(&self) -> Result<()> {
        let mut log = self.lock();
        for held in log.maskers.each_mut().map(StreamMasker::finish) {
            log.keep(&held);
        }
        log.listener = None;
        log.write_error
            .take()
            .map_or(Ok(()), Err)
            .with_context(|| format!("cannot keep the output in {}", log.path.display()))
    }

    /// Returns the last lines, as a terminal would have left them.
    pub fn tail(&self) -> Option<String> {
        let log = self.lock();
        let text = without_colours(&log.tail[log.tail.len().saturating_sub(TAIL_BYTES)..]);
        let lines: Vec<_> = text.trim_end().lines().filter_map(|line| line.trim_end().rsplit('\r').next()).collect();
        (!lines.is_empty()).then(|| lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n"))
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Inner {
    /// Cuts the end off a log that filled the disk, so that the results can still be written.
    fn make_room(&self) {
        let _ = self
            .file
            .metadata()
            .and_then(|file| self.file.set_len(file.len() - (file.len() / 2).min(RESERVED_FOR_RESULTS_BYTES)));
    }

    fn keep(&mut self, masked: &[u8]) {
        if self.is_echoed && !masked.is_empty() {
            progress::note_output();
            console::relay(masked);
        }
        if self.write_error.is_none()
            && let Err(error) = self.copy.iter().chain([&self.file]).try_for_each(|mut file| file.write_all(masked))
        {
            self.write_error = Some(error);
            self.make_room();
        }
        self.tail.extend_from_slice(&masked[masked.len().saturating_sub(TAIL_BYTES)..]);
        if self.tail.len() > 2 * TAIL_BYTES {
            self.tail.drain(..self.tail.len() - TAIL_BYTES);
        }
    }
}

pub fn append_to(path: &Path) -> Result<File> {
    let folder = std::fs::create_dir_all(path.parent().unwrap_or(path));
    let file = folder.and_then(|()| OpenOptions::new().create(true).append(true).open(path));
    file.with_context(|| format!("cannot write {}", path.display()))
}

pub fn without_colours(output: &[u8]) -> String {
    String::from_utf8_lossy(&anstream::adapter::strip_bytes(output).into_vec()).into_owned()
}
