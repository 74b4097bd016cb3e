//! Each finished run of a case, written down at once, so that `run --resume` need not repeat it.

use std::{
    collections::{HashMap, VecDeque},
    fs::File,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::readings::CaseOutput;
use crate::{clients::console, model::text, run::log};

const FILE_NAME: &str = "progress.jsonl";

pub struct Replay {
    path: PathBuf,
    /// What an earlier start of this very run measured, in order.
    earlier: HashMap<String, VecDeque<CaseOutput>>,
}

#[derive(Serialize, Deserialize)]
struct Line {
    /// A hash of the case's label, and of the load if it is a probe.
    case: String,
    output: CaseOutput,
}

/// Returns what the runs took that an earlier start left in a benchmark's `folder`, on both sides.
pub fn earlier_seconds(folder: &Path) -> f64 {
    let sides = [folder, &folder.join("base")].map(Replay::in_folder);
    sides.iter().flat_map(|side| side.earlier.values().flatten()).fold(0.0, |sum, run| sum + run.usage.seconds)
}

impl Replay {
    /// The folder has such a file only if the run is being resumed. A line that a kill has torn is passed over.
    pub fn in_folder(folder: &Path) -> Self {
        let (path, mut earlier) = (folder.join(FILE_NAME), HashMap::<_, VecDeque<_>>::new());
        let lines =
            File::open(&path).into_iter().flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok));
        for Line { case, output } in lines.filter_map(|line| serde_json::from_slice(&line).ok()) {
            earlier.entry(case).or_default().push_back(output);
        }
        Self { path, earlier }
    }

    pub fn is_empty(&self) -> bool {
        self.earlier.values().all(VecDeque::is_empty)
    }

    pub fn take(&mut self, label: &str) -> Option<CaseOutput> {
        self.earlier.get_mut(&key(label))?.pop_front()
    }

    pub fn record(&self, label: &str, output: &CaseOutput) -> Result<()> {
        let mut output = serde_json::to_value(output)?;
        console::masker().mask_json(&mut output);
        let line = format!("\n{}", serde_json::json!({"case": key(label), "output": output}));
        let written = log::append_to(&self.path)?.write_all(line.as_bytes());
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }
}

fn key(label: &str) -> String {
    text::short_hash(label, 16)
}
