//! Ends the process if a template runs away in a few steps, as by doubling a string again and again.
//!
//! The template engine counts steps but not what each costs, and cannot be interrupted.

use std::{
    sync::{LazyLock, Mutex, PoisonError},
    thread::{self, JoinHandle},
    time::Duration,
};

use nix::sys::resource::{UsageWho, getrusage};

use crate::{clients::console, config::diagnostic::Place, model::error::Exit};

const MOST_MEMORY: u64 = 512 << 20;
const MOST_CPU_SECONDS: u64 = 5;

/// The template being rendered, with peak memory and processor time when the watchdog first saw it.
type Rendering = (Place, Option<(u64, u64)>);

static RENDERING: Mutex<Option<Rendering>> = Mutex::new(None);

pub fn guard<T>(place: &Place, render: impl FnOnce() -> T) -> T {
    static WATCHDOG: LazyLock<JoinHandle<()>> = LazyLock::new(|| thread::spawn(watch));
    let set = |rendering| *RENDERING.lock().unwrap_or_else(PoisonError::into_inner) = rendering;
    set(Some((place.clone(), None)));
    WATCHDOG.thread().unpark();
    let outcome = render();
    set(None);
    outcome
}

fn watch() {
    loop {
        // Parked while there is nothing to watch, so that it never wakes during a measurement.
        thread::park();
        thread::sleep(Duration::from_millis(50));
        let mut rendering = RENDERING.lock().unwrap_or_else(PoisonError::into_inner);
        let (Some((place, start)), Some((memory, cpu))) = (&mut *rendering, usage()) else { continue };
        thread::current().unpark();
        let (start_memory, start_cpu) = *start.get_or_insert((memory, cpu));
        if memory - start_memory > MOST_MEMORY || cpu - start_cpu > MOST_CPU_SECONDS {
            console::info(
                place
                    .error("this template runs away: it is past the limit of time or memory")
                    .help("generate large data in `setup`")
                    .render(),
            );
            console::finish();
            std::process::exit(Exit::Usage as i32);
        }
    }
}

fn usage() -> Option<(u64, u64)> {
    let usage = getrusage(UsageWho::RUSAGE_SELF).ok()?;
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    Some((usage.max_rss() as u64 * unit, (usage.user_time().tv_sec() + usage.system_time().tv_sec()) as u64))
}
