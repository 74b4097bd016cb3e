//! What `perf script` prints: a line for each sample, and below it a line for each frame, from the innermost.
//!
//! ```text
//! gzip 4711  1410.287759:    2004008 cpu-clock:u:
//!             116a deflate+0x11 (/usr/bin/gzip)
//! ```

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;

use super::{Input, lines};
use crate::profile::{
    cost::Cost,
    names::{self, Function, UNKNOWN},
    tree::CallTree,
};

/// Our limit. perf itself stops at 127 unless it is told otherwise.
const MAX_FRAMES: usize = 100_000;

#[derive(Default)]
struct Sample {
    /// Absent between samples.
    period: Option<f64>,
    frames: Vec<Function>,
}

pub fn read(input: &mut Input, tree: &mut CallTree) -> Result<()> {
    let mut sample = Sample::default();
    lines::for_each(input, |line| {
        if line.starts_with('\t') {
            ensure!(sample.period.is_some() && sample.frames.len() < MAX_FRAMES, "this frame belongs to no sample");
            return sample.push(line, tree);
        }
        sample.finish(tree)?;
        if line.is_empty() || line.starts_with('#') { Ok(()) } else { sample.start(line, tree) }
    })?;
    sample.finish(tree)
}

impl Sample {
    fn start(&mut self, line: &str, tree: &mut CallTree) -> Result<()> {
        // The period, the event, and the only frame of a sample that has no call graph.
        static HEADER: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"(?: ([0-9]+) +| )([a-zA-Z][^ :]*)(?::[^ ]+)?:(?: +([0-9a-f]+ .*))?$";
            Regex::new(pattern).expect("a valid pattern")
        });
        let header = HEADER.captures(line).context("it names no event; leave `perf script` its usual fields")?;
        let period = header.get(1).and_then(|period| period.as_str().parse::<f64>().ok());
        let (period, unit) = match (period, &header[2]) {
            (None, _) => (1.0, "samples"),
            (Some(nanoseconds), "cpu-clock" | "task-clock") => (nanoseconds / 1e9, "s"),
            // A processor with two kinds of core has `cpu_core/cycles/` and `cpu_atom/cycles/`.
            (Some(period), event) => (period, event.split('/').nth(1).unwrap_or(event)),
        };
        tree.set_unit(unit)?;
        self.period = Some(period);
        header.get(3).map_or(Ok(()), |frame| self.push(frame.as_str(), tree))
    }

    /// Reads `ADDRESS SYMBOL (OBJECT)`.
    fn push(&mut self, frame: &str, tree: &mut CallTree) -> Result<()> {
        let rest = frame.trim_ascii_start().split_once(' ').map_or("", |(_, rest)| rest);
        let rest = rest.strip_suffix(" (deleted))").or(rest.strip_suffix(')')).unwrap_or(rest);
        let start_of_object = rest.rfind(" (/").or_else(|| rest.rfind(" ("));
        let (symbol, object) = start_of_object.map_or((rest, UNKNOWN), |at| (&rest[..at], &rest[at + 2..]));
        self.frames.push(match symbol {
            UNKNOWN => tree.names.intern(&names::of_object(&tree.names.mask(object)))?,
            _ => tree.names.intern(symbol)?,
        });
        Ok(())
    }

    fn finish(&mut self, tree: &mut CallTree) -> Result<()> {
        let Some(period) = self.period.take() else { return Ok(()) };
        tree.add_stack(self.frames.drain(..).rev(), Cost::sampled(period, period))
    }
}
