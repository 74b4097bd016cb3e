//! Times a script from inside its container, since entering one takes longer than many benchmarks do.
//!
//! This program does it wherever it can run. Elsewhere a shell script does, without peak memory.

use std::{ffi::OsString, fs, path::Path, process::Command};

use anyhow::{Context, Result, bail};

use super::{
    executor::{ScriptEnd, Usage},
    host::{
        child::{self, Child},
        processes,
    },
    reach::Reach,
};

/// `sh -c SHELL_STOPWATCH stopwatch FILE COMMAND…`
const SHELL_STOPWATCH: &str = include_str!("stopwatch.sh");

/// Returns the words that time the command after them, and write what it used to the file `record`.
pub fn command(reach: &Reach, record: &str) -> Vec<String> {
    let words = match &reach.program {
        Some(program) => [program, "internal", "time", record, "--"],
        None => [if reach.has_bash { "bash" } else { "sh" }, "-c", SHELL_STOPWATCH, "stopwatch", record],
    };
    words.map(str::to_owned).to_vec()
}

/// Runs `command`, writes what it used to `file`, and returns its exit code.
pub fn time(file: &Path, command: &[OsString]) -> Result<i32> {
    let (program, arguments) = command.split_first().context("there is no command to time")?;
    let mut command = Command::new(program);
    command.args(arguments);
    processes::adopt_orphans();
    let child = Child::spawn(command, true).with_context(|| format!("cannot start {}", program.display()))?;
    let pid = child.pid;
    let (code, usage) = child.wait()?;
    if child::has_lasting_leftovers(pid) {
        processes::end_script(pid, processes::TERM_GRACE_PERIOD);
    }
    fs::write(file, serde_json::to_vec(&usage)?)?;
    Ok(code)
}

/// Takes the record in `file` away, so that it can never be read for a later run.
pub fn take(file: &Path) -> Option<Usage> {
    let record = fs::read_to_string(file).ok()?;
    fs::remove_file(file).ok().and(read(&record))
}

/// Returns how a timed script ended, from its exit `code` and the record in `file`.
pub fn end_of(code: i32, file: &Path) -> Result<ScriptEnd> {
    match take(file) {
        None if code == 0 => {
            bail!("the container left no record of the time; if it has an `entrypoint`, that must run its arguments")
        }
        usage => Ok(ScriptEnd::Exited(code, usage.unwrap_or_default())),
    }
}

/// Reads what either stopwatch wrote.
fn read(record: &str) -> Option<Usage> {
    if let Ok(usage) = serde_json::from_str(record) {
        return Some(usage);
    }
    // Two clock readings, then `times`: the shell's own user and system time, and its children's.
    let record = record.replace(',', ".");
    let words: Vec<_> = record.split_whitespace().collect();
    let [start, end, _, _, user, system] = words[..] else { return None };
    let cpu = |time: &str| {
        time.strip_suffix('s')?
            .split_once('m')
            .and_then(|(minutes, seconds)| Some(minutes.parse::<f64>().ok()? * 60.0 + seconds.parse::<f64>().ok()?))
    };
    let seconds = end.parse::<f64>().ok()? - start.parse::<f64>().ok()?;
    (seconds >= 0.0).then(|| Usage {
        seconds,
        cpu_seconds: cpu(user).zip(cpu(system)).map(|(user, system)| user + system),
        ..Usage::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shells_record_is_read_in_any_locale() {
        let usage = read("100,25 101,75\n0m0,001s 0m0,002s\n1m0,500s 0m0,250s\n").unwrap();
        assert_eq!(usage, Usage { seconds: 1.5, cpu_seconds: Some(60.75), ..Usage::default() });
        assert_eq!(read("100.25"), None);
    }
}
