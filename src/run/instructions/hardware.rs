//! Counts with Linux's `perf_event_open`, which needs no tool.
#![allow(unsafe_code, reason = "`perf_event_open` has no safe wrapper")]

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, Read},
    path::Path,
    process::Command,
};

use anyhow::{Context, Result, ensure};

use crate::run::host::child::Child;

/// A `type` and a `config` of `linux/perf_event.h`.
#[derive(Debug, Clone, Copy)]
pub struct Event(pub u32, pub u64);

const INSTRUCTIONS: Event = Event(0, 1);

/// Whether this process may count instructions.
pub fn is_available() -> bool {
    !has_two_kinds_of_core() && open(INSTRUCTIONS).is_ok()
}

fn has_two_kinds_of_core() -> bool {
    Path::new("/sys/devices/cpu_atom").exists()
}

/// Runs `command`, writes its count to `file`, and returns its exit code.
pub fn record(file: &Path, command: &[OsString]) -> Result<i32> {
    ensure!(!has_two_kinds_of_core(), "this processor's two kinds of core have separate counters");
    let (code, count) = count(INSTRUCTIONS, command)?;
    fs::write(file, format!("summary: {count}\n"))?;
    Ok(code)
}

/// Returns the exit code of `command`, and how often `event` happened in its user space and its descendants'.
pub fn count(event: Event, command: &[OsString]) -> Result<(i32, u64)> {
    let (program, arguments) = command.split_first().context("there is no command to count")?;
    let mut counter = open(event).context("there are no hardware counters that this user may read")?;
    let mut command = Command::new(program);
    command.args(arguments);
    let (code, _) =
        Child::spawn(command, false).with_context(|| format!("cannot start {}", program.display()))?.wait()?;
    let mut words = [[0; 8]; 3];
    counter.read_exact(words.as_flattened_mut())?;
    let [count, enabled, running] = words.map(u64::from_ne_bytes);
    ensure!(count > 0 && running == enabled, "the hardware counter missed part of the run; stop any other profiler");
    Ok((code, count))
}

/// Opens a counter that this thread's children inherit, and that starts when they execute a program.
#[cfg(target_os = "linux")]
fn open(Event(kind, config): Event) -> io::Result<File> {
    use std::os::fd::FromRawFd;

    /// The first version of `perf_event_attr`.
    #[repr(C)]
    struct Attributes {
        kind: u32,
        size: u32,
        config: u64,
        sampling: [u64; 2],
        read_format: u64,
        flags: u64,
        rest: [u64; 2],
    }
    const WITH_TIME_ENABLED_AND_RUNNING: u64 = 0b11;
    const CLOSE_ON_EXEC: libc::c_ulong = 1 << 3;
    let [disabled, inherit, exclude_kernel, exclude_hypervisor, enable_on_exec] = [0, 1, 5, 6, 12].map(|bit| 1 << bit);
    let attributes = Attributes {
        kind,
        size: size_of::<Attributes>() as u32,
        config,
        sampling: [0; 2],
        read_format: WITH_TIME_ENABLED_AND_RUNNING,
        flags: disabled | inherit | exclude_kernel | exclude_hypervisor | enable_on_exec,
        rest: [0; 2],
    };
    let (this_thread, any_cpu, no_group) = (0, -1, -1);
    // SAFETY: the pointer is to a live struct of the size that it states.
    match unsafe {
        libc::syscall(libc::SYS_perf_event_open, &attributes, this_thread, any_cpu, no_group, CLOSE_ON_EXEC)
    } {
        ..0 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, and nothing else owns it.
        descriptor => Ok(unsafe { File::from_raw_fd(descriptor as i32) }),
    }
}

#[cfg(not(target_os = "linux"))]
fn open(_: Event) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}
