//! Counts the instructions of a script and all that it starts: with hardware counters, or else with valgrind.

pub mod hardware;

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use super::{
    docker::open_to_all,
    executor::{Script, command_line, quote},
    reach::Reach,
};
use crate::clients::files;

/// In a side's scratch folder. Each process leaves a log there, and one file or more with a line `summary: COUNT …`.
const FOLDER: &str = "instructions";

/// Otherwise Python hashes differently each time, and Go interrupts itself by the clock, which callgrind cannot follow.
pub(super) const REPEATABLE: &str =
    r#"export PYTHONHASHSEED="${PYTHONHASHSEED:-0}" GODEBUG="asyncpreemptoff=1${GODEBUG:+,$GODEBUG}""#;

pub const NO_COUNTER: &str = "`measure: instructions` needs hardware counters or valgrind, and found neither where \
    the script runs; install it with `apt-get install valgrind`, in an earlier step, in `setup` or in the image";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Counter {
    Hardware,
    Cachegrind,
    /// Slower than cachegrind, in which a forked process starts with its parent's count. This one starts it at zero.
    Callgrind,
}

impl Counter {
    /// Those to start with, best first.
    pub const ALL: [Self; 2] = [Self::Hardware, Self::Cachegrind];

    /// Returns a script that succeeds if this counter works.
    pub fn probe(self, reach: &Reach) -> Option<String> {
        match self {
            Self::Hardware => Some(format!("{} internal count /dev/null -- sh -c :", quote(reach.program.as_ref()?))),
            Self::Cachegrind | Self::Callgrind => Some("valgrind --version".to_owned()),
        }
    }

    /// Returns `script` wrapped, so that [`take`] finds its count.
    ///
    /// Under valgrind, a recount also simulates the caches. That counts the same and takes longer, so that work
    /// which follows the clock cannot repeat its count by luck.
    pub fn wrap(self, script: &Script, reach: &Reach, is_recount: bool) -> Script {
        let folder = reach.scratch.join(FOLDER).to_string_lossy().into_owned();
        let counter = match self {
            Self::Hardware => {
                let program = reach.program.clone().unwrap_or_default();
                vec![program, "internal".into(), "count".into(), format!("{folder}/all.out"), "--".into()]
            }
            Self::Cachegrind | Self::Callgrind => {
                let (folder, simulates) = (folder.replace('%', "%%"), if is_recount { "yes" } else { "no" });
                let (tool, own): (_, &[_]) = match self {
                    Self::Callgrind => ("callgrind", &["--dump-before=fork", "--dump-before=execve"]),
                    _ => ("cachegrind", &[]),
                };
                let fixed = [&["valgrind", "--quiet", "--trace-children=yes", "--vgdb=no"], own].concat();
                let varying = [
                    format!("--tool={tool}"),
                    format!("--cache-sim={simulates}"),
                    format!("--branch-sim={simulates}"),
                    format!("--{tool}-out-file={folder}/%p.out"),
                    format!("--log-file={folder}/%p.log"),
                ];
                fixed.into_iter().map(str::to_owned).chain(varying).collect()
            }
        };
        // A shell would replace itself with its last command, and cachegrind would lose its count.
        let kept = Script { text: format!("{}\n\nexit $?", script.text), ..script.clone() };
        let command = command_line(&[counter, reach.shell(&kept)].concat());
        Script { text: format!("{REPEATABLE}; exec {command}"), ..script.clone() }
    }
}

/// Makes an empty folder for the next count.
pub fn prepare(scratch: &Path) -> Result<()> {
    let folder = scratch.join(FOLDER);
    let _ = files::remove_folder(&folder);
    fs::create_dir(&folder)
        .and_then(|()| open_to_all(&folder))
        .with_context(|| format!("cannot make {}", folder.display()))
}

/// Returns the sum of the counts that a wrapped script left.
pub fn take(scratch: &Path) -> Result<f64> {
    let count = |path: &PathBuf| line_after("summary:", path)?.split_whitespace().next()?.parse::<f64>().ok();
    let (logs, counted) = logs_and_counts(scratch);
    let have_all_ended = !counted.is_empty() && logs.iter().all(|log| counted.contains(&log.with_extension("out")));
    let total = counted.iter().map(count).sum::<Option<f64>>().filter(|_| have_all_ended);
    total.context("a process of `run` left no count of its instructions; have the script wait for all that it starts")
}

/// Whether two processes ended with one command line, as a parent and its fork do.
pub fn may_have_forked(scratch: &Path) -> bool {
    let mut seen = HashSet::new();
    logs_and_counts(scratch).1.iter().filter_map(|path| line_after("cmd:", path)).any(|command| !seen.insert(command))
}

/// Returns the first thing that valgrind itself complained of, such as an instruction that it does not know.
pub fn complaint(scratch: &Path) -> Option<String> {
    let is_complaint = |line: &&str| !line.contains("warning:") && line.contains(char::is_alphabetic);
    let mut logs = logs_and_counts(scratch).0.into_iter().filter_map(|path| fs::read_to_string(path).ok());
    logs.find_map(|log| log.lines().find(is_complaint).map(str::to_owned))
}

fn logs_and_counts(scratch: &Path) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let paths = fs::read_dir(scratch.join(FOLDER)).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.partition(|path| path.extension().is_some_and(|suffix| suffix == "log"))
}

fn line_after(key: &str, path: &Path) -> Option<String> {
    let mut lines = BufReader::new(File::open(path).ok()?).split(b'\n').map_while(Result::ok);
    lines.find_map(|line| Some(String::from_utf8_lossy(line.strip_prefix(key.as_bytes())?).into_owned()))
}
