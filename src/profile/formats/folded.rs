//! Folded stacks: on each line, functions from the outermost with `;` between them, and a count of samples.

use anyhow::{Context, Result};

use super::{Input, lines};
use crate::profile::{cost::Cost, tree::CallTree};

pub fn read(input: &mut Input, tree: &mut CallTree) -> Result<()> {
    tree.set_unit("samples")?;
    let mut stack = Vec::new();
    lines::for_each(input, |line| {
        if line.is_empty() || line.starts_with("# ") {
            return Ok(());
        }
        let (frames, count) = line
            .rsplit_once([' ', '\t'])
            .and_then(|(frames, count)| Some((frames, count.parse().ok()?)))
            .context("it is not like `main;parse 12`; set `format` if the file has another")?;
        for frame in split(frames).filter(|frame| !frame.is_empty()) {
            stack.push(tree.names.intern(frame)?);
        }
        tree.add_stack(stack.drain(..), Cost::sampled(count, 1.0))
    })
}

/// Splits at each `;` that no space follows, as one does in Rust's `[u8; 4]`.
fn split(frames: &str) -> impl Iterator<Item = &str> {
    let ends = memchr::memchr_iter(b';', frames.as_bytes()).filter(|end| !frames[end + 1..].starts_with(' '));
    ends.chain([frames.len()]).scan(0, |start, end| Some(&frames[std::mem::replace(start, end + 1)..end]))
}
