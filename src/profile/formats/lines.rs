//! The lines of a profile that is text.

use std::io::{BufRead, Read};

use anyhow::{Context, Result, ensure};

/// Our limit, which a folded stack of a thousand long names is within.
const MAX_LINE_BYTES: u64 = 4 << 20;

/// Calls `read` with each line, less the white space at its end. An error gets the line's number.
pub fn for_each(input: &mut impl BufRead, mut read: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let mut line = Vec::new();
    for number in 1_u64.. {
        line.clear();
        match input.take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? as u64 {
            0 => break,
            length => ensure!(length < MAX_LINE_BYTES, "line {number} is over {} MB long", MAX_LINE_BYTES >> 20),
        }
        read(&String::from_utf8_lossy(line.trim_ascii_end())).with_context(|| format!("line {number}"))?;
    }
    Ok(())
}
