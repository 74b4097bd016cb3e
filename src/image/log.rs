//! The output of a build or a smoke test: masked, shown as it comes, and kept.

use std::{fs::File, io::Write, path::Path};

use anyhow::{Context, Result};

use crate::{clients::console, model::secrets::StreamMasker, report::escape};

/// Our choice: ample for the last lines that a failure shows.
const TAIL_BYTES: usize = 16 << 10;

pub struct Log {
    file: File,
    masker: StreamMasker,
    tail: Vec<u8>,
}

impl Log {
    pub fn create(path: &Path) -> Result<Self> {
        let file = File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { file, masker: StreamMasker::new(console::masker()), tail: Vec::new() })
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let masked = self.masker.push(bytes);
        self.keep(&masked);
    }

    /// Ends the log, and returns its last lines.
    pub fn finish(mut self) -> String {
        let rest = self.masker.finish();
        self.keep(&rest);
        escape::log_end(&String::from_utf8_lossy(&self.tail), 15, 200)
    }

    fn keep(&mut self, masked: &[u8]) {
        console::relay(masked);
        // The job's log has it too, so a full disk need not fail the image.
        let _ = self.file.write_all(masked);
        self.tail.extend_from_slice(masked);
        if self.tail.len() > 2 * TAIL_BYTES {
            self.tail.drain(..self.tail.len() - TAIL_BYTES);
        }
    }
}
