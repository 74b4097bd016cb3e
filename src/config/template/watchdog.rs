//! Ends the process if a template runs away in a few steps, as by doubling a string again and again.
//!
//! The template engine counts steps but not what each costs, and cannot be interrupted.

use std::{
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
    thread::{self, JoinHandle, ThreadId},
    time::Duration,
};

use nix::sys::resource::{UsageWho, getrusage};

use crate::{
    clients::{console, system},
    config::diagnostic::Place,
    model::error::Exit,
};

/// Our own limits on what one template may add to the process's use, far above any real one's.
const MAX_MEMORY_BYTES: u64 = 512 << 20;
const MAX_CPU_SECONDS: u64 = 5;

struct Rendering {
    thread: ThreadId,
    place: Place,
    /// Peak memory and processor time when the watchdog first saw it.
    start: Option<(u64, u64)>,
}

fn renderings() -> MutexGuard<'static, Vec<Rendering>> {
    static RENDERINGS: Mutex<Vec<Rendering>> = Mutex::new(Vec::new());
    RENDERINGS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn guard<T>(place: &Place, render: impl FnOnce() -> T) -> T {
    static WATCHDOG: LazyLock<JoinHandle<()>> = LazyLock::new(|| thread::spawn(watch));
    let thread = thread::current().id();
    renderings().push(Rendering { thread, place: place.clone(), start: None });
    WATCHDOG.thread().unpark();
    let outcome = render();
    renderings().retain(|rendering| rendering.thread != thread);
    outcome
}

fn watch() {
    loop {
        // Parked while there is nothing to watch, so that it never wakes during a measurement.
        thread::park();
        thread::sleep(Duration::from_millis(50));
        let Some((memory, cpu)) = usage() else { continue };
        for Rendering { place, start, .. } in renderings().iter_mut() {
            thread::current().unpark();
            let (start_memory, start_cpu) = *start.get_or_insert((memory, cpu));
            if memory - start_memory > MAX_MEMORY_BYTES || cpu - start_cpu > MAX_CPU_SECONDS {
                let refusal = place.error("this template runs away: it is past the limit of time or memory");
                console::info(refusal.help("generate large data in `setup`").render());
                console::finish();
                std::process::exit(Exit::Usage as i32);
            }
        }
    }
}

fn usage() -> Option<(u64, u64)> {
    let usage = getrusage(UsageWho::RUSAGE_SELF).ok()?;
    Some((system::peak_bytes(usage.max_rss()), (usage.user_time().tv_sec() + usage.system_time().tv_sec()) as u64))
}
