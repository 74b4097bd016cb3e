//! The files that profilers write. Each is read as a stream, in memory that does not grow with its size.

mod callgrind;
mod chrome;
mod folded;
mod lines;
mod perf;
mod pprof;
mod protobuf;

use std::{
    io::{self, BufRead, BufReader, Read, Seek},
    sync::LazyLock,
};

use anyhow::{Context, Result, bail};
use flate2::read::MultiGzDecoder;
use regex::bytes::Regex;

use super::{cost::Side, tree::CallTree};

/// Our limit on one profile, also once it is unpacked.
pub const MAX_BYTES: u64 = 1 << 30;

pub const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Enough to get past the comments of `perf script --header`.
const SNIFFED_BYTES: u64 = 64 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "ProfileFormat")]
pub enum Format {
    /// The protocol buffer that Go and many others write.
    Pprof,
    /// Lines like `main;parse;next 12`.
    Folded,
    /// A Chrome trace, as PyTorch writes.
    Chrome,
    /// What `perf script` prints.
    Perf,
    /// What callgrind writes.
    Callgrind,
}

impl Format {
    pub const ALL: [Self; 5] = [Self::Pprof, Self::Folded, Self::Chrome, Self::Perf, Self::Callgrind];

    fn description(self) -> &'static str {
        match self {
            Self::Pprof => "pprof",
            Self::Folded => "folded stacks",
            Self::Chrome => "a Chrome trace",
            Self::Perf => "the output of `perf script`",
            Self::Callgrind => "callgrind's output",
        }
    }

    fn of(start: &[u8]) -> Result<Self> {
        static CLUES: LazyLock<[(Regex, Format); 4]> = LazyLock::new(|| {
            let clues = [
                (r"(?-u)[\x00-\x08]", Format::Pprof),
                (r#"\A\s*(?:\{\s*"|\[\s*(?:\{\s*"|\]))"#, Format::Chrome),
                (r"(?m)^(?:# callgrind format|events: )", Format::Callgrind),
                (r"(?m-u):\s*\n\t *[0-9a-f]+ |^.* [0-9]+\.[0-9]{6,9}: .*:", Format::Perf),
            ];
            clues.map(|(clue, format)| (Regex::new(clue).expect("a valid pattern"), format))
        });
        if start.starts_with(b"PERFILE") {
            bail!("it is a `perf.data`; give what `perf script` prints of it, or use `profile: perf`");
        }
        if [&b"<?xml"[..], b"<svg", b"<!DOCTYPE"].iter().any(|tag| start.starts_with(tag)) {
            bail!("it is a picture; have the profiler write folded stacks, as `py-spy record --format raw` does");
        }
        Ok(CLUES.iter().find(|(clue, _)| clue.is_match(start)).map_or(Self::Folded, |(_, format)| *format))
    }
}

/// Adds one profile, gzipped or not, to `side` of `tree`. Without a `format`, its start tells which it has.
pub fn read(input: &mut (impl Read + Seek), format: Option<Format>, side: Side, tree: &mut CallTree) -> Result<()> {
    let mut start = Vec::new();
    unpacked(input)?.take(SNIFFED_BYTES).read_to_end(&mut start)?;
    let format = format.map_or_else(|| Format::of(&start), Ok)?;
    tree.side = side;
    let read = match format {
        // Its samples may come before the tables that they refer to, so it is read twice.
        Format::Pprof => {
            let tables = pprof::Tables::read(&mut unpacked(input)?, tree);
            tables.and_then(|tables| tables.read_samples(&mut unpacked(input)?, tree))
        }
        Format::Folded => folded::read(&mut unpacked(input)?, tree),
        Format::Chrome => chrome::read(&mut unpacked(input)?, tree),
        Format::Perf => perf::read(&mut unpacked(input)?, tree),
        Format::Callgrind => callgrind::read(&mut unpacked(input)?, tree),
    };
    read.with_context(|| format!("as {}", format.description()))
}

type Input<'a> = BufReader<Limited<'a>>;

/// Returns the contents of `input` from its start.
fn unpacked(input: &mut (impl Read + Seek)) -> io::Result<Input<'_>> {
    input.rewind()?;
    let mut input = BufReader::new(input);
    let is_gzip = input.fill_buf()?.starts_with(&GZIP_MAGIC);
    let contents: Box<dyn Read> = if is_gzip { Box::new(MultiGzDecoder::new(input)) } else { Box::new(input) };
    let mut contents = BufReader::with_capacity(1 << 16, Limited { contents, bytes: 0 });
    if contents.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
        contents.consume(BYTE_ORDER_MARK.len());
    }
    Ok(contents)
}

/// Fails past [`MAX_BYTES`], where `Read::take` would pass for the end.
struct Limited<'a> {
    contents: Box<dyn Read + 'a>,
    bytes: u64,
}

impl Read for Limited<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.contents.read(buffer)?;
        self.bytes += length as u64;
        if self.bytes > MAX_BYTES {
            return Err(io::Error::other(format!("it holds over {} GB; profile less work", MAX_BYTES >> 30)));
        }
        Ok(length)
    }
}
