//! Counts the instructions of a script and all that it starts: with hardware counters, or else with cachegrind.

pub mod hardware;

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use anyhow::{Context, Result, ensure};

use super::{
    executor::{Script, quote},
    reach::Reach,
};
use crate::clients::files;

/// Gets a file for each process, in a side's scratch folder. Each has a line `summary: COUNT …`.
const FOLDER: &str = "instructions";

pub const NO_COUNTER: &str = "`measure: instructions` needs hardware counters or valgrind, and found neither where \
    the script runs; install it with `apt-get install valgrind`, in an earlier step, in `setup` or in the image";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Counter {
    Hardware,
    Cachegrind,
}

impl Counter {
    /// Best first.
    pub const ALL: [Self; 2] = [Self::Hardware, Self::Cachegrind];

    /// Returns a script that succeeds if this counter works.
    pub fn probe(self, reach: &Reach) -> Option<String> {
        match self {
            Self::Hardware => Some(format!("{} internal count /dev/null -- sh -c :", quote(reach.program.as_ref()?))),
            Self::Cachegrind => Some("valgrind --version".to_owned()),
        }
    }

    /// Returns `script` wrapped, so that [`take`] finds its count.
    ///
    /// Under cachegrind, a recount also simulates the caches. That counts the same and takes longer, so that work
    /// which follows the clock cannot repeat its count by luck.
    pub fn wrap(self, script: &Script, reach: &Reach, is_recount: bool) -> Script {
        let folder = reach.scratch.join(FOLDER).to_string_lossy().into_owned();
        let counter = match self {
            Self::Hardware => {
                let program = reach.program.clone().unwrap_or_default();
                vec![program, "internal".into(), "count".into(), format!("{folder}/all.out"), "--".into()]
            }
            Self::Cachegrind => {
                let (folder, simulates) = (folder.replace('%', "%%"), if is_recount { "yes" } else { "no" });
                let fixed = ["valgrind", "--tool=cachegrind", "--quiet", "--trace-children=yes", "--vgdb=no"];
                let varying = [
                    format!("--cache-sim={simulates}"),
                    format!("--branch-sim={simulates}"),
                    format!("--cachegrind-out-file={folder}/%p.out"),
                    format!("--log-file={folder}/%p.log"),
                ];
                fixed.map(str::to_owned).into_iter().chain(varying).collect()
            }
        };
        let words: Vec<_> = [counter, reach.shell(script)].concat().iter().map(|word| quote(word)).collect();
        // Python otherwise hashes, and so works, differently each time.
        let text = format!("export PYTHONHASHSEED=\"${{PYTHONHASHSEED:-0}}\"; exec {}", words.join(" "));
        Script { text, ..script.clone() }
    }
}

/// Makes an empty folder for the next count.
pub fn prepare(scratch: &Path) -> Result<()> {
    let folder = scratch.join(FOLDER);
    let _ = files::remove_folder(&folder);
    fs::create_dir(&folder)
        .and_then(|()| fs::set_permissions(&folder, PermissionsExt::from_mode(0o777)))
        .with_context(|| format!("cannot make {}", folder.display()))
}

/// Returns the sum of the counts that a wrapped script left.
pub fn take(scratch: &Path) -> Result<f64> {
    let count = |path: &Path| {
        let text = String::from_utf8_lossy(&fs::read(path).ok()?).into_owned();
        text.lines()
            .rev()
            .find_map(|line| line.strip_prefix("summary:")?.split_whitespace().next()?.parse::<f64>().ok())
    };
    let (counted, started) = (files_in(scratch, "out"), files_in(scratch, "log"));
    let counts: Vec<_> = counted.iter().filter_map(|path| count(path)).collect();
    ensure!(
        !counts.is_empty() && counts.len() >= counted.len().max(started.len()),
        "a process of `run` left no count of its instructions; have the script wait for all that it starts"
    );
    Ok(counts.iter().sum())
}

/// Returns the first thing that valgrind itself complained of, such as an instruction that it does not know.
pub fn complaint(scratch: &Path) -> Option<String> {
    let logs = files_in(scratch, "log").into_iter().filter_map(|path| fs::read_to_string(path).ok());
    logs.flat_map(|log| {
        log.lines().find(|line| !line.contains("warning:") && line.contains(char::is_alphabetic)).map(str::to_owned)
    })
    .next()
}

fn files_in(scratch: &Path, suffix: &str) -> Vec<std::path::PathBuf> {
    let paths = fs::read_dir(scratch.join(FOLDER)).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|own| own == suffix)).collect()
}
