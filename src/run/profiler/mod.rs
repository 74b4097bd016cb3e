//! The built-in profilers. Each wraps a script's text, so it works wherever the script executes.

mod perf_data;

use std::{fs, path::Path, time::Duration};

use anyhow::{Context, Result};

use super::{
    executor::{Script, command_line},
    instructions::REPEATABLE,
    reach::Reach,
};
use crate::{config::profile::Tool, profile::Format};

/// Our choices. Each sample of perf's holds 16 kB of stack, so a long run is sampled less often. The limits are primes,
/// which keep out of step with a program's timers.
const SAMPLES_PER_CORE: f64 = 10_000.0;
const MIN_HERTZ: f64 = 19.0;
const MAX_HERTZ: f64 = 997.0;

/// The software clock works in virtual machines, and DWARF finds the callers that frame pointers lose.
const PERF_RECORD: &str = "perf record --quiet --no-buildid --no-buildid-cache -e cpu-clock:u --call-graph dwarf,16384";

/// Only this text is kept: `perf.data` holds the stacks' memory, and with it the environment's secrets.
const PERF_SCRIPT: &str = r#"for data in "$BENCH_CASE_OUTPUT"/perf.*.data; do
  perf script --force --no-inline -F comm,tid,time,period,event,ip,sym,dso -i "$data" >"${data%.data}.txt"
done"#;

/// A script that must succeed for a profiler to work, and what to say if it does not.
pub struct Probe {
    pub script: String,
    pub advice: &'static str,
}

pub fn probes(tool: Tool, is_in_container: bool) -> Vec<Probe> {
    let probe = |script: &str, advice| Probe { script: script.to_owned(), advice };
    let refused = match is_in_container {
        true => {
            "the container may not use perf; give it `capabilities: [SYS_ADMIN]` and run it as root, or use `profile: callgrind`"
        }
        false => {
            "the kernel refuses perf; allow it with `sudo sysctl kernel.perf_event_paranoid=2` in an earlier step, or use `profile: callgrind`"
        }
    };
    match tool {
        Tool::Perf => vec![
            probe(
                "perf --version",
                "there is no perf where the script runs; install it with `apt-get install linux-perf` on Debian or `linux-tools-$(uname -r)` on Ubuntu, in an earlier step, in `setup` or in the image",
            ),
            probe(&format!("{PERF_RECORD} -o /dev/null -- sh -c :"), refused),
        ],
        Tool::Callgrind => vec![probe(
            "valgrind --version",
            "there is no valgrind where the script runs; install it with `apt-get install valgrind`, in an earlier step, in `setup` or in the image",
        )],
    }
}

/// Returns a glob for the profiles that a wrapped script writes, and their format.
pub fn output(tool: Tool) -> (&'static str, Format) {
    match tool {
        Tool::Perf => ("$BENCH_CASE_OUTPUT/perf.*.txt", Format::Perf),
        Tool::Callgrind => ("$BENCH_CASE_OUTPUT/callgrind.out.*", Format::Callgrind),
    }
}

/// Returns `script` under `tool`. `pace` is about how long it takes without.
///
/// The files are named after the host and the process, since each of a Slurm job's tasks may write its own.
pub fn wrap(tool: Tool, script: &Script, reach: &Reach, pace: Duration) -> Script {
    let command = command_line(&reach.shell(script));
    let text = match tool {
        // The usual buffer overflows on a busy machine, and a larger one is not granted to every user.
        Tool::Perf => format!(
            r#"data="$BENCH_CASE_OUTPUT/perf.$(uname -n).$$.data"
if {PERF_RECORD} -m 4M -o /dev/null -- sh -c : >/dev/null 2>&1; then set -- -m 4M; else set --; fi
{PERF_RECORD} "$@" -F {hertz} -o "$data" -- {command}
chmod a+rw "$data""#,
            hertz = (SAMPLES_PER_CORE / pace.as_secs_f64()).clamp(MIN_HERTZ, MAX_HERTZ).round(),
        ),
        // Without the dumps, a fork would count its parent's work again, and an `exec` would lose it.
        Tool::Callgrind => format!(
            r#"{REPEATABLE}
exec valgrind --quiet --tool=callgrind --trace-children=yes --vgdb=no --dump-before=fork --dump-before=execve \
  --callgrind-out-file="%q{{BENCH_CASE_OUTPUT}}/callgrind.out.$(uname -n).%p" {command}"#
        ),
    };
    Script { text, ..script.clone() }
}

/// Gets what a wrapped script left in `case_output` ready, and returns any script that must still make profiles of it.
pub fn finish(tool: Tool, case_output: &Path) -> Result<Option<&'static str>> {
    if tool == Tool::Callgrind {
        return Ok(None);
    }
    for entry in fs::read_dir(case_output)? {
        let (name, path) = entry.map(|it| (it.file_name().to_string_lossy().into_owned(), it.path()))?;
        if name.starts_with("perf.") && name.ends_with(".data") && !path.is_symlink() {
            perf_data::forget_maps_at_exec(&path).with_context(|| format!("cannot read perf's {name}"))?;
        }
    }
    Ok(Some(PERF_SCRIPT))
}

/// Returns a warning if the end of perf's output says that it could not keep up.
pub fn complaint(tool: Tool, log_tail: &str) -> Option<&'static str> {
    let has_lost = |line: &str| line.starts_with("Processed ") && line.contains(" lost ");
    (tool == Tool::Perf && log_tail.lines().any(has_lost))
        .then_some("perf lost some samples, so its costs are too low; profile on a less busy machine")
}
